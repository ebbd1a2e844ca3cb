package replay

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// reader gives a chunk for each run of lines that have one dialect.
type reader struct {
	connector.Reader
	endpoint connector.Endpoint
	schema   connector.Schema
	settings connector.Settings

	lines     *connector.Chunk
	next, bad int // the first of its rows, and of its bad records, that have not been looked at

	dialect  decode.Dialect
	decoder  *decode.MessageDecoder
	encoding encoding.Encoding // of the records that are not UTF-8; may be nil
	other    string            // a stream that lines are of, other than the one that is read
	chunk    connector.Chunk
}

func (r *reader) Next(ctx context.Context) (_ *connector.Chunk, err error) {
	for {
		if r.lines == nil || r.next == len(r.lines.Lines) && r.bad == len(r.lines.Bad) {
			if r.lines, err = r.Reader.Next(ctx); err != nil {
				return nil, r.ended(err)
			}
			r.next, r.bad = 0, 0
		}
		if r.isAtBadLine() {
			r.bad++
			return r.refuse(r.lines.Bad[r.bad-1]), nil
		}
		if chunk, err := r.decodeRun(); chunk != nil || err != nil {
			return chunk, err
		}
	}
}

func (r *reader) isAtBadLine() bool {
	return r.bad < len(r.lines.Bad) && r.lines.Bad[r.bad].Before <= r.next
}

func (r *reader) ended(err error) error {
	if errors.Is(err, io.EOF) && r.decoder == nil && r.other != "" {
		r.settings.Warner()(fmt.Sprintf("%s has no rejected row of %s; to read those of %s, set stream = %[3]s",
			diag.Quote(r.endpoint.URI), diag.Quote(r.stream()), diag.Quote(r.other)))
	}
	return err
}

func (r *reader) stream() string { return cmp.Or(r.endpoint.Option("stream"), r.schema.Name) }

func (r *reader) text(field int) string { return r.lines.Columns[field].At(r.next).S }

// isWanted leaves out a line that reading this very file has added to it, since the record's first line is there too.
func (r *reader) isWanted() bool {
	if !strings.EqualFold(r.text(stream), r.stream()) {
		r.other = cmp.Or(r.other, r.text(stream))
		return false
	}
	return r.lines.Columns[repeat].At(r.next).N == 0 && r.text(source) != diag.Redact(r.lines.File)
}

// decodeRun returns nil if the lines that it has passed have no record of the stream.
func (r *reader) decodeRun() (*connector.Chunk, error) {
	var run decode.Messages
	for ; r.next < len(r.lines.Lines) && !r.isAtBadLine(); r.next++ {
		if !r.isWanted() {
			continue
		}
		line, dialect := r.lines.Lines[r.next], decode.Dialect{Format: r.text(format), Delimiter: r.text(delimiter), Header: r.text(header)}
		if r.decoder == nil || dialect != r.dialect {
			if run.Size() > 0 {
				break
			}
			if dialect.Format == "" {
				record := r.text(raw)
				r.next++
				return r.refuse(connector.BadRecord{Line: line, Cause: "the record was not kept whole", Hint: "complete its raw, and give it a format", Raw: record}), nil
			}
			if err := r.use(dialect); err != nil {
				fault := diag.At(diag.Pos{}, err)
				return nil, &diag.Error{Cause: fmt.Sprintf("%s:%d: %s", r.lines.File, line, fault.Cause), Hint: fault.Hint}
			}
		}
		run.Add(line, r.record())
	}
	if run.Size() == 0 {
		return nil, nil
	}
	r.decoder.Decode(&run, &r.chunk)
	r.chunk.File = r.lines.File
	return &r.chunk, nil
}

func (r *reader) use(dialect decode.Dialect) error {
	p, err := sourceFor(r.endpoint, r.schema, dialect)
	if err != nil {
		return err
	}
	config := p.ConfigFor(1, false, r.settings)
	config.BlockSize, r.dialect, r.encoding, config.Encoding = bytestream.SmallestBlock, dialect, config.Encoding, nil
	if dialect.Header == "" {
		r.decoder = decode.NewMessageDecoder(config, p.Format)
		return nil
	}
	var fault *decode.Fault
	if r.decoder, fault = decode.NewHeadedDecoder(config, p.Format, dialect.Header); fault != nil {
		return &diag.Error{Cause: fault.Cause, Hint: fault.Hint}
	}
	return nil
}

// record returns a line's exact bytes, in the encoding that has been named for them, unless its raw has been mended.
func (r *reader) record() []byte {
	exact, err := base64.StdEncoding.DecodeString(r.text(rawBase64))
	if err != nil || string([]rune(string(exact))) != r.text(raw) {
		return []byte(r.text(raw))
	}
	if r.encoding != nil {
		if text, err := r.encoding.NewDecoder().Bytes(exact); err == nil {
			return text
		}
	}
	return exact
}

func (r *reader) refuse(bad connector.BadRecord) *connector.Chunk {
	bad.Before = 0
	return &connector.Chunk{File: r.lines.File, Columns: make([]vector.Vector, len(r.schema.Fields)), Bad: []connector.BadRecord{bad}}
}
