package render

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
)

const gap = "  "

// Column is a column of a Table.
type Column struct {
	Name   string
	Number bool // its values stand to the right, and are the last to be cut
}

// Table aligns rows that come a few at a time. Its columns never shrink, except with the screen.
type Table struct {
	columns []Column
	wanted  []int // the width of each column's widest value
	widths  []int // under the last heading
}

// NewTable returns a table that has shown no heading yet.
func NewTable(columns []Column) *Table {
	t := &Table{columns: columns, wanted: make([]int, len(columns))}
	t.measure(t.names())
	return t
}

// Columns returns the number of columns.
func (t *Table) Columns() int { return len(t.columns) }

// Interrupt notes that something else was printed, so that the next rows need a heading.
func (t *Table) Interrupt() { t.widths = nil }

// Cropped reports whether the screen was too narrow for some value or column.
func (t *Table) Cropped() bool { return t.widths != nil && !slices.Equal(t.widths, t.wanted) }

// Lines returns the rows, under a heading unless they match the last one.
func (t *Table) Lines(style Style, rows [][]string) (lines []string) {
	for _, row := range rows {
		t.measure(row)
	}
	if widths := t.fit(style.Width); t.widths == nil || !slices.Equal(widths, t.widths) {
		t.widths = widths
		rules := make([]string, len(widths))
		for c, width := range widths {
			rules[c] = strings.Repeat("-", width)
		}
		lines = append(lines, style.Paint(Bold, t.line(t.names(), style)), style.Paint(Faint, t.line(rules, style)))
	}
	for _, row := range rows {
		lines = append(lines, t.line(row, style))
	}
	return lines
}

// Records returns the rows with each value whole, on a line of its own that may wrap.
func (t *Table) Records(style Style, rows [][]string) (lines []string) {
	widest := 0
	for _, name := range t.names() {
		widest = max(widest, diag.Width(diag.Escape(name)))
	}
	for _, row := range rows {
		lines = append(lines, style.Paint(Faint, strings.Repeat("-", min(widest, style.Width))))
		for c, name := range t.names() {
			lines = append(lines, style.Paint(Bold, padRight(diag.Escape(name), widest))+gap+diag.Escape(row[c]))
		}
	}
	return lines
}

func (t *Table) names() []string {
	names := make([]string, len(t.columns))
	for c, column := range t.columns {
		names[c] = column.Name
	}
	return names
}

func (t *Table) measure(row []string) {
	for c, value := range row {
		t.wanted[c] = max(t.wanted[c], diag.Width(diag.Escape(value)), 1)
	}
}

// fit returns the widths of the columns that there is room for. It narrows the widest text first,
// and then leaves out columns from the right. A number is cut only if it stands alone.
func (t *Table) fit(room int) []int {
	const narrowestText = 12
	widths := slices.Clone(t.wanted)
	excess := func(textWidth int) int {
		total := len(gap) * (len(widths) - 1)
		if len(widths) < len(t.columns) {
			total += diag.Width(moreColumns)
		}
		for c := range widths {
			if widths[c] = t.wanted[c]; !t.columns[c].Number {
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

func (t *Table) line(row []string, style Style) string {
	cells := make([]string, len(t.widths))
	for c, width := range t.widths {
		if t.columns[c].Number {
			cells[c] = padLeft(Cut(row[c], width), width)
		} else {
			cells[c] = padRight(Cut(row[c], width), width)
		}
	}
	line := strings.Join(cells, gap)
	if len(cells) < len(t.columns) {
		line += moreColumns
	}
	return Cut(strings.TrimRight(line, " "), style.Width)
}
