package decode

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestIntsAgainstStrconv(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		text := make([]byte, 1+random.IntN(40))
		for i := range text {
			if text[i] = '0' + byte(random.IntN(10)); random.IntN(25) == 0 {
				text[i] = []byte{'-', '/', ':', byte(random.Uint32())}[random.IntN(4)]
			}
		}
		end := random.IntN(len(text) + 1)
		cells := []Span{{int32(random.IntN(end + 1)), int32(end)}, NullCell()}
		written, fast, plain := string(text[cells[0].Start:end]), make([]int64, 2), make([]int64, 2)
		if readNaturals(fast, cells, text) != readNaturalsByWords(plain, cells, text) || fast[0] != plain[0] {
			t.Fatalf("%q is %d in one form and %d in the other", written, fast[0], plain[0])
		}
		want, err := strconv.ParseInt(written, 10, 64)
		if count := readInts(fast, cells, text); count > 1 || (count == 1) != (err == nil) || err == nil && fast[0] != want {
			t.Fatalf("%q gives %d of %v", written, count, fast)
		}
	}
}
