package csv

import (
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/format/encode"
)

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
