// Package host runs the sources and sinks that a host writes in Go, and turns their failures into errors of the script.
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/host/govalue"
)

// Producer is described at streamsql.ResumableSource. A row with no position leaves that as it was.
type Producer interface {
	Read(ctx context.Context, emit func(position string, values ...any) error) error
	Acknowledge(position string) error
	Close() error
}

// mostPending is how many rows a producer may be ahead of the query before it waits.
const mostPending = 4096

var errReadReturned = errors.New("a source may emit rows only until its Read returns")

// source is the one Reader of a source. The producer runs on a goroutine of its own and fills
// one chunk while the query reads the other, so rows come in batches when they are many, and at once
// when they are few.
type source struct {
	producer Producer
	endpoint connector.Endpoint
	schema   connector.Schema
	keepRaw  bool
	ctx      context.Context
	cancel   context.CancelFunc

	start    sync.Once     // runs the producer, or else Close does
	finished chan struct{} // closed when its Read has returned, or will never be called

	closing      sync.Mutex // keeps Acknowledge and Close apart
	isClosed     bool
	closesEarly  bool // no Acknowledge can follow its Read
	acknowledged string

	mutex          sync.Mutex
	changed        sync.Cond
	pending, given *connector.Chunk
	row            []types.Value
	count          int64  // of the rows emitted
	position       string // after the last of those
	end            error  // why no more will be; io.EOF at best
}

// NewSource returns the Source whose rows come from a host's producer.
func NewSource(ctx context.Context, producer Producer, from Position, e connector.Endpoint, s connector.Schema, settings connector.Settings) connector.Source {
	h := &source{
		producer: producer, endpoint: e, schema: s, keepRaw: settings.KeepRaw, count: from.rows,
		finished: make(chan struct{}), row: make([]types.Value, len(s.Fields)),
	}
	h.changed.L, h.pending, h.given = &h.mutex, h.newChunk(), h.newChunk()
	h.ctx, h.cancel = context.WithCancel(ctx)
	if h.closesEarly = !settings.Marks; settings.Marks && settings.WhenStored != nil {
		settings.WhenStored(h.acknowledge)
	}
	return connector.Fixed(h)
}

func (h *source) newChunk() *connector.Chunk {
	chunk := &connector.Chunk{File: h.endpoint.URI, Dialect: decode.Dialect{Name: h.schema.Name, Format: "csv", Delimiter: ","}}
	for _, field := range h.schema.Fields {
		chunk.Columns = append(chunk.Columns, vector.Vector{Kind: field.Type.Kind})
	}
	return chunk
}

func (h *source) produce() {
	// The end is set by a deferred call, since the producer may leave through runtime.Goexit.
	end := error(diag.Errorf(h.endpoint.Pos, "the source %s ended its goroutine", diag.Quote(h.endpoint.URI)))
	defer func() {
		var closing error
		if h.closesEarly {
			closing = h.closeProducer()
		}
		h.mutex.Lock()
		h.end = cmp.Or(h.ctx.Err(), end, closing, io.EOF)
		h.mutex.Unlock()
		h.changed.Broadcast()
		close(h.finished)
	}()
	end = Call(h.endpoint, "source", func() error { return h.producer.Read(h.ctx, h.emit) })
}

// await waits, with the mutex held, until ready or ctx is done.
func (h *source) await(ctx context.Context, ready func() bool) error {
	if !ready() {
		defer context.AfterFunc(ctx, func() {
			h.mutex.Lock()
			defer h.mutex.Unlock()
			h.changed.Broadcast()
		})()
		for !ready() && ctx.Err() == nil {
			h.changed.Wait()
		}
	}
	return ctx.Err()
}

func (h *source) waiting() int { return len(h.pending.Lines) + len(h.pending.Bad) }

func (h *source) emit(position string, values ...any) error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if err := h.await(h.ctx, func() bool { return h.waiting() < mostPending || h.end != nil }); err != nil {
		return err
	}
	if h.end != nil {
		return errReadReturned
	}
	h.count++
	h.add(h.pending, values)
	h.position = cmp.Or(position, h.position)
	if h.waiting() == 1 {
		h.changed.Broadcast()
	}
	return nil
}

func (h *source) add(chunk *connector.Chunk, values []any) {
	var raw string
	if h.keepRaw {
		raw = spellRow(values)
	}
	if fault := h.convert(values); fault != nil {
		chunk.Bad = append(chunk.Bad, connector.BadRecord{Before: len(chunk.Lines), Line: h.count, Cause: fault.Cause, Hint: fault.Hint, Raw: raw})
		return
	}
	for i := range h.schema.Fields {
		if h.schema.Fields[i].Used {
			chunk.Columns[i].Append(h.row[i])
		}
	}
	chunk.Lines = append(chunk.Lines, h.count)
	if h.keepRaw {
		chunk.Raw = append(chunk.Raw, raw)
	}
}

// convert fills the used fields of h.row.
func (h *source) convert(values []any) *diag.Error {
	if len(values) != len(h.row) {
		return diag.Errorf(diag.Pos{}, "the row's values number %d, and the columns of %s %d", len(values), h.schema.Name, len(h.row)).
			WithHint("emit one value for each of the endpoint's Columns")
	}
	for i := range h.schema.Fields {
		field := &h.schema.Fields[i]
		if !field.Used {
			continue
		}
		value, err := govalue.From(values[i], field.Type)
		if err == nil && i == h.schema.Op && value.S != "+" && value.S != "-" {
			err = diag.Errorf(diag.Pos{}, "%s is neither + nor -", diag.Quote(value.S)).WithHint("emit \"+\" to add a row and \"-\" to remove one")
		}
		if err != nil {
			fault := diag.At(diag.Pos{}, err)
			return &diag.Error{Cause: "column " + field.Name + ": " + fault.Cause, Hint: fault.Hint}
		}
		h.row[i] = value
	}
	return nil
}

// spellRow returns a line of CSV, which stands in for the record of a row that is rejected.
func spellRow(values []any) string {
	texts := make([]string, len(values))
	for i, value := range values {
		if t, v, err := govalue.Constant(value); err != nil {
			texts[i] = fmt.Sprintf("%T", value)
		} else if !v.Null {
			_ = govalue.Scan(&texts[i], t, v) // A string holds any value.
			if text := texts[i]; text == "" || text != strings.TrimSpace(text) || strings.ContainsAny(text, ",\"\r\n") {
				texts[i] = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
			}
		}
	}
	return strings.Join(texts, ",")
}

func (h *source) Next(ctx context.Context) (*connector.Chunk, error) {
	h.start.Do(func() { go h.produce() })
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if err := h.await(ctx, func() bool { return h.waiting() > 0 || h.end != nil }); err != nil {
		return nil, err
	}
	if h.waiting() == 0 {
		return nil, h.end
	}
	spent := h.given
	for i := range spent.Columns {
		spent.Columns[i].Truncate(0)
	}
	spent.Lines, spent.Raw, spent.Bad = spent.Lines[:0], spent.Raw[:0], spent.Bad[:0]
	if h.pending, h.given = spent, h.pending; h.position != "" {
		h.given.Position = encodePosition(h.position, h.count)
	}
	h.changed.Broadcast()
	return h.given, nil
}

// Behind is for the source's connector.Partition.
func (h *source) Behind() bool {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.waiting() > 0
}

// Close returns when the producer has stopped and is closed. It may be called again.
func (h *source) Close() error {
	h.cancel()
	h.start.Do(func() {
		defer close(h.finished)
		h.mutex.Lock()
		defer h.mutex.Unlock()
		h.end = h.ctx.Err()
	})
	<-h.finished
	return h.closeProducer()
}

func (h *source) closeProducer() error {
	h.closing.Lock()
	defer h.closing.Unlock()
	if h.isClosed {
		return nil
	}
	h.isClosed = true
	return Call(h.endpoint, "source", h.producer.Close)
}
