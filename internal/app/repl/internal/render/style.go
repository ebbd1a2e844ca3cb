// Package render lays rows out for a terminal, as tables and charts. It escapes all the text that
// it is given, and returns lines that fit the width it is given.
package render

import (
	"strings"

	"github.com/clipperhouse/displaywidth"
	"github.com/dustin/go-humanize"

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
	if width < 1 {
		return ""
	}
	return displaywidth.TruncateString(diag.Escape(text), width, "…")
}

// Wrap escapes a sentence and breaks it between words. A word that is too wide stays whole.
func Wrap(text string, width int) (lines []string) {
	words := strings.Split(diag.Escape(text), " ")
	line := words[0]
	for _, word := range words[1:] {
		if displaywidth.String(line)+1+displaywidth.String(word) > width {
			lines, line = append(lines, line), word
		} else {
			line += " " + word
		}
	}
	return append(lines, line)
}

// Count spells a number of things: "1 row", or "12,345 rows".
func Count[N int | int64](n N, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return humanize.Comma(int64(n)) + " " + thing
}

// Grid lays words out in as many columns as fit.
func (s Style) Grid(words []string) (lines []string) {
	widest := 0
	for _, word := range words {
		widest = max(widest, displaywidth.String(Cut(word, s.Width)))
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

func padLeft(text string, width int) string { return spaces(width-displaywidth.String(text)) + text }

func padRight(text string, width int) string { return text + spaces(width-displaywidth.String(text)) }
