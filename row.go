package streamsql

import (
	"reflect"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/host/govalue"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Row is a row of a result. It is valid only until the next is asked for, but what is taken from it lasts.
// The zero Row, which comes with an error, has no values.
type Row struct {
	header *header
	batch  *vector.Batch
	index  int
}

// header is what the rows of a result, or of a stream, have in common.
type header struct {
	columns []types.Column
	clock   plan.Clock // zero for a result on tables
	latest  atomic.Pointer[binding]
}

type binding struct {
	to     reflect.Type
	fields *govalue.Struct
}

// bind matches a struct's fields to the columns, or remembers having done so.
func (h *header) bind(to reflect.Type) (*govalue.Struct, error) {
	if latest := h.latest.Load(); latest != nil && latest.to == to {
		return latest.fields, nil
	}
	fields, err := govalue.Bind(to, h.columns)
	if err == nil {
		h.latest.Store(&binding{to, fields})
	}
	return fields, err
}

// inColumn adds a column's name to an error about its value.
func inColumn(column types.Column, err error) error {
	fault := diag.At(diag.Pos{}, err)
	return public(misuse("column %s: %s", diag.Excerpt(column.Name), fault.Cause).WithHint("%s", fault.Hint))
}

// Scan stores the values where the pointers point, one for each column, and refuses to lose information.
// Any value can go into a string, as CSV output spells it. NULL needs a **T, an *any or a sql.Scanner.
//
// One pointer to a struct takes the whole row. Each column then needs a field with its name, whatever
// the case and underscores, or with the tag `sql:"name"`.
func (r Row) Scan(into ...any) error {
	if r.header == nil {
		return public(misuse("there is no row to scan").WithHint("check the error that came with it"))
	}
	if len(into) == 1 {
		if to := reflect.ValueOf(into[0]); to.Kind() == reflect.Pointer && !to.IsNil() && govalue.IsRecord(to.Type().Elem()) {
			fields, err := r.header.bind(to.Type().Elem())
			if err == nil {
				err = fields.Scan(to.Elem(), r.batch.Columns, r.index)
			}
			return public(err)
		}
	}
	if len(into) != len(r.header.columns) {
		return public(misuse("the row has %d columns, but Scan is given %d", len(r.header.columns), len(into)).
			WithHint("pass a pointer for each column, or one to a struct"))
	}
	for c, column := range r.header.columns {
		if err := govalue.Scan(into[c], column.Type, r.batch.Columns[c].At(r.index)); err != nil {
			return inColumn(column, err)
		}
	}
	return nil
}

// Values returns each value as an int64, a float64, a decimal.Decimal, a string, a bool, a time.Time
// in UTC, a time.Duration or nil.
func (r Row) Values() []any {
	if r.header == nil {
		return nil
	}
	values := make([]any, len(r.header.columns))
	for c, column := range r.header.columns {
		values[c] = govalue.To(column.Type, r.batch.Columns[c].At(r.index))
	}
	return values
}

// Instant returns when the query gave the row, in the time of its streams. It is zero for a result on tables.
func (r Row) Instant() Instant {
	if r.header == nil {
		return Instant{}
	}
	return instantOf(r.header.clock, r.batch.Times[r.index])
}

// Instant is a point in a stream's time: a timestamp, a count of some unit, or a row's number.
// The instants of one query compare with ==.
type Instant struct {
	clock plan.Clock
	ticks int64
}

func instantOf(clock plan.Clock, ticks int64) Instant {
	if clock == (plan.Clock{}) || ticks == plan.MinTime || ticks == plan.Forever {
		return Instant{}
	}
	return Instant{clock, ticks}
}

// IsZero reports whether i stands for no instant at all.
func (i Instant) IsZero() bool { return i == Instant{} }

// Int returns the count or the number. For a timestamp that is the microseconds since 1970.
func (i Instant) Int() int64 { return i.ticks }

// Time returns the instant in UTC, counting from 1970. A row's number gives the zero Time.
func (i Instant) Time() time.Time {
	if i.clock.Tick == 0 {
		return time.Time{}
	}
	perSecond := 1e6 / i.clock.Tick
	return time.Unix(i.ticks/perSecond, i.ticks%perSecond*i.clock.Tick*1e3).UTC()
}

// String returns the instant as a script would write it: a number, or a timestamp in quotes.
func (i Instant) String() string {
	if i.IsZero() {
		return ""
	}
	text := string(convert.Append(nil, i.clock.Type, types.Value{N: i.ticks}))
	if i.clock.Type == types.Timestamp {
		return "'" + text + "'"
	}
	return text
}
