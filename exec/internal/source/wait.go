package source

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
)

// Waker makes calls that may block on goroutines of their own, so that one silent input does not
// keep the run from the others, from its sinks or from the clock.
type Waker struct {
	// Ready gets a signal when such a call has returned.
	Ready chan struct{}
	// OnWake, if set, is called then too.
	OnWake func()

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	// The calls that are polled can be ended before the rest.
	polling     context.Context
	stopPolling context.CancelFunc
	calls       sync.WaitGroup
	pipes       int // that have been asked for rows, and have given none yet
}

// NewWaker returns a waker whose calls end when ctx is done.
func NewWaker(ctx context.Context) *Waker {
	ctx, cancel := context.WithCancel(ctx)
	w := &Waker{Ready: make(chan struct{}, 1), ctx: ctx, cancel: cancel}
	w.polling, w.stopPolling = context.WithCancel(ctx)
	return w
}

// Stop cancels the calls in progress, and waits for them.
func (w *Waker) Stop() {
	w.cancel()
	w.StopPolling()
	w.running.Wait()
}

// StopPolling cancels the calls that are polled, and waits for them. What they have returned by then can still be taken.
func (w *Waker) StopPolling() {
	w.stopPolling()
	w.calls.Wait()
}

// AwaitsPipe reports whether a pipe is being read, and has not been cut off by an interrupt.
func (w *Waker) AwaitsPipe() bool { return w.pipes > 0 }

// Go runs work until it returns, which it must once its context is done.
func (w *Waker) Go(work func(context.Context)) { w.running.Go(func() { work(w.ctx) }) }

// Wake signals Ready.
func (w *Waker) Wake() {
	select {
	case w.Ready <- struct{}{}:
	default:
	}
	if w.OnWake != nil {
		w.OnWake()
	}
}

// Await reports whether Ready gets a signal within some time.
func (w *Waker) Await(longest time.Duration) bool {
	timer := time.NewTimer(longest)
	defer timer.Stop()
	select {
	case <-w.Ready:
		return true
	case <-timer.C:
		return false
	}
}

type outcome[T any] struct {
	value T
	err   error
}

func contained[T any](ctx context.Context, call func(context.Context) (T, error)) (result outcome[T]) {
	defer diag.Contain(&result.err)
	result.value, result.err = call(ctx)
	return result
}

// polled turns a call that blocks into one that gives ErrWaiting until it has returned.
// A call starts only when its result is asked for, which is what holds a fast producer back.
func polled[T any](w *Waker, call func(context.Context) (T, error)) func() (T, error) {
	started, done := false, make(chan outcome[T], 1)
	return func() (none T, _ error) {
		select {
		case result := <-done:
			if started = false; result.err == nil || w.polling.Err() == nil {
				return result.value, result.err
			}
		default:
		}
		if !started && w.polling.Err() == nil {
			started = true
			w.calls.Go(func() {
				done <- contained(w.polling, call)
				w.Wake()
			})
		}
		return none, ErrWaiting
	}
}

// Polled returns a reader whose Next gives ErrWaiting instead of blocking.
func (w *Waker) Polled(reader connector.Reader) connector.Reader {
	next := polled(w, reader.Next)
	if pipe, ok := reader.(connector.Pipe); ok && pipe.IsPipe() {
		next = w.untilCut(next)
	}
	return polledReader{reader, next}
}

// untilCut has a pipe that an interrupt has cut off wait for ever, since it has neither ended nor failed.
func (w *Waker) untilCut(next func() (*connector.Chunk, error)) func() (*connector.Chunk, error) {
	isAsked, isCut := false, false
	return func() (*connector.Chunk, error) {
		if isCut {
			return nil, ErrWaiting
		}
		if isAsked {
			w.pipes--
		}
		chunk, err := next()
		if isAsked = errors.Is(err, ErrWaiting); isAsked {
			w.pipes++
		}
		if isCut = errors.Is(err, connector.ErrInterrupted); isCut {
			return nil, ErrWaiting
		}
		return chunk, err
	}
}

type polledReader struct {
	connector.Reader
	next func() (*connector.Chunk, error)
}

func (r polledReader) Next(context.Context) (*connector.Chunk, error) { return r.next() }

// Accepting returns a function that gives a source's new partitions, or else ErrWaiting or io.EOF.
// Their readers do not block.
func (w *Waker) Accepting(source connector.Source) func() ([]connector.Partition, error) {
	accept := polled(w, source.Accept)
	return func() ([]connector.Partition, error) {
		partitions, err := accept()
		for i := range partitions {
			partitions[i].Reader = w.Polled(partitions[i].Reader)
		}
		return partitions, err
	}
}
