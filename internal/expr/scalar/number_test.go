package scalar

import (
	"math"
	"math/big"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/data/types"
)

var money = types.Type{Kind: types.KindDecimal, Precision: 4, Scale: 2}

func TestArithmetic(t *testing.T) {
	tiny := dec("0." + strings.Repeat("0", 600))
	checkExamples(t, []example{
		{"+", of(1, 2), "INT 3"},
		{"+", of(math.MaxInt64, 1), "!overflow"},
		{"+", of(nil, nil), "INT NULL"},
		{"+", of(dec("0.1"), dec("0.25")), "DECIMAL 0.35"},
		{"+", of(typed(money, "99.99"), typed(money, "1")), "DECIMAL 100.99"},
		{"+", of(dec("0.5"), 1.0), "DOUBLE 1.5"},
		{"+", of("a", 1), "!cannot apply + to TEXT and INT"},
		{"-", of(1, dec("0.25")), "DECIMAL 0.75"},
		{"-", of(math.MinInt64), "!overflow"},
		{"-", of(dec("-9223372036854775808")), "DECIMAL 9223372036854775808"},
		{"-", of(0.0), "DOUBLE 0"},
		{"*", of(dec("0.50"), math.MaxInt64), "DECIMAL 4611686018427387903.50"},
		{"*", of(tiny, tiny), "!1000 digits after the point"},
		{"/", of(-7, 2), "INT -3"},
		{"/", of(math.MinInt64, -1), "!overflow"},
		{"/", of(dec("2.0"), 3), "DECIMAL 0.666667"},
		{"/", of(1, dec("3.00000000")), "DECIMAL 0.33333333"},
		{"/", of(1, 0), "!division by zero"},
		{"/", of(1, dec("0.0")), "!division by zero"},
		{"/", of(1.0, 0), "!division by zero"},
		{"%", of(-7, 3), "INT -1"},
		{"%", of(math.MinInt64, -1), "INT 0"},
		{"%", of(1, 0), "!division by zero"},
		{"mod", of(dec("5.5"), 2), "DECIMAL 1.5"},
		{"mod", of(-5.5, 2), "DOUBLE -1.5"},
	})
}

func TestMath(t *testing.T) {
	checkExamples(t, []example{
		{"abs", of(-2), "INT 2"},
		{"abs", of(dec("-2.50")), "DECIMAL 2.50"},
		{"abs", of(-2.5), "DOUBLE 2.5"},
		{"ceil", of(dec("-2.5")), "DECIMAL -2"},
		{"floor", of(dec("-2.5")), "DECIMAL -3"},
		{"floor", of(2.5), "DOUBLE 2"},
		{"round", of(dec("2.5")), "DECIMAL 3"},
		{"round", of(dec("1.5"), 3), "DECIMAL 1.500"},
		{"round", of(dec("-1250.5"), -2), "DECIMAL -1300"},
		{"round", of(1250, -2), "INT 1300"},
		{"round", of(math.MaxInt64, -1), "!overflow"},
		{"round", of(5, math.MinInt64), "INT 0"},
		{"round", of(2.675, 2), "DOUBLE 2.68"},
		{"round", of(1250.0, -2), "DOUBLE 1300"},
		{"round", of(math.NaN(), 2), "DOUBLE NaN"},
		{"trunc", of(0.29, 2), "DOUBLE 0.29"},
		{"trunc", of(dec("-1.99"), 1), "DECIMAL -1.9"},
		{"sign", of(dec("-0.1")), "INT -1"},
		{"sign", of(0.5), "DOUBLE 1"},
		{"sqrt", of(9), "DOUBLE 3"},
		{"sqrt", of(-1), "!negative"},
		{"power", of(2, 10), "DOUBLE 1024"},
		{"power", of(0, -1), "!division by zero"},
		{"power", of(-8, 0.5), "!fractional"},
		{"exp", of(1000), "!overflow"},
		{"ln", of(1), "DOUBLE 0"},
		{"ln", of(0), "!logarithm of 0"},
		{"log10", of(1000), "DOUBLE 3"},
		{"log", of(0.001), "DOUBLE -3"},
		{"log", of(5, 125), "DOUBLE 3"},
		{"log", of(1, 2), "!division by zero"},
		{"greatest", of(nil, 1, dec("0.5")), "DECIMAL 1.0"},
		{"least", of("b", nil, "a"), "TEXT a"},
		{"least", of("2026-01-01", at("2027-01-01")), "TIMESTAMP 2026-01-01T00:00:00Z"},
		{"least", of(1, "a"), "!cannot compare INT with TEXT"},
	})
}

func TestCast(t *testing.T) {
	for _, test := range []struct {
		value any
		to    types.Type
		want  string
	}{
		{dec("-2.7"), types.Int, "INT -2"},
		{-2.7, types.Int, "INT -2"},
		{9.3e18, types.Int, "!overflow"},
		{math.NaN(), types.Int, "!NaN does not fit"},
		{dec("9223372036854775808.0"), types.Int, "!overflow"},
		{dec("1.005"), money, "DECIMAL(4,2) 1.01"},
		{1.005, money, "DECIMAL(4,2) 1.01"},
		{100, money, "!'100' overflows DECIMAL(4,2)"},
		{99.999, money, "!overflows"},
		{math.Inf(1), money, "!cannot cast Infinity"},
		{dec("0.1"), types.Double, "DOUBLE 0.1"},
		{true, types.Int, "INT 1"},
		{-2, types.Bool, "BOOLEAN true"},
		{typed(types.Type{Kind: types.KindRef, Table: "t"}, "7"), types.Int, "INT 7"},
		{" 12 ", types.Int, "INT 12"},
		{"x", types.Double, "!cannot read 'x' as DOUBLE"},
		{dec("1.50"), types.Text, "TEXT 1.50"},
		{span("1500 ms"), types.Double, "DOUBLE 1.5"},
		{span("1500 ms"), money, "DECIMAL(4,2) 1.50"},
		{90, types.Interval, "INTERVAL 90 seconds"},
		{nil, types.Timestamp, "TIMESTAMP NULL"},
		{1, types.Timestamp, "!to_timestamp"},
		{at("2026-01-01"), types.Int, "!epoch"},
	} {
		arg := constants(of(test.value))[0]
		var v types.Value
		f, err := Cast(arg.Type, test.to)
		if err == nil {
			v, err = apply(f, *arg.Constant)
		}
		if got := describe(test.to, v, err); !isOutcome(got, test.want) {
			t.Errorf("casting %v gives %q, want %q", test.value, got, test.want)
		}
	}
}

func TestOverflowIsDetectedExactly(t *testing.T) {
	edges := []int64{math.MinInt64}
	for _, n := range []int64{0, 1, 2, 1 << 31, 3037000499, 3037000500, 1 << 32, 1<<62 - 1, 1 << 62, math.MaxInt64} {
		edges = append(edges, n, -n)
	}
	for _, operator := range []struct {
		checked func(a, b int64) (int64, bool)
		exact   func(z, a, b *big.Int) *big.Int
	}{{AddInt, (*big.Int).Add}, {SubInt, (*big.Int).Sub}, {MulInt, (*big.Int).Mul}} {
		for _, a := range edges {
			for _, b := range edges {
				want := operator.exact(new(big.Int), big.NewInt(a), big.NewInt(b))
				if got, ok := operator.checked(a, b); ok != want.IsInt64() || ok && got != want.Int64() {
					t.Errorf("%d and %d give %d, %t; want %v", a, b, got, ok, want)
				}
			}
		}
	}
}
