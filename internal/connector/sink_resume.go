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

// hashedFile is a sink's regular file in a run that takes checkpoints.
type hashedFile struct {
	hasher
	file *os.File

	// These belong to the caller of secure.
	listed bool  // its entry in its folder has been synced
	err    error // A sync that has failed may have dropped the data, and yet succeed when tried again.
}

func (f *hashedFile) Write(data []byte) (int, error) {
	n, err := f.file.Write(data)
	f.see(data[:n])
	return n, err
}

func (f *hashedFile) secure() error {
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

// writtenBefore returns a hasher of the bytes that a sink's file holds up to a position.
func writtenBefore(e Endpoint, position string) (hasher, error) {
	path := SinkFile(e)
	switch {
	case position == "":
		return hasher{}, nil
	case path == "" || !ExactSink(e):
		return hasher{}, ReadPosition(e, position, sentKind, func(*checkpoint.Reader) {})
	}
	var want fingerprint
	if err := ReadPosition(e, position, writtenKind, func(r *checkpoint.Reader) { want = readFingerprint(r) }); err != nil || want.size == 0 {
		return hasher{}, err
	}
	var seen hasher
	err := sourceFile{name: path}.inspect(func(file *hashingReader) error {
		err := want.check(file)
		seen = file.hasher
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
		return fmt.Sprintf("%d bytes written", readFingerprint(r).size)
	}
	return "its rows so far have been sent"
}

// Mark implements Durable. A compressed file is whole up to each mark.
func (s *Sink) Mark() (string, error) {
	if s.rows != nil && s.err == nil && s.record(s.rows.Flush()) == nil {
		_ = s.record(s.to.endPacking())
	}
	if s.to == nil || s.to.hashed == nil {
		return Position(sentKind, func(*checkpoint.Writer) {}), s.err
	}
	return Position(writtenKind, s.to.hashed.fingerprint().write), s.err
}

// Secure implements Durable.
func (s *Sink) Secure() error {
	if s.to == nil || s.to.hashed == nil {
		return nil
	}
	if err := s.to.hashed.secure(); err != nil {
		return &sinkError{s.to.name, err}
	}
	return nil
}

// Commit implements Durable. The rows can be read already.
func (s *Sink) Commit() error { return nil }
