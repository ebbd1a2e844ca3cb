package connector

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/disk"
)

// destination takes a sink's bytes.
type destination struct {
	io.Writer
	name   string    // for messages
	closer io.Closer // nil for standard output
	packer packer    // nil unless the file is compressed
}

// packer is a compressor. Closing it ends its stream and leaves the file open.
type packer interface {
	io.WriteCloser
	Flush() error
}

func openDestination(ctx context.Context, pos diag.Pos, spec sinkSpec, settings SinkSettings) (*destination, error) {
	switch {
	case spec.address != "":
		return connect(ctx, pos, spec.address, settings)
	case spec.path != "":
		return createFile(ctx, pos, spec.path, settings)
	case settings.Stdout == nil:
		return nil, diag.Errorf(pos, "this run has no standard output to write to")
	}
	d := &destination{Writer: settings.Stdout, name: "standard output"}
	if file, ok := settings.Stdout.(*os.File); ok {
		d.Writer = interruptibleFile(ctx, file)
	}
	return d, nil
}

func createFile(ctx context.Context, pos diag.Pos, path string, settings SinkSettings) (*destination, error) {
	d := &destination{name: "'" + diag.Escape(path) + "'"}
	if !settings.AllowFiles {
		return nil, diag.Errorf(pos, "cannot write to %s: the host has not allowed files", d.name)
	}
	file, err := openForWriting(ctx, path)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		failure := diag.At(pos, &sinkError{d.name, err})
		if errors.Is(err, fs.ErrNotExist) {
			failure.Hint = "create the folder " + diag.Quote(filepath.Dir(path)) + " first"
		}
		return nil, failure
	}
	d.closer, d.Writer = file, interruptibleFile(ctx, file)
	if d.packer, err = newPacker(d.Writer, path); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if d.packer != nil {
		d.Writer = d.packer
	}
	return d, nil
}

// openForWriting creates or empties a file. For a named pipe it waits for a reader, or for ctx.
func openForWriting(ctx context.Context, path string) (*os.File, error) {
	// Were a named pipe opened for reading too, as os.Create does, its reader could leave unnoticed.
	open := func() (*os.File, error) { return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666) }
	if holdsData(disk.Disk{}, path) {
		return open()
	}
	var file *os.File
	opened := make(chan error)
	go func() {
		var err error
		file, err = open()
		select {
		case opened <- err:
		case <-ctx.Done():
			file.Close()
		}
	}()
	select {
	case err := <-opened:
		return file, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// newPacker returns the compressor that the file's extension asks for, or nil.
func newPacker(file io.Writer, path string) (packer, error) {
	switch strings.ToLower(filepath.Ext(path)) {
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
		return cmp.Or(d.packer.Close(), d.closer.Close())
	case d.closer != nil:
		return d.closer.Close()
	}
	return nil
}
