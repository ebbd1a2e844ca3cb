// Package checkpoint stores the state of a run, and gives it back after a crash.
//
// A checkpoint is a set of named parts, and a part is a list of rows of plain values. The rows say
// what the state means, not how it lies in memory. docs/checkpoint-format.md lists them.
package checkpoint

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Snapshot is a checkpoint that has been taken, but not yet stored. The zero Snapshot is empty.
// Where several parts have one name, their rows follow each other.
type Snapshot struct {
	// Store is where it will be saved. If that is nil, it can have no Archive.
	Store *Store

	parts    []*part
	rest     func()
	deferred []func()
	// direct gives the writer of a part while rest runs.
	direct func(name string) *Writer

	isAbandoned atomic.Bool
}

// ErrAbandoned is the failure of the storing of a snapshot that has been abandoned.
var ErrAbandoned = errors.New("the checkpoint is no longer wanted")

// Abandon has the storing of the snapshot fail soon, unless it is nearly done. Any goroutine may call it.
func (s *Snapshot) Abandon() { s.isAbandoned.Store(true) }

func (s *Snapshot) checkWanted() {
	if s.isAbandoned.Load() {
		diag.Must(ErrAbandoned)
	}
}

type part struct {
	name   string
	writer *Writer
	blocks []block
	later  func(*Writer)
	nested func(*Snapshot)
}

type block struct {
	data []byte
	rows int
}

// Stream leaves the remaining parts to a function that is called as the snapshot is stored. Their rows
// go straight out, so they take no memory; what they come from must not change until then.
func (s *Snapshot) Stream(rest func()) { s.rest = rest }

// IsStreaming reports whether rows go straight out, so that nothing needs to be copied for Later.
func (s *Snapshot) IsStreaming() bool { return s.direct != nil }

// Part adds a part whose rows the caller writes now.
func (s *Snapshot) Part(name string) *Writer {
	if s.IsStreaming() {
		return s.direct(name)
	}
	p := &part{name: name}
	p.writer = &Writer{spill: func(data []byte, rows int) bool {
		p.blocks = append(p.blocks, block{data, rows})
		return false
	}}
	s.parts = append(s.parts, p)
	return p.writer
}

// Later adds a part whose rows are written while it is stored, on another goroutine, so that the run
// need not wait for them. Write must read only what no longer changes.
func (s *Snapshot) Later(name string, write func(*Writer)) {
	if s.IsStreaming() {
		write(s.direct(name))
		return
	}
	s.parts = append(s.parts, &part{name: name, later: write})
}

// afterwards is Later for any number of parts.
func (s *Snapshot) afterwards(write func(*Snapshot)) {
	if s.IsStreaming() {
		write(s)
		return
	}
	s.parts = append(s.parts, &part{nested: write})
}

// Defer has release called once the rows have been given out, or can no longer be.
func (s *Snapshot) Defer(release func()) {
	release = sync.OnceFunc(release)
	s.deferred = append(s.deferred, release)
	runtime.AddCleanup(s, func(release func()) { release() }, release)
}

// Blocks gives all rows to visit, a borrowed block at a time, until that fails. A part with no rows has no block.
func (s *Snapshot) Blocks(visit func(name string, data []byte, rows int) error) (err error) {
	aborted := diag.CatchAbort(func() { err = s.blocks(visit) })
	for _, release := range s.deferred {
		release()
	}
	return cmp.Or(aborted, err)
}

func (s *Snapshot) blocks(visit func(name string, data []byte, rows int) error) (err error) {
	writer := func(name string) *Writer {
		return &Writer{spill: func(data []byte, rows int) bool {
			if s.checkWanted(); err == nil {
				err = visit(name, data, rows)
			}
			return true
		}}
	}
	for _, p := range s.parts {
		w := writer(p.name)
		switch {
		case p.writer != nil:
			p.writer.flush()
		case err != nil:
		case p.later != nil:
			p.later(w)
			w.flush()
		default:
			inner := new(Snapshot)
			inner.Stream(func() { p.nested(inner) })
			inner.stream(writer)
		}
		for _, b := range p.blocks {
			w.spill(b.data, b.rows)
		}
	}
	if s.rest != nil {
		s.stream(writer)
	}
	return err
}

// stream has one writer for each name, which keeps the rows of its parts in order.
func (s *Snapshot) stream(writer func(name string) *Writer) {
	writers := map[string]*Writer{}
	s.direct = func(name string) *Writer {
		if writers[name] == nil {
			writers[name] = writer(name)
		}
		return writers[name]
	}
	s.rest()
	for _, name := range slices.Sorted(maps.Keys(writers)) {
		writers[name].flush()
	}
}

// Records gives all rows to visit, in records that AddBytes takes, each with one block. It may keep them.
func (s *Snapshot) Records(visit func(record []byte) error) error {
	return s.Blocks(func(name string, data []byte, _ int) error {
		record := binary.AppendUvarint(make([]byte, 0, len(name)+len(data)+2*binary.MaxVarintLen32), uint64(len(name)))
		record = binary.AppendUvarint(append(record, name...), uint64(len(data)))
		return visit(append(record, data...))
	})
}

// Bytes returns all of the Records, one after the other. It aborts if some cannot be read.
func (s *Snapshot) Bytes() (all []byte) {
	diag.Must(s.Records(func(record []byte) error {
		all = append(all, record...)
		return nil
	}))
	return all
}

// Saved is a checkpoint that has been read back. The zero Saved is empty.
type Saved struct {
	Version int // of the file's format
	blocks  map[string][]func() []byte

	archives []*openArchive
}

// Add adds a block from Snapshot.Blocks, and keeps its bytes.
func (s *Saved) Add(name string, data []byte) { s.add(name, func() []byte { return data }) }

func (s *Saved) add(name string, load func() []byte) {
	if s.blocks == nil {
		s.blocks = map[string][]func() []byte{}
	}
	s.blocks[name] = append(s.blocks[name], load)
}

// AddBytes adds some of a snapshot's Records, and keeps their bytes. It reads under Catch.
func (s *Saved) AddBytes(records []byte) {
	for r := (Reader{block: types.View(records)}); r.Next(); {
		name := r.Rest()
		r.Next()
		s.Add(name, types.Bytes(r.Rest()))
	}
}

// Renamed returns the same parts under other names. A part may have several, or none.
func (s *Saved) Renamed(names func(old string) []string) *Saved {
	renamed := &Saved{Version: s.Version, blocks: map[string][]func() []byte{}}
	for old, blocks := range s.blocks {
		for _, name := range names(old) {
			renamed.blocks[name] = blocks
		}
	}
	return renamed
}

// Part returns a reader that is before the first row of a part. One that is absent has no rows.
func (s *Saved) Part(name string) *Reader { return &Reader{blocks: s.blocks[name]} }

// Catch runs work that reads rows, and returns an error if they were not what it took them for.
func Catch(work func()) (err error) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case runtime.Error, string:
			err = fmt.Errorf("the checkpoint does not hold what this script needs (%v)", thrown)
		default:
			panic(thrown)
		}
	}()
	work()
	return nil
}

// Scope is the parts of a Snapshot, or of a Saved, whose names start alike.
type Scope struct {
	Snapshot *Snapshot
	Saved    *Saved
	Prefix   string
	// OnlyChanged says that of the keys of an index, only those that have changed are to be saved.
	OnlyChanged bool
}

// Keys yields the ids of the keys that are to be saved.
func (s Scope) Keys(x *state.Index) iter.Seq[int32] {
	if s.OnlyChanged {
		return x.Changed()
	}
	return x.All()
}

// In returns a scope inside s.
func (s Scope) In(name string) Scope {
	s.Prefix += name + "/"
	return s
}

// Write is Snapshot.Part.
func (s Scope) Write(name string) *Writer { return s.Snapshot.Part(s.Prefix + name) }

// WriteLater is Snapshot.Later.
func (s Scope) WriteLater(name string, write func(*Writer)) { s.Snapshot.Later(s.Prefix+name, write) }

// Read is Saved.Part.
func (s Scope) Read(name string) *Reader { return s.Saved.Part(s.Prefix + name) }
