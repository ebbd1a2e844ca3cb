package file

import (
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"time"
)

// followedFile is a file of a followSource. An open one is known under any name that it is given, and outlasts
// its deletion. One that is closed and has moved, or that has been truncated, is astray until a search finds its text.
type followedFile struct {
	name   string // the path that it was found by
	reader *followReader
	mark   followedMark
	stored string // the mark as a position has it; empty if that is to be worked out

	path      string      // where it was last seen; empty if only its descriptor leads to it
	named     bool        // the URI names that path
	file      *os.File    // nil while it is closed
	info      fs.FileInfo // nil until it has been found
	edges     edges
	active    time.Time // when it last changed or moved
	replaced  time.Time // when a later file of its name was first seen to have data
	hot       bool      // it is looked at each time
	astray    bool
	epoch     int  // counts the searches for it, each of which ends its tail
	holds     bool // the later files of its name wait for the end of its last line
	final     bool // no more is expected, so a last line needs no newline
	spent     bool // it is to be let go once it has been read
	remains   bool // it may be among the rotations of its name after that
	forgotten bool

	opened time.Time // since when it has ended in the same open quotes, if it does

	done  turn  // its last whole turn
	given int64 // the size up to which its records have been returned
	tail  *tail // belongs to the reader; nil unless it is being read, or is hot and has been
}

// edges tell whether a file still holds the bytes that it had. Its size cannot, since it may have been
// truncated and have grown again between two looks.
type edges struct {
	size        int64
	first, last uint32 // the CRC-32 of hashedTail bytes at either end
	midLine     bool
}

// errAstray says that a file's text is not where it was.
var errAstray = errors.New("the file was moved or truncated")

func edgesOf(file *os.File, size int64) (e edges, err error) {
	var buffer [hashedTail]byte
	edge := buffer[:min(size, hashedTail)]
	_, err = file.ReadAt(edge, 0)
	if e.first = crc32.ChecksumIEEE(edge); err == nil && size > hashedTail {
		_, err = file.ReadAt(edge, size-hashedTail)
	}
	if errors.Is(err, io.EOF) {
		err = errAstray
	}
	e.size, e.last = size, crc32.ChecksumIEEE(edge)
	if size > 0 {
		end := edge[len(edge)-1]
		e.midLine = end != '\n' && end != '\r' && end != 0 // A newline in UTF-16 may end with a zero.
	}
	return e, err
}

// descriptors counts the followed files that are open in this process.
var descriptors atomic.Int64

// use gives work the file's descriptor, and then checks that the file is intact, which shows that what
// work has read belongs with the bytes before it. If it is not, the error is errAstray.
// The caller lets the file rest afterwards.
func (f *followedFile) use(work func(*os.File) error) error {
	err := f.open()
	if err == nil {
		err = work(f.file)
	}
	if err == nil {
		var now edges
		if now, err = edgesOf(f.file, f.edges.size); err == nil && now != f.edges {
			err = errAstray
		}
	}
	f.astray = f.astray || errors.Is(err, errAstray)
	return err
}

func (f *followedFile) open() error {
	switch {
	case f.astray || f.forgotten:
		return errAstray
	case f.file != nil:
		return nil
	}
	file, _, err := f.reader.source.openSame(f.path, f.info)
	if err == nil {
		f.keep(file)
	}
	return err
}

// openSame opens a path and describes it, unless it has passed to another file than the one expected.
func (s *followSource) openSame(path string, expected fs.FileInfo) (*os.File, fs.FileInfo, error) {
	file, err := s.disk.OpenFile(path, os.O_RDONLY|withoutWaiting)
	if errors.Is(err, fs.ErrNotExist) {
		err = errAstray
	}
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && (!os.SameFile(info, expected) || !info.Mode().IsRegular()) {
		err = errAstray
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

func (f *followedFile) keep(file *os.File) {
	f.close()
	f.file = file
	descriptors.Add(1)
}

// rest closes a file that can be opened again, unless it is hot or has unread lines. Those too are closed
// while followed files have half of the descriptors that the process may have.
func (f *followedFile) rest() {
	if f.file != nil && f.path != "" && (!f.hot && !f.isBehind() || descriptors.Load() > descriptorLimit()/2) {
		f.close()
	}
}

func (f *followedFile) close() {
	if f.file != nil {
		f.file.Close()
		f.file = nil
		descriptors.Add(-1)
	}
}

func (f *followedFile) isBehind() bool { return f.given != f.edges.size }

// identify has the source know the file by a description, or by none.
func (f *followedFile) identify(info fs.FileInfo) {
	index := f.reader.source.byInode
	if f.info != nil {
		removeFrom(index, inodeOf(f.info), f)
	}
	if f.info = info; info != nil {
		index[inodeOf(info)] = append(index[inodeOf(info)], f)
	}
}

// fileOf returns the followed file that a description is of, or nil.
func (s *followSource) fileOf(info fs.FileInfo) *followedFile {
	for _, f := range s.byInode[inodeOf(info)] {
		if !f.astray && os.SameFile(f.info, info) {
			return f
		}
	}
	return nil
}

// attach has the file be read from a descriptor, from its mark on.
func (f *followedFile) attach(path string, file *os.File, info fs.FileInfo) {
	f.keep(file)
	f.identify(info)
	f.path, f.named, f.astray = path, f.reader.source.names(path), false
	f.edges, f.done, f.given = edges{}, turn{}, 0
	f.mark.birthmark, f.stored = birthmarkOf(path), ""
	if f.measure(); path == f.name && info.ModTime().Before(f.reader.source.started) {
		f.active = info.ModTime()
	}
}

// look takes note of how the file is described now.
func (f *followedFile) look(info fs.FileInfo) {
	// A change within the grain of the file system's clock leaves the time as it was.
	const coarsestGrain = 2 * time.Second
	switch changed := info.Size() != f.edges.size || !info.ModTime().Equal(f.info.ModTime()); {
	case changed && f.path == f.name && !f.mark.hasPlace() && f.edges.size < openingSize:
		f.astray = true // If it had only a header, it may have been filled, copied and truncated since.
	case changed || f.hot && time.Since(f.active) < coarsestGrain:
		f.measure()
	}
}

// measure finds how far the file may be read.
func (f *followedFile) measure() {
	defer f.rest()
	var now edges
	var info fs.FileInfo
	err := f.use(func(file *os.File) (err error) {
		if info, err = file.Stat(); err == nil {
			now, err = edgesOf(file, info.Size())
		}
		return err
	})
	if err != nil {
		if !f.astray {
			f.reader.source.fail(f.name, err)
		}
		return
	}
	if f.info = info; now == f.edges {
		return
	}
	f.edges, f.active, f.final, f.spent = now, time.Now(), false, false
	if !f.mark.hasPlace() && !f.mark.skips {
		f.mark.fingerprint, f.stored = fingerprint{size: min(now.size, hashedTail), head: now.first, tail: now.first}, ""
	}
	f.reader.behind.Store(true)
	signal(f.reader.wake)
}

// skipAll has the records that the file holds now be passed over.
func (f *followedFile) skipAll() {
	defer f.rest()
	all := new(hashingReader)
	err := f.use(func(file *os.File) error {
		all.source = io.NewSectionReader(file, 0, f.edges.size)
		return all.Skip(f.edges.size)
	})
	if err == nil && all.size > 0 { // If not, all that it will hold is new, or its turn reports why it cannot be read.
		f.mark.fingerprint, f.mark.skips, f.stored = all.fingerprint(), true, ""
	}
}
