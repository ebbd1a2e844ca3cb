package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

const writtenKind = "written"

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

func (f *hashedFile) position() string { return connector.Position(writtenKind, f.fingerprint().write) }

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

// writtenBefore returns a hasher of the bytes that a sink's file holds up to a position.
func writtenBefore(e connector.Endpoint, path, position string) (hasher, error) {
	if position == "" || !e.Disk().HoldsData(path) {
		return hasher{}, bytestream.CheckSent(e, position)
	}
	var want fingerprint
	if err := connector.ReadPosition(e, position, writtenKind, func(r *checkpoint.Reader) { want = readFingerprint(r) }); err != nil || want.size == 0 {
		return hasher{}, err
	}
	var seen hasher
	err := sourceFile{disk: e.Disk(), name: path}.inspect(func(file *hashingReader) error {
		err := want.check(file)
		seen = file.hasher
		return err
	})
	if err == nil {
		return seen, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = errGone
	}
	refusal := connector.CannotResume(e, "writing to "+path, err.Error(), "put back the file that was being written")
	if errors.Is(err, errGone) || errors.Is(err, errCut) || errors.Is(err, errChanged) {
		return seen, replacedError{refusal}
	}
	return seen, refusal
}

var errGone = errors.New("it no longer exists")

// replacedError is the refusal of a file that a rotation may have put in place of the one that was written.
type replacedError struct{ error }

func (e replacedError) Unwrap() error { return e.error }

// wasRotated reports whether a refusal of writtenBefore is only what a rotation leads to.
func wasRotated(e connector.Endpoint, supply connector.Supply, refusal error) bool {
	return errors.As(refusal, new(replacedError)) && supply.Rotates(e)
}

// DescribeSinkPosition says, for people, how far a sink had been written. It reads under checkpoint.Catch.
func DescribeSinkPosition(position string) string {
	if r := checkpoint.ReadRow(position); r.More() && r.Text() == writtenKind {
		return fmt.Sprintf("%d bytes written", readFingerprint(r).size)
	}
	return "its rows so far have been sent"
}
