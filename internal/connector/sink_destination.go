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

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/host/disk"
)

// destination takes a sink's bytes.
type destination struct {
	to     io.Writer
	name   string      // for messages
	closer io.Closer   // nil for standard output
	packer packer      // nil unless the file is compressed
	packed io.Writer   // where the packer writes
	atRest bool        // the packer has ended its stream, and begins another at the next write
	hashed *hashedFile // nil unless it is a file that checkpoints cover
}

// packer is a compressor. Closing it ends its stream and leaves the file open.
type packer interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

func openDestination(ctx context.Context, e Endpoint, spec sinkSpec, settings SinkSettings) (*destination, error) {
	switch {
	case spec.address != "":
		return connect(ctx, e.Pos, spec.address, settings)
	case spec.path != "":
		return createFile(ctx, e, spec.path, settings)
	case settings.Stdout == nil:
		return nil, diag.Errorf(e.Pos, "this run has no standard output to write to")
	}
	d := &destination{to: settings.Stdout, name: "standard output"}
	if file, ok := settings.Stdout.(*os.File); ok {
		d.to = interruptibleFile(ctx, file)
	}
	return d, nil
}

func createFile(ctx context.Context, e Endpoint, path string, settings SinkSettings) (*destination, error) {
	d := &destination{name: "'" + diag.Escape(diag.Redact(path)) + "'"}
	if !settings.AllowFiles {
		return nil, diag.Errorf(e.Pos, "cannot write to %s: the host has not allowed files", d.name)
	}
	kept, err := writtenBefore(e, settings.Resume)
	if err != nil {
		return nil, err
	}
	file, err := openForWriting(ctx, path, kept.size)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		failure := diag.At(e.Pos, &sinkError{d.name, err})
		if errors.Is(err, fs.ErrNotExist) {
			failure.Hint = "create the folder " + diag.Quote(filepath.Dir(path)) + " first"
		}
		return nil, failure
	}
	d.closer, d.to = file, interruptibleFile(ctx, file)
	if settings.Durable && ExactSink(e) {
		d.hashed = &hashedFile{hasher: kept, file: file}
		d.to = d.hashed
	}
	if d.packer, err = newPacker(d.to, path); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if d.packer != nil {
		d.packed, d.to, d.atRest = d.to, d.packer, kept.size > 0
	}
	return d, nil
}

// openForWriting creates a file, or cuts it to the bytes that are kept. For a named pipe it waits for
// a reader, or for ctx.
func openForWriting(ctx context.Context, path string, keep int64) (*os.File, error) {
	if keep > 0 {
		if err := os.Truncate(path, keep); err != nil {
			return nil, err
		}
		return os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	}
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

func (d *destination) Write(data []byte) (int, error) {
	if d.atRest {
		d.atRest = false
		d.packer.Reset(d.packed)
	}
	return d.to.Write(data)
}

// endPacking ends a gzip member or a zstd frame, if one is open.
func (d *destination) endPacking() error {
	if d.packer == nil || d.atRest {
		return nil
	}
	d.atRest = true
	return d.packer.Close()
}

func (d *destination) flush() error {
	if d.packer == nil || d.atRest {
		return nil
	}
	return d.packer.Flush()
}

func (d *destination) close() error {
	if d.closer == nil {
		return nil
	}
	return cmp.Or(d.endPacking(), d.closer.Close())
}
