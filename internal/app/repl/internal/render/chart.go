package render

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/clipperhouse/displaywidth"
)

// Series is one line of a chart.
type Series struct {
	Name   string
	Points []Point
}

// Point is a point of a Series. One that is not finite leaves a gap in the line.
type Point struct {
	X, Y  float64
	Label string // X, as it is shown
}

// MostSeries is the number of lines that a chart can tell apart.
const MostSeries = len(seriesInks)

// Chart draws up to MostSeries lines, with their axes and names, in height rows. It sorts the points.
func (s Style) Chart(all []Series, height int) []string {
	first, last, values, ok := extent(all)
	if !ok {
		return nil
	}
	const axisRows = 3
	rows := height - axisRows
	marks := map[int]string{rows - 1: axisNumber(values.low)}
	if values.high > values.low {
		if marks[0] = axisNumber(values.high); rows%2 == 1 {
			marks[rows/2] = axisNumber(values.high/2 + values.low/2)
		}
	}
	margin := 0
	for _, mark := range marks {
		margin = max(margin, len(mark))
	}
	columns := s.Width - margin - 2
	if rows < 2 || columns < 2 {
		return []string{Cut("no room for a chart", s.Width)}
	}

	// Braille has eight dots to a character, but then only colour can tell lines apart.
	c := newCanvas(columns, rows, !s.ASCII && (s.Colour || len(all) == 1))
	for i, series := range all {
		c.plot(i, series.Points, span{first.X, last.X}, values)
	}
	side, tick, corner, floor := " │", " ┤", " └", "─"
	if s.ASCII {
		side, tick, corner, floor = " |", " +", " +", "-"
	}
	var lines []string
	for row := range rows {
		axis := side
		if marks[row] != "" {
			axis = tick
		}
		lines = append(lines, padLeft(marks[row], margin)+axis+c.row(row, s))
	}
	ends := Cut(first.Label, columns)
	if room := columns - displaywidth.String(ends); last.X > first.X && room > 2 {
		ends += padLeft(Cut(last.Label, room-1), room)
	}
	indent := spaces(margin + 2)
	return append(lines, spaces(margin)+corner+strings.Repeat(floor, columns), indent+ends, indent+s.legend(all, c, columns))
}

// extent returns the leftmost and the rightmost point and the range of values, if there are any.
func extent(all []Series) (first, last Point, values span, ok bool) {
	for _, series := range all {
		slices.SortStableFunc(series.Points, func(a, b Point) int { return cmp.Compare(a.X, b.X) })
		for _, p := range series.Points {
			switch {
			case !finite(p.X) || !finite(p.Y):
				continue
			case !ok:
				first, last, values, ok = p, p, span{p.Y, p.Y}, true
			case p.X < first.X:
				first = p
			case p.X > last.X:
				last = p
			}
			values = values.with(p.Y)
		}
	}
	return first, last, values, ok
}

func axisNumber(value float64) string {
	if size := math.Abs(value); size >= 1e5 && size < 1e12 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 6, 64)
}

func (s Style) legend(all []Series, c *canvas, width int) string {
	var entries []string
	for i, series := range all {
		symbol := string(symbols[i])
		if c.braille {
			symbol = "⠒"
		}
		if entry := Cut(symbol+" "+series.Name, (width+len(gap))/len(all)-len(gap)); entry != "" {
			entries = append(entries, s.Paint(seriesInks[i], entry))
		}
	}
	return strings.Join(entries, gap)
}
