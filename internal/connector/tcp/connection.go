package tcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// connection reads what one client sends.
type connection struct {
	bytestream.LiveDecoder[struct{}]
	cancel     context.CancelFunc
	source     *source
	socket     *net.TCPConn
	unfinished int64         // the bytes read since a record last ended; the decoder's goroutine owns it
	waited     time.Duration // for the end of that record, in quotes; likewise
	isCut      atomic.Bool   // since the interrupt, all that had been sent has been read
	isUsed     bool
	ended      bool
}

func (s *source) start(socket net.Conn, name string) *connection {
	c := &connection{source: s, socket: socket.(*net.TCPConn)}
	c.LiveDecoder = bytestream.LiveDecoder[struct{}]{Decoders: s.decoders, Name: name, Results: make(chan bytestream.Decoded[struct{}]), Wanted: func() bool {
		c.settle()
		return true
	}}
	c.Starve()
	c.Ctx, c.cancel = context.WithCancel(s.ctx)
	context.AfterFunc(c.Ctx, func() { socket.Close() })
	go s.onInterrupt(c.Ctx, func() { _ = socket.SetReadDeadline(time.Now()) })
	go func() {
		c.Run(c, s.format)
		c.settle()
		socket.Close()
		<-s.slots
	}()
	return c
}

// Read gives the decoder the client's bytes.
func (c *connection) Read(buffer []byte) (int, error) {
	config := c.Decoders.Config
	c.Starve()
	hasCome := c.await()
	switch c.Feed(); {
	case hasCome:
	case c.Input.IsOpen():
		c.Input.GiveUp()
		return 0, nil
	default:
		c.isCut.Store(true)
		return 0, &decode.Fault{Cause: "the run was interrupted in the middle of this record"}
	}
	n, err := c.socket.Read(buffer)
	if errors.Is(err, os.ErrDeadlineExceeded) { // The interrupt has just set one.
		return n, nil
	}
	c.unfinished += int64(n)
	all := c.source.unfinished.Add(int64(n))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return n, fmt.Errorf("the client was lost, perhaps in the middle of a record: %w", bytestream.WithoutPath(err))
	case c.unfinished > bytestream.UsualBlock && all > mostLongRecords*int64(max(config.MaxRecordSize, decode.DefaultRecordSize)):
		return n, &decode.Fault{Cause: "too many clients are sending very long records at once", Hint: "raise the option max_record_size"}
	}
	return n, err
}

// await waits for input, and reports whether it has come: before an interrupt, and while open quotes are borne.
func (c *connection) await() bool {
	start, deadline := time.Now(), time.Time{}
	if c.Input.IsOpen() {
		deadline = start.Add(bytestream.QuotePatience - c.waited)
		defer func() { c.waited += time.Since(start) }()
	}
	_ = c.socket.SetReadDeadline(deadline)
	if !c.source.isInterrupted() && awaitInput(c.socket) {
		return true
	}
	_ = c.socket.SetReadDeadline(time.Time{})
	return c.source.isInterrupted() && hasInput(c.socket)
}

// isBehind looks at the places of a record in the order in which it passes them.
func (c *connection) isBehind() bool {
	if c.source.isInterrupted() && !c.isCut.Load() {
		return true
	}
	return !c.isCut.Load() && hasInput(c.socket) || c.Holds()
}

// settle gives back the connection's share of the memory for unfinished records.
func (c *connection) settle() {
	c.source.unfinished.Add(-c.unfinished)
	c.unfinished, c.waited = 0, 0
}

// Next reports a fault that ends the connection as a bad record, since it is only one client's.
func (c *connection) Next(ctx context.Context) (*connector.Chunk, error) {
	if !c.isUsed {
		c.isUsed = true
		c.source.unread.Add(-1)
	}
	if c.ended && c.isCut.Load() { // Its end would let time pass the rows that its client has yet to send.
		<-ctx.Done()
		return nil, ctx.Err()
	} else if c.ended {
		return nil, io.EOF
	}
	result, err := c.Receive(ctx)
	if err != nil {
		return nil, err
	}
	c.ended = result.Err != nil
	if fault, ok := errors.AsType[*decode.Fault](result.Err); ok {
		if c.isCut.Load() && strings.TrimSpace(fault.Dropped) == "" {
			return c.Decoders.EmptyChunk(), nil
		}
		fault.Cause += "; the connection is closed"
		return c.BadChunk(fault), nil
	}
	return result.Chunk, result.Err
}

func (c *connection) Close() error {
	c.cancel()
	return nil
}
