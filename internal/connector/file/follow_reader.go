package file

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// followReader reads a partition in rounds, each of which takes what is new in each of its files.
type followReader struct {
	ctx    context.Context
	cancel context.CancelFunc
	source *followSource
	name   string
	wake   chan struct{} // gets a signal when the watcher has news for it
	behind atomic.Bool

	// The source's mutex guards these.
	files      []*followedFile
	storedPast string // as a position has it; empty if that is to be worked out

	round   []fileTurn // the turns that are not over
	reached string     // the last position that was given
	err     error
}

type fileTurn struct {
	*followedFile
	turn
}

func (r *followReader) Next(ctx context.Context) (*connector.Chunk, error) {
	for {
		if err := cmp.Or(r.err, ctx.Err(), r.ctx.Err()); err != nil {
			return nil, err
		}
		if len(r.round) > 0 {
			if chunk, err := r.read(ctx, r.round[0]); chunk != nil || err != nil {
				return chunk, err
			}
			continue
		}
		if chunk := r.beginRound(); chunk != nil {
			return chunk, nil
		}
		if len(r.round) == 0 && r.err == nil {
			if err := await(ctx, r.ctx, r.wake); err != nil {
				return nil, err
			}
		}
	}
}

// beginRound settles how far each file is read. It returns a chunk without rows if files have come or gone.
// A partition that has none ends, once its position has said so.
func (r *followReader) beginRound() *connector.Chunk {
	s := r.source
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if r.err = s.err; r.err != nil {
		return nil
	}
	held := map[string]bool{}
	r.files = slices.DeleteFunc(r.files, func(f *followedFile) bool {
		next, stale := turn{limit: f.edges.size, final: f.final, epoch: f.epoch}, f.tail != nil && f.tail.epoch != f.epoch
		next.givesUp = !f.opened.IsZero() && time.Since(f.opened) >= bytestream.QuotePatience
		switch {
		case stale || !f.forgotten && !held[f.name] && (next.limit != f.done.limit || next.final && !f.done.final || next.givesUp):
			r.round = append(r.round, fileTurn{f, next})
		case f.spent && !f.forgotten && !held[f.name]:
			s.letGo(f)
			fallthrough
		case !f.hot:
			f.dropTail()
		}
		if f.holds && !f.forgotten {
			held[f.name] = true
		}
		return f.forgotten && !stale
	})
	if s.plan.Partitioned && r.name == "" { // Its position was given when it was accepted.
		r.err = io.EOF
	} else if r.move() {
		chunk := s.decoders.EmptyChunk()
		chunk.Position = r.reached
		return chunk
	}
	if s.plan.Partitioned && len(r.files) == 0 {
		delete(s.partitions, r.name)
		r.err = io.EOF
	}
	return nil
}

// move takes note of how far the partition has come, and reports whether its position has changed.
func (r *followReader) move() bool {
	r.behind.Store(slices.ContainsFunc(r.files, func(f *followedFile) bool { return !f.forgotten && f.isBehind() }))
	before := r.reached
	if r.source.marks {
		r.reached = r.position()
	}
	return r.reached != before
}

// read takes a step in a file's turn, which may give a chunk.
func (r *followReader) read(ctx context.Context, f fileTurn) (*connector.Chunk, error) {
	s := r.source
	if f.tail == nil {
		s.mutex.Lock()
		f.tail = r.startTail(f)
		s.mutex.Unlock()
	}
	t := f.tail
	result, err := t.next(ctx, f.turn)
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	chunk := result.Chunk
	fault, isFault := errors.AsType[*decode.Fault](result.Err)
	switch stale := t.epoch != f.followedFile.epoch; {
	case s.err != nil:
		r.err = s.err
		return nil, nil
	case stale && !f.forgotten: // Its text has been found elsewhere, and is read on from the mark.
		f.dropTail()
		r.round, chunk = nil, nil
	case chunk != nil:
		f.opened = time.Time{}
		f.mark.fingerprint, f.mark.place, f.mark.skips, f.stored = result.Mark.fingerprint, result.Mark.place, false, ""
		if taken := t.taken.Load(); !t.Holds() {
			f.given = taken
		}
	case stale:
		if isFault && fault.Dropped != "" {
			chunk = t.BadChunk(&decode.Fault{Line: fault.Line, Cause: "the file was truncated in the middle of this record", Dropped: fault.Dropped})
		}
		if result.Err != nil {
			f.dropTail()
			r.round = r.round[1:]
		}
	case isFault:
		r.err = faultAt(f.name, fault.Line, fault)
	default:
		f.done, f.given, r.round = f.turn, f.limit, r.round[1:]
		if !result.IsOpen || f.givesUp {
			f.opened = time.Time{}
		}
		if result.IsOpen && f.opened.IsZero() {
			f.opened = time.Now()
			time.AfterFunc(bytestream.QuotePatience, func() { signal(r.wake) })
		}
		if f.rest(); result.Err != nil || !f.hot {
			f.dropTail()
		}
	}
	if chunk != nil {
		r.move()
		chunk.Position = r.reached
	}
	return chunk, nil
}

func (r *followReader) Close() error {
	r.cancel()
	return nil
}
