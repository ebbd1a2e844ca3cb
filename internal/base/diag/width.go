package diag

import (
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Width returns the number of a terminal's columns that text takes: two for an East Asian
// character or an emoji, and none for a combining mark or an invisible one.
func Width(text string) int {
	total := 0
	for _, r := range text {
		switch {
		case r < utf8.RuneSelf:
			total++
		case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		case isWide(r):
			total += 2
		default:
			total++
		}
	}
	return total
}

func isWide(r rune) bool {
	kind := width.LookupRune(r).Kind()
	return kind == width.EastAsianWide || kind == width.EastAsianFullwidth
}
