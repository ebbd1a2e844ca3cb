package types

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"testing"
	"time"
)

func TestTypeString(t *testing.T) {
	for typ, want := range map[Type]string{
		Unknown: "NULL", Int: "INT", Double: "DOUBLE", Text: "TEXT", Bool: "BOOLEAN", Timestamp: "TIMESTAMP",
		Interval: "INTERVAL", Decimal(2): "DECIMAL", {Kind: KindDecimal, Precision: 9, Scale: 2}: "DECIMAL(9,2)",
		{Kind: KindRef, Table: "tree"}: "REF(tree)",
	} {
		if got := typ.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestCommon(t *testing.T) {
	money := Type{Kind: KindDecimal, Precision: 9, Scale: 2}
	for _, test := range []struct {
		a, b, want Type
		ok         bool
	}{
		{Unknown, Unknown, Unknown, true},
		{Unknown, Text, Text, true},
		{money, money, money, true},
		{Int, money, Decimal(2), true},
		{Decimal(5), money, Decimal(5), true},
		{Double, money, Double, true},
		{Int, Double, Double, true},
		{Int, Text, Unknown, false},
		{Timestamp, Interval, Unknown, false},
		{Type{Kind: KindRef, Table: "a"}, Type{Kind: KindRef, Table: "b"}, Unknown, false},
	} {
		for _, pair := range [][2]Type{{test.a, test.b}, {test.b, test.a}} {
			if got, ok := Common(pair[0], pair[1]); got != test.want || ok != test.ok {
				t.Errorf("Common%v = %#v, %v", pair, got, ok)
			}
		}
	}
}

func powerOfTwo(sign int64, exponent uint) *big.Int {
	return new(big.Int).Lsh(big.NewInt(sign), exponent)
}

func TestCompare(t *testing.T) {
	for kind, ascending := range map[Kind][]Value{
		KindInt:  {{N: math.MinInt64}, {N: -1}, {}, {N: math.MaxInt64}, Null()},
		KindBool: {FromBool(false), FromBool(true), Null()},
		KindText: {{}, {S: "Z"}, {S: "a"}, {S: "a\x00"}, {S: "é"}, Null()},
		KindDecimal: {
			FromBig(powerOfTwo(-1, 90)), FromBig(powerOfTwo(-1, 64)), {N: math.MinInt64}, {}, {N: math.MaxInt64},
			FromBig(powerOfTwo(1, 63)), FromBig(powerOfTwo(1, 64)), Null(),
		},
		KindDouble: {
			FromFloat(math.Inf(-1)), FromFloat(-2), FromFloat(-5e-324), FromFloat(0), FromFloat(5e-324),
			FromFloat(math.Inf(1)), FromFloat(math.NaN()), Null(),
		},
	} {
		for i, a := range ascending {
			for j, b := range ascending {
				if got := Compare(kind, a, b); got != cmp.Compare(i, j) {
					t.Errorf("Compare(%+v, %+v) = %d", a, b, got)
				}
			}
		}
	}
}

func TestEachValueHasOneForm(t *testing.T) {
	for _, pair := range [][2]Value{
		{FromFloat(math.Copysign(0, -1)), FromFloat(0)},
		{FromFloat(math.Float64frombits(0xfff0_0000_0000_0123)), FromFloat(math.NaN())},
		{FromBig(powerOfTwo(-1, 63)), {N: math.MinInt64}},
		{FromBig(new(big.Int)), {}},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%+v differs from %+v", pair[0], pair[1])
		}
	}
}

func TestRoundTrips(t *testing.T) {
	for exponent := range uint(130) {
		for _, sign := range []int64{-3, 1} {
			if digits := powerOfTwo(sign, exponent); FromBig(digits).Big().Cmp(digits) != 0 {
				t.Errorf("%v reads back as %v", digits, FromBig(digits).Big())
			}
			f := math.Ldexp(float64(sign), int(exponent))
			if v := FromFloat(f); v.Float() != f || FloatOrder(FloatOrder(v.N)) != v.N {
				t.Errorf("%v does not read back", f)
			}
		}
	}
	if !FromBool(true).IsTrue() || FromBool(false).IsTrue() || Null().IsTrue() {
		t.Error("only TRUE is true")
	}
}

func TestTimestampRange(t *testing.T) {
	start := func(year int) int64 { return time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro() }
	if start(1) != MinTimestamp || start(10000)-1 != MaxTimestamp {
		t.Errorf("the years 1 to 9999 run from %d to %d", start(1), start(10000)-1)
	}
}

func TestArenaStringsNeverChange(t *testing.T) {
	var arena Arena
	text := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, i*i%97+i%100/99*40_000) }
	kept := make([]string, 2000)
	for i := range kept {
		lent := text(i)
		kept[i] = arena.Keep(lent)
		clear(lent)
	}
	for i := range kept {
		if kept[i] != string(text(i)) {
			t.Fatalf("string %d changed", i)
		}
	}
}
