package aggregate

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

func allTypes() []types.Type {
	return []types.Type{
		types.Int, types.Decimal(2), types.Decimal(9), types.Double, types.Text,
		types.Bool, types.Timestamp, types.Interval, types.Unknown,
	}
}

// testQ is a binary fraction, so that the reference and the accumulator interpolate at one point.
const testQ = 0.875

const testK = 3

func resolve(t testing.TB, name string, distinct bool, args ...types.Type) *Function {
	t.Helper()
	q := types.FromFloat(testQ)
	f, err := Resolve(name, args, []*types.Value{nil, &q}[:len(args)], distinct)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// eachCall runs test for every aggregate, with every type that it takes, in every mode.
func eachCall(t *testing.T, test func(t *testing.T, f *Function, distinct bool, removal Removal)) {
	signatures := [][]types.Type{nil}
	for _, arg := range allTypes() {
		signatures = append(signatures, []types.Type{arg}, []types.Type{arg, types.Double}, []types.Type{types.Text, arg})
	}
	for _, name := range Names() {
		seen, q := map[string]bool{}, types.FromFloat(testQ)
		if name == "approx_top_k" {
			q = types.Value{N: testK}
		}
		for _, args := range signatures {
			for _, distinct := range []bool{false, true} {
				f, err := Resolve(name, args, []*types.Value{nil, &q}[:len(args)], distinct)
				if err != nil {
					continue
				}
				label := fmt.Sprint(name, f.Params, f.Result.Scale, distinct)
				for removal, mode := range []string{"Never", "InOrder", "Anyhow"} {
					if !seen[label] {
						t.Run(label+"/"+mode, func(t *testing.T) { test(t, f, distinct, Removal(removal)) })
					}
				}
				seen[label] = true
			}
		}
		if len(seen) == 0 {
			t.Errorf("no call of %s was tested", name)
		}
	}
}

// source makes random rows. A wild one also makes the values at the edges of each type.
type source struct {
	*rand.Rand
	wild bool
}

func oneOf[T any](s source, choices ...T) T { return choices[s.IntN(len(choices))] }

func (s source) value(t types.Type) types.Value {
	edge := s.wild && s.IntN(3) == 0
	switch {
	case t.Kind == types.KindNull || s.IntN(8) == 0:
		return types.Null()
	case t == types.Bool:
		return types.FromBool(s.IntN(2) == 0)
	case t == types.Text:
		return types.Value{S: oneOf(s, "", "a", "a\x00", "ab", "b", "\x00", "é", "\xff")}
	case t == types.Double && edge:
		return types.FromFloat(oneOf(s, 1, -1.0) * oneOf(s, 1e308, 1e17, 1e40, 1e-40, 5e-324, 1e-310, math.MaxFloat64,
			math.Ldexp(s.Float64(), s.IntN(200)-100), oneOf(s, math.Inf(1), math.NaN(), 1e-160, 1e154)))
	case t == types.Double:
		return types.FromFloat(float64(s.IntN(21)-10) / 10)
	case t.Kind == types.KindDecimal && edge && s.IntN(2) == 0:
		return types.FromBig(new(big.Int).Lsh(big.NewInt(oneOf[int64](s, -3, -1, 1, 12345)), uint(60+s.IntN(100))))
	case t == types.Timestamp || t == types.Interval:
		return types.Value{N: s.Int64N(21) - 10 + oneOf[int64](s, 0, 1e12)}
	case edge:
		return types.Value{N: oneOf(s, math.MinInt64, math.MaxInt64, 1<<53+1, int64(s.Uint64()))}
	}
	return types.Value{N: s.Int64N(11) - 5}
}

// row returns a row whose order is unique, and unrelated to the order of arrival.
func (s source) row(f *Function) row {
	r := row{order: state.AppendInt(nil, s.Int64()>>s.IntN(24))}
	for _, param := range f.Params {
		r.args = append(r.args, s.value(param))
	}
	if takesFraction(f) {
		r.args[1] = types.FromFloat(testQ)
	}
	return r
}

// parcel is rows that come and go together: copies of one row, or of one partial.
type parcel struct {
	rows   []row
	copies int64
	apply  func(a Accumulator, group int32, weight int64)
}

// restored saves some groups side by side in one row, and restores them into an empty accumulator.
func restored(t *testing.T, from, into Accumulator, groups ...int32) Accumulator {
	t.Helper()
	r := checkpoint.ReadRow(checkpoint.Row(func(w *checkpoint.Writer) {
		for _, group := range groups {
			from.Save(group, w)
		}
	}))
	for _, group := range groups {
		into.Restore(group, r)
	}
	if r.More() {
		t.Fatalf("Restore left %q unread", r.Rest())
	}
	return into
}

// churn adds and removes parcels, and saves and restores, at random. It compares every result with the reference's.
func churn(t *testing.T, f *Function, distinct bool, removal Removal, next func(source) parcel) {
	for seed, wild := range []bool{false, true} {
		s, a := source{rand.New(rand.NewPCG(uint64(seed), uint64(removal))), wild}, f.New(removal)
		held := map[int32][]parcel{}
		for step := range 100 {
			group := oneOf[int32](s, 0, 1, 1, 70)
			switch parcels := held[group]; {
			case s.IntN(30) == 0:
				a.Reset(group)
				held[group] = nil
			case removal != Never && len(parcels) > 0 && s.IntN(10) < 4:
				i := 0
				if removal == Anyhow {
					i = s.IntN(len(parcels))
				}
				weight := 1 + s.Int64N(parcels[i].copies)
				parcels[i].apply(a, group, -weight)
				if parcels[i].copies -= weight; parcels[i].copies == 0 {
					held[group] = slices.Delete(parcels, i, i+1)
				}
			default:
				p := next(s)
				if p.copies = 1; removal != InOrder {
					p.copies = oneOf[int64](s, 1, 1, 1, 3)
				}
				p.apply(a, group, p.copies)
				held[group] = append(parcels, p)
			}
			if s.IntN(10) == 0 {
				a = restored(t, a, f.New(removal), 0, 1, 70)
			}
			var rows []row
			for _, p := range held[group] {
				rows = append(rows, slices.Repeat(p.rows, int(p.copies))...)
			}
			want, fits := reference(f, distinct, rows)
			if got, err := a.Result(group); (err == nil) != fits || fits && got != want {
				t.Fatalf("seed %d, step %d: got %+v, %v; want %+v over %v", seed, step, got, err, want, rows)
			}
		}
		a.Reset(1000)
		if got, err := a.Result(2000); got != f.Empty || err != nil {
			t.Fatalf("a group never added to gives %+v, %v; want %+v", got, err, f.Empty)
		}
	}
}

func TestRowsAgainstReference(t *testing.T) {
	eachCall(t, func(t *testing.T, f *Function, distinct bool, removal Removal) {
		churn(t, f, distinct, removal, func(s source) parcel {
			r := s.row(f)
			return parcel{rows: []row{r}, apply: func(a Accumulator, group int32, weight int64) {
				addBorrowed(a, group, r, weight)
			}}
		})
	})
}

// addBorrowed overwrites what it lent to Add, to catch an accumulator that kept it.
func addBorrowed(a Accumulator, group int32, r row, weight int64) {
	args, order := slices.Clone(r.args), slices.Clone(r.order)
	for i := range args {
		text := []byte(args[i].S)
		args[i].S = types.View(text)
		defer clear(text)
	}
	a.Add(group, args, order, weight)
	clear(args)
	clear(order)
}

func TestPartialsAgainstReference(t *testing.T) {
	eachCall(t, func(t *testing.T, f *Function, distinct bool, removal Removal) {
		if f.Partial == types.Unknown {
			return
		}
		pane, relay := f.New(Never).(Splittable), f.New(Never).(Splittable)
		churn(t, f, distinct, removal, func(s source) parcel {
			var rows []row
			for range s.IntN(3) {
				rows = append(rows, s.row(f))
				addBorrowed(pane, 3, rows[len(rows)-1], 1)
			}
			relay.Merge(2, pane.Partial(3), 1)
			stored := state.AppendValue(nil, f.Partial.Kind, relay.Partial(2))
			partial, _ := state.DecodeValue(string(stored), f.Partial.Kind)
			pane.Reset(3)
			relay.Reset(2)
			return parcel{rows: rows, apply: func(a Accumulator, group int32, weight int64) {
				a.(Splittable).Merge(group, partial, weight)
			}}
		})
	})
}

// idsInUse counts the ids that are handed out by all the containers within v.
func idsInUse(v reflect.Value) (count int) {
	switch {
	case v.Type() == reflect.TypeFor[state.IDs]():
		return int(v.FieldByName("next").Int()) - v.FieldByName("free").Len()
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			count += idsInUse(v.Field(i))
		}
	case (v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface) && !v.IsNil():
		return idsInUse(v.Elem())
	}
	return count
}

func TestEmptyGroupsHoldNothing(t *testing.T) {
	eachCall(t, func(t *testing.T, f *Function, _ bool, removal Removal) {
		s, a := source{rand.New(rand.NewPCG(1, 2)), true}, f.New(removal)
		rows := make([]row, 40)
		for i := range rows {
			rows[i] = s.row(f)
			a.Add(0, rows[i].args, rows[i].order, 1)
			a.Add(1, rows[i].args, rows[i].order, 1)
			a.Add(2, rows[i].args, rows[i].order, 0)
		}
		a.Reset(0)
		if removal == Never {
			a.Reset(1)
			rows = nil
		}
		for _, r := range rows {
			a.Add(1, r.args, r.order, -1)
		}
		if ids := idsInUse(reflect.ValueOf(a)); ids != 0 {
			t.Errorf("%d items are still held", ids)
		}
	})
}

func TestQuotientsAreCorrectlyRounded(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var d divider
	for range 20_000 {
		dividend := product(int64(random.Uint64())>>random.IntN(64), 1+random.Int64N(1<<random.IntN(63)))
		divisor, exponent := 1+random.Int64N(1<<random.IntN(63)), random.Int32N(2300)-1250
		numerator, denominator := dividend.toBig(new(big.Int)), big.NewInt(divisor)
		d.dividend.Set(numerator)
		d.divisor.Set(denominator)
		align(numerator, exponent, denominator, 0)
		want, _ := new(big.Rat).SetFrac(numerator, denominator).Float64()
		if short, long := quotient(dividend, exponent, divisor).nearest(), d.quotient(exponent).nearest(); short != want || long != want {
			t.Fatalf("%v × 2^%d / %d: got %v and %v, want %v", dividend, exponent, divisor, short, long, want)
		}
	}
}
