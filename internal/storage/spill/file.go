package spill

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
)

// namePrefix starts the name of each file. A file loses that as soon as it is made, if the system allows.
const namePrefix = "spill-"

// file is some blocks, each followed by its checksum. Its room has one reference to it, and each snapshot that needs it another.
type file struct {
	room       *Room  // nil for a segment
	path       string // of a segment
	system     *os.File
	size       int64
	references atomic.Int32
	runs       int // in it, that are not closed
}

// place returns the folder. Many systems keep /tmp in memory, which would save none.
func (s *Space) place() string {
	if s.folder != "" {
		return s.folder
	} else if info, err := os.Stat("/var/tmp"); os.Getenv("TMPDIR") == "" && err == nil && info.Mode().Perm()&0o002 != 0 {
		return "/var/tmp"
	}
	return os.TempDir()
}

func (r *Room) create() *file {
	system, err := createNameless(r.space.place())
	r.space.check(err)
	f := &file{room: r, system: system}
	f.references.Store(1)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.files[f] = struct{}{}
	return f
}

func (s *Space) check(err error) {
	if err == nil {
		return
	}
	hint := "make room there, name another folder in TMPDIR, or raise --max-memory"
	if errors.Is(err, syscall.EMFILE) {
		hint = "allow more open files, as with ulimit -n, or raise --max-memory"
	} else if s.folder != "" {
		hint = "make room there, or raise --max-memory"
	}
	diag.Must(diag.OutOfMemory.Errorf(diag.Pos{}, "cannot keep the state that does not fit in memory in %s: %v", s.place(), causeOf(err)).WithHint("%s", hint))
}

// causeOf leaves out the name of a file, which users never see.
func causeOf(err error) error {
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		return path.Err
	}
	return err
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum depends on a block's offset too, so one that is whole but in the wrong place fails.
func checksum(block []byte, offset int64) uint32 {
	return crc32.Update(uint32(offset), castagnoli, block)
}

const checksumSize = 4

func (f *file) append(blocks []byte) {
	f.grow(int64(len(blocks)))
	_, err := f.system.Write(blocks)
	f.room.space.check(err)
}

// grow counts more bytes, or aborts if they would pass the limit.
func (f *file) grow(size int64) {
	r, s := f.room, f.room.space
	if s.stored.Add(size) > s.diskLimit() {
		s.stored.Add(-size)
		diag.Must(diag.OutOfMemory.Errorf(diag.Pos{}, "the state that does not fit in memory has passed the limit of %s in %s", memory.Size(s.diskLimit()), s.place()).
			WithHint("bound it with a window or with IDLE, or raise the limit with --max-disk"))
	}
	f.size += size
	r.count(size)
}

func (r *Room) count(bytes int64) {
	for ; r != nil; r = r.main {
		if stored := r.stored.Add(bytes); stored > r.peak.Load() {
			r.peak.Store(stored)
		}
	}
}

// read returns the block that lies between two offsets, in a buffer if that has room.
func (f *file) read(buffer []byte, start, end int64) []byte {
	if int64(cap(buffer)) < end-start {
		buffer = make([]byte, end-start)
	}
	buffer = buffer[:end-start]
	if _, err := f.system.ReadAt(buffer, start); err != nil || !isSound(buffer, start) {
		f.failToRead()
	}
	return buffer[:len(buffer)-checksumSize]
}

// isSound reports whether a block, with the checksum after it, is as it was written at an offset.
func isSound(block []byte, offset int64) bool {
	size := len(block) - checksumSize
	return binary.LittleEndian.Uint32(block[size:]) == checksum(block[:size], offset)
}

func (f *file) failToRead() {
	if f.room == nil {
		diag.Must(diag.Errorf(diag.Pos{}, "%s, which holds some of the checkpoint's state, has been damaged or cannot be read", diag.Quote(f.path)).
			WithHint("restore its folder from a backup, or remove that to run again from the start"))
	}
	diag.Must(diag.Errorf(diag.Pos{}, "the state that was kept in %s has been damaged, or cannot be read back", f.room.space.place()).
		WithHint("check that disk, and run again; a checkpoint does not depend on it"))
}

// closeRun gives up the room's reference with the last run.
func (f *file) closeRun() {
	if f.runs--; f.runs > 0 {
		return
	}
	f.room.mutex.Lock()
	_, isOpen := f.room.files[f]
	delete(f.room.files, f)
	if f.room.mutex.Unlock(); isOpen {
		f.release()
	}
}

func (f *file) release() {
	if f.references.Add(-1) > 0 {
		return
	} else if f.room != nil {
		f.room.count(-f.size)
		f.room.space.stored.Add(-f.size)
	}
	_ = f.system.Close() // Nothing that was written through it is wanted.
}
