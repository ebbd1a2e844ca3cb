package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// markSize is how many bytes, at the start of a file and before the place reached in it, must stay
// as they were read for it to count as the same text.
const markSize = 1 << 10

// turn says how far a tail may read.
type turn struct {
	limit int64
	final bool // the file ends at limit
}

// tail reads a followed file from its start until it ends or is truncated. Its goroutine reads only
// during a turn, and between turns its fields may be looked at.
type tail struct {
	bytestream.LiveDecoder[bookmark]
	file   *os.File
	turns  chan turn
	inTurn bool         // it belongs to the caller of next
	taken  atomic.Int64 // offset, for any goroutine

	turn        turn
	skip        int64 // while it is above 0, records are passed over
	offset      int64
	first, last []byte // the marks
	inHole      bool
	hole        int64   // its size
	seen        *hasher // nil unless chunks have positions
	truncated   bool
}

func (r *followReader) startTail(f *followedFile) *tail {
	t := &tail{file: f.file, turns: make(chan turn, 1), skip: f.skip}
	t.LiveDecoder = bytestream.LiveDecoder[bookmark]{
		Ctx: r.ctx, Decoders: r.source.decoders, Name: f.name, Results: make(chan bytestream.Decoded[bookmark]),
		Wanted: func() bool { return t.skip == 0 },
	}
	text := &bytestream.Unpacker{Source: t}
	if r.source.marks {
		t.seen, t.From = new(hasher), f.mark.place
		t.Marked = func(input *decode.Input, place decode.Place) bookmark {
			return bookmark{fingerprint: fingerprintAfter(input, text, t.seen, t.hole), place: place}
		}
	}
	go func() {
		if t.awaitTurn() == nil {
			t.Run(text, r.source.plan.FormatOf(f.name))
		}
	}()
	return t
}

// next returns the next result of a turn, which it begins unless one is under way.
func (t *tail) next(ctx context.Context, turn turn) (bytestream.Decoded[bookmark], error) {
	if !t.inTurn {
		t.turns <- turn
	}
	result, err := t.Receive(ctx)
	t.inTurn = err != nil || result.Chunk != nil
	return result, err
}

func (t *tail) awaitTurn() error {
	select {
	case t.turn = <-t.turns:
	case <-t.Ctx.Done():
	}
	return t.Ctx.Err()
}

// Read gives the decoder the file's next bytes. When the turn has no more it ends the turn and waits.
// As the decoder reads only when it has no whole record left, it has by then sent them all.
func (t *tail) Read(buffer []byte) (int, error) {
	for {
		t.Starve()
		if t.offset >= t.skip {
			t.skip = 0
		}
		limit := t.turn.limit
		if t.skip > 0 {
			limit = min(limit, t.skip)
		}
		n, err := t.file.ReadAt(buffer[:max(min(int64(len(buffer)), limit-t.offset), 0)], t.offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, fmt.Errorf("cannot read the file: %w", bytestream.WithoutPath(err))
		}
		// Looking after the read shows that these bytes belong with those before them.
		if t.truncated = !t.isIntact(); t.truncated {
			return 0, errors.New("the file was truncated")
		}
		switch {
		case n > 0:
			t.Feed()
			text := t.advance(buffer[:n])
			if t.taken.Store(t.offset); len(text) > 0 {
				return copy(buffer, text), nil
			}
		case t.turn.final:
			return 0, io.EOF
		default:
			t.skip = 0 // If any was left, the file has shrunk.
			t.Send(bytestream.Decoded[bookmark]{})
			if err := t.awaitTurn(); err != nil {
				return 0, err
			}
		}
	}
}

// Skip implements decode.Skipper, for a file that is resumed.
func (t *tail) Skip(n int64) error {
	return t.seen.skip(t, n, func(n int64) bool {
		t.offset, t.last = t.offset+n, t.last[:0]
		return true
	})
}

// advance moves past bytes that were read, and returns those that are text. A writer that does not
// append carries on at its old offset after a truncation, which leaves a hole of zeros at the start.
func (t *tail) advance(read []byte) []byte {
	t.inHole = t.inHole || t.offset == 0 && bytes.HasPrefix(read, []byte{0, 0, 0, 0})
	t.offset += int64(len(read))
	t.first = append(t.first, read[:min(len(read), markSize-len(t.first))]...)
	t.last = append(t.last, read[max(len(read)-markSize, 0):]...)
	t.last = append(t.last[:0], t.last[max(len(t.last)-markSize, 0):]...)
	if t.seen != nil {
		t.seen.see(read)
	}
	if t.inHole {
		read = bytes.TrimLeft(read, "\x00")
		t.inHole, t.hole = len(read) == 0, t.offset-int64(len(read))
	}
	return read
}

// isIntact reports whether the file still holds what was read. Its size cannot tell, since it may
// have been truncated and have grown again between two looks.
func (t *tail) isIntact() bool {
	return t.holds(t.first, 0) && t.holds(t.last, t.offset-int64(len(t.last)))
}

func (t *tail) holds(mark []byte, offset int64) bool {
	var now [markSize]byte
	n, _ := t.file.ReadAt(now[:len(mark)], offset)
	return bytes.Equal(now[:n], mark)
}
