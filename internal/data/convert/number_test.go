package convert

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	reference "github.com/shopspring/decimal"

	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
)

func randomText(random *rand.Rand, alphabet string, most int) string {
	text := make([]byte, random.IntN(most+1))
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

func TestIntsAgreeWithStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	numbers := []int64{math.MinInt64, math.MaxInt64}
	for power := int64(1); power <= 1e18 && power > 0; power *= 10 {
		numbers = append(numbers, power-1, power, -power)
	}
	for range 100_000 {
		numbers = append(numbers, int64(random.Uint64())>>random.IntN(64))
	}
	for _, n := range numbers {
		text := []byte(strconv.FormatInt(n, 10))
		if got := AppendInt([]byte("x"), n); string(got) != "x"+string(text) {
			t.Fatalf("AppendInt(%d) = %s", n, got)
		}
		if random.IntN(2) == 0 {
			text[random.IntN(len(text))] = byte(random.IntN(256))
		}
		want, err := strconv.ParseInt(string(text), 10, 64)
		if got, ok := ParseInt(string(text)); ok != (err == nil) || ok && got != want {
			t.Fatalf("ParseInt(%q) = %d, %t", text, got, ok)
		}
	}
}

func TestNumeralsAgreeWithReferences(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 30_000 {
		const digits = "000123455678999"
		most := 1 + random.IntN(24)
		text := randomText(random, "-", 1) + "0" + randomText(random, digits, most) + "." + randomText(random, digits, most)
		if random.IntN(3) == 0 {
			text += "e" + strconv.Itoa(random.IntN(60)-30)
		}
		want, _ := strconv.ParseFloat(text, 64)
		if got, err := Parse(types.Double, text); err != nil || got != types.FromFloat(want) {
			t.Fatalf("%s as DOUBLE = %v, %v", text, got.Float(), err)
		}
		scale, exact := random.IntN(25), reference.RequireFromString(text)
		v, err := Parse(types.Decimal(scale), text)
		if got := AppendDecimal([]byte("x"), v, scale); err != nil || string(got) != "x"+exact.StringFixed(int32(scale)) {
			t.Fatalf("%s at scale %d = %s, %v", text, scale, got, err)
		}
		n, _ := readNumeral(text)
		if got, _ := n.decimal(scale, decimal.Floor); got != types.FromBig(exact.Shift(int32(scale)).Floor().BigInt()) {
			t.Fatalf("the floor of %s at scale %d = %v", text, scale, got.Big())
		}
		v, _ = FloatToDecimal(want, scale, decimal.HalfAwayFromZero)
		if got := AppendDecimal(nil, v, scale); string(got) != reference.NewFromFloat(want).StringFixed(int32(scale)) {
			t.Fatalf("FloatToDecimal(%v, %d) = %s", want, scale, got)
		}
	}
}

func TestDoublesReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 20_000 {
		for _, f := range []float64{math.Float64frombits(random.Uint64()), float64(random.Int64()>>random.IntN(64)) / 100} {
			text := string(AppendDouble(nil, f))
			if got, err := Parse(types.Double, text); err != nil || got != types.FromFloat(f) {
				t.Fatalf("%v prints as %s", f, text)
			}
		}
	}
}
