package tcp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
)

const connectTimeout = 10 * time.Second

// peer is the connection of a TCP sink.
type peer struct {
	ctx    context.Context
	socket *net.TCPConn
	forget func() bool // stops waiting for ctx
	heard  chan error  // receives once, when the peer will send no more
	failed bool
}

func connect(ctx context.Context, pos diag.Pos, address string, settings connector.SinkSettings) (*bytestream.Destination, error) {
	name := prefix + diag.Escape(address)
	if !settings.AllowNetwork {
		return nil, diag.Errorf(pos, "cannot connect to %s: the host has not allowed the network", name)
	}
	socket, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		failure := diag.Errorf(pos, "cannot connect to %s: %v", name, bytestream.WithoutPath(err))
		if errors.Is(err, syscall.ECONNREFUSED) {
			failure.Hint = "a sink connects, so start the program that listens there first"
		}
		return nil, failure
	}
	p := &peer{ctx: ctx, socket: socket.(*net.TCPConn), heard: make(chan error, 1)}
	p.forget = context.AfterFunc(ctx, p.startGrace)
	// Replies are read and dropped. Left unread they would stall the peer, and make Close reset the
	// connection with rows still on their way.
	go func() {
		_, err := io.Copy(io.Discard, socket)
		p.heard <- err
	}()
	return &bytestream.Destination{Writer: p, Name: name, Close: p.Close}, nil
}

func (p *peer) startGrace() {
	_ = p.socket.SetWriteDeadline(time.Now().Add(bytestream.InterruptGrace)) // It fails only on a closed socket.
}

func (p *peer) Write(data []byte) (int, error) {
	if p.ctx.Err() != nil {
		p.startGrace()
	}
	n, err := p.socket.Write(data)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = bytestream.Abandoned(p.ctx)
	}
	p.failed = err != nil
	return n, err
}

// Close waits briefly for the peer to close its side, since only then does it show whether the peer
// left without reading the last rows.
func (p *peer) Close() error {
	p.forget()
	if p.failed {
		return p.socket.Close()
	}
	err := p.socket.CloseWrite()
	select {
	case heard := <-p.heard:
		err = cmp.Or(heard, err)
	case <-time.After(bytestream.InterruptGrace):
	}
	return cmp.Or(err, p.socket.Close())
}
