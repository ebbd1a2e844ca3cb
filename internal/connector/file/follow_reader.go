package file

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/host/disk"
)

// followedFile is an open file of a followSource.
type followedFile struct {
	name     string // the path that it had when it was found
	file     *os.File
	identity fs.FileInfo
	departed bool         // the URI no longer names it; the source's mutex guards this
	given    atomic.Int64 // the size up to which its records have been returned

	// These belong to the partition's reader.
	gone     bool      // departed, as of this round
	size     int64     // as of this round
	active   time.Time // when it was last seen to change, or to be in its place
	final    bool      // this round reads the last of it
	finished bool
	warned   bool  // of writes after it was finished
	skip     int64 // the bytes at its start whose records are not wanted
	least    int64 // its size when skip or mark was set, before its first turn
	mark     followedMark
	tail     *tail // nil before its first turn, and after a truncation
}

// followReader reads a partition in rounds, each of which takes what is new in each of its files.
type followReader struct {
	ctx    context.Context
	cancel context.CancelFunc
	source *followSource
	name   string
	files  []*followedFile // the source's mutex guards this

	round   []*followedFile // those whose turn in this round is not over
	idle    bool            // this round has given nothing
	reached string          // the last position that was given
	err     error
}

func (r *followReader) Next(ctx context.Context) (*connector.Chunk, error) {
	for {
		if err := cmp.Or(r.err, ctx.Err(), r.ctx.Err()); err != nil {
			return nil, err
		}
		if len(r.round) > 0 {
			if chunk, err := r.read(ctx, r.round[0]); chunk != nil || err != nil {
				if r.idle = false; chunk != nil {
					r.move()
					chunk.Position = r.reached
				}
				return chunk, err
			}
			continue
		}
		if r.move() { // Files have come or gone.
			chunk := r.source.decoders.EmptyChunk()
			chunk.Position = r.reached
			return chunk, nil
		}
		if r.idle {
			if err := r.source.Wait(ctx); err != nil {
				return nil, err
			}
		}
		r.idle, r.err = true, r.beginRound()
	}
}

func (r *followReader) isBehind() bool {
	r.source.mutex.Lock()
	defer r.source.mutex.Unlock()
	return slices.ContainsFunc(r.files, func(f *followedFile) bool {
		info, err := f.file.Stat()
		return err != nil || info.Size() != f.given.Load()
	})
}

// beginRound settles how far each file is read. It measures the newest first, so whatever is read
// from a file comes after all that was written before it to the files that it replaces.
func (r *followReader) beginRound() (err error) {
	s := r.source
	if !s.plan.Partitioned {
		if err := s.scan(); err != nil {
			return err
		}
	}
	if r.round, err = s.filesOf(r); err != nil {
		return err
	}
	now, begun := time.Now(), map[string]bool{}
	for _, f := range slices.Backward(r.round) {
		info, err := f.file.Stat()
		if err != nil {
			return cmp.Or(r.ctx.Err(), cannotRead(disk.Disk{}, s.plan.Endpoint, f.name, err))
		}
		changed := info.Size() != f.size
		if f.size = info.Size(); changed || !f.gone {
			f.active = now
		}
		if changed && s.marks && !f.mark.hasPlace() && !f.mark.skips {
			f.fingerprintStart(hashedTail)
		}
		if f.finished {
			f.given.Store(f.size)
		}
		if changed && f.finished && !f.warned {
			f.warned = true
			s.warn(diag.Escape(f.name) + " was written to after its rotation, and those lines are not read")
		}
		replaced := begun[f.name]
		begun[f.name] = replaced || f.size > 0
		// A file that is followed by name has a writer until another takes its place.
		mayEnd := replaced || f.name != pathOf(s.plan.Endpoint)
		f.final = replaced && f.endsMidLine() || f.gone && mayEnd && now.Sub(f.active) >= s.Linger
	}
	r.round = slices.DeleteFunc(r.round, func(f *followedFile) bool { return f.finished || !f.final && f.isUnchanged() })
	return nil
}

// endsMidLine reports whether the file lacks a last newline. Once its writer has moved on to another
// file none will come, and that line must be given before the other file's.
func (f *followedFile) endsMidLine() bool {
	var last [1]byte
	n, _ := f.file.ReadAt(last[:], f.size-1)
	return n == 1 && last[0] != '\n'
}

// isUnchanged must not be called during the file's turn.
func (f *followedFile) isUnchanged() bool {
	return f.tail != nil && f.tail.offset == f.size && f.tail.isIntact()
}

// read takes a step in a file's turn, which may give a chunk.
func (r *followReader) read(ctx context.Context, f *followedFile) (*connector.Chunk, error) {
	if f.tail == nil {
		if f.size < f.least {
			r.restart(f) // It was truncated before its first turn, so all that it holds is new.
		}
		f.tail = r.startTail(f)
	}
	t := f.tail
	result, err := t.next(ctx, turn{limit: f.size, final: f.final})
	if taken := t.taken.Load(); !t.Holds() {
		f.given.Store(taken)
	}
	if result.Chunk != nil {
		f.mark.fingerprint, f.mark.place, f.mark.skips = result.Mark.fingerprint, result.Mark.place, false
	}
	if err != nil || result.Chunk != nil {
		return result.Chunk, err
	}
	fault, isFault := errors.AsType[*decode.Fault](result.Err)
	switch {
	case isFault && t.truncated:
		r.source.warn(diag.Escape(f.name) + " was truncated, so it is read again from its start")
		if r.restart(f); fault.Dropped != "" {
			return t.BadChunk(&decode.Fault{Line: fault.Line, Cause: "the file was truncated in the middle of this record", Dropped: fault.Dropped}), nil
		}
		return nil, nil
	case isFault:
		r.err = faultAt(f.name, fault.Line, fault)
	case errors.Is(result.Err, io.EOF):
		f.tail, f.finished, r.idle = nil, true, false
	}
	f.given.Store(f.size)
	r.round = r.round[1:]
	return nil, nil
}

// restart makes a file be read from its start.
func (r *followReader) restart(f *followedFile) {
	f.given.Store(0)
	f.tail, f.skip, f.least, f.mark = nil, 0, 0, followedMark{bookmark: bookmark{name: f.mark.name}}
	if r.source.marks {
		f.fingerprintStart(hashedTail)
	}
}

func (r *followReader) Close() error {
	r.cancel()
	return nil
}
