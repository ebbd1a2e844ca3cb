package file

import (
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// packedFile is a sink's file that is compressed. A nil one has nothing to flush or to end.
type packedFile struct {
	packer    packer
	to        io.Writer
	atRest    bool // the packer has ended its stream, and begins another at the next write
	unflushed bool
}

// packer is a compressor. Closing it ends its stream and leaves the file open.
type packer interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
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

// newUnpacker is the inverse of newPacker.
func newUnpacker(file io.Reader, path string) (io.Reader, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".gz":
		return gzip.NewReader(file)
	case ".zst":
		return zstd.NewReader(file, zstd.WithDecoderConcurrency(1)) // It then has no goroutine to stop.
	}
	return nil, nil
}

func (f *packedFile) Write(data []byte) (int, error) {
	if f.unflushed = true; f.atRest {
		f.atRest = false
		f.packer.Reset(f.to)
	}
	return f.packer.Write(data)
}

// end ends a gzip member or a zstd frame, if one is open.
func (f *packedFile) end() error {
	if f == nil || f.atRest {
		return nil
	}
	f.atRest = true
	return f.packer.Close()
}

// abandon forgets the open member or frame, whose start is no longer in the file.
func (f *packedFile) abandon() {
	if f != nil {
		f.atRest = true
	}
}

func (f *packedFile) flush() error {
	if f == nil || f.atRest || !f.unflushed {
		return nil
	}
	f.unflushed = false
	return f.packer.Flush()
}
