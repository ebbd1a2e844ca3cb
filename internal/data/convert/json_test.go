package convert

import (
	"cmp"
	"encoding/json"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/data/nested"
	"github.com/streamsql/streamsql/internal/data/types"
)

// tree is a value with its parts apart, which is slow to compare but plainly right.
type tree struct {
	types.Value
	parts []tree
}

func randomType(r *rand.Rand, depth int) types.Type {
	switch n := r.IntN(6); {
	case depth > 0 && n < 2:
		return types.Array(randomType(r, depth-1))
	case depth > 0 && n < 4:
		return types.Row(types.Column{Name: "a", Type: randomType(r, depth-1)}, types.Column{Name: "b\"", Type: randomType(r, depth-1)})
	}
	return []types.Type{types.Int, types.Double, types.Text, types.Decimal(2), types.Bool}[r.IntN(5)]
}

func partOf(t types.Type, i int) types.Type { return t.Parts()[i%len(t.Parts())].Type }

func randomTree(r *rand.Rand, t types.Type) (v tree) {
	n := []int64{0, 1, -1, 2, 255, 256, -256, -257, math.MaxInt64, math.MinInt64}[r.IntN(10)]
	switch {
	case r.IntN(8) == 0:
		v.Null = true
	case t == types.Double:
		v.Value = types.FromFloat(float64(n) / 4)
	case t == types.Text:
		v.S = []string{"", "\x00", "\x01", "\x02", "\x02\x02", "\x03", "a", "a\x00", "ab", "é\""}[r.IntN(10)]
	case t == types.Bool:
		v.N = n & 1
	case t.IsNumber():
		v.Value = types.FromBig(new(big.Int).Lsh(big.NewInt(n), uint(t.Scale*r.IntN(2)*8)))
	default:
		count := len(t.Parts())
		if t.Kind == types.KindArray {
			count = r.IntN(3)
		}
		for i := range count {
			v.parts = append(v.parts, randomTree(r, partOf(t, i)))
			v.S = string(nested.Append([]byte(v.S), partOf(t, i).Kind, v.parts[i].Value))
		}
	}
	return v
}

func compareTrees(t types.Type, a, b tree) int {
	if !t.IsNested() || a.Null || b.Null {
		return types.Compare(t.Kind, a.Value, b.Value)
	}
	for i := range min(len(a.parts), len(b.parts)) {
		if order := compareTrees(partOf(t, i), a.parts[i], b.parts[i]); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(a.parts), len(b.parts))
}

func TestNestedValuesSortByTheirPartsAndReadBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		array := types.Array(randomType(r, 3))
		a, b := randomTree(r, array), randomTree(r, array)
		if a.Null || b.Null {
			continue
		}
		text := string(Append(nil, array, a.Value))
		if got, want := strings.Compare(a.S, b.S), compareTrees(array, a, b); got != want {
			t.Fatalf("%s and %s compare as %d, not %d", text, Append(nil, array, b.Value), got, want)
		}
		for i, part := range a.parts {
			if got := nested.At(a.S, int64(i), array.Element().Kind); got != part.Value {
				t.Fatalf("element %d of %s is %v", i, text, got)
			}
		}
		if back, err := Parse(array, text); err != nil || back != a.Value {
			t.Fatalf("%s reads back as %q, %v", text, back.S, err)
		}
	}
}

func TestJSONNumbersSortByValue(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	random := func() (float64, types.Value) {
		text := strconv.Itoa(r.IntN(41)-20) + []string{"", ".0", ".05", ".5", ".55"}[r.IntN(5)] + []string{"", "e1", "e-1", "E+60", "e-60"}[r.IntN(5)]
		f, _ := strconv.ParseFloat(text, 64)
		v, err := Parse(types.JSON, text)
		if back, _ := strconv.ParseFloat(string(Append(nil, types.JSON, v)), 64); err != nil || back != f {
			t.Fatalf("%s reads back as %v, %v", text, back, err)
		}
		return f, v
	}
	for range 3000 {
		a, first := random()
		if b, second := random(); strings.Compare(first.S, second.S) != cmp.Compare(a, b) {
			t.Fatalf("%v and %v are in the wrong order", a, b)
		}
	}
}

func FuzzNested(f *testing.F) {
	for _, seed := range []string{
		`{"b":[1,2.50,-3e2],"a":{"a":null},"b":"\u0001"}`, `{a,"b\"",NULL}`, `[{"b":1,"a":[],"A":2}]`, `{"1":true}`, `[1,`, `{"a"}`, "1e99999999999", "",
		strings.Repeat("[", 300) + strings.Repeat("]", 300),
	} {
		f.Add(seed)
	}
	row := types.Row(types.Column{Name: "a", Type: types.JSON}, types.Column{Name: "b", Type: types.Int})
	all := []types.Type{types.JSON, types.Array(types.Text), types.Array(row), types.Map(types.Int, types.Bool)}
	f.Fuzz(func(t *testing.T, text string) {
		for _, of := range all {
			v, err := Parse(of, strings.ToValidUTF8(text, "?"))
			if err != nil || v.Null {
				continue
			}
			spelled := Append(nil, of, v)
			if back, err := Parse(of, string(spelled)); err != nil || back != v {
				t.Fatalf("%s as %s is spelled %s, which does not read back: %v", text, of, spelled, err)
			}
			var want, got any
			if of == types.JSON && json.Unmarshal([]byte(strings.ToValidUTF8(text, "?")), &want) == nil && (json.Unmarshal(spelled, &got) != nil || !reflect.DeepEqual(got, want)) {
				t.Fatalf("%s is spelled %s", text, spelled)
			}
		}
	})
}
