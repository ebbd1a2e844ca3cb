package render

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/clipperhouse/displaywidth"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/format/table"
)

func check(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestTableRepeatsItsHeadingOnlyWhenItMust(t *testing.T) {
	table, style := NewTable([]table.Column{{Name: "item"}, {Name: "n", Number: true}}), Style{Width: 40}
	check(t, table.Lines(style, [][]string{{"日本語", "10"}, {"a\n", "2"}}), "item     n", "------  --", "日本語  10", `a\n      2`)
	check(t, table.Lines(style, [][]string{{"b", "3"}}), "b        3")
	check(t, table.Lines(style, [][]string{{"c", "400"}}), "item      n", "------  ---", "c       400")
	table.Interrupt()
	check(t, table.Lines(style, nil), "item      n", "------  ---")
	check(t, table.Records(style, [][]string{{"a\tb", "1"}}), "----", `item  a\tb`, "n     1")
}

func TestTableCutsTextBeforeNumbers(t *testing.T) {
	rows := [][]string{{"abcdefghijklmnopqrstuvwxyz", "123456789012345"}}
	for width, want := range map[int]string{
		43: "abcdefghijklmnopqrstuvwxyz  123456789012345",
		29: "abcdefghijk…  123456789012345",
		28: "abcdefghijklmnopqrstuvwxyz …",
		6:  "abc… …",
	} {
		table := NewTable([]table.Column{{Name: "a"}, {Name: "b", Number: true}})
		if check(t, table.Lines(Style{Width: width}, rows)[2:], want); table.Cropped() != (width < 43) {
			t.Errorf("at width %d, Cropped is %v", width, table.Cropped())
		}
	}
}

func TestBars(t *testing.T) {
	bars := []Bar{{"up", 8, "8"}, {"part", 2.5, "2.5"}, {"down", -2, "-2"}, {"none", math.NaN(), "NULL"}}
	check(t, Style{Width: 22}.Bars(bars), "up       8    ████████", "part   2.5    ██▌", "down    -2  ██", "none  NULL")
	check(t, Style{Width: 22, ASCII: true}.Bars(bars[:1]), "up  8  ###############")
}

func TestChart(t *testing.T) {
	rise := Series{"rise", []Point{{4, 4, "four"}, {0, 0, "zero"}}}
	broken := Series{"gap", []Point{{0, 4, "zero"}, {1, 4, ""}, {2, math.NaN(), ""}, {3, 0, ""}, {4, 0, "four"}}}
	check(t, Style{Width: 20}.Chart([]Series{rise, broken}, 6),
		"4 ┤ooooo        ****",
		"2 ┤     ********",
		"0 ┤*****       ooooo",
		"  └─────────────────",
		"   zero         four",
		"   * rise  o gap")
	check(t, Style{Width: 7}.Chart([]Series{rise}, 5)[:2], "4 ┤  ⡠⠊", "0 ┤⡠⠊")
}

func TestWords(t *testing.T) {
	check(t, Wrap("one two three 日本語 x", 8), "one two", "three", "日本語 x")
	check(t, Style{Width: 8}.Grid([]string{"a", "bbb", "c"}), "a    c", "bbb")
	check(t, []string{Count(1, "row"), Count(100, "row"), Count(1234567, "row")}, "1 row", "100 rows", "1,234,567 rows")
}

func TestEverythingFitsAndIsSafe(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("a 日\x1b\n\u0301\u202e😀")), 0, 20, -1)
	number := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{0, 1, math.NaN(), math.Inf(1), math.MaxFloat64, -math.MaxFloat64}))
	rapid.Check(t, func(t *rapid.T) {
		style := Style{Width: rapid.IntRange(1, 60).Draw(t, "width"), ASCII: rapid.Bool().Draw(t, "ascii")}
		var columns []table.Column
		var bars []Bar
		var series []Series
		row := rapid.SliceOfN(text, 1, MostSeries).Draw(t, "row")
		for _, value := range row {
			columns = append(columns, table.Column{Name: text.Draw(t, "name"), Number: rapid.Bool().Draw(t, "number")})
			bars = append(bars, Bar{value, number.Draw(t, "value"), text.Draw(t, "text")})
			series = append(series, Series{value, []Point{{number.Draw(t, "x"), number.Draw(t, "y"), value}, {number.Draw(t, "x"), number.Draw(t, "y"), value}}})
		}
		height := rapid.IntRange(1, 9).Draw(t, "height")
		chart := style.Chart(series, height)
		if len(chart) > height {
			t.Fatalf("the chart has %d lines", len(chart))
		}
		for _, line := range slices.Concat(NewTable(columns).Lines(style, [][]string{row}), style.Bars(bars), chart, style.Grid(row)) {
			if displaywidth.String(line) > style.Width || diag.Escape(line) != line {
				t.Fatalf("the line %q is too wide or unsafe", line)
			}
		}
	})
}
