package connector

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
	"github.com/streamsql/streamsql/internal/format/decode"
)

const (
	defaultConnections = 1024
	// mostLongRecords is how many records of the largest size the connections of a source may be
	// in the middle of, all together.
	mostLongRecords = 16
	acceptRetry     = time.Second
)

// tcpSource makes a partition of each connection to a listening socket.
type tcpSource struct {
	ctx      context.Context
	cancel   context.CancelFunc
	listener net.Listener
	name     string
	format   decode.Format
	decoders *decoderPool
	warn     func(string)

	slots      chan struct{} // holds a token for each open connection
	accepted   chan Partition
	unfinished atomic.Int64 // the sum of the connections' own
}

func (p *sourcePlan) listen(ctx context.Context, settings Settings) (Source, error) {
	e := p.endpoint
	address, err := tcpAddress(e)
	if err != nil {
		return nil, err
	}
	if !settings.AllowNetwork {
		return nil, diag.Errorf(e.Pos, "cannot listen on %s%s: the host has not allowed the network", tcpScheme, address)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		failure := diag.Errorf(e.Pos, "cannot listen on %s%s: %v", tcpScheme, address, withoutPath(err))
		if errors.Is(err, syscall.EADDRINUSE) {
			failure.Hint = "stop the program that has the port, or choose another; port 0 takes any that is free"
		}
		return nil, failure
	}
	s := &tcpSource{
		listener: listener, name: tcpScheme + listener.Addr().String(), format: p.format, decoders: p.decoderPool(settings),
		warn: settings.Warn, slots: make(chan struct{}, p.maxConnections), accepted: make(chan Partition),
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	context.AfterFunc(s.ctx, func() { listener.Close() })
	if strings.HasSuffix(address, ":0") {
		s.warn(diag.Listening + s.name)
	}
	go s.serve()
	return s, nil
}

func (s *tcpSource) Accept(ctx context.Context) ([]Partition, error) {
	select {
	case partition := <-s.accepted:
		return []Partition{partition}, nil
	case <-ctx.Done():
	case <-s.ctx.Done():
	}
	return nil, cmp.Or(ctx.Err(), s.ctx.Err())
}

// Close frees the port before it returns.
func (s *tcpSource) Close() error {
	s.cancel()
	s.listener.Close()
	return nil
}

// serve accepts connections while there is room for them. Further clients wait in the system's queue.
func (s *tcpSource) serve() {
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
		case s.accepted <- Partition{Number: number, Name: c.name, Reader: c}:
		case <-s.ctx.Done():
		}
	}
}

// nextSocket waits for a client, and returns nil if the source stops. A failure to accept one, as
// when the process is out of files, may pass, so it is tried again.
func (s *tcpSource) nextSocket() net.Conn {
	for failures := 0; ; failures++ {
		socket, err := s.listener.Accept()
		if err == nil {
			return socket
		}
		if failures == 0 && s.ctx.Err() == nil {
			s.warn(fmt.Sprintf("%s cannot accept a connection, and will keep trying: %v", s.name, withoutPath(err)))
		}
		if sleep(s.ctx, acceptRetry) != nil {
			return nil
		}
	}
}

// sleep waits for the given time, unless ctx is done first.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// connection reads what one client sends.
type connection struct {
	liveDecoder
	cancel     context.CancelFunc
	source     *tcpSource
	socket     net.Conn
	unfinished int64 // the bytes read since a record last ended; the decoder's goroutine owns it
	ended      bool
}

func (s *tcpSource) start(socket net.Conn, name string) *connection {
	c := &connection{source: s, socket: socket}
	c.liveDecoder = liveDecoder{decoders: s.decoders, name: name, results: make(chan decoded), wanted: func() bool {
		c.settle()
		return true
	}}
	c.ctx, c.cancel = context.WithCancel(s.ctx)
	context.AfterFunc(c.ctx, func() { socket.Close() })
	go func() {
		c.run(c, s.format)
		c.settle()
		socket.Close()
		<-s.slots
	}()
	return c
}

// Read gives the decoder the client's bytes.
func (c *connection) Read(buffer []byte) (int, error) {
	config := c.decoders.config
	n, err := c.socket.Read(buffer)
	c.unfinished += int64(n)
	all := c.source.unfinished.Add(int64(n))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return n, fmt.Errorf("the client was lost, perhaps in the middle of a record: %w", withoutPath(err))
	case c.unfinished > usualBlock && all > mostLongRecords*int64(max(config.MaxRecordSize, decode.DefaultRecordSize)):
		return n, &decode.Fault{Cause: "too many clients are sending very long records at once", Hint: "raise the option max_record_size"}
	}
	return n, err
}

// settle gives back the connection's share of the memory for unfinished records.
func (c *connection) settle() {
	c.source.unfinished.Add(-c.unfinished)
	c.unfinished = 0
}

// Next reports a fault that ends the connection as a bad record, since it is only one client's.
func (c *connection) Next(ctx context.Context) (*Chunk, error) {
	if c.ended {
		return nil, io.EOF
	}
	result, err := c.receive(ctx)
	if err != nil {
		return nil, err
	}
	c.ended = result.err != nil
	if fault, ok := errors.AsType[*decode.Fault](result.err); ok {
		fault.Cause += "; the connection is closed"
		return c.badChunk(fault), nil
	}
	return result.chunk, result.err
}

func (c *connection) Close() error {
	c.cancel()
	return nil
}
