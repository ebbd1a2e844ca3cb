package source

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// completer applies a stream's plan.Completion to the records that come from a source or a host.
type completer struct {
	stream  *Stream
	row     []types.Value    // a slot for each column of a record, and then one for a computed time
	columns []plan.Completed // likewise, without the time
	time    func()
	done    *vector.Batch
}

// newCompleter returns nil if there is nothing to do.
func (s *Stream) newCompleter() *completer {
	if s.Completion == nil {
		return nil
	}
	fields := s.Shape.Fields
	if !s.ComputesTime() {
		fields, _ = plan.Split(fields, func(field int) bool { return field < len(s.Record()) })
	}
	c, scope := &completer{stream: s, done: vector.NewBatch(s.Kinds[:len(fields)])}, eval.NewScope()
	var slots plan.Columns
	for _, field := range fields {
		column := plan.Completed{Column: &plan.Column{}}
		if at := field - s.FirstShown; at >= 0 && at < len(s.Completion.Columns) {
			column = s.Completion.Columns[at]
		}
		c.columns, slots = append(c.columns, column), append(slots, column.Column)
	}
	c.row, c.time = scope.Row(slots), func() {}
	if s.ComputesTime() {
		last, time := len(slots)-1, scope.Compile(s.Completion.Time)
		c.columns, c.time = c.columns[:last], func() { c.row[last] = time() }
	}
	return c
}

// complete returns the completed records, which are valid until the next call. It stops at a bad one that is not
// skipped, and returns that with its place.
func (c *completer) complete(b *vector.Batch, skips func(*flow.BadRow) bool) (_ *vector.Batch, _ *flow.BadRow, place int) {
	c.done.Truncate(0)
	for i := range b.Len() {
		bad := c.completeRow(b, i)
		if bad == nil {
			c.done.Append(c.row, 0, 1, b.Origin(i))
			c.done.SetLastRaw(b.RawAt(i))
			continue
		}
		bad.Origin, bad.Raw = b.Origin(i), b.RawAt(i)
		if c.stream.NoteFields(bad, c.stream.Stream, c.stream.Shape.Fields[:len(b.Columns)], b, i); !skips(bad) {
			return c.done, bad, i
		}
	}
	return c.done, nil, b.Len()
}

func (c *completer) completeRow(b *vector.Batch, i int) *flow.BadRow {
	for at, column := range c.columns {
		if c.row[at] = b.Columns[at].At(i); c.row[at].Null && column.Default != nil {
			c.row[at] = column.Default.Value
		}
		if c.row[at].Null && column.NotNull {
			return &flow.BadRow{Err: column.NullError()}
		}
	}
	if fault := eval.Catch(c.time); fault != nil {
		return &flow.BadRow{Err: fault.Err}
	}
	return nil
}
