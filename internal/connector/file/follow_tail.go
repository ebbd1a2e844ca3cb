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

// turn says how far a tail may read.
type turn struct {
	limit   int64
	final   bool // the file ends at limit
	epoch   int  // of the file, when it had that size
	givesUp bool // on quotes that are still open at limit
}

// tail reads a followed file from its mark, until it ends, goes astray or is dropped. Its goroutine reads only
// during a turn.
type tail struct {
	bytestream.LiveDecoder[bookmark]
	cancel context.CancelFunc
	file   *followedFile
	epoch  int
	turns  chan turn
	inTurn bool         // it belongs to the caller of next
	taken  atomic.Int64 // offset, for any goroutine

	turn   turn
	skip   int64 // while it is above 0, records are passed over
	offset int64
	inHole bool
	hole   int64 // its size
	seen   hasher
}

func (r *followReader) startTail(f fileTurn) *tail {
	t := &tail{file: f.followedFile, epoch: f.turn.epoch, turns: make(chan turn, 1)}
	text := &bytestream.Unpacker{Source: t}
	t.LiveDecoder = bytestream.LiveDecoder[bookmark]{
		Decoders: r.source.decoders, Name: f.name, Results: make(chan bytestream.Decoded[bookmark]), From: f.mark.place,
		Wanted: func() bool { return t.skip == 0 },
		Marked: func(input *decode.Input, place decode.Place) bookmark {
			return bookmark{fingerprint: fingerprintAfter(input, text, &t.seen, t.hole), place: place}
		},
	}
	t.Ctx, t.cancel = context.WithCancel(r.ctx)
	t.From.Unended = false // What follows a line that was taken to be the last is a record of its own.
	if f.mark.skips {
		t.skip = f.mark.fingerprint.size
	} else if f.mark.hasPlace() {
		t.seen = hasherAfter(f.mark.fingerprint)
	}
	go func() {
		if t.awaitTurn() == nil {
			t.Run(text, r.source.plan.FormatOf(f.name))
		}
	}()
	return t
}

// dropTail frees the memory that reading takes.
func (f *followedFile) dropTail() {
	if f.tail != nil {
		f.tail.cancel()
		f.tail = nil
	}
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
		read := buffer[:max(min(int64(len(buffer)), limit-t.offset), 0)]
		if err := t.fill(read); err != nil {
			return 0, err
		}
		switch {
		case len(read) > 0:
			t.Feed()
			text := t.advance(read)
			if t.taken.Store(t.offset); len(text) > 0 {
				return copy(buffer, text), nil
			}
		case t.turn.final:
			return 0, io.EOF
		case t.turn.givesUp && t.Input.IsOpen():
			t.turn.givesUp = false
			t.Feed()
			t.Input.GiveUp()
			return 0, nil
		default:
			t.Send(bytestream.Decoded[bookmark]{IsOpen: t.Input.IsOpen()})
			if err := t.awaitTurn(); err != nil {
				return 0, err
			}
		}
	}
}

// fill reads the bytes at the offset. If it finds the file astray, it has that sought before it says so.
func (t *tail) fill(buffer []byte) error {
	f, s := t.file, t.file.reader.source
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case t.Ctx.Err() != nil || s.ctx.Err() != nil:
		return context.Canceled
	case t.epoch != f.epoch:
		return errAstray
	case len(buffer) == 0:
		return nil
	}
	err := f.use(func(file *os.File) error {
		_, err := file.ReadAt(buffer, t.offset)
		if errors.Is(err, io.EOF) {
			return errAstray
		}
		return err
	})
	if f.rest(); f.astray {
		s.scan(s.newSearch())
	}
	if err != nil {
		return fmt.Errorf("cannot read the file: %w", bytestream.WithoutPath(err))
	}
	return nil
}

// Skip implements decode.Skipper, for a file that is taken up at its mark.
func (t *tail) Skip(n int64) error {
	return t.seen.skip(t, n, func(n int64) bool {
		t.offset += n
		return true
	})
}

// advance moves past bytes that were read, and returns those that are text. A writer that does not
// append carries on at its old offset after a truncation, which leaves a hole of zeros at the start.
func (t *tail) advance(read []byte) []byte {
	t.inHole = t.inHole || t.offset == 0 && bytes.HasPrefix(read, []byte{0, 0, 0, 0})
	t.offset += int64(len(read))
	if t.seen.see(read); t.inHole {
		read = bytes.TrimLeft(read, "\x00")
		t.inHole, t.hole = len(read) == 0, t.offset-int64(len(read))
	}
	return read
}
