package connector

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/encode"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// SinkSettings holds what a run sets for all of its sinks.
type SinkSettings struct {
	Workers    int
	Stdout     io.Writer // where "-" goes; it is never closed
	AllowFiles bool
	Format     string // for "-" and for files whose extension names none; "" is csv, and so is "table" for a file
	NoHeader   bool
	Clocks     []plan.Clock // of each output; zero for one on tables

	AllowNetwork bool
	Warn         func(message string) // as in Settings

	Durable bool   // the run takes checkpoints
	Resume  string // the sink's position in the checkpoint; empty for a fresh run or a new sink
	RunID   string // the same for a run and all that resume it
}

// Sink writes the rows of one or more queries to one place. It is used by one goroutine at a time.
// After a write has failed, every call returns that error. Only that of standard output can be
// syscall.EPIPE, which a caller may take as the reader's wish to stop.
type Sink struct {
	rows encode.Writer // nil if rows are discarded
	to   *destination
	err  error

	delivered int64
}

// Counter is an Output that may fail with rows on their way.
type Counter interface {
	// Delivered returns, after Close, how many of the rows given since it was opened have surely arrived.
	Delivered() int64
}

// CheckSink reports what is wrong with a sink's URI and options. It touches no file.
func CheckSink(e Endpoint) error {
	_, err := parseSink(e)
	return err
}

// SinkFile returns the path that a sink would write, or "" if it is no file.
func SinkFile(e Endpoint) string {
	path, _ := sinkPath(e)
	return path
}

// Discards reports whether a sink only counts its rows.
func Discards(e Endpoint) bool { return e.URI == discardURI }

// OpenSink opens a sink for queries with the given columns. A file is created or emptied, or cut
// back to the position that is resumed.
// Once ctx is done, a write that its reader does not take within a second fails with ctx's error.
func OpenSink(ctx context.Context, e Endpoint, outputs [][]types.Column, settings SinkSettings) (*Sink, error) {
	spec, err := parseSink(e)
	if err != nil {
		return nil, err
	}
	options, err := spec.encoding(outputs, settings)
	if err != nil {
		return nil, err
	}
	if e.URI == discardURI {
		return &Sink{}, nil
	}
	to, err := openDestination(ctx, e, spec, settings)
	if err != nil {
		return nil, err
	}
	options.Continues = settings.Resume != "" && (to.hashed == nil || to.hashed.size > 0)
	return &Sink{rows: encode.NewWriter(to, outputs, options), to: to}, nil
}

// Write adds rows of the given output. It reads only b.Columns and b.Len(), and b is the caller's
// again when it returns. It waits if the destination is slow. A failure may show in a later call.
func (s *Sink) Write(output int, b *vector.Batch) error {
	if s.to == nil {
		s.delivered += int64(b.Len())
	}
	if s.rows == nil || s.err != nil {
		return s.err
	}
	return s.record(s.rows.Write(output, b))
}

// Flush returns when every row has reached the destination, where a reader can see it.
func (s *Sink) Flush() error {
	if s.rows == nil || s.err != nil {
		return s.err
	}
	if err := s.rows.Flush(); err != nil {
		return s.record(err)
	}
	if s.record(s.to.flush()) == nil {
		s.delivered = s.rows.Delivered()
	}
	return s.err
}

// Close writes what is left, and releases the file and all goroutines, also after a failure.
// A second call does nothing.
func (s *Sink) Close() error {
	if s.rows == nil {
		return s.err
	}
	rows := s.rows
	s.rows = nil
	// What a compressor has taken may never have left it.
	if s.record(cmp.Or(rows.Close(), s.to.close())) == nil || s.to.packer == nil {
		s.delivered = rows.Delivered()
	}
	return s.err
}

// Delivered implements Counter.
func (s *Sink) Delivered() int64 { return s.delivered }

// record keeps the first failure and returns it.
func (s *Sink) record(err error) error {
	if err != nil && s.err == nil {
		if s.to.closer != nil && readerHasGone(err) {
			err = errors.New("its reader has closed it, so rows were lost")
		}
		s.err = &sinkError{s.to.name, err}
	}
	return s.err
}

func readerHasGone(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.ENOTCONN)
}

// sinkError is a failure to write.
type sinkError struct {
	destination string
	cause       error
}

func (e *sinkError) Error() string {
	return "cannot write to " + e.destination + ": " + withoutPath(e.cause).Error()
}

func (e *sinkError) Unwrap() error { return e.cause }

// withoutPath strips the operation and the path or address from a system's error, for a message that has its own.
func withoutPath(err error) error {
	if onPath, ok := errors.AsType[*os.PathError](err); ok {
		return onPath.Err
	}
	if onSocket, ok := errors.AsType[*net.OpError](err); ok {
		if inCall, ok := errors.AsType[*os.SyscallError](err); ok {
			return inCall.Err
		}
		return onSocket.Err
	}
	return err
}
