package connector

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/host/disk"
)

// sourceFile is a file, or standard input, that has not been opened.
type sourceFile struct {
	disk   disk.Disk
	name   string // the path, unless stdin is set
	format decode.Format
	stdin  io.Reader
}

// isLive reports whether a read may have to wait for a writer.
func (f sourceFile) isLive() bool { return f.stdin != nil || !holdsData(f.disk, f.name) }

// describe returns what a decoder needs to know of the file. What it reads again stops when ctx is done.
func (f sourceFile) describe(ctx context.Context) decode.File {
	file := decode.File{Format: f.format, Live: f.isLive(), HasLines: slices.Contains([]string{".jsonl", ".ndjson"}, extensionOf(f.name))}
	if kept, ok := f.stdin.(*replay); ok && kept.given == 0 {
		file.Reopen = func() io.ReadCloser { return io.NopCloser(&unpacker{source: kept.start()}) }
	}
	if file.Live {
		return file
	}
	if info, err := f.disk.Stat(f.name); err == nil {
		file.Written = info.ModTime()
	}
	file.Reopen = func() io.ReadCloser {
		opened := &lazyFile{disk: f.disk, path: f.name, keepOpen: true}
		return reopened{&unpacker{source: opened}, opened, context.AfterFunc(ctx, opened.Close)}
	}
	return file
}

type reopened struct {
	*unpacker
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
		err = fmt.Errorf("cannot read the file: %w", withoutPath(err))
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

// unpacker reads a stream that may be compressed. It goes by the first bytes, not by a name, so it
// serves standard input too.
type unpacker struct {
	source io.Reader
	plain  io.Reader // nil before the first read
	method string    // of compression, if any
}

func (u *unpacker) Read(buffer []byte) (n int, err error) {
	if u.plain == nil {
		err = u.start()
	}
	if err == nil {
		n, err = u.plain.Read(buffer)
	}
	switch {
	case err == nil || u.method == "" || errors.Is(err, io.EOF):
		return n, err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return n, &decode.Fault{Cause: "the " + u.method + " data is cut short", Hint: "copy the file again, or wait until it is written"}
	}
	return n, &decode.Fault{Cause: fmt.Sprintf("the %s data is damaged: %v", u.method, err)}
}

// Skip implements decode.Skipper.
func (u *unpacker) Skip(n int64) error {
	peeked, isPlain := u.plain.(*bufio.Reader)
	if !isPlain {
		_, err := io.CopyN(io.Discard, u, n)
		return err
	}
	held, _ := peeked.Discard(int(min(n, int64(peeked.Buffered()))))
	return decode.Skip(u.source, n-int64(held))
}

func (u *unpacker) start() (err error) {
	// A read that is larger than the buffer bypasses it.
	peeked := bufio.NewReaderSize(u.source, 512)
	if _, err := peeked.Peek(1); err != nil {
		return err
	}
	const skippableFrame = "\x50\x2a\x4d\x18" // starts the files that pzstd writes
	switch {
	case startsWith(peeked, "\x1f\x8b"):
		u.method = "gzip"
		u.plain = &gzipMembers{source: bufio.NewReaderSize(peeked, 32<<10)}
	case startsWith(peeked, "\x28\xb5\x2f\xfd"), startsWith(peeked, skippableFrame):
		// Without concurrency the decoder starts no goroutine, and so needs no closing.
		u.method = "zstd"
		u.plain, err = zstd.NewReader(peeked, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	default:
		u.plain = peeked
	}
	return err
}

// gzipMembers reads gzip streams that follow one another. The library can do so too, but it keeps
// back the end of each until it has seen what comes next, which a live input may never show.
type gzipMembers struct {
	source   *bufio.Reader
	member   gzip.Reader
	inMember bool
}

func (g *gzipMembers) Read(buffer []byte) (n int, err error) {
	for n == 0 && err == nil {
		if !g.inMember {
			if err := g.member.Reset(g.source); err != nil {
				return 0, err
			}
			g.member.Multistream(false)
		}
		n, err = g.member.Read(buffer)
		if g.inMember = !errors.Is(err, io.EOF); !g.inMember {
			err = nil
		}
	}
	return n, err
}

// startsWith waits for no more bytes than it takes to tell.
func startsWith(r *bufio.Reader, prefix string) bool {
	for n := 1; n <= len(prefix); n++ {
		if start, _ := r.Peek(n); string(start) != prefix[:n] {
			return false
		}
	}
	return true
}
