// Package render lays rows out for a terminal, as tables and charts. It escapes all the text that
// it is given, and returns lines that fit the width it is given.
package render

import (
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// Style says what a terminal can show.
type Style struct {
	Width  int
	Colour bool
	ASCII  bool // draw charts without block and Braille characters
}

// Ink is a colour or a weight, as a terminal numbers it.
type Ink string

// The inks.
const (
	Bold   Ink = "1"
	Faint  Ink = "2"
	Red    Ink = "31"
	Yellow Ink = "33"
)

// seriesInks tell the lines of a chart apart.
var seriesInks = [...]Ink{"36", Yellow, "35", "32", "34", Red}

// Paint returns text in an ink, if colour is allowed.
func (s Style) Paint(ink Ink, text string) string {
	if !s.Colour || text == "" {
		return text
	}
	return "\x1b[" + string(ink) + "m" + text + "\x1b[0m"
}

// Cut escapes text and shortens it to a width, ending it with "…" if some is left out.
func Cut(text string, width int) string {
	if text = diag.Escape(text); diag.Width(text) <= width {
		return text
	}
	if width < 1 {
		return ""
	}
	used := 0
	for at, r := range text {
		if used += diag.Width(string(r)); used >= width {
			return text[:at] + "…"
		}
	}
	return text
}

// Wrap escapes a sentence and breaks it between words. A word that is too wide stays whole.
func Wrap(text string, width int) (lines []string) {
	words := strings.Split(diag.Escape(text), " ")
	line := words[0]
	for _, word := range words[1:] {
		if diag.Width(line)+1+diag.Width(word) > width {
			lines, line = append(lines, line), word
		} else {
			line += " " + word
		}
	}
	return append(lines, line)
}

// Count spells a number of things: "1 row", or "12,345 rows".
func Count[N int | int64](n N, thing string) string {
	digits := strconv.FormatInt(int64(n), 10)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	if n != 1 {
		thing += "s"
	}
	return digits + " " + thing
}

// Grid lays words out in as many columns as fit.
func (s Style) Grid(words []string) (lines []string) {
	widest := 0
	for _, word := range words {
		widest = max(widest, diag.Width(Cut(word, s.Width)))
	}
	across := max((s.Width+len(gap))/(widest+len(gap)), 1)
	lines = make([]string, (len(words)+across-1)/across)
	for i, word := range words {
		if i+len(lines) < len(words) {
			lines[i%len(lines)] += padRight(Cut(word, s.Width), widest) + gap
		} else {
			lines[i%len(lines)] += Cut(word, s.Width)
		}
	}
	return lines
}

func spaces(n int) string { return strings.Repeat(" ", max(n, 0)) }

func padLeft(text string, width int) string { return spaces(width-diag.Width(text)) + text }

func padRight(text string, width int) string { return text + spaces(width-diag.Width(text)) }
