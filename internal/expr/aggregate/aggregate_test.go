package aggregate

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

func TestResolveTypes(t *testing.T) {
	money := types.Type{Kind: types.KindDecimal, Precision: 10, Scale: 2}
	for _, test := range []struct {
		name                 string
		arg, param, result   types.Type
		ordered, canBeMerged bool
	}{
		{"count", types.Text, types.Text, types.Int, false, true},
		{"sum", types.Int, types.Int, types.Int, false, true},
		{"sum", money, money, types.Decimal(2), false, true},
		{"sum", types.Unknown, types.Int, types.Int, false, true},
		{"avg", types.Int, types.Int, types.Double, false, true},
		{"avg", money, money, types.Decimal(6), false, true},
		{"avg", types.Decimal(9), types.Decimal(9), types.Decimal(9), false, true},
		{"avg", types.Interval, types.Interval, types.Interval, false, true},
		{"stddev", money, money, types.Double, false, true},
		{"max", money, money, money, false, true},
		{"min", types.Unknown, types.Unknown, types.Unknown, false, true},
		{"bool_or", types.Unknown, types.Bool, types.Bool, false, true},
		{"median", types.Int, types.Double, types.Double, false, false},
		{"median", types.Timestamp, types.Timestamp, types.Timestamp, false, false},
		{"last_value", money, money, money, true, false},
		{"string_agg", types.Int, types.Text, types.Text, true, false},
	} {
		f := resolve(t, test.name, false, test.arg)
		if f.Params[0] != test.param || f.Result != test.result || f.Ordered != test.ordered ||
			(f.Partial != types.Unknown) != test.canBeMerged {
			t.Errorf("%s(%s) resolves to %+v", test.name, test.arg, *f)
		}
	}
}

func TestResolveErrors(t *testing.T) {
	const badQ = "the second argument of quantile must be a constant from 0 to 1"
	for _, test := range []struct {
		name        string
		args        []types.Type
		second      *types.Value
		cause, hint string
	}{
		{"meidan", nil, nil, "unknown aggregate meidan", "did you mean median?"},
		{"sum", nil, nil, "sum needs an argument", "write sum(number or INTERVAL)"},
		{"sum", []types.Type{types.Text}, nil, "sum does not take (TEXT)", "write sum(number or INTERVAL)"},
		{"count", nil, nil, "count(DISTINCT …) needs a value", "count(*)"},
		{"count", []types.Type{types.Int, types.Int}, nil, "count does not take (INT, INT)", "count(value)"},
		{"bool_and", []types.Type{types.Int}, nil, "bool_and does not take (INT)", "BOOLEAN"},
		{"arg_max", []types.Type{types.Int}, nil, "arg_max does not take (INT)", "arg_max(value, by)"},
		{"string_agg", []types.Type{types.Int, types.Int}, nil, "string_agg does not take (INT, INT)", "TEXT"},
		{"quantile", []types.Type{types.Int, types.Text}, &types.Value{S: "a"}, "quantile does not take (INT, TEXT)", "0 to 1"},
		{"quantile", []types.Type{types.Int, types.Double}, nil, badQ, "0.95"},
		{"quantile", []types.Type{types.Int, types.Int}, &types.Value{N: 95}, badQ, "0.95"},
		{"quantile", []types.Type{types.Int, types.Decimal(1)}, &types.Value{N: -1}, badQ, "0.95"},
		{"quantile", []types.Type{types.Int, types.Double}, new(types.FromFloat(math.NaN())), badQ, "0.95"},
		{"quantile", []types.Type{types.Int, types.Unknown}, new(types.Null()), badQ, "0.95"},
	} {
		_, err := Resolve(test.name, test.args, []*types.Value{nil, test.second}[:len(test.args)], true)
		if got, ok := errors.AsType[*diag.Error](err); !ok || got.Cause != test.cause || !strings.Contains(got.Hint, test.hint) {
			t.Errorf("%s%v: got %v; want %q with a hint of %q", test.name, test.args, err, test.cause, test.hint)
		}
	}
}

func TestNames(t *testing.T) {
	if names := Names(); !slices.IsSorted(names) || slices.ContainsFunc(names, func(name string) bool { return !Is(name) }) {
		t.Errorf("Names() = %v", names)
	}
	if Is("") || Is("lag") || Is("sum avg") {
		t.Error("Is accepts a name that is no aggregate")
	}
}

func TestDoubles(t *testing.T) {
	inf := math.Inf(1)
	for _, test := range []struct {
		name           string
		added, removed []float64
		want           float64
	}{
		{"sum", []float64{1e17, 1, 1}, []float64{1e17}, 2},
		{"sum", []float64{1e308, 1e308, -1e308}, nil, 1e308},
		{"sum", []float64{1e308, 1e308}, nil, inf},
		{"sum", []float64{math.NaN(), inf, 3}, []float64{math.NaN(), inf}, 3},
		{"sum", []float64{inf, -inf}, nil, math.NaN()},
		{"sum", []float64{1 << 53, 1, 5e-324}, nil, 1<<53 + 2},
		{"avg", []float64{0.1, 0.1, 0.1}, nil, 0.1},
		{"avg", []float64{1e308, 1e308}, nil, 1e308},
		{"variance", []float64{1e15 + 1, 1e15 + 2, 1e15 + 3}, nil, 1},
		{"stddev_pop", []float64{0x1p1000, -0x1p1000}, nil, 0x1p1000},
		{"median", []float64{10, 1, 2, 3}, nil, 2.5},
		{"median", []float64{-1e308, 1e308}, nil, 0},
		{"median", []float64{1, inf}, nil, inf},
		{"median", []float64{-inf, 1}, nil, -inf},
		{"median", []float64{inf, inf}, nil, inf},
		{"max", []float64{inf, math.NaN()}, nil, math.NaN()},
	} {
		a := resolve(t, test.name, false, types.Double).New(Anyhow)
		for _, f := range test.added {
			a.Add(0, []types.Value{types.FromFloat(f)}, nil, 1)
		}
		for _, f := range test.removed {
			a.Add(0, []types.Value{types.FromFloat(f)}, nil, -1)
		}
		if got, err := a.Result(0); err != nil || got != types.FromFloat(test.want) {
			t.Errorf("%s of %v less %v = %v, %v; want %v", test.name, test.added, test.removed, got.Float(), err, test.want)
		}
	}
}

func TestHugeWeights(t *testing.T) {
	const most = math.MaxInt64
	for _, test := range []struct {
		name  string
		arg   types.Type
		value types.Value
		want  types.Value
		err   string
	}{
		{"sum", types.Int, types.Value{N: 2}, types.Value{}, "integer overflow: the sum 18446744073709551614 does not fit"},
		{"sum", types.Interval, types.Value{N: 2}, types.Value{}, "INTERVAL overflow"},
		{"avg", types.Int, types.Value{N: math.MinInt64}, types.FromFloat(-0x1p63), ""},
		{"avg", types.Interval, types.Value{N: most}, types.Value{N: most}, ""},
		{"avg", types.Double, types.FromFloat(0.1), types.FromFloat(0.1), ""},
		{"variance", types.Int, types.Value{N: most}, types.FromFloat(0), ""},
		{"median", types.Interval, types.Value{N: 7}, types.Value{N: 7}, ""},
		{"string_agg", types.Text, types.Value{S: "long enough to be quick"}, types.Value{}, "longer than 16 MiB"},
	} {
		a := resolve(t, test.name, false, test.arg).New(Anyhow)
		a.Add(0, []types.Value{test.value}, nil, most)
		if got, err := a.Result(0); got != test.want || (err == nil) != (test.err == "") || !strings.Contains(fmt.Sprint(err), test.err) {
			t.Errorf("%s(%s) = %+v, %v; want %+v, %q", test.name, test.arg, got, err, test.want, test.err)
		}
	}
}

func TestQuantileEnds(t *testing.T) {
	for _, test := range []struct{ tenths, want int64 }{{0, math.MinInt64}, {5, 0}, {10, math.MaxInt64}} {
		f, err := Resolve("quantile", []types.Type{types.Interval, types.Decimal(1)}, []*types.Value{nil, {N: test.tenths}}, false)
		if err != nil {
			t.Fatal(err)
		}
		a := f.New(Never)
		a.Add(0, []types.Value{{N: math.MinInt64}, {}}, nil, 1)
		a.Add(0, []types.Value{{N: math.MaxInt64}, {}}, nil, 1)
		if got, _ := a.Result(0); got.N != test.want {
			t.Errorf("at %d tenths: got %d, want %d", test.tenths, got.N, test.want)
		}
	}
}

func TestApproxCountIsCloseAndBounded(t *testing.T) {
	for arg, value := range map[types.Type]func(int) types.Value{
		types.Int:    func(i int) types.Value { return types.Value{N: int64(i)} },
		types.Double: func(i int) types.Value { return types.FromFloat(float64(i)) },
		types.Text:   func(i int) types.Value { return types.Value{S: "user" + strconv.Itoa(i)} },
	} {
		a := resolve(t, "approx_count_distinct", false, arg).New(Never)
		for n := 1; n <= 300_000; n++ {
			a.Add(0, []types.Value{value(n)}, nil, 1)
			if n > 1000 && n%1000 != 0 {
				continue
			}
			got, _ := a.Result(0)
			if n == exactLimit || n == exactLimit+1 || n == 50_000 {
				a = restored(t, a, resolve(t, "approx_count_distinct", false, arg).New(Never), 0)
				if again, _ := a.Result(0); again != got {
					t.Fatalf("%d values of %s count as %d, but as %d once restored", n, arg, got.N, again.N)
				}
			}
			if n <= exactLimit && got.N != int64(n) || math.Abs(float64(got.N)/float64(n)-1) > 0.03 {
				t.Fatalf("%d values of %s count as %d", n, arg, got.N)
			}
		}
		if a.Bytes() > 64<<10 {
			t.Errorf("one group of %s holds %d bytes", arg, a.Bytes())
		}
	}
}

func TestApproxCountForgetsRemovedRows(t *testing.T) {
	f, random := resolve(t, "approx_count_distinct", false, types.Int), rand.New(rand.NewPCG(5, 6))
	for _, removal := range []Removal{InOrder, Anyhow} {
		a := f.New(removal)
		var held []types.Value
		for _, size := range []int{200, 270, 250, 20_000, 9000, 300, 10, 3000, 0} {
			for len(held) < size {
				held = append(held, types.Value{N: random.Int64N(30_000)})
				a.Add(1, held[len(held)-1:], nil, 1)
			}
			if removal == Anyhow {
				random.Shuffle(len(held), func(i, j int) { held[i], held[j] = held[j], held[i] })
			}
			for ; len(held) > size; held = held[1:] {
				a.Add(1, held[:1], nil, -1)
			}
			a = restored(t, a, f.New(removal), 1)
			fresh := f.New(Never)
			for i := range held {
				fresh.Add(0, held[i:i+1], nil, 1)
			}
			got, _ := a.Result(1)
			if want, _ := fresh.Result(0); got != want {
				t.Errorf("mode %d, %d rows: got %d, want %d", removal, size, got.N, want.N)
			}
		}
	}
}

// The hash is part of the result, so it must match published values of SplitMix64 everywhere.
func TestScrambleIsSplitMix64(t *testing.T) {
	if got := state.Scramble(0x9e3779b97f4a7c15); got != 0xe220a8397b1dcdaf {
		t.Errorf("the first output for seed 0 is %#x", got)
	}
}

// slider returns a step that adds a row to one of 64 groups and, unless rows never leave, removes
// the row that is 65,536 steps old.
func slider(f *Function, removal Removal) (a Accumulator, step func() int32) {
	const window = 1 << 16
	a = f.New(removal)
	args, order, n := make([]types.Value, len(f.Params)), []byte(nil), 0
	add := func(n int, weight int64) {
		for i := range args {
			if args[i].N = int64(uint32(n) * 2654435761 >> 16 * uint32(n) >> 16); f.Params[i].Kind == types.KindDouble {
				args[i] = types.FromFloat(float64(args[i].N) / 100)
			}
		}
		if f.Ordered {
			order = state.AppendInt(order[:0], int64(n))
		}
		a.Add(int32(n%64), args, order, weight)
	}
	return a, func() int32 {
		n++
		if add(n, 1); removal != Never && n > window {
			add(n-window, -1)
		}
		return int32(n % 64)
	}
}

func TestNoAllocationForEachRow(t *testing.T) {
	for _, name := range []string{"count", "sum", "avg", "stddev", "max", "median", "last_value", "approx_count_distinct"} {
		for _, arg := range []types.Type{types.Int, types.Decimal(2), types.Double} {
			a, step := slider(resolve(t, name, false, arg), InOrder)
			if allocations := testing.AllocsPerRun(2000, func() { _, _ = a.Result(step()) }); allocations > 0 {
				t.Errorf("%s(%s) allocates %v times for each row", name, arg, allocations)
			}
		}
	}
}

func BenchmarkAdd(b *testing.B) {
	for _, name := range []string{"count", "sum", "avg", "max", "stddev", "median", "last_value", "count distinct", "approx_count_distinct"} {
		for _, arg := range []types.Type{types.Int, types.Double} {
			for removal, mode := range []string{"Never", "InOrder", "Anyhow"} {
				b.Run(name+"/"+arg.String()+"/"+mode, func(b *testing.B) {
					name, distinct := strings.CutSuffix(name, " distinct")
					_, step := slider(resolve(b, name, distinct, arg), Removal(removal))
					for b.Loop() {
						step()
					}
				})
			}
		}
	}
}

// BenchmarkBareAdd leaves out the making of rows, which costs more than these calls do.
func BenchmarkBareAdd(b *testing.B) {
	for _, name := range []string{"count", "sum", "avg", "max"} {
		b.Run(name, func(b *testing.B) {
			a, args := resolve(b, name, false, types.Int).New(Never), make([]types.Value, 1)
			for n := range b.N {
				args[0].N = int64(n)
				a.Add(int32(n%64), args, nil, 1)
			}
		})
	}
}

func TestApproxQuantileIsCloseAndSmall(t *testing.T) {
	for _, arg := range []types.Type{types.Double, types.Interval} {
		f := resolve(t, "approx_quantile", false, arg, types.Double)
		a, value := f.New(Never), func(n float64) types.Value { return types.Value{N: int64(n)} }
		if arg == types.Double {
			value = types.FromFloat
		}
		for n := 1.0; n <= 200_000; n++ {
			a.Add(0, []types.Value{value(-n)}, nil, 1)
			exact := math.Ceil(testQ*n) - n - 1
			got, _ := a.Result(0)
			if margin := -exact / 256; types.Compare(arg.Kind, got, value(exact-margin)) < 0 || types.Compare(arg.Kind, got, value(exact+margin)) > 0 {
				t.Fatalf("over %v values of %s it gives %v for %v", n, arg, got, exact)
			}
		}
		if buckets := a.(*approxQuantile).forest.Len(); buckets > 128*12 {
			t.Errorf("it keeps %d buckets", buckets)
		}
	}
}
