package marks

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAgainstALoopOverBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 3000 {
		set := []Set{{',', '"', '\n', '\n'}, {'"', '\\', 0, 31}, {0xfe, '"', '\n', '\r'}}[round%3]
		text, density := make([]byte, random.IntN(1+random.IntN(3*segmentSize))), 1+random.IntN(20)
		var want []int32
		uncommon := 0
		for i := range text {
			if text[i] = byte(random.Uint32()); random.IntN(density) == 0 {
				text[i] = []byte{set.Common, set.Rare, set.From, set.Through}[random.IntN(4)]
			}
			if c := text[i]; c == set.Common {
				want = append(want, int32(i))
			} else if c == set.Rare || set.From <= c && c <= set.Through {
				want, uncommon = append(want, int32(i)), uncommon+1
			}
		}
		if got, count := set.Append(nil, text); !slices.Equal(got, want) || count != uncommon || set.Count(text) != len(want) {
			t.Fatalf("%v in %q: got %v and %d, want %v and %d", set, text, got, count, want, uncommon)
		}
		if len(text) < wordSize {
			continue
		}
		fast := make([]uint64, min(len(text), segmentSize)/wordSize)
		plain, room := slices.Clone(fast), make([]int32, 0, segmentSize)
		if set.setBits(fast, text) != set.setBitsByWords(plain, text) || !slices.Equal(fast, plain) ||
			!slices.Equal(appendOffsets(room, fast, 7), appendOffsetsByBits(nil, plain, 7)) {
			t.Fatalf("%v in %q: the forms differ", set, text)
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	text := bytes.Repeat([]byte("1000,1017,23638123,Facebook,https://www.example.com/item.htm?query=1,2026-01-01T00:00:00Z\n"), 2000)
	var offsets []int32
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		offsets, _ = Set{',', '"', '\n', '\n'}.Append(offsets[:0], text)
	}
}
