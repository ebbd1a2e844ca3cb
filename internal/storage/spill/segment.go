package spill

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

// A segment is a run that outlives its process, as part of a checkpoint. So every later release must read these bytes, and those
// of a Writer and of a filter. docs/checkpoint-segments.md describes them.
//
// An entry's key starts with a Key. A key's value may be cut into several entries, and replaces that in any older segment.

// Footprint is what a reader must be told of a segment's file.
type Footprint struct {
	Bytes, IndexAt, Blocks int64
	Sum                    int64 // of all from IndexAt on
	Keys                   int64
	// Whole is the same for some that follow each other as the pieces of one, in which a key's entries add up; and for no others.
	Whole int64
}

// WriteSegment writes entries that are in order. Its filter is made for so many keys. It aborts if that fails, and calls poll before each write.
func WriteSegment(out io.Writer, entries iter.Seq2[string, string], mostKeys int, poll func()) (f Footprint) {
	write := func(data []byte) {
		poll()
		_, err := out.Write(data)
		diag.Must(err)
	}
	w, hashes, last := newBlockWriter(write, 0, shortBlock), newFilter(mostKeys), ""
	for key, value := range entries {
		if w.Add(key, value); key != last {
			last, f.Keys = key, f.Keys+1
			hashes.add(types.Prefix(key))
		}
	}
	run := w.Finish()
	index, _ := binary.Append(nil, binary.LittleEndian, run.offsets)
	index, _ = binary.Append(index, binary.LittleEndian, run.prefixes)
	index, _ = binary.Append(index, binary.LittleEndian, []uint64(hashes.fitted(int(f.Keys))))
	write(index)
	f.IndexAt, f.Blocks, f.Sum = w.written, int64(len(run.prefixes)), int64(crc32.Checksum(index, castagnoli))
	f.Bytes = f.IndexAt + int64(len(index))
	return f
}

// Segment is one that is open. Any goroutine may read it.
type Segment struct {
	Footprint
	run    *Run
	filter filter // nil until it is part of a Base
}

// OpenSegment checks a file's size and its index. Its blocks are checked as they are read.
func OpenSegment(path string, f Footprint) (_ *Segment, err error) {
	system, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("it cannot be opened: %w", err)
	}
	s := &Segment{Footprint: f, run: &Run{file: &file{system: system, path: path}}}
	s.run.file.references.Store(1)
	if err := s.readIndex(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Segment) readIndex() error {
	info, err := s.run.file.system.Stat()
	if err != nil {
		return err
	} else if info.Size() != s.Bytes || s.IndexAt < 0 || s.Blocks < 0 || s.Blocks > (s.Bytes-s.IndexAt)/16-1 {
		return fmt.Errorf("it has %d bytes, and not %d", info.Size(), s.Bytes)
	}
	sum := crc32.New(castagnoli)
	in := io.TeeReader(s.section(s.IndexAt), sum)
	s.run.offsets, s.run.prefixes = make([]int64, s.Blocks+1), make([]uint64, s.Blocks)
	if err = binary.Read(in, binary.LittleEndian, s.run.offsets); err == nil {
		err = binary.Read(in, binary.LittleEndian, s.run.prefixes)
	}
	if _, rest := io.Copy(io.Discard, in); err != nil || rest != nil || int64(sum.Sum32()) != s.Sum {
		return wrongSum(s.IndexAt)
	}
	return nil
}

func (s *Segment) section(start int64) io.Reader {
	return io.NewSectionReader(s.run.file.system, start, s.Bytes-start)
}

// filterAt returns where the filter starts. The index has been checked with it.
func (s *Segment) filterAt() int64 { return s.IndexAt + 16*s.Blocks + 8 }

// readFilter reads the filter, and halves it up to so many times on the way.
func (s *Segment) readFilter(halvings int) {
	words, in := int(s.Bytes-s.filterAt())/8, s.section(s.filterAt())
	for words%(1<<halvings) != 0 {
		halvings--
	}
	s.filter = make(filter, words>>halvings)
	for at, buffer := 0, make([]byte, 64<<10); at < words; {
		piece := buffer[:min(len(buffer), 8*(words-at))]
		if _, err := io.ReadFull(in, piece); err != nil {
			s.run.file.failToRead()
		}
		for ; len(piece) > 0; piece, at = piece[8:], at+1 {
			s.filter[at>>halvings] |= binary.LittleEndian.Uint64(piece)
		}
	}
}

// Check reads all of its blocks.
func (s *Segment) Check() error {
	const atOnce = 1 << 20
	in, block := bufio.NewReaderSize(s.section(0), atOnce), []byte(nil)
	for i, start := range s.run.offsets[:s.Blocks] {
		size := int(s.run.offsets[i+1] - start)
		block = slices.Grow(block[:0], size)[:size]
		if _, err := io.ReadFull(in, block); err != nil || !isSound(block, start) {
			return wrongSum(start)
		}
	}
	return nil
}

func wrongSum(from int64) error {
	return fmt.Errorf("the checksum of the bytes from %d is wrong", from)
}

// From returns a cursor that is before the first entry whose hash is at least the given one.
func (s *Segment) From(least uint64) Cursor {
	block, _ := slices.BinarySearch(s.run.prefixes, least)
	c := Cursor{Run: s.run, next: max(0, block-1)}
	for c.fill() {
		key, _, rest := cutEntry(c.rest)
		if types.Prefix(key) >= least {
			break
		}
		c.rest = rest
	}
	return c
}

// Close closes the file, once no room has borrowed it.
func (s *Segment) Close() { s.run.file.release() }

// Segments is some that follow each other, oldest first.
type Segments []*Segment

// Entries yields, for each key whose hash is in a range, the entries of the newest segment that has it.
func (all Segments) Entries(least, most uint64) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		var m Merge
		starts := []int{0} // by the age of a cursor: where its pieces start
		for end := len(all); end > 0; {
			start := end - 1
			for start > 0 && all[start].Whole == all[start-1].Whole {
				start--
			}
			for _, s := range all[start:end] {
				if c := new(s.From(least)); c.Next() {
					m.addCursor(c)
					starts = append(starts, start)
				}
			}
			end = start
		}
		last, newest := "", 0
		for c := m.First(); c != nil && types.Prefix(c.Key) <= most; c = m.First() {
			if c.Key != last {
				last, newest = c.Key, starts[m.heap[0].age]
			}
			if starts[m.heap[0].age] == newest && !yield(c.Key, c.Value) {
				return
			}
			m.pass()
		}
	}
}

// Cells yields each hash in a range with the values of all its keys, unless those are empty.
func (all Segments) Cells(least, most uint64) iter.Seq2[uint64, string] {
	return func(yield func(hash uint64, cell string) bool) {
		var hash uint64
		var pieces []string
		flush := func() bool {
			cell := strings.Join(pieces, "")
			pieces = pieces[:0]
			return cell == "" || yield(hash, cell)
		}
		for key, value := range all.Entries(least, most) {
			if types.Prefix(key) != hash && !flush() {
				return
			}
			hash, pieces = types.Prefix(key), append(pieces, value)
		}
		flush()
	}
}

// Bytes returns the size of their files.
func (all Segments) Bytes() (total int64) {
	for _, s := range all {
		total += s.Bytes
	}
	return total
}

// Cuts returns the rising hashes, after 0, at which ranges start that have about so many bytes each.
func (all Segments) Cuts(bytes int64) (cuts []uint64) {
	for _, s := range all {
		for block, last := 1, int64(0); block < len(s.run.prefixes); block++ {
			if s.run.offsets[block]-last >= bytes {
				cuts, last = append(cuts, s.run.prefixes[block]), s.run.offsets[block]
			}
		}
	}
	slices.Sort(cuts)
	return slices.DeleteFunc(slices.Compact(cuts), func(hash uint64) bool { return hash == 0 })
}

// Borrow keeps some segments open, as the room's part of so many, until release is called or the room is closed.
func (r *Room) Borrow(all Segments, sharers int64) (release func()) {
	bytes, letGo := all.Bytes()/sharers, all.retain()
	count := func(bytes int64) {
		for room := r; room != nil; room = room.main {
			room.borrowed.Add(bytes)
		}
	}
	count(bytes)
	release = sync.OnceFunc(func() {
		count(-bytes)
		letGo()
	})
	r.OnClose(release)
	return release
}

func (all Segments) retain() (release func()) {
	runs := make([]*Run, len(all))
	for i, segment := range all {
		runs[i] = segment.run
	}
	return Retain(runs...)
}
