package render

import (
	"math"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/format/table"
)

const gap = table.Gap

// Table fits rows that come a few at a time to a screen. Its columns never shrink, except with the screen.
type Table struct {
	wanted table.Layout // has room for every value so far
	widths []int        // under the last heading
}

// NewTable returns a table that has shown no heading yet.
func NewTable(columns []table.Column) *Table {
	wanted := table.NewLayout(columns, 1)
	wanted.Widen(wanted.Names(), math.MaxInt)
	return &Table{wanted: wanted}
}

// Columns returns the number of columns.
func (t *Table) Columns() int { return len(t.wanted.Columns) }

// Interrupt notes that something else was printed, so that the next rows need a heading.
func (t *Table) Interrupt() { t.widths = nil }

// Cropped reports whether the screen was too narrow for some value or column.
func (t *Table) Cropped() bool { return t.widths != nil && !slices.Equal(t.widths, t.wanted.Widths) }

// Lines returns the rows, under a heading unless they match the last one.
func (t *Table) Lines(style Style, rows [][]string) (lines []string) {
	cells := make([][]table.Cell, len(rows))
	for r, row := range rows {
		for _, value := range row {
			cells[r] = append(cells[r], table.NewCell(value))
		}
		t.wanted.Widen(cells[r], math.MaxInt)
	}
	shown := table.Layout{Columns: t.wanted.Columns, Widths: t.fit(style.Width)}
	if t.widths == nil || !slices.Equal(shown.Widths, t.widths) {
		t.widths = shown.Widths
		lines = append(lines, style.Paint(Bold, style.crop(shown, shown.Names())), style.Paint(Faint, style.crop(shown, shown.Rule())))
	}
	for _, row := range cells {
		lines = append(lines, style.crop(shown, row))
	}
	return lines
}

// Records returns the rows with each value whole, on a line of its own that may wrap.
func (t *Table) Records(style Style, rows [][]string) (lines []string) {
	names, widest := t.wanted.Names(), 0
	for _, name := range names {
		widest = max(widest, name.Width)
	}
	for _, row := range rows {
		lines = append(lines, style.Paint(Faint, strings.Repeat("-", min(widest, style.Width))))
		for c, name := range names {
			lines = append(lines, style.Paint(Bold, padRight(name.Text, widest))+gap+diag.Escape(row[c]))
		}
	}
	return lines
}

// fit returns the widths of the columns that there is room for. It narrows the widest text first,
// and then leaves out columns from the right. A number is cut only if it stands alone.
func (t *Table) fit(room int) []int {
	const narrowestText = 12
	widths := slices.Clone(t.wanted.Widths)
	excess := func(textWidth int) int {
		total := len(gap) * (len(widths) - 1)
		if len(widths) < len(t.wanted.Columns) {
			total += displaywidth.String(moreColumns)
		}
		for c := range widths {
			if widths[c] = t.wanted.Widths[c]; !t.wanted.Columns[c].Number {
				widths[c] = min(widths[c], textWidth)
			}
			total += widths[c]
		}
		return total - room
	}
	widths = widths[:min(len(widths), max(room, 1))]
	for len(widths) > 1 && excess(narrowestText) > 0 {
		widths = widths[:len(widths)-1]
	}
	for textWidth := max(room, narrowestText); textWidth >= narrowestText; textWidth-- {
		if excess(textWidth) <= 0 {
			return widths
		}
	}
	widths[0] = max(widths[0]-excess(narrowestText), 1)
	return widths
}

const moreColumns = " …"

// crop returns a row's line, with what the layout has no room for cut off.
func (s Style) crop(layout table.Layout, row []table.Cell) string {
	room := -len(gap)
	for c, width := range layout.Widths {
		if room += len(gap) + width; row[c].Width > width {
			row[c] = table.NewCell(Cut(row[c].Text, width))
		}
	}
	line := string(layout.Append(nil, row[:len(layout.Widths)]))
	if len(layout.Widths) < len(layout.Columns) {
		line = padRight(line, room) + moreColumns
	}
	return Cut(strings.TrimRight(line, " "), s.Width)
}
