package checkpoint

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// Series is the numbered files of one kind that a store's folder has beside its checkpoints. Any goroutine may use it.
type Series struct {
	store  *Store
	prefix string
}

// Series returns the files whose names start with a word.
func (s *Store) Series(word string) Series { return Series{s, word + "-"} }

// Name returns that of a file, and Path the same with its folder.
func (s Series) Name(number int64) string { return nameOf(s.prefix, number) }

// Path returns where a file is.
func (s Series) Path(number int64) string { return s.store.path(s.Name(number)) }

// Numbers returns those of the files that there are, from the lowest.
func (s Series) Numbers() (numbers []int64, _ error) {
	entries, err := os.ReadDir(s.store.dir)
	for _, entry := range entries {
		if number, _ := strconv.ParseInt(strings.TrimPrefix(entry.Name(), s.prefix), 10, 63); number > 0 && entry.Name() == s.Name(number) {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, s.Fault("read", err)
}

// Create makes a file that starts with some bytes. Both survive a crash, which never leaves the file without them.
func (s Series) Create(number int64, head []byte) (OpenFile, error) {
	disk, temporary := s.store.disk, s.store.path(s.prefix+"tmp")
	_ = disk.Remove(temporary)
	file, err := disk.Create(temporary)
	if err != nil {
		return nil, s.Fault("write to", err)
	}
	if _, err = file.WriteAt(head, 0); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = disk.Rename(temporary, s.Path(number))
	}
	if err == nil {
		err = disk.SyncFolder(s.store.dir)
	}
	if err == nil {
		file, err = disk.Open(s.Path(number))
	}
	if err != nil {
		_, _ = disk.Remove(temporary), disk.Remove(s.Path(number))
		return nil, s.Fault("write to", err)
	}
	return file, nil
}

// Open opens a file for writing.
func (s Series) Open(number int64) (OpenFile, error) {
	file, err := s.store.disk.Open(s.Path(number))
	return file, s.Fault("write to", err)
}

// Prune removes the files that are not needed. What it cannot remove, a later call will.
func (s Series) Prune(isNeeded func(number int64) bool) {
	numbers, _ := s.Numbers()
	for _, number := range numbers {
		if !isNeeded(number) {
			_ = s.store.disk.Remove(s.Path(number))
		}
	}
}

// Fault returns an error of the system, which may be nil, in the user's terms.
func (s Series) Fault(verb string, err error) error {
	if err == nil {
		return nil
	}
	fault := folderError(verb, s.store.dir, err)
	if errors.Is(err, syscall.ENOSPC) {
		fault.Code, fault.Hint = diag.DiskFull, "make room on the disk, and try again"
	}
	return fault
}
