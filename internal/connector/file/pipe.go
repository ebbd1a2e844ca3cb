package file

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
)

const (
	// fullPipe is the most that the system lets a pipe hold, unless it has been told otherwise.
	fullPipe = 1 << 20
	// After an interrupt, a pipe is taken to be empty when a read has waited this long.
	emptyAfter = 20 * time.Millisecond
)

// pipeGate lets a pipe be read to its bottom after an interrupt, and no further.
type pipeGate struct {
	interrupt <-chan struct{}
	source    io.Reader
	drained   int
	isCut     atomic.Bool
	reads     atomic.Int64 // odd during one
}

func (g *pipeGate) Read(buffer []byte) (int, error) {
	if g.drained >= fullPipe {
		g.isCut.Store(true)
		return 0, connector.ErrInterrupted
	}
	g.reads.Add(1)
	n, err := g.source.Read(buffer)
	g.reads.Add(1)
	select {
	case <-g.interrupt:
		g.drained += n
	default:
	}
	return n, err
}

// IsPipe implements connector.Pipe.
func (r *fileReader) IsPipe() bool { return r.gate != nil }

// isEmpty waits a moment, and reports whether one read has waited all through it with nothing else to deliver.
func (r *fileReader) isEmpty() bool {
	before := r.gate.reads.Load()
	time.Sleep(emptyAfter)
	return before%2 == 1 && r.gate.reads.Load() == before && len(r.ordered) == 0
}
