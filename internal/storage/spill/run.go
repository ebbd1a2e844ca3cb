package spill

import (
	"encoding/binary"

	"github.com/streamsql/streamsql/internal/data/types"
)

// Run is a stretch of a file that has entries, each a key and a value, and never changes.
type Run struct {
	file     *file
	offsets  []int64  // of each block, and of the end
	prefixes []uint64 // of each block's first key
	entries  int
	level    int // the merges that it has been through
}

// A look-up reads one block, so a Store's are short. The others are only read in turn.
const (
	shortBlock = 4 << 10
	longBlock  = 32 << 10
)

// Writer makes a run.
type Writer struct {
	run       *Run
	write     func(blocks []byte)
	written   int64 // the offset that those have come to
	blockSize int
	unwritten []byte
	start     int // of the open block among that
}

// NewWriter starts a run that will be read from start to end.
func (r *Room) NewWriter() *Writer { return r.NewWriterAfter(nil) }

// NewWriterAfter is NewWriter for a run that will be closed next after an open one, unless that is nil. The two share a file while that is
// a small part of the whole, so open files grow as the logarithm of the size.
func (r *Room) NewWriterAfter(last *Run) *Writer {
	const share = 8
	blockSize := min(longBlock, r.Buffer()/16)
	if last != nil && last.file.size < r.stored.Load()/share {
		return newWriter(last.file, blockSize)
	}
	return newWriter(r.create(), blockSize)
}

func newWriter(f *file, blockSize int) *Writer {
	w := newBlockWriter(f.append, f.size, blockSize)
	w.run.file, f.runs = f, f.runs+1
	return w
}

func newBlockWriter(write func([]byte), offset int64, blockSize int) *Writer {
	if Eager {
		blockSize = 40
	}
	return &Writer{run: &Run{offsets: []int64{offset}}, write: write, written: offset, blockSize: blockSize}
}

// Add appends an entry.
func (w *Writer) Add(key, value string) {
	if len(w.unwritten) == w.start {
		w.run.prefixes = append(w.run.prefixes, types.Prefix(key))
	}
	w.unwritten = binary.AppendUvarint(binary.AppendUvarint(w.unwritten, uint64(len(key))), uint64(len(value)))
	w.unwritten = append(append(w.unwritten, key...), value...)
	if w.run.entries++; len(w.unwritten)-w.start >= w.blockSize {
		w.endBlock()
	}
}

func (w *Writer) endBlock() {
	const atOnce = 128 << 10
	w.unwritten = binary.LittleEndian.AppendUint32(w.unwritten, checksum(w.unwritten[w.start:], w.written+int64(w.start)))
	w.run.offsets, w.start = append(w.run.offsets, w.written+int64(len(w.unwritten))), len(w.unwritten)
	if len(w.unwritten) >= atOnce {
		w.flush()
	}
}

func (w *Writer) flush() {
	w.write(w.unwritten)
	w.unwritten, w.start, w.written = w.unwritten[:0], 0, w.written+int64(len(w.unwritten))
}

// Finish returns the run.
func (w *Writer) Finish() *Run {
	if len(w.unwritten) > w.start {
		w.endBlock()
	}
	w.flush()
	return w.run
}

// Close deletes the run, once all who have retained it let go.
func (r *Run) Close() { r.file.closeRun() }

// Retain keeps some runs readable, on any goroutine, until release is called.
func Retain(runs ...*Run) (release func()) {
	for _, r := range runs {
		r.file.references.Add(1)
	}
	return func() {
		for _, r := range runs {
			r.file.release()
		}
	}
}

func (r *Run) block(buffer []byte, number int) []byte {
	return r.file.read(buffer, r.offsets[number], r.offsets[number+1])
}

// Cursor reads a run from its start. A copy goes on by itself. Its strings stay valid for good.
type Cursor struct {
	Run        *Run
	Key, Value string
	next       int    // block
	rest       string // of the one before
}

// Next moves to the next entry, and reports whether there is one.
func (c *Cursor) Next() bool {
	if !c.fill() {
		return false
	}
	c.Key, c.Value, c.rest = cutEntry(c.rest)
	return true
}

// fill reports whether an entry follows, which rest then starts with.
func (c *Cursor) fill() bool {
	if c.rest == "" && c.next < len(c.Run.prefixes) {
		c.rest, c.next = types.View(c.Run.block(nil, c.next)), c.next+1
	}
	return c.rest != ""
}

// IsAtLast reports whether no entry follows.
func (c *Cursor) IsAtLast() bool { return c.rest == "" && c.next == len(c.Run.prefixes) }

func cutEntry(block string) (key, value, rest string) {
	keySize, valueSize, at := uint64(block[0]), uint64(block[1]), 2
	if keySize|valueSize >= 0x80 {
		var more int
		keySize, at = binary.Uvarint(types.Bytes(block))
		valueSize, more = binary.Uvarint(types.Bytes(block[at:]))
		at += more
	}
	block = block[at:]
	return block[:keySize], block[keySize : keySize+valueSize], block[keySize+valueSize:]
}
