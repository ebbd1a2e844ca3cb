package bytestream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format"
	"github.com/streamsql/streamsql/internal/format/encode"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Destination takes a sink's bytes. Any of its functions may be nil.
type Destination struct {
	io.Writer
	Name  string // for messages
	Empty bool   // it holds nothing, even if the sink is resumed
	Begun bool   // it holds something, even if the sink is not

	Close  func() error // nil for standard output
	Flush  func() error // of one that holds bytes back, as a compressor does
	Unsent func() int64 // after Close, how many of the rows that it took never left it, at most

	// These are as in connector.Durable, for one that has more to remember than that it was begun.
	Mark   func() (position string, err error)
	Secure func() error
}

// Opening is what a Destination is made with.
type Opening struct {
	connector.SinkSettings
	// Header is the line that names the columns, if the sink has one. The first write brings it, unless the rows go
	// after others. A Destination that starts another file or connection writes it there itself.
	Header []byte
}

// NewSink returns the Writable for a sink of bytes. Path is that of its file, if it has one. Shown says that people
// may read it as it comes. Connect is called once the options have been checked, and returns nil if rows are
// only to be counted.
func NewSink(e connector.Endpoint, path string, shown bool, connect func(context.Context, Opening) (*Destination, error)) *connector.Writable {
	return &connector.Writable{
		Path: path, Reopens: true,
		Check: func() error {
			_, err := parseSink(e, path, shown)
			return err
		},
		CheckResume: func(position string, _ connector.Supply) error { return CheckSent(e, position) },
		HasHeader: func(outputs [][]types.Column, settings connector.SinkSettings) bool {
			spec, err := parseSink(e, path, shown)
			if err != nil {
				return false // Check and Open report any fault.
			}
			options, f, err := spec.encoding(outputs, settings)
			return err == nil && hasHeader(options, f)
		},
		Open: func(ctx context.Context, outputs [][]types.Column, settings connector.SinkSettings) (connector.Output, error) {
			spec, err := parseSink(e, path, shown)
			if err != nil {
				return nil, err
			}
			options, f, err := spec.encoding(outputs, settings)
			if err != nil {
				return nil, err
			}
			to, err := connect(ctx, Opening{settings, headerOf(outputs, options, f)})
			if err != nil {
				return nil, err
			}
			if to == nil {
				return new(Sink), nil
			}
			options.Continues = to.Begun || settings.Resume != "" && !to.Empty
			return &Sink{rows: encode.NewWriter(to.Writer, outputs, options), to: to}, nil
		},
	}
}

func hasHeader(options encode.Options, f *format.Format) bool {
	return options.Header && f.HasHeader && !f.ForPeople
}

// headerOf returns the line that names the columns once, before all rows; or nil.
func headerOf(outputs [][]types.Column, options encode.Options, f *format.Format) []byte {
	if !hasHeader(options, f) {
		return nil
	}
	var text bytes.Buffer
	w := encode.NewWriter(&text, outputs, options)
	defer w.Close()
	_ = w.Flush() // A buffer takes anything.
	return text.Bytes()
}

// Sink encodes rows behind its caller. It is a connector.Durable and a connector.Counter.
type Sink struct {
	rows encode.Writer // nil once it is closed, or if rows are discarded
	to   *Destination  // nil if rows are discarded
	err  error

	delivered int64
}

func (s *Sink) Write(output int, b *vector.Batch) error {
	if s.to == nil {
		s.delivered += int64(b.Len())
	}
	if s.rows == nil || s.err != nil {
		return s.err
	}
	return s.record(s.rows.Write(output, b))
}

func (s *Sink) Flush() error {
	if s.rows != nil && s.err == nil && s.record(s.rows.Flush()) == nil && s.record(call(s.to.Flush)) == nil {
		s.delivered = s.rows.Delivered()
	}
	return s.err
}

// Close may be called again.
func (s *Sink) Close() error {
	if s.rows == nil {
		return s.err
	}
	rows := s.rows
	s.rows = nil
	// What a compressor has taken may never have left it.
	if s.record(cmp.Or(rows.Close(), call(s.to.Close))) == nil || s.to.Flush == nil {
		s.delivered = rows.Delivered()
	}
	if s.to.Unsent != nil {
		s.delivered = max(0, s.delivered-s.to.Unsent())
	}
	return s.err
}

func call(optional func() error) error {
	if optional == nil {
		return nil
	}
	return optional()
}

func (s *Sink) Delivered() int64 { return s.delivered }

// sentKind is the kind of position of what cannot be cut back, and so has nothing to remember but that it was begun.
const sentKind = "sent"

// Sent is the position of such a sink.
func Sent() string { return connector.Position(sentKind, func(*checkpoint.Writer) {}) }

// CheckSent refuses any position but that, or none.
func CheckSent(e connector.Endpoint, position string) error {
	if position == "" {
		return nil
	}
	return connector.ReadPosition(e, position, sentKind, func(*checkpoint.Reader) {})
}

func (s *Sink) Mark() (string, error) {
	if s.rows != nil && s.err == nil {
		_ = s.record(s.rows.Flush())
	}
	if s.to == nil || s.to.Mark == nil || s.err != nil {
		return Sent(), s.err
	}
	position, err := s.to.Mark()
	return position, s.record(err)
}

func (s *Sink) Secure() error {
	if s.to == nil {
		return nil
	}
	if err := call(s.to.Secure); err != nil {
		return WriteError(s.to.Name, err)
	}
	return nil
}

// Commit has nothing to do, since the rows can be read already.
func (s *Sink) Commit() error { return nil }

// record keeps the first failure and returns it.
func (s *Sink) record(err error) error {
	if err != nil && s.err == nil {
		if s.to.Close != nil && readerHasGone(err) {
			err = errors.New("its reader has closed it, so rows were lost")
		}
		s.err = WriteError(s.to.Name, err)
	}
	return s.err
}

func readerHasGone(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.ENOTCONN)
}

// WriteError returns the error of a failure to write.
func WriteError(destination string, cause error) error { return &sinkError{destination, cause} }

type sinkError struct {
	destination string
	cause       error
}

func (e *sinkError) Error() string {
	return "cannot write to " + e.destination + ": " + WithoutPath(e.cause).Error()
}

func (e *sinkError) Unwrap() error { return e.cause }

// WithoutPath strips the operation and the path or address from a system's error, for a message that has its own.
func WithoutPath(err error) error {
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
