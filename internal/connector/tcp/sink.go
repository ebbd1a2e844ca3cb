package tcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

const (
	// mostHeld bounds the bytes that are kept for the next connection, and likewise those that it gets again.
	mostHeld = 8 << 20
	// patience is how long a peer that is away may hold up the run.
	patience = time.Minute
	// heldKind is the kind of position of a sink whose peer is away.
	heldKind = "held"
)

// peer is the listener that a TCP sink writes to. If the connection breaks and the run cannot simply be repeated,
// rows are held while a goroutine connects again, so the rest of the run goes on.
type peer struct {
	bytestream.Opening
	ctx           context.Context
	stop          context.CancelFunc
	name, address string
	redialing     sync.WaitGroup

	awaitsHeader bool      // the first write will bring it
	unmarked     [2][]byte // the latest rows sent since a checkpoint, older first, which a new connection gets again
	saved        bool      // no rows have come since the last checkpoint
	failed       bool

	mutex sync.Mutex
	link  *link         // nil while the peer is away
	held  []byte        // the rows for the next link
	room  int           // for more of those
	back  chan struct{} // closed when there is a link again
}

func connect(ctx context.Context, e connector.Endpoint, address string, opening bytestream.Opening) (*bytestream.Destination, error) {
	p := &peer{Opening: opening, name: prefix + diag.Escape(address), address: address, awaitsHeader: opening.Resume == ""}
	if !p.AllowNetwork {
		return nil, diag.Errorf(e.Pos, "cannot connect to %s: the host has not allowed the network", p.name)
	}
	held, err := heldAt(e, p.Resume)
	if err != nil {
		return nil, err
	}
	p.ctx, p.stop = context.WithCancel(ctx)
	if p.link, err = dial(p.ctx, address); err != nil {
		if p.stop(); ctx.Err() != nil {
			return nil, ctx.Err()
		}
		failure := diag.Errorf(e.Pos, "cannot connect to %s: %v", p.name, bytestream.WithoutPath(err))
		if errors.Is(err, syscall.ECONNREFUSED) {
			failure.Hint = "a sink connects, so start the program that listens there first"
		}
		return nil, failure
	}
	if held != "" {
		if _, err := p.Write([]byte(held)); err != nil {
			_ = p.close()
			return nil, diag.At(e.Pos, bytestream.WriteError(p.name, err))
		}
	}
	return &bytestream.Destination{Writer: p, Name: p.name, Close: p.close, Mark: p.mark, Unsent: p.unsent}, nil
}

// heldAt returns the rows that were waiting for the peer at a position.
func heldAt(e connector.Endpoint, position string) (rows string, err error) {
	if bytestream.CheckSent(e, position) != nil {
		err = connector.ReadPosition(e, position, heldKind, func(r *checkpoint.Reader) { rows = r.Text() })
	}
	return rows, err
}

// DescribeHeld says, for people, what a sink's position holds for its peer, or returns "".
func DescribeHeld(position string) string {
	if rows, _ := heldAt(connector.Endpoint{}, position); rows != "" {
		return fmt.Sprintf("%d bytes wait for its listener", len(rows))
	}
	return ""
}

func (p *peer) Write(data []byte) (n int, err error) {
	defer func() { p.failed, p.saved = err != nil, false }()
	rows := data
	if p.awaitsHeader {
		rows, p.awaitsHeader = bytes.TrimPrefix(data, p.Header), false
	}
	l, err := p.linkOrHold(rows)
	if err != nil {
		return 0, err
	}
	if l == nil {
		return len(data), nil
	}
	switch n, err = l.write(data); {
	case p.Supply == connector.Finite || p.ctx.Err() != nil:
		return n, err
	case err != nil:
		p.lose(err, rows)
	case p.Durable:
		if len(p.unmarked[1]) > mostHeld/2 {
			p.unmarked = [2][]byte{p.unmarked[1], p.unmarked[0][:0]}
		}
		p.unmarked[1] = append(p.unmarked[1], rows...)
	}
	return len(data), nil
}

// linkOrHold returns the link, or else holds rows for the next. If there is no room for them, it waits for that.
func (p *peer) linkOrHold(rows []byte) (*link, error) {
	p.mutex.Lock()
	if p.link == nil && p.room > 0 {
		defer p.mutex.Unlock()
		p.held, p.room = append(p.held, rows...), p.room-len(rows)
		return nil, nil
	}
	p.mutex.Unlock()
	return p.awaitLink()
}

func (p *peer) current() *link {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.link
}

// awaitLink returns when all that was held has been sent.
func (p *peer) awaitLink() (*link, error) {
	p.mutex.Lock()
	l, back := p.link, p.back
	p.mutex.Unlock()
	if l != nil {
		return l, nil
	}
	select {
	case <-back:
		return p.awaitLink()
	case <-p.ctx.Done():
		if !p.saved {
			p.warn("stopped while the listener was away, so the rows held for it were not sent")
		}
		return nil, bytestream.Abandoned(p.ctx)
	case <-time.After(patience):
		return nil, fmt.Errorf("its listener has not come back in %v, so rows were not sent", patience)
	}
}

// lose gives up a link that has failed to take rows, and starts to look for the next.
func (p *peer) lose(cause error, rows []byte) {
	doubt := "rows that were on their way may be lost or repeated"
	if p.Durable {
		doubt = "rows since the last checkpoint will come again"
	}
	p.warn(fmt.Sprintf("lost the connection, and will keep trying; %s: %v", doubt, bytestream.WithoutPath(cause)))
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.link.drop()
	p.link, p.held, p.room, p.back = nil, slices.Concat(p.unmarked[0], p.unmarked[1], rows), mostHeld, make(chan struct{})
	p.unmarked = [2][]byte{}
	p.redialing.Go(func() {
		const first, longest = 50 * time.Millisecond, 5 * time.Second
		for wait := first; bytestream.Sleep(p.ctx, wait) == nil; wait = min(2*wait, longest) {
			if l, err := dial(p.ctx, p.address); err == nil && p.catchUp(l) {
				p.warn("connected again")
				return
			}
		}
	})
}

// catchUp sends a new link the header and all that is held, and reports whether it has thereby become the link.
func (p *peer) catchUp(l *link) bool {
	for next, sent := p.Header, 0; ; sent += len(next) {
		if _, err := l.write(next); err != nil {
			l.drop()
			return false
		}
		p.mutex.Lock()
		if next = p.held[sent:]; len(next) == 0 {
			defer p.mutex.Unlock()
			if p.Durable && len(p.held) <= 2*mostHeld { // The bound is for a peer that keeps leaving.
				p.unmarked[1] = p.held
			}
			p.link, p.held = l, nil
			close(p.back)
			return true
		}
		p.mutex.Unlock()
	}
}

func (p *peer) warn(message string) {
	if p.Warn != nil {
		p.Warn(p.name + ": " + message)
	}
}

// mark puts the rows that are held in the position, so that checkpoints go on while the peer is away.
// Those that were sent to a peer that has left since are among them.
func (p *peer) mark() (string, error) {
	if l := p.current(); l != nil && len(p.unmarked[1]) > 0 {
		if err := l.refusal(); err != nil {
			p.lose(err, nil)
		}
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.unmarked, p.saved = [2][]byte{}, true; p.link != nil {
		return bytestream.Sent(), nil
	}
	return connector.Position(heldKind, func(w *checkpoint.Writer) { w.Text(string(p.held)) }), nil
}

func (p *peer) unsent() int64 { return int64(bytes.Count(p.held, []byte("\n"))) }

func (p *peer) close() (err error) {
	if !p.failed {
		var l *link
		if l, err = p.awaitLink(); err == nil {
			err = l.close()
		}
	}
	p.stop()
	if p.redialing.Wait(); p.link != nil {
		p.link.drop()
	}
	return err
}
