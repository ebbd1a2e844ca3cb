package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/host/disk"
)

// sourceFile is a file, or a pipe, that has not been opened.
type sourceFile struct {
	disk   disk.Disk
	name   string // the path, unless pipe is set
	format decode.Format
	pipe   io.Reader
	start  func() io.ReadCloser // of the pipe, if that has been kept
}

// isLive reports whether a read may have to wait for a writer.
func (f sourceFile) isLive() bool { return f.pipe != nil || !f.disk.HoldsData(f.name) }

// describe returns what a decoder needs to know of the file. What it reads again stops when ctx is done.
func (f sourceFile) describe(ctx context.Context) decode.File {
	file := decode.File{Format: f.format, Live: f.isLive(), Reopen: f.start, Extension: bytestream.ExtensionOf(f.name)}
	if file.Live {
		return file
	}
	if info, err := f.disk.Stat(f.name); err == nil {
		file.Written = info.ModTime()
	}
	file.Reopen = func() io.ReadCloser {
		opened := &lazyFile{disk: f.disk, path: f.name, keepOpen: true}
		return reopened{&bytestream.Unpacker{Source: opened}, opened, context.AfterFunc(ctx, opened.Close)}
	}
	return file
}

type reopened struct {
	*bytestream.Unpacker
	file   *lazyFile
	forget func() bool
}

func (r reopened) Close() error {
	r.forget()
	r.file.Close()
	return nil
}

// storedSize returns the bytes that files take up, or 0 if one of them has no size.
func storedSize(files []sourceFile) (total int64) {
	for _, file := range files {
		if file.isLive() {
			return 0
		}
		if info, err := file.disk.Stat(file.name); err == nil {
			total += info.Size()
		}
	}
	return total
}

// lazyFile reads a file that it opens only when it must. Close may be called during a Read.
type lazyFile struct {
	disk     disk.Disk
	path     string
	keepOpen bool // if not, the file is opened anew for each read, if it can resume
	offset   int64

	mutex  sync.Mutex
	file   fs.File
	closed bool
}

func (f *lazyFile) Read(buffer []byte) (n int, err error) {
	file, err := f.open()
	switch {
	case err != nil:
	case f.keepOpen && f.disk.FS != nil:
		n, err = f.readAlone(buffer)
	case f.keepOpen:
		n, err = file.Read(buffer)
	default:
		n, err = file.(io.ReaderAt).ReadAt(buffer, f.offset)
		f.offset += int64(n)
		file.Close()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("cannot read the file: %w", bytestream.WithoutPath(err))
	}
	return n, err
}

// Seek moves on from where the last read ended, which is all that it can do.
func (f *lazyFile) Seek(n int64, whence int) (int64, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	seeker, seeks := f.file.(io.Seeker)
	switch {
	case whence != io.SeekCurrent || f.closed:
	case seeks:
		return seeker.Seek(n, whence)
	case !f.keepOpen && f.offset > 0:
		f.offset += n
		return f.offset, nil
	}
	return 0, errors.ErrUnsupported
}

// readAlone keeps Close waiting, since a host's file need not be safe for two goroutines.
func (f *lazyFile) readAlone(buffer []byte) (int, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.closed {
		return 0, fs.ErrClosed
	}
	return f.file.Read(buffer)
}

func (f *lazyFile) open() (fs.File, error) {
	if f.file != nil {
		return f.file, nil
	}
	file, err := f.disk.Open(f.path) // On a named pipe this waits, so the mutex is not held.
	if _, resumes := file.(io.ReaderAt); err != nil || !f.keepOpen && resumes {
		return file, err
	}
	f.keepOpen = true
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.file = file; f.closed {
		file.Close()
	}
	return file, nil
}

// Close makes further reads fail, and interrupts one that is waiting on a pipe.
func (f *lazyFile) Close() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.file != nil && !f.closed {
		f.file.Close()
	}
	f.closed = true
}

// countingReader adds the bytes that it reads or passes to a count.
type countingReader struct {
	source *lazyFile
	count  *int64
}

func (r countingReader) Read(buffer []byte) (int, error) {
	n, err := r.source.Read(buffer)
	*r.count += int64(n)
	return n, err
}

func (r countingReader) Seek(n int64, whence int) (int64, error) {
	offset, err := r.source.Seek(n, whence)
	if err == nil {
		*r.count += n
	}
	return offset, err
}
