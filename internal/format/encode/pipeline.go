package encode

import (
	"cmp"
	"sync"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// mostWorkers bounds the memory of a pipeline. Blocks are written one at a time, so more workers
// would only wait for the destination.
const mostWorkers = 8

// pipeline encodes blocks in parallel and writes them in order.
//
// The blocks form a ring. The owner fills one, sends it and moves to the next, waiting if that is
// still on its way; this bounds memory. The worker that encodes a block also writes it, while it
// is in that core's cache, as soon as the block before has passed on the turn.
type pipeline struct {
	current *slot
	queue   chan *slot
	workers sync.WaitGroup
}

// slot is a place in the ring.
type slot struct {
	block *block
	next  *slot
	sent  bool       // whether the owner has yet to receive from done
	turn  chan error // ready when all earlier blocks are written, with the first failure among them
	done  chan error // ready when this block is written too
}

// startPipeline returns a pipeline whose current block is first.
func startPipeline(to *Destination, workers int, first *block) *pipeline {
	workers = min(workers, mostWorkers)
	ring := make([]slot, 2*workers+2)
	for i := range ring {
		ring[i] = slot{block: first, next: &ring[(i+1)%len(ring)], turn: make(chan error, 1), done: make(chan error, 1)}
		if i > 0 {
			ring[i].block = newBlock(first.layouts, first.format)
		}
	}
	p := &pipeline{current: &ring[0], queue: make(chan *slot, len(ring))}
	p.current.turn <- nil
	for range workers {
		p.workers.Go(func() {
			for s := range p.queue {
				s.encodeAndWrite(to)
			}
		})
	}
	return p
}

func (s *slot) encodeAndWrite(to *Destination) {
	failure := s.encode()
	err := cmp.Or(<-s.turn, failure)
	if err == nil {
		err = to.Deliver(s.block.lines, s.block.rows)
	}
	s.block.reset()
	s.next.turn <- err
	s.done <- err
}

func (s *slot) encode() (err error) {
	defer diag.Contain(&err)
	s.block.finish()
	return nil
}

// wait returns when the slot's block is the owner's again.
func (s *slot) wait() error {
	if !s.sent {
		return nil
	}
	s.sent = false
	return <-s.done
}

// send hands the current block to the workers and returns the next, which is empty.
func (p *pipeline) send() (*block, error) {
	p.current.sent = true
	p.queue <- p.current
	p.current = p.current.next
	return p.current.block, p.current.wait()
}

// drain waits for every block that was sent. The owner may then write to the destination itself.
func (p *pipeline) drain() (err error) {
	for s := p.current.next; s != p.current; s = s.next {
		err = cmp.Or(err, s.wait())
	}
	return err
}

// stop returns when the workers have ended.
func (p *pipeline) stop() {
	close(p.queue)
	p.workers.Wait()
}
