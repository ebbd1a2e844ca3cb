package bytestream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// usualLivePartitions sizes the blocks of a live source, which cannot know how many it will have.
const usualLivePartitions = 64

// QuotePatience is how long a live input may stay in quotes that span lines, before they count as never closed.
const QuotePatience = 5 * time.Second

// DecoderPool lends decoders to the inputs of a live source, so that an idle input holds none.
type DecoderPool struct {
	Config *decode.Config
	free   sync.Pool
}

// DecoderPool returns the pool of a source that starts with that many partitions.
func (p *Source) DecoderPool(partitions int, settings connector.Settings) *DecoderPool {
	return &DecoderPool{Config: p.ConfigFor(max(partitions, usualLivePartitions), true, settings)}
}

// decode fills chunk from a block of input, and returns the number of lines that the block ends.
func (p *DecoderPool) decode(input *decode.Input, block []byte, chunk *connector.Chunk) int64 {
	decoder, ok := p.free.Get().(*decode.Decoder)
	if !ok {
		decoder = decode.NewDecoder(p.Config)
	}
	defer p.free.Put(decoder)
	decoder.Load(input, block)
	return decoder.Decode(chunk)
}

// LiveDecoder decodes one live input on a goroutine of its own, at most one chunk ahead of its reader.
// M is what its source keeps of the place after a chunk.
type LiveDecoder[M any] struct {
	Ctx      context.Context // stops the goroutine
	Decoders *DecoderPool
	Name     string
	// Results has no buffer, so a send shows that the reader is done with the chunk before. That is
	// why two chunks are enough.
	Results chan Decoded[M]
	// Wanted is called for each block, which is passed over if it returns false.
	Wanted func() bool
	From   decode.Place
	// Marked is given the place after each chunk. It is nil unless chunks have positions.
	Marked func(*decode.Input, decode.Place) M

	Input *decode.Input // set by Run, and only for its goroutine

	ready      Decoded[M]   // is sent once it is known whether another can follow without a read
	starved    atomic.Bool  // the bytes that were read hold no further record
	unreceived atomic.Int32 // chunks and ends
}

// Decoded is a chunk, or else the input's end: io.EOF or a *decode.Fault whose line is the input's.
// With neither, it says that a followed file has no more for now.
type Decoded[M any] struct {
	Chunk *connector.Chunk
	Mark  M // after the chunk, if chunks have positions
	Err   error
	// IsOpen says, with neither, that the file ends in quotes that span lines.
	IsOpen bool
}

// Run sends all that source gives, and then its end. Each read of source must begin with Starve.
func (p *LiveDecoder[M]) Run(source io.Reader, format decode.Format) {
	input := decode.NewInput(source, decode.File{Format: format, Live: true}, p.Decoders.Config)
	input.StartAt(p.From)
	p.Input = input
	chunk, spare := new(connector.Chunk), new(connector.Chunk)
	var buffer []byte
	for lines := int64(0); p.Ctx.Err() == nil; {
		block, err := input.Next(buffer)
		if p.sendReady(); err != nil {
			if fault, ok := errors.AsType[*decode.Fault](err); ok {
				fault.Line += lines
			}
			p.unreceived.Add(1)
			p.starved.Store(true)
			p.Send(Decoded[M]{Err: err})
			return
		}
		if buffer = block; cap(buffer) > 4*p.Decoders.Config.BlockSize {
			buffer = nil
		}
		if !p.Wanted() {
			lines += int64(bytes.Count(block, []byte{'\n'}))
			continue
		}
		ended := p.Decoders.decode(input, block, chunk)
		chunk.File = p.Name
		ShiftLines(chunk, lines)
		if lines += ended; len(chunk.Lines)+len(chunk.Bad) > 0 {
			p.ready.Chunk = chunk
			if p.Marked != nil {
				place := input.Place()
				place.Line, place.History = place.Line+lines, chunk.History
				p.ready.Mark = p.Marked(input, place)
			}
			p.unreceived.Add(1)
			chunk, spare = spare, chunk
		}
	}
}

// Starve takes note that the decoder asks for bytes, which it does only when it has no whole record left.
func (p *LiveDecoder[M]) Starve() {
	p.starved.Store(true)
	p.sendReady()
}

// Feed must come before bytes are taken from where they wait, so that they are never in neither place.
func (p *LiveDecoder[M]) Feed() { p.starved.Store(false) }

// Holds reports whether the bytes that were taken may have a record that has not been received.
// Any goroutine may call it.
func (p *LiveDecoder[M]) Holds() bool { return !p.starved.Load() || p.unreceived.Load() > 0 }

func (p *LiveDecoder[M]) sendReady() {
	if p.ready.Chunk != nil {
		p.Send(p.ready)
		p.ready = Decoded[M]{}
	}
}

func (p *LiveDecoder[M]) Send(result Decoded[M]) {
	select {
	case p.Results <- result:
	case <-p.Ctx.Done():
	}
}

// Receive waits for the next result. It loses nothing if it is interrupted.
func (p *LiveDecoder[M]) Receive(ctx context.Context) (Decoded[M], error) {
	select {
	case result := <-p.Results:
		if result.Chunk != nil || result.Err != nil {
			p.unreceived.Add(-1)
		}
		if result.Err != nil && p.Ctx.Err() != nil {
			return Decoded[M]{}, p.Ctx.Err() // Stopping made the read fail, which is no fault of the input.
		}
		return result, nil
	case <-ctx.Done():
		return Decoded[M]{}, ctx.Err()
	case <-p.Ctx.Done():
		return Decoded[M]{}, p.Ctx.Err()
	}
}

// BadChunk returns a chunk without rows that reports a fault as a bad record.
func (p *LiveDecoder[M]) BadChunk(fault *decode.Fault) *connector.Chunk {
	chunk := p.Decoders.EmptyChunk()
	chunk.File, chunk.Bad = p.Name, []connector.BadRecord{{Line: fault.Line, Cause: fault.Cause, Hint: fault.Hint, Raw: fault.Dropped}}
	chunk.Dialect.Name = p.Decoders.Config.Name
	return chunk
}

func (p *DecoderPool) EmptyChunk() *connector.Chunk {
	chunk := new(connector.Chunk)
	for _, field := range p.Config.Fields {
		chunk.Columns = append(chunk.Columns, vector.Vector{Kind: field.Type.Kind})
	}
	return chunk
}

// ShiftLines makes a chunk's line numbers count the lines of the blocks before it.
func ShiftLines(chunk *connector.Chunk, lines int64) {
	for i := range chunk.Lines {
		chunk.Lines[i] += lines
	}
	for i := range chunk.Bad {
		chunk.Bad[i].Line += lines
	}
}

// Sleep waits for the given time, unless ctx is done first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
