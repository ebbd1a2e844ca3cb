package tcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/format/decode"
)

const (
	// mostLongRecords is how many records of the largest size the connections of a source may be
	// in the middle of, all together.
	mostLongRecords = 16
	acceptRetry     = time.Second
)

// source makes a partition of each connection to a listening socket.
type source struct {
	ctx      context.Context
	cancel   context.CancelFunc
	listener net.Listener
	name     string
	format   decode.Format
	decoders *bytestream.DecoderPool
	warn     func(string)

	slots      chan struct{} // holds a token for each open connection
	accepted   chan connector.Partition
	unfinished atomic.Int64 // the sum of the connections' own
}

func listen(ctx context.Context, p *bytestream.Source, address string, settings connector.Settings) (connector.Source, error) {
	e := p.Endpoint
	if !settings.AllowNetwork {
		return nil, diag.Errorf(e.Pos, "cannot listen on %s%s: the host has not allowed the network", prefix, address)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		failure := diag.Errorf(e.Pos, "cannot listen on %s%s: %v", prefix, address, bytestream.WithoutPath(err))
		if errors.Is(err, syscall.EADDRINUSE) {
			failure.Hint = "stop the program that has the port, or choose another; port 0 takes any that is free"
		}
		return nil, failure
	}
	s := &source{
		listener: listener, name: prefix + listener.Addr().String(), format: p.Format, decoders: p.DecoderPool(0, settings),
		warn: settings.Warner(), slots: make(chan struct{}, p.MaxConnections), accepted: make(chan connector.Partition),
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	context.AfterFunc(s.ctx, func() { listener.Close() })
	if strings.HasSuffix(address, ":0") {
		s.warn(diag.Listening + s.name)
	}
	go s.serve()
	return s, nil
}

func (s *source) Accept(ctx context.Context) ([]connector.Partition, error) {
	select {
	case partition := <-s.accepted:
		return []connector.Partition{partition}, nil
	case <-ctx.Done():
	case <-s.ctx.Done():
	}
	return nil, cmp.Or(ctx.Err(), s.ctx.Err())
}

// Close frees the port before it returns.
func (s *source) Close() error {
	s.cancel()
	s.listener.Close()
	return nil
}

// serve accepts connections while there is room for them. Further clients wait in the system's queue.
func (s *source) serve() {
	warned := false
	for number := 1; s.ctx.Err() == nil; number++ {
		if len(s.slots) == cap(s.slots) && !warned {
			warned = true
			s.warn(fmt.Sprintf("%s has reached max_connections = %d; further clients wait until one leaves", s.name, cap(s.slots)))
		}
		select {
		case s.slots <- struct{}{}:
		case <-s.ctx.Done():
			return
		}
		socket := s.nextSocket()
		if socket == nil {
			return
		}
		c := s.start(socket, fmt.Sprintf("%s#%d", s.name, number))
		select {
		case s.accepted <- connector.Partition{Number: number, Name: c.Name, Behind: c.isBehind, Reader: c}:
		case <-s.ctx.Done():
		}
	}
}

// nextSocket waits for a client, and returns nil if the source stops. A failure to accept one, as
// when the process is out of files, may pass, so it is tried again.
func (s *source) nextSocket() net.Conn {
	for failures := 0; ; failures++ {
		socket, err := s.listener.Accept()
		if err == nil {
			return socket
		}
		if failures == 0 && s.ctx.Err() == nil {
			s.warn(fmt.Sprintf("%s cannot accept a connection, and will keep trying: %v", s.name, bytestream.WithoutPath(err)))
		}
		if bytestream.Sleep(s.ctx, acceptRetry) != nil {
			return nil
		}
	}
}

// connection reads what one client sends.
type connection struct {
	bytestream.LiveDecoder[struct{}]
	cancel     context.CancelFunc
	source     *source
	socket     net.Conn
	unfinished int64 // the bytes read since a record last ended; the decoder's goroutine owns it
	ended      bool
}

func (s *source) start(socket net.Conn, name string) *connection {
	c := &connection{source: s, socket: socket}
	c.LiveDecoder = bytestream.LiveDecoder[struct{}]{Decoders: s.decoders, Name: name, Results: make(chan bytestream.Decoded[struct{}]), Wanted: func() bool {
		c.settle()
		return true
	}}
	c.Starve()
	c.Ctx, c.cancel = context.WithCancel(s.ctx)
	context.AfterFunc(c.Ctx, func() { socket.Close() })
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
	awaitInput(c.socket)
	c.Feed()
	n, err := c.socket.Read(buffer)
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

// isBehind looks at the places of a record in the order in which it passes them.
func (c *connection) isBehind() bool { return hasInput(c.socket) || c.Holds() }

// settle gives back the connection's share of the memory for unfinished records.
func (c *connection) settle() {
	c.source.unfinished.Add(-c.unfinished)
	c.unfinished = 0
}

// Next reports a fault that ends the connection as a bad record, since it is only one client's.
func (c *connection) Next(ctx context.Context) (*connector.Chunk, error) {
	if c.ended {
		return nil, io.EOF
	}
	result, err := c.Receive(ctx)
	if err != nil {
		return nil, err
	}
	c.ended = result.Err != nil
	if fault, ok := errors.AsType[*decode.Fault](result.Err); ok {
		fault.Cause += "; the connection is closed"
		return c.BadChunk(fault), nil
	}
	return result.Chunk, result.Err
}

func (c *connection) Close() error {
	c.cancel()
	return nil
}
