package gofunc

import (
	"errors"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

type letters struct{ text string }

func (l *letters) Add(letter uint8)        { l.text += string(rune(letter)) }
func (l *letters) Result() (string, error) { return l.text, nil }

type savedLetters struct{ letters }

func (l *savedLetters) MarshalBinary() ([]byte, error) {
	if l.text == "!" {
		return nil, errors.New("too loud")
	}
	return []byte(l.text), nil
}

func (l *savedLetters) UnmarshalBinary(state []byte) error {
	l.text = string(state)
	return nil
}

func TestAggregatesAreSaved(t *testing.T) {
	plain := Aggregate("plain", func() *letters { return &letters{} })
	marshals := Aggregate("marshals", func() *savedLetters { return &savedLetters{} })
	for _, test := range []struct {
		function         *Function
		distinct, sorted bool
		removal          aggregate.Removal
		input, want      string // want is part of the result or the error
	}{
		{function: plain, want: "refused"},
		{function: plain, removal: aggregate.InOrder, input: "abac", want: "abac"},
		{function: plain, sorted: true, input: "abac", want: "abac"},
		{function: plain, distinct: true, input: "abac", want: "abc"},
		{function: marshals, input: "abac", want: "abac"},
		{function: marshals, input: "a€b", want: "argument 1 of marshals"},
		{function: marshals, input: "!", want: "cannot be saved: too loud"},
	} {
		f, err := test.function.Aggregate([]types.Type{types.Int}, test.distinct, test.sorted, diag.Pos{})
		if err != nil {
			t.Fatal(err)
		}
		got := types.Value{S: "refused"}
		if f.Saves(test.removal) {
			if got, err = restartedResult(f, test.removal, test.input); err != nil {
				got.S = err.Error()
			}
		}
		if !strings.Contains(got.S, test.want) || err == nil && got.S != test.want {
			t.Errorf("%+v: got %q", test, got.S)
		}
	}
}

// restartedResult saves and restores after each letter.
func restartedResult(f *aggregate.Function, removal aggregate.Removal, input string) (_ types.Value, err error) {
	defer diag.Contain(&err)
	a := f.New(removal)
	for i, letter := range input {
		a.Add(0, []types.Value{{N: int64(letter)}}, []byte{byte(i)}, 1)
		saved := checkpoint.Row(func(w *checkpoint.Writer) { a.Save(0, w) })
		a = f.New(removal)
		a.Restore(0, checkpoint.ReadRow(saved))
	}
	return a.Result(0)
}
