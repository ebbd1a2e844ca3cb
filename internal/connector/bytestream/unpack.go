package bytestream

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/streamsql/streamsql/internal/format/decode"
)

// Unpacker reads a stream that may be compressed. It goes by the first bytes, not by a name, so it
// serves standard input too.
type Unpacker struct {
	Source io.Reader
	plain  io.Reader // nil before the first read
	Method string    // of compression, if any
}

func (u *Unpacker) Read(buffer []byte) (n int, err error) {
	if u.plain == nil {
		err = u.start()
	}
	if err == nil {
		n, err = u.plain.Read(buffer)
	}
	switch {
	case err == nil || u.Method == "" || errors.Is(err, io.EOF):
		return n, err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return n, &decode.Fault{Cause: "the " + u.Method + " data is cut short", Hint: "copy the file again, or wait until it is written"}
	}
	return n, &decode.Fault{Cause: fmt.Sprintf("the %s data is damaged: %v", u.Method, err)}
}

// Skip implements decode.Skipper.
func (u *Unpacker) Skip(n int64) error {
	peeked, isPlain := u.plain.(*bufio.Reader)
	if !isPlain {
		_, err := io.CopyN(io.Discard, u, n)
		return err
	}
	held, _ := peeked.Discard(int(min(n, int64(peeked.Buffered()))))
	return decode.Skip(u.Source, n-int64(held))
}

func (u *Unpacker) start() (err error) {
	// A read that is larger than the buffer bypasses it.
	peeked := bufio.NewReaderSize(u.Source, 512)
	if _, err := peeked.Peek(1); err != nil {
		return err
	}
	const skippableFrame = "\x50\x2a\x4d\x18" // starts the files that pzstd writes
	switch {
	case startsWith(peeked, "\x1f\x8b"):
		u.Method = "gzip"
		u.plain = &gzipMembers{source: bufio.NewReaderSize(peeked, 32<<10)}
	case startsWith(peeked, "\x28\xb5\x2f\xfd"), startsWith(peeked, skippableFrame):
		// Without concurrency the decoder starts no goroutine, and so needs no closing.
		u.Method = "zstd"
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
