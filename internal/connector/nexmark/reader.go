package nexmark

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/connector/file"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// open returns the rows that the generator's files would give, with their lines.
func open(e connector.Endpoint, s connector.Schema, settings connector.Settings) (connector.Source, error) {
	r, err := readerFor(e, s)
	if err != nil {
		return nil, err
	}
	if settings.Marks {
		if err := r.resume(e, settings.Resume); err != nil {
			return nil, err
		}
	}
	if !settings.KeepRaw && r.hasDeclaredTypes() {
		return connector.Fixed(r), nil
	}
	// Raw records and other types are rare, so they come from decoding the very text of the file.
	source, err := bytestream.NewSource(connector.Endpoint{}, s)
	if err != nil {
		return nil, err
	}
	text := file.ReadPipe(context.Background(), source, r.chunk.File, r.stream.CSVFrom(r.next), settings)
	return connector.Fixed(&textReader{Reader: text, rows: r, skipped: r.next}), nil
}

// textReader counts the records of a generated file, whose size in bytes is not known.
type textReader struct {
	connector.Reader
	rows    *reader // keeps the count, and generates nothing
	skipped int64   // the rows that the text leaves out
}

func (r *textReader) Next(ctx context.Context) (*connector.Chunk, error) {
	chunk, err := r.Reader.Next(ctx)
	if err == nil {
		bytestream.ShiftLines(chunk, r.skipped)
		r.rows.next += int64(len(chunk.Lines) + len(chunk.Bad))
		r.rows.mark(chunk)
	}
	return chunk, err
}

func (r *textReader) Position() (done, total int64) { return r.rows.Position() }

// readerFor returns a reader for the first of the URI's streams that has every field.
func readerFor(e connector.Endpoint, s connector.Schema) (*reader, error) {
	if len(e.Options) > 0 {
		option := e.Options[0]
		return nil, diag.Errorf(option.Pos, "a nexmark: source has no option %s", diag.Excerpt(option.Name)).
			WithHint("its settings go in the URI, as in %s", example)
	}
	streams, err := streamsOf(e.URI)
	if err != nil {
		return nil, diag.At(e.Pos, err)
	}
	var nearest *reader
	for _, stream := range streams {
		if r := newReader(stream, s.Fields); nearest == nil || r.missing() < nearest.missing() {
			nearest = r
		}
	}
	if field := slices.Index(nearest.columns, -1); field >= 0 {
		name, names := s.Fields[field].Name, columnNames(nearest.stream.Columns)
		err := diag.Errorf(e.Pos, "%s has no column %s", nearest.chunk.File, diag.Excerpt(name))
		return nil, err.WithChoices(name, names)
	}
	return nearest, nil
}

func columnNames(columns []types.Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

// reader generates straight into columns, which is too quick to be worth a goroutine.
type reader struct {
	stream  *Stream
	fields  []connector.Field
	columns []int // the stream's column for each field, or -1
	next    int64
	chunk   connector.Chunk
	uri     string // empty unless chunks have positions
}

func newReader(stream *Stream, fields []connector.Field) *reader {
	r := &reader{stream: stream, fields: fields, chunk: connector.Chunk{File: prefix + stream.Name}}
	bare := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
	for _, field := range fields {
		matches := func(column types.Column) bool { return bare(column.Name) == bare(field.Name) }
		r.columns = append(r.columns, slices.IndexFunc(stream.Columns, matches))
	}
	return r
}

// missing counts the fields that the stream lacks.
func (r *reader) missing() (count int) {
	for _, column := range r.columns {
		if column < 0 {
			count++
		}
	}
	return count
}

func (r *reader) hasDeclaredTypes() bool {
	for i, field := range r.fields {
		if field.Used && field.Type != r.stream.Columns[r.columns[i]].Type {
			return false
		}
	}
	return true
}

func (r *reader) Next(ctx context.Context) (*connector.Chunk, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	start, end := r.next, min(r.next+BatchRows, r.stream.Rows)
	if start == end {
		return nil, io.EOF
	}
	r.next = end
	chunk := &r.chunk
	if len(chunk.Columns) != len(r.fields) {
		chunk.Columns = make([]vector.Vector, len(r.fields))
	}
	for i, field := range r.fields {
		if field.Used {
			r.stream.Fill(&chunk.Columns[i], r.columns[i], start, end)
		} else {
			chunk.Columns[i] = vector.Vector{Kind: field.Type.Kind}
		}
	}
	const firstLine = 2 // after the header
	chunk.Lines, chunk.Raw, chunk.Bad = chunk.Lines[:0], nil, nil
	for row := start; row < end; row++ {
		chunk.Lines = append(chunk.Lines, firstLine+row)
	}
	r.mark(chunk)
	return chunk, nil
}

const positionKind = "nexmark"

func (r *reader) mark(chunk *connector.Chunk) {
	if r.uri != "" {
		chunk.Position = connector.Position(positionKind, func(w *checkpoint.Writer) { w.Text(r.uri).Int(r.next) })
	}
}

// resume makes the reader give positions, and moves it to the one in marks, if any.
func (r *reader) resume(e connector.Endpoint, marks []connector.Mark) error {
	r.uri = e.URI
	for _, mark := range marks {
		var uri string
		if err := connector.ReadPosition(e, mark.Position, positionKind, func(row *checkpoint.Reader) { uri, r.next = row.Text(), connector.ReadCount(row) }); err != nil {
			return err
		}
		if uri != e.URI || r.next > r.stream.Rows {
			return connector.CannotResume(e, diag.Quote(e.URI), "the checkpoint was reading other rows, from "+diag.Quote(uri), "give that URI")
		}
	}
	return nil
}

func (r *reader) Position() (done, total int64) { return r.next, r.stream.Rows }

func (r *reader) Close() error { return nil }
