// Package table aligns text in columns for people to read. The Format and the shell both
// draw with a Layout; each decides for itself how wide a column may be, and when a heading is due.
package table

import (
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// Gap stands between two columns.
const Gap = "  "

// Column is a column of a table.
type Column struct {
	Name   string
	Number bool // its values stand to the right
}

// Cell is text that is safe to show, and the number of a terminal's columns that it takes.
type Cell struct {
	Text  string
	Width int
}

// NewCell escapes text and measures it.
func NewCell(text string) Cell {
	text = diag.Escape(text)
	return Cell{text, displaywidth.String(text)}
}

// Layout gives a width to each of the columns, or to the first few.
type Layout struct {
	Columns []Column
	Widths  []int
}

// NewLayout returns a layout in which all columns have one width.
func NewLayout(columns []Column, width int) Layout {
	return Layout{columns, slices.Repeat([]int{width}, len(columns))}
}

// Widen makes room for a row, up to a width for each column. It reports whether any has grown.
func (l Layout) Widen(row []Cell, most int) (grown bool) {
	for c, cell := range row {
		if needed := min(cell.Width, most); needed > l.Widths[c] {
			l.Widths[c], grown = needed, true
		}
	}
	return grown
}

// Names returns the first row of a heading.
func (l Layout) Names() []Cell {
	names := make([]Cell, len(l.Widths))
	for c := range names {
		names[c] = NewCell(l.Columns[c].Name)
	}
	return names
}

// Rule returns the row of dashes that ends a heading.
func (l Layout) Rule() []Cell {
	rule := make([]Cell, len(l.Widths))
	for c, width := range l.Widths {
		rule[c] = Cell{strings.Repeat("-", width), width}
	}
	return rule
}

// Append appends a row, with no padding after its last text and no line break. A cell that is too
// wide pushes the rest of its row to the right.
func (l Layout) Append(out []byte, row []Cell) []byte {
	owed := 0
	for c, cell := range row {
		padding := max(l.Widths[c]-cell.Width, 0)
		if l.Columns[c].Number {
			owed, padding = owed+padding, 0
		}
		for ; cell.Text != "" && owed > 0; owed-- {
			out = append(out, ' ')
		}
		out = append(out, cell.Text...)
		owed += padding + len(Gap)
	}
	return out
}
