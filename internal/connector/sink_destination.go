package connector

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/streamsql/streamsql/internal/diag"
)

// destination takes a sink's bytes.
type destination struct {
	io.Writer
	name   string   // for messages
	file   *os.File // nil for standard output
	packer packer   // nil unless the file is compressed
}

// packer is a compressor. Closing it ends its stream and leaves the file open.
type packer interface {
	io.WriteCloser
	Flush() error
}

// openDestination creates the file at path, or takes standard output if path is empty.
func openDestination(pos diag.Pos, path string, settings SinkSettings) (*destination, error) {
	if path == "" {
		if settings.Stdout == nil {
			return nil, diag.Errorf(pos, "this run has no standard output to write to")
		}
		return &destination{Writer: settings.Stdout, name: "standard output"}, nil
	}
	d := &destination{name: "'" + diag.Escape(path) + "'"}
	if !settings.AllowFiles {
		return nil, diag.Errorf(pos, "cannot write to %s: access to files is turned off", d.name)
	}
	// Were a named pipe opened for reading too, as os.Create does, its reader could leave unnoticed.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		failure := diag.At(pos, &sinkError{d.name, err})
		if errors.Is(err, fs.ErrNotExist) {
			failure.Hint = "create the folder " + diag.Quote(filepath.Dir(path)) + " first"
		}
		return nil, failure
	}
	d.file, d.Writer = file, file
	if d.packer, err = newPacker(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if d.packer != nil {
		d.Writer = d.packer
	}
	return d, nil
}

// newPacker returns the compressor that the file's extension asks for, or nil.
func newPacker(file *os.File) (packer, error) {
	switch strings.ToLower(filepath.Ext(file.Name())) {
	case ".gz":
		return gzip.NewWriter(file), nil
	case ".zst":
		// On one goroutine it writes only while it is called. Zero frames make an empty file valid.
		return zstd.NewWriter(file, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
	}
	return nil, nil
}

func (d *destination) flush() error {
	if d.packer == nil {
		return nil
	}
	return d.packer.Flush()
}

func (d *destination) close() error {
	switch {
	case d.packer != nil:
		return cmp.Or(d.packer.Close(), d.file.Close())
	case d.file != nil:
		return d.file.Close()
	}
	return nil
}
