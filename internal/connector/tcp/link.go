package tcp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/streamsql/streamsql/internal/connector/bytestream"
)

const (
	connectTimeout = 10 * time.Second
	// resetWait is how long a peer that has closed its socket takes to refuse what is sent to it, at most.
	resetWait = 250 * time.Millisecond
)

// link is one connection of a TCP sink.
type link struct {
	ctx    context.Context
	socket *net.TCPConn
	forget func() bool // stops waiting for ctx

	silent chan struct{} // closed when the peer will send no more
	heard  error         // why, if not by its own choice
	reads  bool          // it has gone on reading since
}

func dial(ctx context.Context, address string) (*link, error) {
	socket, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	l := &link{ctx: ctx, socket: socket.(*net.TCPConn), silent: make(chan struct{})}
	l.forget = context.AfterFunc(ctx, l.startGrace)
	// Replies are read and dropped. Left unread they would stall the peer, and make close reset the
	// connection with rows still on their way.
	go func() {
		_, l.heard = io.Copy(io.Discard, socket)
		close(l.silent)
	}()
	return l, nil
}

func (l *link) startGrace() {
	_ = l.socket.SetWriteDeadline(time.Now().Add(bytestream.InterruptGrace)) // It fails only on a closed socket.
}

func (l *link) write(data []byte) (int, error) {
	if l.ctx.Err() != nil {
		l.startGrace()
	}
	wasSilent := l.isSilent()
	n, err := l.socket.Write(data)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return n, bytestream.Abandoned(l.ctx)
	}
	if err != nil || n == 0 {
		return n, err
	}
	if !l.reads && l.isSilent() { // It has left, or only has nothing to say.
		l.reads = wasSilent
		time.Sleep(resetWait)
	}
	if err := l.refusal(); err != nil {
		return 0, err
	}
	return n, nil
}

// refusal reports a peer that has reset the connection. The first write to one that has left succeeds, and the next one tells.
func (l *link) refusal() error {
	if _, err := l.socket.Write(nil); !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return nil
}

func (l *link) isSilent() bool {
	select {
	case <-l.silent:
		return true
	default:
		return false
	}
}

// close waits briefly for the peer to close its side, since only then does it show whether the peer
// left without reading the last rows.
func (l *link) close() error {
	err := l.socket.CloseWrite()
	select {
	case <-l.silent:
		err = cmp.Or(l.heard, err)
	case <-time.After(bytestream.InterruptGrace):
	}
	l.drop()
	return err
}

func (l *link) drop() {
	l.forget()
	l.socket.Close()
}
