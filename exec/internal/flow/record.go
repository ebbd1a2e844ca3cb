package flow

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Recorder gives a record to each row of a stream that was read from none, as one that was inserted. That is done as the
// row enters, since the step at which it fails may have only some of its columns.
type Recorder struct {
	env    *Env
	object rejects.Object
	row    []types.Value
	text   []byte
	ends   []int
	raw    []string
}

// RecordedDialect is that of a Recorder's records.
func RecordedDialect(stream *plan.Stream) decode.Dialect {
	return decode.Dialect{Name: stream.Name, Format: "jsonl"}
}

// NewRecorder returns a recorder that does nothing unless the environment keeps rejected rows.
func (e *Env) NewRecorder(stream *plan.Stream) *Recorder {
	return &Recorder{env: e, object: rejects.NewObject(stream.Record()), row: make([]types.Value, len(stream.Fields))}
}

// Record returns the record of one row.
func (r *Recorder) Record(row []types.Value) string {
	if !r.env.KeepsRejects {
		return ""
	}
	r.text = r.object.Append(r.text[:0], row)
	return string(r.text)
}

// Records returns the Raw for a batch with all of the stream's fields. The slice is valid until the next call.
func (r *Recorder) Records(b *vector.Batch) []string {
	if !r.env.KeepsRejects {
		return b.Raw
	}
	r.text, r.ends, r.raw = r.text[:0], r.ends[:0], r.raw[:0]
	for i := range b.Len() {
		if b.RawAt(i) == "" {
			b.Load(i, r.row)
			r.text = r.object.Append(r.text, r.row)
		}
		r.ends = append(r.ends, len(r.text))
	}
	text, start := string(r.text), 0
	for i, end := range r.ends {
		r.raw, start = append(r.raw, b.RawAt(i)+text[start:end]), end
	}
	return r.raw
}

// NoteValues gives a bad row that has no record the values of some columns, if rejected rows are kept.
func (e *Env) NoteValues(bad *BadRow, columns plan.Columns, row []types.Value) {
	if e.KeepsRejects && bad.Raw == "" {
		named := plan.Map(columns, func(c *plan.Column) types.Column { return types.Column{Name: c.Name, Type: c.Type} })
		bad.Values = string(rejects.NewObject(named).Append(nil, row))
	}
}

// NoteFields is NoteValues for row i of a batch whose columns are the given fields of a stream.
func (e *Env) NoteFields(bad *BadRow, stream *plan.Stream, fields []int, b *vector.Batch, i int) {
	if e.KeepsRejects && bad.Raw == "" {
		row := make([]types.Value, len(b.Columns))
		b.Load(i, row)
		bad.Values = string(rejects.NewObject(plan.Map(fields, func(f int) types.Column { return stream.Fields[f] })).Append(nil, row))
	}
}
