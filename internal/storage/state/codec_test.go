package state

import (
	"bytes"
	"math"
	"math/big"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

func drawKind(t *rapid.T) types.Kind {
	return rapid.SampledFrom([]types.Kind{types.KindInt, types.KindDecimal, types.KindDouble, types.KindText}).Draw(t, "kind")
}

func drawValue(t *rapid.T, kind types.Kind) types.Value {
	awkwardBytes := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 'a', 0x80, 0xff}), 0, 12)
	switch form := rapid.IntRange(0, 9).Draw(t, "form"); {
	case form == 9:
		return types.Null()
	case kind == types.KindText:
		return types.Value{S: string(awkwardBytes.Draw(t, "text"))}
	case kind == types.KindDouble && form < 2:
		return types.FromFloat(rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1)}).Draw(t, "special"))
	case kind == types.KindDouble:
		return types.FromFloat(rapid.Float64().Draw(t, "double"))
	case kind == types.KindDecimal && form < 6:
		digits := new(big.Int).SetBytes(awkwardBytes.Draw(t, "digits"))
		return types.FromBig(digits.Mul(digits, big.NewInt(int64(form%2*2-1)<<40)))
	}
	return types.Value{N: rapid.Int64().Draw(t, "int")}
}

func TestEncodingsSortAsValuesDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kind := drawKind(t)
		d := Direction{rapid.Bool().Draw(t, "descending"), rapid.Bool().Draw(t, "nulls first")}
		var values []types.Value
		for range 12 {
			values = append(values, drawValue(t, kind))
		}
		for _, a := range values {
			for _, b := range values {
				x, y := d.Append([]byte("key"), kind, a), d.Append([]byte("key"), kind, b)
				if got, want := bytes.Compare(x, y), d.Compare(kind, a, b); got != want {
					t.Fatalf("%+v and %+v compare as %d, but their encodings as %d", a, b, want, got)
				}
				if a != b && bytes.HasPrefix(x, y) {
					t.Fatalf("the encoding of %+v starts with that of %+v", a, b)
				}
			}
		}
	})
}

func TestDirections(t *testing.T) {
	one, two, null := types.Value{N: 1}, types.Value{N: 2}, types.Null()
	for d, want := range map[Direction][]types.Value{
		{}:                                   {one, two, null},
		{NullsFirst: true}:                   {null, one, two},
		{Descending: true}:                   {two, one, null},
		{Descending: true, NullsFirst: true}: {null, two, one},
	} {
		got := []types.Value{two, null, one}
		slices.SortFunc(got, func(a, b types.Value) int { return d.Compare(types.KindInt, a, b) })
		if !slices.Equal(got, want) {
			t.Errorf("%+v sorts as %v", d, got)
		}
	}
}

func TestIntsAtEachLength(t *testing.T) {
	numbers := []int64{math.MinInt64, math.MaxInt64}
	for shift := range 63 {
		numbers = append(numbers, 1<<shift, 1<<shift-1, -1<<shift, -1<<shift-1)
	}
	slices.Sort(numbers)
	var previous []byte
	for _, n := range slices.Compact(numbers) {
		encoded := AppendInt(nil, n)
		if got, rest := DecodeInt(string(encoded)); got != n || rest != "" || bytes.Compare(previous, encoded) >= 0 {
			t.Errorf("%d is %x, after %x, and reads back as %d", n, encoded, previous, got)
		}
		previous = encoded
	}
}

func TestRowsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kinds := rapid.SliceOfN(rapid.Custom(drawKind), 0, 20).Draw(t, "kinds")
		row, got := make([]types.Value, len(kinds)), make([]types.Value, len(kinds))
		for i, kind := range kinds {
			row[i] = drawValue(t, kind)
		}
		encoded := string(AppendRow(nil, kinds, row))
		if rest := DecodeRow(encoded+"\xffrest", kinds, got); rest != "\xffrest" || !slices.Equal(got, row) {
			t.Fatalf("got %v and %q, want %v", got, rest, row)
		}
		columns := vector.NewBatch(kinds).Columns
		if rest := DecodeInto(encoded, columns); rest != "" {
			t.Fatalf("%q is left of %v", rest, row)
		}
		packed := string(AppendFrom(nil, columns, 0))
		if rest := DecodeRow(packed, kinds, got); rest != "" || !slices.Equal(got, row) {
			t.Fatalf("%v changed on its way through columns", row)
		}
		if rest := DecodeInto(packed, columns); rest != "" || string(AppendFrom(nil, columns, 1)) != packed {
			t.Fatalf("%v changed on its way back into columns", row)
		}
		if key, payload := Unseal(string(Seal([]byte(encoded+"load"), len(encoded)))); key != encoded || payload != "load" {
			t.Fatalf("unsealed %q and %q", key, payload)
		}
	})
}

func TestExtendClearsSpareCapacity(t *testing.T) {
	if got := Extend(Extend([]int{1, 2, 3}[:1], 2), 0); !slices.Equal(got, []int{1, 0, 0}) {
		t.Errorf("got %v", got)
	}
}
