package decimal

import (
	"math"
	"math/big"
	"strings"
	"testing"

	reference "github.com/shopspring/decimal"
	"pgregory.net/rapid"

	"github.com/streamsql/streamsql/internal/data/types"
)

// drawValue favours the edges of 64 bits, where the fast paths hand over.
func drawValue(t *rapid.T, label string) types.Value {
	bases := []int64{0, 0, 5, 1e9, 3037000500, 1 << 53, 5e17, math.MaxInt64 / 10, math.MaxInt64, math.MinInt64}
	n := big.NewInt(rapid.OneOf(rapid.SampledFrom(bases), rapid.Int64()).Draw(t, label))
	n.Mul(n, big.NewInt(rapid.SampledFrom([]int64{1, 1, 1, -1, -1, 1e18}).Draw(t, "factor")))
	return types.FromBig(n.Add(n, big.NewInt(rapid.Int64Range(-2, 2).Draw(t, "nudge"))))
}

func exact(v types.Value, scale int) reference.Decimal {
	return reference.NewFromBigInt(v.Big(), int32(-scale))
}

func expect(t *rapid.T, what string, got types.Value, err error, want reference.Decimal, scale int) {
	if canonical := types.FromBig(want.Shift(int32(scale)).BigInt()); err != nil || got != canonical {
		t.Fatalf("%s = %v, %v; want %v", what, exact(got, scale), err, want)
	}
}

// check repeats a property, as each run draws only a hundred cases.
func check(t *testing.T, property func(*rapid.T)) {
	for range 50 {
		rapid.Check(t, property)
	}
}

func TestArithmeticIsExact(t *testing.T) {
	check(t, func(t *rapid.T) {
		a, b := drawValue(t, "a"), drawValue(t, "b")
		x, y := exact(a, 0), exact(b, 0)
		got, err := Add(a, b)
		expect(t, "sum", got, err, x.Add(y), 0)
		got, err = Sub(a, b)
		expect(t, "difference", got, err, x.Sub(y), 0)
		got, err = Mul(a, b)
		expect(t, "product", got, err, x.Mul(y), 0)
		expect(t, "opposite", Neg(a), nil, x.Neg(), 0)
		if b.N == 0 {
			return
		}
		got, err = Mod(a, b)
		expect(t, "remainder", got, err, x.Mod(y), 0)
		scales := rapid.SliceOfN(rapid.IntRange(0, 20), 3, 3).Draw(t, "scales")
		got, err = Div(a, scales[0], b, scales[1], scales[2])
		expect(t, "quotient", got, err, exact(a, scales[0]).DivRound(exact(b, scales[1]), int32(scales[2])), scales[2])
	})
}

func TestRoundingAndConversion(t *testing.T) {
	check(t, func(t *rapid.T) {
		v, from, to := drawValue(t, "v"), rapid.IntRange(0, 25).Draw(t, "from"), rapid.IntRange(-3, 25).Draw(t, "to")
		x := exact(v, from)
		expect(t, "half away", Rescale(v, from, to), nil, x.Round(int32(to)), to)
		expect(t, "toward zero", Round(v, from, to, TowardZero), nil, x.RoundDown(int32(to)), to)
		expect(t, "floor", Round(v, from, to, Floor), nil, x.RoundFloor(int32(to)), to)
		expect(t, "ceiling", Round(v, from, to, Ceiling), nil, x.RoundCeil(int32(to)), to)
		if want, _ := x.Rat().Float64(); Float(v, from) != want {
			t.Fatalf("Float(%v) = %v, want %v", x, Float(v, from), want)
		}
		if digits := len(strings.TrimLeft(v.Big().String(), "-0")); !Fits(v, digits) || digits > 0 && Fits(v, digits-1) {
			t.Fatalf("Fits miscounts the %d digits of %v", digits, v.Big())
		}
	})
}

func TestErrors(t *testing.T) {
	one := types.Value{N: 1}
	largest, err := Sub(Rescale(one, 0, MaxDigits), one)
	if err != nil {
		t.Fatal(err)
	}
	errorOf := func(_ types.Value, err error) error { return err }
	for _, test := range []struct {
		err  error
		want string
	}{
		{errorOf(Add(largest, one)), "overflow"},
		{errorOf(Mul(largest, largest)), "overflow"},
		{errorOf(Div(largest, 0, one, 1, 0)), "overflow"},
		{errorOf(Div(one, 0, types.Value{}, 0, 6)), "division by zero"},
		{errorOf(Mod(largest, types.Value{})), "division by zero"},
	} {
		if test.err == nil || !strings.Contains(test.err.Error(), test.want) {
			t.Errorf("got %v, want %s", test.err, test.want)
		}
	}
}
