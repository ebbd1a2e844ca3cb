package postgres

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
)

// bufferSize is how much output gathers before it is written unasked.
const bufferSize = 1 << 16

// wire frames messages. It stands in for pgproto3.Backend, which can neither look at the next message nor notice that a client has gone.
type wire struct {
	socket net.Conn
	in     *bufio.Reader
	out    []byte
	err    error // of a write; nothing is written after one

	most     int           // bytes of a message
	idle     time.Duration // for each read or write
	deadline time.Time     // for all of them, while it is set
	draining context.Context

	isBetween  bool // statements, where a shutdown need not wait
	isWatching bool
	unwatched  atomic.Bool
}

func (w *wire) nextDeadline() time.Time {
	if w.deadline.IsZero() {
		return time.Now().Add(w.idle)
	}
	return w.deadline
}

// Read is what w.in reads. Another goroutine has it think again by setting a deadline that has passed.
func (w *wire) Read(p []byte) (int, error) {
	for deadline := w.nextDeadline(); ; {
		if w.isWatching {
			deadline = w.nextDeadline()
		}
		_ = w.socket.SetReadDeadline(deadline) // If this fails, so does the read.
		if w.isBetween && w.draining.Err() != nil {
			return 0, errShutdown
		} else if w.unwatched.Load() {
			return 0, context.Canceled
		}
		switch count, err := w.socket.Read(p); {
		case count > 0:
			return count, nil
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return 0, errGone
		case w.isWatching || time.Now().Before(deadline):
		case w.deadline.IsZero():
			return 0, pgsql.Errorf(pgsql.IdleTooLong, "the connection has been idle for the limit of %s", w.idle).Fatal()
		default:
			return 0, pgsql.Errorf(pgsql.IdleTooLong, "logging in has taken longer than its limit").Fatal()
		}
	}
}

func wake(socket net.Conn) { _ = socket.SetReadDeadline(time.Unix(1, 0)) }

// watch calls gone if the client goes before stop is called. Until then nothing else may read.
func (w *wire) watch(gone func()) (stop func()) {
	w.isWatching = true
	done := make(chan struct{})
	go func() {
		defer close(done)
		var err error
		for err == nil {
			_, err = w.in.Peek(w.in.Buffered() + 1)
		}
		if errors.Is(err, errGone) {
			gone()
		}
	}()
	return func() {
		w.unwatched.Store(true)
		wake(w.socket)
		<-done
		w.isWatching = false
		w.unwatched.Store(false)
	}
}

// header reads the type of a message, and the length of its body.
func (w *wire) header() (kind byte, length int, err error) {
	if kind, err = w.in.ReadByte(); err == nil {
		w.isBetween = !w.deadline.IsZero() // A login is never waited for.
		length, err = w.length()
	}
	return kind, length, err
}

func (w *wire) length() (int, error) {
	word, err := w.body(4)
	if err != nil {
		return 0, err
	} else if length := int(int32(binary.BigEndian.Uint32(word))); length >= 4 {
		return length - 4, nil
	}
	return 0, violation("a message has an impossible length")
}

// body returns bytes that last until the next read.
func (w *wire) body(length int) (data []byte, err error) {
	if length > w.most {
		return nil, pgsql.Errorf(pgsql.OverLimit, "a message of %d bytes is over the limit of %d", length, w.most).WithHint("send many rows with COPY").Fatal()
	} else if length > w.in.Size() {
		return io.ReadAll(io.LimitReader(w.in, int64(length))) // It takes memory only as the bytes come.
	} else if data, err = w.in.Peek(length); err == nil {
		_, err = w.in.Discard(length)
	}
	return data, err
}

func (w *wire) receive(length int, into pgproto3.FrontendMessage) error {
	data, err := w.body(length)
	if err == nil && into.Decode(data) != nil {
		return violation("a message is malformed")
	}
	return err
}

func violation(format string, args ...any) error {
	return pgsql.Errorf(pgsql.ProtocolViolation, format, args...).Fatal()
}

func (w *wire) send(message pgproto3.BackendMessage) {
	if out, err := message.Encode(w.out); err == nil {
		w.out = out
	} else if w.err == nil {
		w.err = violation("cannot make a message: %v", err)
	}
}

// open starts a message whose body the caller appends to w.out, and returns what seal needs to end it.
func (w *wire) open(kind byte) int {
	w.out = append(w.out, kind, 0, 0, 0, 0)
	return len(w.out) - 4
}

func (w *wire) seal(start int) error {
	binary.BigEndian.PutUint32(w.out[start:], uint32(len(w.out)-start))
	return w.spill()
}

func (w *wire) spill() error {
	if len(w.out) < bufferSize {
		return w.err
	}
	return w.flush()
}

func (w *wire) flush() error {
	if len(w.out) > 0 && w.err == nil {
		_ = w.socket.SetWriteDeadline(time.Now().Add(w.idle)) // If this fails, so does the write.
		if _, err := w.socket.Write(w.out); err != nil {
			w.err = errGone
		}
	}
	if w.out = w.out[:0]; cap(w.out) > 2*bufferSize {
		w.out = nil
	}
	return w.err
}
