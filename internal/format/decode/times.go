package decode

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// convertTimes reads a time once for each run of rows that share it, as rows of a busy stream do.
func (c *converter) convertTimes(t *Table, field int, column *vector.Vector) {
	var last string
	var micros int64
	parser := c.times[field]
	parser.Order = 0 // It may be that of another file.
	needsSeries := parser.NeedsSeries()
	for i, cell := range t.Cells[field] {
		if cell.Start == cell.End || needsSeries {
			column.Ints[i] = c.convertCell(t, field, i, column)
			continue
		}
		if text := t.View(cell); !isSameTime(text, last) {
			var err error
			if micros, err = c.parseTime(field, text); err != nil || c.config.SpellsNull(text) {
				micros, text = c.convertCell(t, field, i, column), ""
			}
			last = text
		}
		column.Ints[i] = micros
	}
}

// isSameTime is ==, with no call for texts of the usual lengths.
func isSameTime(a, b string) bool {
	if len(a) != len(b) || len(a) < 16 || len(a) > 32 {
		return a == b
	}
	x, y, end := types.Bytes(a), types.Bytes(b), len(a)-16
	return [16]byte(x[end:]) == [16]byte(y[end:]) && [16]byte(x) == [16]byte(y)
}

// parseTime reads a time by its column's order of day and month, which it may have to settle.
func (c *converter) parseTime(field int, text string) (int64, error) {
	parser := c.times[field]
	if c.config.TimeFormat != "" {
		return c.nextTime(field, text)
	}
	if c.config.Inferred && field == c.config.Time && len(text) > 4 && IsDigit(text[4]) {
		if micros, ok := parser.ParseCount(text); ok {
			return micros, nil
		}
	}
	if len(text) > 4 && text[4] == '-' && IsDigit(text[1]) && IsDigit(text[2]) { // It is ISO 8601, or nothing.
		return c.nextTime(field, text)
	}
	clue, order := dateClue(text), c.file.history.convention(field)
	if clue != noClue && order == unsettled {
		order = c.settle(field, clue)
	}
	if parser.Order = order.dateOrder(); clue != noClue && order == undecided {
		parser.Order = 0
	}
	micros, err := c.nextTime(field, text)
	if err != nil && clue.shows != unsettled && clue.shows != order {
		return 0, diag.At(diag.Pos{}, err).WithHint("other dates of the column have day and month the other way round; write them all alike, and set time_format")
	}
	return micros, err
}

// nextTime reads a time whose instant may depend on those before it.
func (c *converter) nextTime(field int, text string) (int64, error) {
	parser, h := c.times[field], c.file.history
	if !parser.NeedsSeries() {
		return parser.Parse(text)
	}
	series := &h.series[field]
	// Each file has a date of its own to go by. With no file to look into, only a time that can be read counts.
	if parser.LacksYear() && c.config.Year == 0 && (h.years[field] == 0 || series.Count == 0 && h.file.Reopen == nil) {
		h.years[field], *series = h.firstYear(field, text, parser), convert.Series{}
	}
	if parser.LacksYear() && h.years[field] == 0 { // A file goes on from the one before only if it starts where that ended.
		next := *series
		if micros, err := parser.ParseNext(text, &next, c.config.Year); err == nil && micros-series.Last > convert.Month {
			*series = convert.Series{}
		}
		h.years[field] = c.config.Year
	}
	return parser.ParseNext(text, series, h.years[field])
}
