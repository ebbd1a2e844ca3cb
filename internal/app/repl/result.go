package repl

import (
	"sync"

	"github.com/clipperhouse/displaywidth"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/app/repl/internal/render"
	"github.com/streamsql/streamsql/internal/format/table"
)

const defaultRowLimit = 40

// result takes the rows of a query. It holds only those that will be printed, and counts the rest.
type result struct {
	query query
	table *render.Table

	mutex   sync.Mutex // In the foreground, another goroutine takes the rows.
	board   *board     // nil if the query cannot come to be watched
	room    int        // for more rows in pending
	pending [][]string
	total   int64
	hidden  int64 // rows that found no room
}

func newResult(query query, room int) *result {
	return &result{query: query, table: render.NewTable(columnsOf(query.Columns())), room: room}
}

func columnsOf(columns []catalog.Column) (shown []table.Column) {
	for _, column := range columns {
		shown = append(shown, table.Column{Name: column.Name, Number: isNumber(column)})
	}
	return shown
}

func isNumber(column catalog.Column) bool {
	return column.Type == catalog.Int || column.Type == catalog.Double || column.Type == catalog.Decimal
}

// areChanges reports whether some columns are those of a relation's changes.
func areChanges(columns []catalog.Column) bool { return len(columns) > 1 && columns[0].Name == "_op" }

func (r *result) take(row row) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.total++
	if r.room == 0 {
		if r.hidden++; r.board == nil {
			return nil
		}
	}
	texts, err := spell(row, "NULL")
	if err != nil {
		return err
	}
	if r.room > 0 {
		r.pending, r.room = append(r.pending, texts), r.room-1
	}
	if r.board != nil {
		r.board.add(texts, row.Instant())
	}
	return nil
}

// printPending prints the rows that wait, each after a tag.
func (s *session) printPending(r *result, tag string) {
	r.mutex.Lock()
	rows := r.pending
	r.pending = nil
	r.mutex.Unlock()
	if len(rows) == 0 {
		return
	}
	if s.heading != r {
		r.table.Interrupt()
	}
	style := s.style()
	style.Width = max(style.Width-displaywidth.String(tag), 1)
	for _, line := range s.layOut(r.table, style, rows) {
		s.print(style.Paint(render.Faint, tag) + line)
	}
	s.heading = r
}
