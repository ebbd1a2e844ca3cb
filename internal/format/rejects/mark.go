package rejects

import (
	"bufio"
	"cmp"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"
)

// Mark is a place in a File. The zero Mark is its start.
type Mark struct {
	Size int64
	Sum  uint32 // of the bytes just before it, by which the file is known again
}

func markAt(file *os.File, size int64) (Mark, error) {
	const summed = 4096
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(file, max(0, size-summed), min(size, summed)))
	return Mark{size, sum.Sum32()}, err
}

// Mark returns the file's end.
func (f *File) Mark() (end Mark, err error) {
	err = f.with(0, func(file *os.File, info fs.FileInfo) (err error) {
		end, err = markAt(file, info.Size())
		return err
	})
	return end, err
}

// Secure puts what has been appended on the disk. The caller must sync the folder.
func (f *File) Secure() error {
	return f.with(0, func(file *os.File, _ fs.FileInfo) error { return file.Sync() })
}

// Rewind takes out the records after a mark that will be skipped again, as told by their Stream, and a last line that was
// cut short. A file that has been replaced or edited since the mark is left alone. No other run may be using the file.
func (f *File) Rewind(to Mark, comesAgain func(stream string) bool) error {
	// The others have no second copy, so the file is never without them, and is replaced whole.
	next := f.path + ".tmp"
	defer os.Remove(next)
	changed := false
	err := f.with(0, func(file *os.File, info fs.FileInfo) error {
		if found, err := markAt(file, to.Size); err != nil || found != to || info.Size() <= to.Size {
			return err
		}
		out, err := os.OpenFile(next, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|noFollow, 0o600)
		if err != nil {
			return err
		}
		if _, err = io.CopyN(out, file, to.Size); err == nil {
			changed, err = sift(bufio.NewWriter(out), bufio.NewReader(file), comesAgain)
		}
		return cmp.Or(err, out.Sync(), out.Close())
	})
	if err != nil || !changed {
		return err
	}
	return os.Rename(next, f.path)
}

func sift(out *bufio.Writer, in *bufio.Reader, drops func(stream string) bool) (dropped bool, err error) {
	for {
		line, err := in.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return dropped || len(line) > 0, out.Flush()
		} else if err != nil {
			return false, err
		}
		var record struct {
			Stream string `json:"stream"`
		}
		if json.Unmarshal(line, &record) == nil && drops(record.Stream) {
			dropped = true
		} else {
			_, _ = out.Write(line) // Flush reports it.
		}
	}
}
