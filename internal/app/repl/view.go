package repl

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/app/repl/internal/render"
	"github.com/streamsql/streamsql/internal/base/diag"
)

// view is a way to draw a board.
type view uint8

const (
	asTable view = iota
	asChart      // bars or lines, whichever suits the columns
	asBars
	asLines
)

const chartHeight, headingLines = 16, 2

// suited returns the view for some columns, or an error if they cannot be drawn so.
func (v view) suited(columns []catalog.Column) (view, error) {
	switch {
	case v == asTable:
		return v, nil
	case !slices.ContainsFunc(columns, isNumber):
		return v, diag.Errorf(diag.Pos{}, "the query has no column of numbers to plot").
			WithHint(`select one, as in \plot SELECT item, count(*) FROM sale GROUP BY item;`)
	case v != asChart:
		return v, nil
	case isNumber(columns[0]) || columns[0].Type == catalog.Timestamp:
		return asLines, nil
	}
	return asBars, nil
}

// draw returns at most height lines, and a note on what they show.
func (b *board) draw(as view, style render.Style, height int) (lines []string, note string) {
	switch {
	case b.relation && b.current == nil && (as != asLines || b.hasAxis()):
		return nil, render.Count(b.size, "row") + " are too many to keep; add a WHERE, or ORDER BY with LIMIT"
	case as == asBars:
		return b.drawBars(style, height)
	case as == asLines:
		return b.drawLines(style, height)
	}
	records, all := b.rows(max(height-headingLines, 1))
	var rows [][]string
	for _, r := range records {
		rows = append(rows, r.texts)
	}
	return render.NewTable(columnsOf(b.columns)).Lines(style, rows), b.share(len(rows), all, "row")
}

// share says how many of some things are shown.
func (b *board) share(shown int, all int64, thing string) string {
	switch count := render.Count(all, thing); {
	case int64(shown) >= all:
		return count
	case b.relation:
		return fmt.Sprintf("the first %d of %s", shown, count)
	default:
		return fmt.Sprintf("the last %d of %s", shown, count)
	}
}

// drawBars draws the last column of numbers, labelled by the other columns. Of a stream's rows
// with one label, it shows the latest.
func (b *board) drawBars(style render.Style, height int) ([]string, string) {
	value := len(b.columns) - 1
	for !isNumber(b.columns[value]) {
		value--
	}
	records, all := b.recent, int64(0)
	if b.relation {
		records, all = b.rows(height)
	}
	var bars []render.Bar
	places := map[string]int{}
	for i, r := range records {
		label := strings.Join(slices.Delete(slices.Clone(r.texts), value, value+1), " ")
		if len(r.texts) == 1 && !b.relation {
			label = b.timeOf(i).Label
		}
		bar := render.Bar{Label: label, Value: numberOf(b.columns[value], r.texts[value]), Text: r.texts[value]}
		if at, seen := places[label]; seen && !b.relation {
			bars[at] = bar
		} else {
			places[label], bars = len(bars), append(bars, bar)
		}
	}
	all, bars = max(all, int64(len(bars))), bars[max(len(bars)-height, 0):]
	note := b.columns[value].Name + ", " + b.share(len(bars), all, "bar")
	if !b.relation && b.added > int64(len(b.recent)) {
		note += " in the last " + render.Count(len(b.recent), "row")
	}
	return style.Bars(bars), note
}

// hasAxis reports whether the first column says where a row stands from left to right.
func (b *board) hasAxis() bool {
	first := b.columns[0]
	return (first.Type == catalog.Timestamp || isNumber(first)) && slices.ContainsFunc(b.columns[1:], isNumber)
}

// drawLines draws a line for each column of numbers and each value of the columns of text.
func (b *board) drawLines(style render.Style, height int) ([]string, string) {
	records, all, first := b.recent, b.added, 0
	if b.hasAxis() {
		if first = 1; b.relation {
			records, all = b.rows(mostRecent)
		}
	}
	var values, names []int
	for c := first; c < len(b.columns); c++ {
		if isNumber(b.columns[c]) {
			values = append(values, c)
		} else if b.columns[c].Type != catalog.Timestamp {
			names = append(names, c)
		}
	}
	var series []render.Series
	more := false
	for i, r := range records {
		point := render.Point{X: numberOf(b.columns[0], r.texts[0]), Label: r.texts[0]}
		if first == 0 {
			point = b.timeOf(i)
		}
		for _, value := range values {
			name := b.seriesName(r, names, value, len(values) > 1)
			at := slices.IndexFunc(series, func(s render.Series) bool { return s.Name == name })
			if at < 0 && len(series) == render.MostSeries {
				more = true
				continue
			}
			if at < 0 {
				at, series = len(series), append(series, render.Series{Name: name})
			}
			point.Y = numberOf(b.columns[value], r.texts[value])
			series[at].Points = append(series[at].Points, point)
		}
	}
	slices.SortFunc(series, func(x, y render.Series) int { return strings.Compare(x.Name, y.Name) })
	note := b.share(len(records), all, "row")
	if more {
		note += fmt.Sprintf("; only %d lines are drawn", render.MostSeries)
	}
	return style.Chart(series, min(height, chartHeight)), note
}

func (b *board) seriesName(r record, names []int, value int, several bool) string {
	var parts []string
	for _, c := range names {
		parts = append(parts, r.texts[c])
	}
	if several || parts == nil {
		parts = append(parts, b.columns[value].Name)
	}
	return strings.Join(parts, " ")
}

// timeOf places a recent row by its instant or, if it has none, by its number.
func (b *board) timeOf(i int) render.Point {
	at := b.recent[i].at
	if at.IsZero() {
		number := b.added - int64(len(b.recent)-i) + 1
		return render.Point{X: float64(number), Label: strconv.FormatInt(number, 10)}
	}
	return render.Point{X: float64(at.Int()), Label: plainTime(at)}
}

// plainTime spells an instant without the quotes that SQL needs.
func plainTime(at streamsql.Instant) string {
	return strings.Trim(at.String(), "'")
}
