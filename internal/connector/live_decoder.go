package connector

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// usualLivePartitions sizes the blocks of a live source, which cannot know how many it will have.
const usualLivePartitions = 64

// decoderPool lends decoders to the inputs of a live source, so that an idle input holds none.
type decoderPool struct {
	config *decode.Config
	free   sync.Pool
}

func (p *sourcePlan) decoderPool(settings Settings) *decoderPool {
	return &decoderPool{config: p.configFor(usualLivePartitions, settings)}
}

// decode fills chunk from a block of input, and returns the number of lines that the block ends.
func (p *decoderPool) decode(input *decode.Input, block []byte, chunk *Chunk) int64 {
	decoder, ok := p.free.Get().(*decode.Decoder)
	if !ok {
		decoder = decode.NewDecoder(p.config)
	}
	defer p.free.Put(decoder)
	decoder.Load(input, block)
	return decoder.Decode(chunk)
}

// liveDecoder decodes one live input on a goroutine of its own, at most one chunk ahead of its reader.
type liveDecoder struct {
	ctx      context.Context // stops the goroutine
	decoders *decoderPool
	name     string
	// results has no buffer, so a send shows that the reader is done with the chunk before. That is
	// why two chunks are enough.
	results chan decoded
	// wanted is called for each block, which is passed over if it returns false.
	wanted      func() bool
	from        decode.Place
	fingerprint func(*decode.Input) fingerprint // nil unless chunks have positions
}

// decoded is a chunk, or else the input's end: io.EOF or a *decode.Fault whose line is the input's.
// With neither, it says that a followed file has no more for now.
type decoded struct {
	chunk       *Chunk
	place       decode.Place // after the chunk, if chunks have positions
	fingerprint fingerprint
	err         error
}

// run sends all that source gives, and then its end.
func (p *liveDecoder) run(source io.Reader, format decode.Format) {
	input := decode.NewInput(source, decode.File{Format: format, Live: true}, p.decoders.config)
	input.StartAt(p.from)
	chunk, spare := new(Chunk), new(Chunk)
	var buffer []byte
	for lines := int64(0); p.ctx.Err() == nil; {
		block, err := input.Next(buffer)
		if err != nil {
			if fault, ok := errors.AsType[*decode.Fault](err); ok {
				fault.Line += lines
			}
			p.send(decoded{err: err})
			return
		}
		if buffer = block; cap(buffer) > 4*p.decoders.config.BlockSize {
			buffer = nil
		}
		if !p.wanted() {
			lines += int64(bytes.Count(block, []byte{'\n'}))
			continue
		}
		ended := p.decoders.decode(input, block, chunk)
		chunk.File = p.name
		shiftLines(chunk, lines)
		if lines += ended; len(chunk.Lines)+len(chunk.Bad) > 0 {
			result := decoded{chunk: chunk}
			if p.fingerprint != nil {
				result.place, result.fingerprint = input.Place(), p.fingerprint(input)
				result.place.Line += lines
				result.place.History = chunk.History
			}
			p.send(result)
			chunk, spare = spare, chunk
		}
	}
}

func (p *liveDecoder) send(result decoded) {
	select {
	case p.results <- result:
	case <-p.ctx.Done():
	}
}

// receive waits for the next result. It loses nothing if it is interrupted.
func (p *liveDecoder) receive(ctx context.Context) (decoded, error) {
	select {
	case result := <-p.results:
		if result.err != nil && p.ctx.Err() != nil {
			return decoded{}, p.ctx.Err() // Stopping made the read fail, which is no fault of the input.
		}
		return result, nil
	case <-ctx.Done():
		return decoded{}, ctx.Err()
	case <-p.ctx.Done():
		return decoded{}, p.ctx.Err()
	}
}

// badChunk returns a chunk without rows that reports a fault as a bad record.
func (p *liveDecoder) badChunk(fault *decode.Fault) *Chunk {
	chunk := p.decoders.emptyChunk()
	chunk.File, chunk.Bad = p.name, []BadRecord{{Line: fault.Line, Cause: fault.Cause, Hint: fault.Hint}}
	return chunk
}

func (p *decoderPool) emptyChunk() *Chunk {
	chunk := new(Chunk)
	for _, field := range p.config.Fields {
		chunk.Columns = append(chunk.Columns, vector.Vector{Kind: field.Type.Kind})
	}
	return chunk
}
