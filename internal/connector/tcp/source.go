package tcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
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
	lastLook        = 5 * time.Millisecond // for another client, after an interrupt
)

// source makes a partition of each connection to a listening socket.
type source struct {
	ctx      context.Context
	cancel   context.CancelFunc
	listener *net.TCPListener
	name     string
	format   decode.Format
	decoders *bytestream.DecoderPool
	warn     func(string)

	slots      chan struct{} // holds a token for each open connection
	accepted   chan connector.Partition
	unfinished atomic.Int64 // the sum of the connections' own

	interrupt <-chan struct{}
	unread    atomic.Int64 // the connections whose readers have not been used
	isDrained atomic.Bool  // since the interrupt, there has been a moment with no client at the door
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
		listener: listener.(*net.TCPListener), interrupt: settings.Interrupt, name: prefix + listener.Addr().String(), format: p.Format, decoders: p.DecoderPool(0, settings),
		warn: settings.Warner(), slots: make(chan struct{}, p.MaxConnections), accepted: make(chan connector.Partition),
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	context.AfterFunc(s.ctx, func() { listener.Close() })
	go s.onInterrupt(s.ctx, func() { _ = s.listener.SetDeadline(time.Now()) })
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

// onInterrupt calls wake when the run is interrupted, unless ctx is done first.
func (s *source) onInterrupt(ctx context.Context, wake func()) {
	select {
	case <-s.interrupt:
		wake()
	case <-ctx.Done():
	}
}

func (s *source) isInterrupted() bool {
	select {
	case <-s.interrupt:
		return true
	default:
		return false
	}
}

// IsArriving implements connector.Doorway.
func (s *source) IsArriving() bool { return !s.isDrained.Load() || s.unread.Load() > 0 }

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
		s.unread.Add(1)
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
	for failures, looks := 0, 0; ; failures++ {
		if s.isInterrupted() {
			_ = s.listener.SetDeadline(time.Now().Add(lastLook))
		}
		socket, err := s.listener.Accept()
		if err == nil {
			return socket
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			if looks++; looks > 1 && !hasInput(s.listener) {
				s.isDrained.Store(true)
				return nil
			}
			continue
		}
		if failures == 0 && s.ctx.Err() == nil {
			s.warn(fmt.Sprintf("%s cannot accept a connection, and will keep trying: %v", s.name, bytestream.WithoutPath(err)))
		}
		if bytestream.Sleep(s.ctx, acceptRetry) != nil {
			return nil
		}
	}
}
