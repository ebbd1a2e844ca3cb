package source

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Feed gives the rows of an input, a batch at a time.
type Feed interface {
	// Next returns some rows, perhaps none, and a time that no later row will be before. The batch
	// is valid until the next call. ErrWaiting may come with both. Any other error is io.EOF after
	// the last row, or else ends the run; a bad row that is not skipped is a *flow.BadRow, and comes
	// after all rows before it.
	Next() (b *vector.Batch, progress int64, err error)
}

// ErrWaiting says that a feed has no more for now. The Waker is woken when that may have changed.
var ErrWaiting = errors.New("waiting for input")

// goesOn reports whether the rows and progress that came with an error are to be used.
func goesOn(err error) bool { return err == nil || errors.Is(err, ErrWaiting) }

// Shape is the part of a stream's or a table's records that the script uses.
type Shape struct {
	*flow.Env
	Stats  *job.Stats
	Fields []int // the field that each column holds
	Kinds  []types.Kind
}

// NewShape returns the shape that has the used ones of the fields.
func NewShape(env *flow.Env, stats *job.Stats, fields []types.Column, used []bool) Shape {
	shape := Shape{Env: env, Stats: stats}
	for i, field := range fields {
		if used[i] {
			shape.Fields, shape.Kinds = append(shape.Fields, i), append(shape.Kinds, field.Type.Kind)
		}
	}
	return shape
}

// records is the Feed of a reader's rows as they come. They have no time yet.
type records struct {
	Shape
	reader  connector.Reader
	mark    func(position string)
	failure error
	chunk   *connector.Chunk // the last one
	taken   int              // of its rows, those before the failure
	lenient bool             // bad records are passed over in silence, even one that has failed
	batch   vector.Batch
	zeros   []int64
	none    *vector.Batch

	completer *completer // may be nil
}

// Records returns a reader's rows, with times of zero.
func (s Shape) Records(reader connector.Reader) Feed { return s.marked(reader, func(string) {}) }

func (s Shape) marked(reader connector.Reader, mark func(position string)) *records {
	return &records{Shape: s, reader: reader, mark: mark, none: vector.NewBatch(s.Kinds)}
}

func (r *records) Next() (*vector.Batch, int64, error) {
	if r.failure != nil && r.lenient {
		r.failure = nil
		return r.rows(r.taken, len(r.chunk.Lines)), plan.MinTime, nil
	}
	if r.failure != nil {
		return nil, 0, r.failure
	}
	chunk, err := r.reader.Next(r.Context)
	if err != nil {
		return r.none, plan.MinTime, err
	}
	r.chunk, r.taken = chunk, len(chunk.Lines)
	if r.lenient {
		return r.rows(0, r.taken), plan.MinTime, nil
	}
	r.mark(chunk.Position)
	file := r.Origin(chunk.File, 0, chunk.Dialect)
	for _, record := range chunk.Bad {
		r.Stats.Read++
		bad := &flow.BadRow{Origin: file + vector.Origin(record.Line), Raw: record.Raw, Err: &diag.Error{Cause: record.Cause, Hint: record.Hint}}
		if !r.Reject(bad) {
			bad.Err.Hint = cmp.Or(bad.Err.Hint, "mend the row or the declaration, or drop such rows with --on-error skip")
			r.failure, r.taken = bad, record.Before
			break
		}
	}
	r.Stats.Read += int64(r.taken)
	return r.rows(0, r.taken), plan.MinTime, nil
}

// rows returns some rows of the last chunk.
func (r *records) rows(start, end int) *vector.Batch {
	b, chunk, file, count := &r.batch, r.chunk, r.Origin(r.chunk.File, 0, r.chunk.Dialect), end-start
	b.Columns, b.Origins, b.Raw = b.Columns[:0], b.Origins[:0], chunk.Raw[min(start, len(chunk.Raw)):min(end, len(chunk.Raw))]
	for _, field := range r.Fields {
		column := chunk.Columns[field].Slice(start, end)
		if !slices.Contains(column.Nulls, true) {
			column.Nulls = nil
		}
		b.Columns = append(b.Columns, column)
	}
	for _, line := range chunk.Lines[start:end] {
		b.Origins = append(b.Origins, file+vector.Origin(line))
	}
	if len(r.zeros) < count {
		r.zeros = make([]int64, 2*count)
	}
	if b.Times = r.zeros[:count]; r.completer == nil {
		return b
	}
	b, bad, place := r.completer.complete(b, func(bad *flow.BadRow) bool { return r.lenient || r.Reject(bad) })
	if bad != nil {
		r.failure, r.taken = bad, start+place
	}
	return b
}

// Literals is the Feed of the rows that a script's own statements give a stream.
type Literals struct {
	Shape
	stream *Stream
	parts  []literalPart
	row    []types.Value
	view   vector.Batch
}

// Literals returns a feed with no rows yet, whose records have the given shape.
func (s *Stream) Literals(record Shape) *Literals {
	l := &Literals{Shape: record, stream: s}
	s.AddState("values", l)
	return l
}

type literalPart struct {
	rows     *vector.Batch
	next     int   // the first that has not been read
	progress int64 // of the ADVANCE that follows them
}

func (l *Literals) open() *literalPart {
	if len(l.parts) == 0 || l.parts[len(l.parts)-1].progress != plan.MinTime {
		l.parts = append(l.parts, literalPart{rows: vector.NewBatch(l.Kinds), progress: plan.MinTime})
	}
	return &l.parts[len(l.parts)-1]
}

// Add adds a whole record.
func (l *Literals) Add(record []types.Value, origin vector.Origin) {
	l.row = l.row[:0]
	for _, field := range l.Fields {
		l.row = append(l.row, record[field])
	}
	l.open().rows.Append(l.row, 0, 1, origin)
	l.open().rows.SetLastRaw(l.Record(l.stream.Stream, record))
}

// Advance promises that no more rows at or before t will come.
func (l *Literals) Advance(t int64) {
	l.open().progress = plan.After(t)
}

// Next implements Feed.
func (l *Literals) Next() (*vector.Batch, int64, error) {
	if len(l.parts) == 0 {
		return nil, 0, io.EOF
	}
	part, progress := &l.parts[0], int64(plan.MinTime)
	rows := l.view.View(part.rows, part.next, min(part.rows.Len(), part.next+l.BatchSize))
	if part.next += rows.Len(); part.next == part.rows.Len() {
		progress, l.parts = part.progress, l.parts[1:]
	}
	l.Stats.Read += int64(rows.Len())
	return rows, progress, nil
}

// Bytes returns the memory of the rows that have not been read.
func (l *Literals) Bytes() (total int64) {
	for _, part := range l.parts {
		total += flow.BatchBytes(part.rows)
	}
	return total
}
