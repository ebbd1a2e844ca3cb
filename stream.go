package streamsql

import (
	"context"
	"reflect"
	"sync"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/host/govalue"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Stream takes rows from the program, for the queries that are running at the time. It is safe for many
// goroutines, though rows that carry their time must still come in order, give or take the LATENESS.
//
// Each way to insert waits while a query is far behind, or until ctx is done. A value that does not fit
// its column fails the whole call. A row that is late, or has no time, gives a *RowError: the rows
// before it have been inserted, and those after it have not. Nothing that is passed is kept.
type Stream struct {
	inner   job.Stream
	bound   *plan.Stream
	header  header
	batches sync.Pool
	records sync.Pool
}

func newStream(inner job.Stream) *Stream {
	bound := inner.Bound()
	s := &Stream{inner: inner, bound: bound, header: header{columns: bound.Record()}}
	kinds := plan.Map(bound.Record(), func(c types.Column) types.Kind { return c.Type.Kind })
	s.batches.New = func() any { return vector.NewBatch(kinds) }
	s.records.New = func() any { return new(make([]types.Value, len(kinds))) }
	return s
}

// Columns returns those that a row must have. A time that is no column of the stream comes first, and one
// that the clock gives is left out.
func (s *Stream) Columns() []catalog.Column { return types.Describe[catalog.Column](s.header.columns) }

// Insert adds one row, with a value for each column.
func (s *Stream) Insert(ctx context.Context, values ...any) error {
	if err := s.checkWidth(len(values), "pass a value for each column; InsertStructs takes a struct"); err != nil {
		return err
	}
	record := s.records.Get().(*[]types.Value)
	defer s.records.Put(record)
	for c, value := range values {
		column := &s.header.columns[c]
		converted, err := govalue.From(value, column.Type)
		if err != nil {
			return inColumn(*column, err)
		}
		(*record)[c] = converted
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return public(s.inner.InsertRow(ctx, *record))
}

// InsertColumns adds many rows, from a slice for each column, such as a []int64 or, to have NULLs, a
// []*string. It is the fastest way.
func (s *Stream) InsertColumns(ctx context.Context, columns ...any) error {
	if err := s.checkWidth(len(columns), "pass a slice for each column"); err != nil {
		return err
	}
	b := s.batches.Get().(*vector.Batch)
	defer s.release(b)
	for c, column := range s.header.columns {
		err := govalue.Column(columns[c], column.Type, &b.Columns[c])
		if first, this := b.Columns[0].Len(), b.Columns[c].Len(); err == nil && this != first {
			err = misuse("it has %d values, but the first has %d", this, first)
		}
		if err != nil {
			return inColumn(column, err)
		}
	}
	return s.send(ctx, b)
}

func (s *Stream) checkWidth(given int, hint string) error {
	if given != len(s.header.columns) {
		return public(misuse("%s takes %d columns, but is given %d", s.bound.Name, len(s.header.columns), given).WithHint("%s", hint))
	}
	return nil
}

// InsertStructs adds a struct, or a slice of them or of pointers to them. Fields match columns as they do for Row.Scan.
func (s *Stream) InsertStructs(ctx context.Context, rows any) error {
	list := reflect.ValueOf(rows)
	if list.IsValid() && list.Kind() != reflect.Slice {
		list = reflect.Append(reflect.Zero(reflect.SliceOf(list.Type())), list)
	}
	var element reflect.Type
	if list.IsValid() {
		if element = list.Type().Elem(); element.Kind() == reflect.Pointer {
			element = element.Elem()
		}
	}
	if element == nil || !govalue.IsRecord(element) {
		return public(misuse("InsertStructs takes a struct or a slice of them, not %T", rows))
	}
	fields, err := s.header.bind(element)
	if err != nil {
		return public(err)
	}
	b := s.batches.Get().(*vector.Batch)
	defer s.release(b)
	if err := fields.Append(list, b.Columns); err != nil {
		return public(err)
	}
	return s.send(ctx, b)
}

func (s *Stream) send(ctx context.Context, b *vector.Batch) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	b.Times = append(b.Times, make([]int64, b.Columns[0].Len())...)
	return public(s.inner.Insert(ctx, b))
}

func (s *Stream) release(b *vector.Batch) {
	b.Truncate(0)
	s.batches.Put(b)
}

// Advance promises that no more rows at or before a time will come, as ADVANCE does.
func (s *Stream) Advance(ctx context.Context, to any) error {
	if s.bound.Timing != plan.ByField {
		return public(misuse("%s cannot be advanced", s.bound.Name).WithHint("declare it with ORDER BY a column"))
	}
	time, err := govalue.From(to, s.bound.Clock.Type)
	switch {
	case err != nil:
		return public(err)
	case time.Null:
		return public(misuse("time cannot be advanced to NULL"))
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return public(s.inner.Advance(ctx, plan.After(time.N)))
}

// Close says that no more rows will come. Time then runs on and closes all windows, and the queries
// that have no other input end. With Options.State that is for good, and only then can it fail.
func (s *Stream) Close() error { return public(s.inner.Close()) }
