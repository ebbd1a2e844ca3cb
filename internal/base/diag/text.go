package diag

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape spells out what a terminal would act on instead of showing: control characters, marks
// that reorder text, and bytes that are not UTF-8.
func Escape(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, actsOnTerminal) {
		return text
	}
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case actsOnTerminal(r):
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			out.WriteRune(r)
		}
		text = text[size:]
	}
	return out.String()
}

func actsOnTerminal(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Excerpt returns the start of text, short and safe enough for a message.
func Excerpt(text string) string {
	const most = 80
	text, count := Redact(text), 0
	for at := range text {
		count++
		if count > most {
			return Escape(text[:at]) + "…"
		}
	}
	return Escape(text)
}

// Quote returns an excerpt of a user's value, in quotes.
func Quote(text string) string { return "'" + Excerpt(text) + "'" }

// DidYouMean returns a hint naming the candidate nearest to name, or "" if none is a near miss. Case
// aside, that is one slip if the longer of the two has three letters, and two if it has seven.
func DidYouMean(name string, candidates []string) string {
	const longest = 64 // bounds the quadratic comparison
	if utf8.RuneCountInString(name) > longest {
		return ""
	}
	given, best, fewest := []rune(strings.ToLower(name)), "", longest
	for _, candidate := range candidates {
		if candidate == name || utf8.RuneCountInString(candidate) > longest {
			continue
		}
		known := []rune(strings.ToLower(candidate))
		allowed := min((max(len(given), len(known))+1)/4, 2)
		if slips := editDistance(given, known); slips <= allowed && slips < fewest {
			best, fewest = candidate, slips
		}
	}
	if best == "" {
		return ""
	}
	return "did you mean " + best + "?"
}

// editDistance counts the insertions, deletions, changes and swaps that turn a into b.
func editDistance(a, b []rune) int {
	cost := make([][]int, len(a)+1)
	for i := range cost {
		cost[i] = make([]int, len(b)+1)
		for j := range cost[i] {
			if i == 0 || j == 0 {
				cost[i][j] = i + j
				continue
			}
			change := cost[i-1][j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			cost[i][j] = min(change, cost[i-1][j]+1, cost[i][j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				cost[i][j] = min(cost[i][j], cost[i-2][j-2]+1)
			}
		}
	}
	return cost[len(a)][len(b)]
}
