package repl

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/app/repl/internal/render"
)

var boardColumns = []catalog.Column{{Name: "k", Type: catalog.Text}, {Name: "v", Type: catalog.Int}}

func relationBoard(query string) *board {
	return &board{columns: boardColumns, relation: true, current: map[string]*member{}, order: orderOf(query, boardColumns)}
}

func TestBoardShowsTheFirstRowsOfItsRelation(t *testing.T) {
	type row struct {
		k string
		v int64
	}
	rapid.Check(t, func(t *rapid.T) {
		b := relationBoard("SELECT k, sum(x) OVER (ORDER BY k) v FROM s ORDER BY 2 DESC, k ASC LIMIT 9")
		var rows []row
		for range rapid.IntRange(0, 40).Draw(t, "changes") {
			r, op := row{rapid.StringMatching("[ab]?").Draw(t, "k"), rapid.SampledFrom([]int64{-10, -9, 0, 9, 10, 1 << 60, 1<<60 + 1, -1 << 60, -1<<60 - 1}).Draw(t, "v")}, "+"
			if at := slices.Index(rows, r); at >= 0 && rapid.Bool().Draw(t, "remove") {
				rows, op = slices.Delete(rows, at, at+1), "-"
			} else {
				rows = append(rows, r)
			}
			b.add([]string{op, r.k, strconv.FormatInt(r.v, 10)}, streamsql.Instant{})
		}
		slices.SortFunc(rows, func(x, y row) int { return cmp.Or(cmp.Compare(y.v, x.v), cmp.Compare(x.k, y.k)) })
		n := rapid.IntRange(1, 12).Draw(t, "n")
		got, all := b.rows(n)
		same := func(x record, y row) bool { return x.texts[0] == y.k && x.texts[1] == strconv.FormatInt(y.v, 10) }
		if all != int64(len(rows)) || !slices.EqualFunc(got, rows[:min(n, len(rows))], same) {
			t.Fatalf("got %v of %d, want the start of %v", got, all, rows)
		}
	})
}

func TestBoardIsBounded(t *testing.T) {
	for _, c := range []struct{ rows, length int }{{mostCurrent + 1, 1}, {40, 1 << 20}} {
		b, text := relationBoard(""), strings.Repeat("x", c.length)
		for i := range c.rows {
			b.add([]string{"+", text, strconv.Itoa(i)}, streamsql.Instant{})
		}
		_, note := b.draw(asTable, render.Style{Width: 80}, 10)
		if b.current != nil || len(b.recent) > mostRecent || b.recentBytes > boardBytes || !strings.HasPrefix(note, render.Count(c.rows, "row")+" are too many") {
			t.Errorf("%v: it keeps %d current and %d recent rows, and says %q", c, len(b.current), len(b.recent), note)
		}
	}
}

func TestLinesAreNamedByText(t *testing.T) {
	b := &board{columns: boardColumns}
	for i := range 8 {
		b.add([]string{string(rune('h' - i)), strconv.Itoa(i)}, streamsql.Instant{})
	}
	lines, note := b.draw(asLines, render.Style{Width: 40}, 8)
	if legend := strings.TrimSpace(lines[len(lines)-1]); legend != "* c  o d  + e  x f  # g  @ h" || note != "8 rows; only 6 lines are drawn" {
		t.Errorf("got the legend %q and the note %q", legend, note)
	}
}

func TestNoticesAreBounded(t *testing.T) {
	var n notices
	for _, text := range []string{"a", "b\n", strings.Repeat("x", 3*longestNotice), "y\n", strings.Repeat("z\n", mostNotices)} {
		_, _ = n.Write([]byte(text))
	}
	if n.lines[0] != "ab\n" || n.lines[1] != strings.Repeat("x", longestNotice)+"…\n" || len(n.lines) != mostNotices || n.dropped != 2 {
		t.Errorf("got %d lines, which start with %q, and %d dropped", len(n.lines), n.lines[0], n.dropped)
	}
}
