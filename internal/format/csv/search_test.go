package csv

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/format/encode"
)

func TestMarksMatchAByteLoop(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		text := make([]byte, random.IntN(1<<random.IntN(14)+1))
		density := random.Float64() * 1.2
		var want []int32
		for i := range text {
			if text[i] = byte(random.Uint32()); random.Float64() < density {
				text[i] = ";\n\""[random.IntN(3)]
			}
			if strings.IndexByte(";\n\"", text[i]) >= 0 {
				want = append(want, int32(i))
			}
		}
		if !slices.Equal(appendMarks(nil, text, ';'), want) || !slices.Equal(markWords(nil, text, 0, ';'), want) {
			t.Fatalf("wrong marks for %q", text)
		}
	}
}

func TestWordSearchSeesEveryByteInEveryPlace(t *testing.T) {
	dialect := writer{delimiter: ';'}
	for length := 1; length <= 3*encode.WordSize+1; length++ {
		for at := range length {
			for c := range 256 {
				s := strings.Repeat("x", at) + string([]byte{byte(c)}) + strings.Repeat("x", length-at-1)
				if got, want := dialect.mayHoldSyntax(s), c <= '\r' || c == '"' || c == ';'; got != want {
					t.Fatalf("mayHoldSyntax(%q) is %t", s, got)
				}
			}
		}
	}
}
