package rejects

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// FileName is that of the file in which the default policy keeps the rows that it skips.
const FileName = "streamsql-rejects.jsonl"

// File is that file in some folder, which others may be able to write to. Any goroutine may use it.
//
// It is opened for each call, so its owner may move it away at any time, and each write is of whole lines in append mode,
// so runs can share it.
type File struct {
	path string
	warn func(string)
	told sync.Once
}

// NewFile touches nothing. When the first rows are kept, warn is told where.
func NewFile(folder string, warn func(string)) *File {
	return &File{path: filepath.Join(folder, FileName), warn: warn}
}

// Append adds records to the file, and makes it if need be.
func (f *File) Append(records []Record) error {
	err := f.with(os.O_APPEND|os.O_CREATE, func(file *os.File, info fs.FileInfo) error {
		if slices.ContainsFunc(records, func(r Record) bool { return isAt(info, r.Source) }) {
			return errors.New("they were read from it") // A run that follows it would go round for ever.
		}
		return write(file, info.Size(), records)
	})
	if err == nil {
		f.told.Do(func() { f.warn(diag.Keeping + diag.Escape(f.path)) })
	}
	return err
}

// with does some work on the file. Without os.O_CREATE, it does none if there is no file.
func (f *File) with(flags int, work func(*os.File, fs.FileInfo) error) (err error) {
	defer func() {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		if err != nil {
			err = diag.Errorf(diag.Pos{}, "cannot keep skipped rows in %s: %v", f.path, err).
				WithHint("mend that, name another file with --rejects, or drop them with --on-error skip")
		}
	}()
	switch info, err := os.Lstat(f.path); {
	case err == nil && !info.Mode().IsRegular():
		return errors.New("it is a link, or else no ordinary file")
	case errors.Is(err, fs.ErrNotExist) && flags&os.O_CREATE == 0:
		return nil
	}
	file, err := os.OpenFile(f.path, os.O_RDWR|noFollow|flags, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || !isOwn(info) {
		return errors.New("it belongs to someone else, or has another name too")
	}
	return work(file, info)
}

func isAt(file fs.FileInfo, path string) bool {
	if filepath.Base(path) != FileName {
		return false
	}
	other, err := os.Stat(path)
	return err == nil && os.SameFile(file, other)
}

// write first ends a line that a crash or a full disk has cut short, so that it spoils no other.
func write(file *os.File, size int64, records []Record) error {
	const enough = 1 << 20
	var lines []byte
	var last [1]byte
	if n, _ := file.ReadAt(last[:], size-1); n == 1 && last[0] != '\n' {
		lines = append(lines, '\n')
	}
	for i, record := range records {
		if lines = append(record.AppendJSON(lines), '\n'); len(lines) < enough && i < len(records)-1 {
			continue
		}
		if _, err := file.Write(lines); err != nil {
			return err
		}
		lines = lines[:0]
	}
	return nil
}
