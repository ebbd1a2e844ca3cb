package jsonl

import (
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/format/encode"
)

func TestSkipPlainStopsAtEverySpecialByte(t *testing.T) {
	for c := range 256 {
		for at := range 11 {
			text := []byte("é!#[]~\x7f yz")
			text[at] = byte(c)
			want := len(text)
			if c < ' ' || c == '"' || c == '\\' {
				want = at
			}
			if got := skipPlain(text, 0); got != want {
				t.Fatalf("%q gave %d, want %d", text, got, want)
			}
		}
	}
}

func TestWordSearchSeesEveryByteInEveryPlace(t *testing.T) {
	for length := 1; length <= 3*encode.WordSize+1; length++ {
		for at := range length {
			for c := range 256 {
				s := strings.Repeat("x", at) + string([]byte{byte(c)}) + strings.Repeat("x", length-at-1)
				if got, want := isPlain(s), ' ' <= c && c <= '~' && c != '"' && c != '\\'; got != want {
					t.Fatalf("isPlain(%q) is %t", s, got)
				}
			}
		}
	}
}
