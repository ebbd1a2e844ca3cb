package flow

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// A row that was read from no record, as one that was inserted, is given one as it enters, since the step at which it fails may
// have only some of its columns. That record is only its packed values, until the row is rejected.
const packedFormat = "packed"

// RecordedDialect is that of the records of a stream's inserted rows.
func RecordedDialect(stream *plan.Stream) decode.Dialect {
	columns := checkpoint.Row(func(w *checkpoint.Writer) { w.Columns(stream.Record()) })
	return decode.Dialect{Name: stream.Name, Format: packedFormat, Header: columns}
}

// Record returns that of a row of a stream, if rejected rows are kept.
func (e *Env) Record(stream *plan.Stream, row []types.Value) string {
	var packed []byte
	for i := 0; e.KeepsRejects && i < len(stream.Record()); i++ {
		packed = state.PackValue(packed, stream.Fields[i].Type.Kind, row[i])
	}
	return types.View(packed)
}

// Records returns the Raw for a batch that starts with the fields of a stream's records.
func Records(stream *plan.Stream, b *vector.Batch) []string {
	columns, raw, ends := b.Columns[:len(stream.Record())], make([]string, b.Len()), make([]int, b.Len())
	packed := make([]byte, 0, 6*len(columns)*b.Len())
	for i := range raw {
		if raw[i] = b.RawAt(i); raw[i] == "" {
			packed = state.AppendFrom(packed, columns, i)
		}
		ends[i] = len(packed)
	}
	for i, start := 0, 0; i < len(raw); i, start = i+1, ends[i] {
		if raw[i] == "" {
			raw[i] = types.View(packed[start:ends[i]])
		}
	}
	return raw
}

// unpack turns a packed record into a line of JSON.
func (b *BadRow) unpack() {
	if b.Dialect.Format != packedFormat {
		return
	}
	columns := checkpoint.ReadRow(b.Dialect.Header).Columns()
	if b.Dialect = (decode.Dialect{Name: b.Dialect.Name, Format: "jsonl"}); b.Raw == "" || b.Raw[0] == '{' { // No packed value starts so.
		return
	}
	row, packed := make([]types.Value, len(columns)), checkpoint.ReadRow(b.Raw)
	b.Raw = ""
	if checkpoint.Catch(func() { packed.Values(plan.Map(columns, func(c types.Column) types.Kind { return c.Type.Kind }), row) }) == nil {
		b.Raw = string(rejects.NewObject(columns).Append(nil, row))
	}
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
