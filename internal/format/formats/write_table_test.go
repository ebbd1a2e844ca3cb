package formats

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/encode"
)

// The limits of a table.
const pageRows, pageBytes, widestColumn = 1000, 1 << 20, 100

func TestTableLayout(t *testing.T) {
	long := strings.Repeat("x", widestColumn+3)
	for _, test := range []struct {
		name    string
		columns []types.Column
		rows    []row
		want    []string
	}{
		{"no rows", columnsOf("id name", types.Int, types.Text), nil, []string{"id  name", "--  ----"}},
		{
			"numbers to the right", columnsOf("name price note", types.Text, types.Decimal(2)),
			[]row{{text("writing desk"), {N: 1234567}, text("")}, {types.Null(), types.Null(), text("a")}},
			[]string{
				"name             price  note",
				"------------  --------  ----",
				"writing desk  12345.67",
				"NULL              NULL  a",
			},
		},
		{
			"wide and combining characters", columnsOf("t n", types.Text, types.Int),
			[]row{{text("日本"), {}}, {text("e\u0301"), {}}, {text("😀"), {}}},
			[]string{"t     n", "----  -", "日本  0", "e\u0301     0", "😀    0"},
		},
		{
			"emoji of several code points", columnsOf("t n", types.Text, types.Int),
			[]row{{text("👍🏽"), {}}, {text("❤\ufe0f"), {}}},
			[]string{"t   n", "--  -", "👍🏽  0", "❤\ufe0f  0"},
		},
		{
			"control characters", columnsOf("\x07 n", types.Text, types.Int),
			[]row{{text("\x1b[2J\n"), {}}},
			[]string{`\a         n`, `---------  -`, `\x1b[2J\n  0`},
		},
		{
			"a long value is whole", columnsOf("t n", types.Text, types.Int), []row{{text(long), {}}},
			[]string{"t" + strings.Repeat(" ", widestColumn+1) + "n", strings.Repeat("-", widestColumn) + "  -", long + "  0"},
		},
	} {
		got := encoded(t, encode.Options{Format: writerOf(Table), Header: true}, test.columns, test.rows...)
		if want := strings.Join(test.want, "\n") + "\n"; got != want {
			t.Errorf("%s: got\n%swant\n%s", test.name, got, want)
		}
	}
}

func TestTableRepeatsHeadingWhenOutputOrWidthChanges(t *testing.T) {
	var out bytes.Buffer
	outputs := [][]types.Column{columnsOf("a", types.Int), columnsOf("b", types.Int)}
	w := encode.NewWriter(&out, outputs, encode.Options{Format: writerOf(Table), Header: true})
	write := func(output int, n int64) error { return w.Write(output, batchOf(outputs[output], row{{N: n}})) }
	err := errors.Join(w.Flush(), write(0, 1), write(1, 2), write(0, 33), w.Flush(), write(0, 4), w.Flush(), write(0, 555), w.Close())
	if want := " a\n--\n 1\n\nb\n-\n2\n\n a\n--\n33\n 4\n\n  a\n---\n555\n"; err != nil || out.String() != want {
		t.Errorf("got\n%swant\n%serror %v", &out, want, err)
	}
}

func TestTableHoldsBackOnePageAtMost(t *testing.T) {
	columns := columnsOf("t", types.Text)
	for value, rows := range map[string]int{"x": pageRows, strings.Repeat("x", pageBytes/2): 2} {
		var out bytes.Buffer
		w := encode.NewWriter(&out, [][]types.Column{columns}, encode.Options{Format: writerOf(Table)})
		err := w.Write(0, batchOf(columns, slices.Repeat([]row{{text(value)}}, rows+1)...))
		if got := strings.Count(out.String(), "\n"); err != nil || got != rows {
			t.Errorf("%d lines were written, want %d; error %v", got, rows, err)
		}
	}
}
