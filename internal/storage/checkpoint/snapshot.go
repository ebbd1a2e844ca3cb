// Package checkpoint stores the state of a run, and gives it back after a crash.
//
// A checkpoint is a set of named parts, and a part is a list of rows of plain values. The rows say
// what the state means, not how it lies in memory. docs/checkpoint-format.md lists them.
package checkpoint

import (
	"encoding/binary"
	"fmt"
	"runtime"

	"github.com/streamsql/streamsql/internal/data/types"
)

// Snapshot is a checkpoint that has been taken, but not yet stored. The zero Snapshot is empty.
// Where several parts have one name, their rows follow each other.
type Snapshot struct{ parts []*part }

type part struct {
	name   string
	writer *Writer
	blocks []block
	later  func(*Writer)
}

type block struct {
	data []byte
	rows int
}

// Part adds a part whose rows the caller writes now, into memory.
func (s *Snapshot) Part(name string) *Writer {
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
	s.parts = append(s.parts, &part{name: name, later: write})
}

// Blocks gives all rows to visit, a borrowed block at a time, until that fails. A part with no rows has no block.
func (s *Snapshot) Blocks(visit func(name string, data []byte, rows int) error) (err error) {
	for _, p := range s.parts {
		spill := func(data []byte, rows int) bool {
			if err == nil {
				err = visit(p.name, data, rows)
			}
			return true
		}
		if p.later != nil && err == nil {
			w := &Writer{spill: spill}
			p.later(w)
			w.flush()
		} else if p.writer != nil {
			p.writer.flush()
		}
		for _, b := range p.blocks {
			spill(b.data, b.rows)
		}
	}
	return err
}

// Records gives all rows to visit, in records that AddBytes takes, each with one block. It may keep them.
func (s *Snapshot) Records(visit func(record []byte) error) error {
	return s.Blocks(func(name string, data []byte, _ int) error {
		record := binary.AppendUvarint(make([]byte, 0, len(name)+len(data)+2*binary.MaxVarintLen32), uint64(len(name)))
		record = binary.AppendUvarint(append(record, name...), uint64(len(data)))
		return visit(append(record, data...))
	})
}

// Bytes returns all of the Records, one after the other.
func (s *Snapshot) Bytes() (all []byte) {
	_ = s.Records(func(record []byte) error {
		all = append(all, record...)
		return nil
	})
	return all
}

// Saved is a checkpoint that has been read back. The zero Saved is empty.
type Saved struct {
	Version int // of the file's format
	blocks  map[string][]string
}

// Add adds a block from Snapshot.Blocks, and keeps its bytes.
func (s *Saved) Add(name string, data []byte) {
	if s.blocks == nil {
		s.blocks = map[string][]string{}
	}
	s.blocks[name] = append(s.blocks[name], types.View(data))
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
	renamed := &Saved{Version: s.Version, blocks: map[string][]string{}}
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
