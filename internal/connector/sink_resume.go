package connector

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// The kinds of a Sink's position. What cannot be cut back has nothing to remember but that it was begun.
const (
	writtenKind = "written"
	sentKind    = "sent"
)

// sealedFile is a sink's regular file in a run that takes checkpoints.
type sealedFile struct {
	witness
	file *os.File

	// These belong to the caller of secure.
	listed bool  // its entry in its folder has been synced
	err    error // A sync that has failed may have dropped the data, and yet succeed when tried again.
}

func (f *sealedFile) Write(data []byte) (int, error) {
	n, err := f.file.Write(data)
	f.see(data[:n])
	return n, err
}

func (f *sealedFile) secure() error {
	if f.err == nil {
		f.err = f.file.Sync()
	}
	if f.err == nil && !f.listed {
		var path string
		if path, f.err = filepath.EvalSymlinks(f.file.Name()); f.err == nil {
			f.listed, f.err = true, checkpoint.SyncFolder(filepath.Dir(path))
		}
	}
	return f.err
}

// CheckSinkResume reports why a sink that no Scheme serves cannot go on from a position. It changes
// no file, so a run can check all of its sinks before it opens one.
func CheckSinkResume(e Endpoint, position string) error {
	_, err := writtenBefore(e, position)
	return err
}

// writtenBefore returns a witness of the bytes that a sink's file holds up to a position.
func writtenBefore(e Endpoint, position string) (witness, error) {
	path := SinkFile(e)
	switch {
	case position == "":
		return witness{}, nil
	case path == "" || !ExactSink(e):
		return witness{}, ReadPosition(e, position, sentKind, func(*checkpoint.Reader) {})
	}
	var want seal
	if err := ReadPosition(e, position, writtenKind, func(r *checkpoint.Reader) { want = readSeal(r) }); err != nil || want.size == 0 {
		return witness{}, err
	}
	var seen witness
	err := sourceFile{name: path}.inspect(func(file *witnessed) error {
		err := want.check(file)
		seen = file.witness
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("it no longer exists")
	}
	if err != nil {
		return seen, CannotResume(e, "writing to "+path, err.Error(), "put back the file that was being written")
	}
	return seen, nil
}

// DescribeSinkPosition says, for people, how far a sink had been written. It reads under checkpoint.Catch.
func DescribeSinkPosition(position string) string {
	if r := checkpoint.ReadRow(position); r.More() && r.Text() == writtenKind {
		return fmt.Sprintf("%d bytes written", readSeal(r).size)
	}
	return "its rows so far have been sent"
}

// Mark implements Durable. A compressed file is whole up to each mark.
func (s *Sink) Mark() (string, error) {
	if s.rows != nil && s.err == nil && s.record(s.rows.Flush()) == nil {
		_ = s.record(s.to.endPacking())
	}
	if s.to == nil || s.to.sealed == nil {
		return Position(sentKind, func(*checkpoint.Writer) {}), s.err
	}
	return Position(writtenKind, s.to.sealed.seal().write), s.err
}

// Secure implements Durable.
func (s *Sink) Secure() error {
	if s.to == nil || s.to.sealed == nil {
		return nil
	}
	if err := s.to.sealed.secure(); err != nil {
		return &sinkError{s.to.name, err}
	}
	return nil
}

// Commit implements Durable. The rows can be read already.
func (s *Sink) Commit() error { return nil }
