package sqldriver

import (
	"cmp"
	"context"
	"database/sql/driver"
	"io"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/catalog"
)

// rows reads a query, which the engine ends when the context of its statement is done.
type rows struct {
	conn    *conn
	query   *streamsql.Query // nil for a statement that gives no rows
	tx      context.Context  // ends the waiting too
	columns []catalog.Column
	cells   []any // a *cell for each column
}

func newRows(c *conn, query *streamsql.Query) *rows {
	r := &rows{conn: c, query: query, tx: cmp.Or(c.tx, context.Background())}
	if query != nil {
		r.columns = query.Columns()
	}
	for _, column := range r.columns {
		r.cells = append(r.cells, &cell{isJSON: isJSON(column.Type)})
	}
	return r
}

// cell takes a value in the form that the engine gives to any sql.Scanner.
type cell struct {
	value  driver.Value
	isJSON bool
}

func (c *cell) Scan(value any) error {
	if c.value = value; c.isJSON && value != nil {
		c.value = []byte(value.(string)) // A string would not go into a json.RawMessage.
	}
	return nil
}

// isJSON reports whether values of a type are spelled as JSON, as those of ARRAY<INT> are.
func isJSON(t catalog.Type) bool { return t == catalog.JSON || strings.ContainsAny(string(t), "<(") }

func (r *rows) Next(into []driver.Value) error {
	for r.query != nil {
		for row := range r.query.Ready() {
			err := row.Scan(r.cells...)
			for i := range into {
				into[i] = r.cells[i].(*cell).value
			}
			return err
		}
		if more, err := r.query.Await(r.tx); !more {
			if err == nil && r.query.Live() { // Closing the engine stops a subscription, whose reader must not take that for its end.
				err = r.conn.Ping(context.Background())
			}
			return cmp.Or(err, io.EOF)
		}
	}
	return io.EOF
}

func (r *rows) Close() error {
	if r.query != nil {
		r.query.Stop()
	}
	return nil
}

func (r *rows) Columns() []string {
	names := make([]string, len(r.columns))
	for i, column := range r.columns {
		names[i] = column.Name
	}
	return names
}

func (r *rows) ColumnTypeDatabaseTypeName(i int) string { return string(r.columns[i].Type) }

func (r *rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	column := r.columns[i]
	if column.Type != catalog.Decimal {
		return 0, 0, false
	}
	return cmp.Or(int64(column.Precision), math.MaxInt64), int64(column.Scale), true
}

func (r *rows) ColumnTypeLength(i int) (length int64, ok bool) {
	if r.columns[i].Type != catalog.Text {
		return 0, false
	}
	return math.MaxInt64, true
}

func (r *rows) ColumnTypeScanType(i int) reflect.Type {
	switch r.columns[i].Type {
	case catalog.Int, catalog.Ref:
		return reflect.TypeFor[int64]()
	case catalog.Double:
		return reflect.TypeFor[float64]()
	case catalog.Bool:
		return reflect.TypeFor[bool]()
	case catalog.Text, catalog.Decimal, catalog.Months:
		return reflect.TypeFor[string]()
	case catalog.Timestamp, catalog.Date:
		return reflect.TypeFor[time.Time]()
	case catalog.Interval:
		return reflect.TypeFor[time.Duration]()
	case catalog.Null:
		return reflect.TypeFor[any]()
	}
	return reflect.TypeFor[[]byte]()
}
