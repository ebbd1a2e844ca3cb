package scalar

import (
	"fmt"
	"strings"
	"testing"
	_ "time/tzdata"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// example is a call and its outcome: "TYPE text", or "!" and words from its error. An argument is
// an int, float64, string, bool, nil or Arg.
type example struct {
	name string
	args []any
	want string
}

func of(args ...any) []any { return args }

func typed(t types.Type, text string) Arg {
	v, err := convert.Parse(t, text)
	if err != nil {
		panic(err)
	}
	return Arg{Type: t, Constant: &v}
}

func dec(text string) Arg {
	_, fraction, _ := strings.Cut(text, ".")
	return typed(types.Decimal(len(fraction)), text)
}

func at(text string) Arg { return typed(types.Timestamp, text) }

func span(text string) Arg { return typed(types.Interval, text) }

func constants(values []any) []Arg {
	args := make([]Arg, len(values))
	for i, value := range values {
		switch value := value.(type) {
		case nil:
			args[i] = Arg{Type: types.Unknown, Constant: new(types.Null())}
		case int:
			args[i] = typed(types.Int, fmt.Sprint(value))
		case float64:
			args[i] = typed(types.Double, fmt.Sprint(value))
		case bool:
			args[i] = typed(types.Bool, fmt.Sprint(value))
		case string:
			args[i] = typed(types.Text, value)
		case Arg:
			args[i] = value
		}
	}
	return args
}

// castArgs casts constants to the parameters of f, as the binder does.
func castArgs(f *Function, args []Arg) ([]types.Value, error) {
	values := make([]types.Value, len(args))
	for i, arg := range args {
		cast, err := Cast(arg.Type, f.Params[i])
		if err != nil {
			return nil, err
		}
		if values[i], err = apply(cast, *arg.Constant); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// apply calls f as the evaluator does.
func apply(f *Function, values ...types.Value) (types.Value, error) {
	for _, v := range values {
		if v.Null && !f.Lax {
			return v, nil
		}
	}
	return f.New()(values)
}

func describe(t types.Type, v types.Value, err error) string {
	switch {
	case err != nil:
		return "!" + err.Error()
	case v.Null:
		return t.String() + " NULL"
	}
	return t.String() + " " + spell(t, v)
}

func evaluate(name string, values ...any) string {
	args := constants(values)
	f, err := Resolve(name, args)
	if err != nil {
		return "!" + err.Error()
	}
	cast, err := castArgs(f, args)
	if err != nil {
		return "!" + err.Error()
	}
	v, err := apply(f, cast...)
	return describe(f.Result, v, err)
}

func isOutcome(got, want string) bool {
	return got == want || got[0] == '!' && want[0] == '!' && strings.Contains(got, want[1:])
}

func checkExamples(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		if got := evaluate(e.name, e.args...); !isOutcome(got, e.want) {
			t.Errorf("%s%.60v = %.200q, want %q", e.name, e.args, got, e.want)
		}
	}
}
