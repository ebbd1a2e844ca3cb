package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/host/disk"
)

const byteOrderMark = "\ufeff"

// contents is what must be known of a file to append to it.
type contents struct {
	hasher hasher // of its bytes as they are stored
	start  []byte // of its text, up to the capacity
	last   byte   // of its text, if it has any
}

func (c *contents) Write(text []byte) (int, error) {
	if len(text) > 0 {
		c.start, c.last = append(c.start, text[:min(len(text), cap(c.start)-len(c.start))]...), text[len(text)-1]
	}
	return len(text), nil
}

// openEnd opens a regular file so that what is written starts a line after all that it holds. One that has text
// and does not start with the header is set aside, or refused if the script has asked to append to it.
func (t *target) openEnd(header []byte) (*sinkFile, error) {
	found := contents{start: make([]byte, 0, len(byteOrderMark)+len(header))}
	err := found.read(t.disk, t.path)
	switch _, ofSystem := errors.AsType[*fs.PathError](err); {
	case err != nil && !ofSystem: // Nothing after its end could be unpacked.
		found, err = contents{}, t.setAside("was left unfinished, as by a crash")
	case err != nil || len(found.start) == 0 || found.startsWith(header):
	case t.endpoint.Option("append") == "":
		found, err = contents{}, t.setAside("does not start with the header of these rows")
	default:
		err = diag.Errorf(t.endpoint.Pos, "cannot append to %s: its first line is not the header %s", t.name, diag.Quote(string(header[:len(header)-1]))).
			WithHint("move the file away, or set header = false")
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	f, err := t.open(found.hasher)
	if err != nil {
		return nil, err
	}
	if f.empty = len(found.start) == 0; !f.empty && found.last != '\n' {
		if _, err := f.Write([]byte("\n")); err != nil {
			return nil, errors.Join(err, f.close())
		}
	}
	return f, nil
}

// read reads all of a compressed file, since only that shows whether it is whole, and the two ends of any other.
func (c *contents) read(d disk.Disk, path string) error {
	file, err := d.OpenFile(path, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	stored := &hashingReader{source: file}
	defer func() { c.hasher = stored.hasher }()
	text, err := newUnpacker(stored, path)
	if err != nil {
		return err
	}
	if text == nil {
		text = io.MultiReader(io.NewSectionReader(file, 0, min(int64(cap(c.start)), info.Size()-1)), io.NewSectionReader(file, info.Size()-1, 1))
		if err := stored.Skip(info.Size()); err != nil && !errors.Is(err, io.EOF) { // It may just have been emptied.
			return err
		}
	}
	_, err = io.Copy(c, text)
	return err
}

// startsWith reports whether the first line is the header, if there is one, even after an editor has saved the file.
func (c *contents) startsWith(header []byte) bool {
	rest, found := bytes.CutPrefix(bytes.TrimPrefix(c.start, []byte(byteOrderMark)), bytes.TrimSuffix(header, []byte("\n")))
	return len(header) == 0 || found && (len(rest) == 0 || rest[0] == '\n' || rest[0] == '\r')
}

// holdsRows reports whether the file may have more than the header.
func (t *target) holdsRows() bool {
	found := contents{start: make([]byte, 0, len(t.Header)+1)}
	if err := found.read(t.disk, t.path); err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	return len(found.start) > 0 && !bytes.Equal(found.start, t.Header)
}

// setAside gives the file the first free name of the form path.~1~, as cp --backup does, which neither a glob
// for its extension nor a rotation takes. A symbolic link stays, and leads to the next file.
func (t *target) setAside(reason string) error {
	path, err := t.disk.Resolve(t.path)
	for number := 1; err == nil; number++ {
		backup := fmt.Sprintf("%s.~%d~", path, number)
		if _, err = os.Lstat(backup); errors.Is(err, fs.ErrNotExist) {
			if err = os.Rename(path, backup); err == nil {
				t.warn(reason + ", so it has been renamed to " + diag.Quote(filepath.Base(backup)))
			}
			break
		}
	}
	return err
}
