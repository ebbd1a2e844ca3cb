package file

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
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/host/disk"
)

// packedFile is a sink's file that is compressed.
type packedFile struct {
	packer packer
	to     io.Writer
	atRest bool // the packer has ended its stream, and begins another at the next write
}

// packer is a compressor. Closing it ends its stream and leaves the file open.
type packer interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

func createFile(ctx context.Context, e connector.Endpoint, path string, settings connector.SinkSettings) (*bytestream.Destination, error) {
	d := &bytestream.Destination{Name: "'" + diag.Escape(diag.Redact(path)) + "'"}
	if !settings.AllowFiles {
		return nil, diag.Errorf(e.Pos, "cannot write to %s: the host has not allowed files", d.Name)
	}
	kept, err := writtenBefore(e, path, settings.Resume)
	if err != nil {
		return nil, err
	}
	file, err := openForWriting(ctx, path, kept.size)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		failure := diag.At(e.Pos, bytestream.WriteError(d.Name, err))
		if errors.Is(err, fs.ErrNotExist) {
			failure.Hint = "create the folder " + diag.Quote(filepath.Dir(path)) + " first"
		}
		return nil, failure
	}
	d.Writer, d.Close = bytestream.InterruptibleFile(ctx, file), file.Close
	position := bytestream.Sent
	if settings.Durable && (disk.Disk{}).HoldsData(path) {
		hashed := &hashedFile{hasher: kept, file: file}
		d.Writer, d.Secure, d.Empty, position = hashed, hashed.secure, kept.size == 0, hashed.position
	}
	d.Mark = func() (string, error) { return position(), nil }
	packed := &packedFile{to: d.Writer, atRest: kept.size > 0}
	if packed.packer, err = newPacker(packed.to, path); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if packed.packer != nil {
		d.Writer, d.Flush = packed, packed.flush
		d.Close = func() error { return cmp.Or(packed.end(), file.Close()) }
		d.Mark = func() (string, error) { // The file is whole up to each mark.
			err := packed.end()
			return position(), err
		}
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
	if (disk.Disk{}).HoldsData(path) {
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

func (f *packedFile) Write(data []byte) (int, error) {
	if f.atRest {
		f.atRest = false
		f.packer.Reset(f.to)
	}
	return f.packer.Write(data)
}

// end ends a gzip member or a zstd frame, if one is open.
func (f *packedFile) end() error {
	if f.atRest {
		return nil
	}
	f.atRest = true
	return f.packer.Close()
}

func (f *packedFile) flush() error {
	if f.atRest {
		return nil
	}
	return f.packer.Flush()
}
