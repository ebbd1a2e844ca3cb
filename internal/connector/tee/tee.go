// Package tee has one source decoded once for several consumers.
//
// Each partition has a short log of chunks, and each consumer, a branch, has a cursor in every log. Whoever
// reaches the end of a log has the next chunk fetched, unless the log is full; so the slowest branch sets the pace.
// One that does not move at all, as when no one reads its results, is cut off, and goes on with a
// source of its own from the positions that it had reached.
package tee

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
)

// Opener opens a source whose chunks have positions, and resumes it from some.
type Opener func(ctx context.Context, resume []connector.Mark) (connector.Source, error)

// Tee is a source that branches share. All must be opened before any is read. The zero Tee has none.
type Tee struct {
	source  connector.Source
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mutex    sync.Mutex
	branches []*branch // but for those that are closed or cut off
	logs     []*log    // of the partitions that are open
	accepts  fetcher
}

// fetcher makes one call at a time on the shared source. It belongs to the tee's mutex.
type fetcher struct {
	isBusy  bool
	err     error         // that ended the calls
	changed chan struct{} // nil unless someone waits
}

func (f *fetcher) signal() <-chan struct{} {
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	return f.changed
}

func (f *fetcher) notify() {
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

// fetch makes a call on a goroutine of the tee's, so that it outlasts the branch that asked. Keep gets the result, under the mutex.
func fetch[T any](t *Tee, f *fetcher, call func(context.Context) (T, error), keep func(T)) {
	if f.isBusy {
		return
	}
	f.isBusy = true
	t.running.Go(func() {
		result, err := func() (_ T, err error) {
			defer diag.Contain(&err)
			return call(t.ctx)
		}()
		t.mutex.Lock()
		defer t.mutex.Unlock()
		if f.isBusy, f.err = false, err; err == nil {
			keep(result)
		}
		f.notify()
	})
}

// Branch returns the source as one more consumer sees it. Its chunks are shared.
func (t *Tee) Branch(ctx context.Context, open Opener) (connector.Source, error) {
	if t.source == nil {
		t.ctx, t.cancel = context.WithCancel(context.WithoutCancel(ctx))
		source, err := open(t.ctx, nil)
		if err != nil {
			t.cancel()
			return nil, err
		}
		t.source = source
	}
	b := &branch{tee: t, cursors: map[key]*cursor{}, cutOff: make(chan struct{})}
	b.reopen = sync.OnceValue(func() error { return b.openOwn(ctx, open) })
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.branches = append(t.branches, b)
	for _, l := range t.logs {
		b.join(l)
	}
	return b, nil
}

// admit gives every branch a cursor at the start of each new partition.
func (t *Tee) admit(partitions []connector.Partition) {
	for _, p := range partitions {
		l := &log{Partition: p}
		t.logs = append(t.logs, l)
		for _, b := range t.branches {
			b.join(l)
		}
	}
}

// remove takes a branch's cursors out of the logs, and reports whether it was the last to have any.
func (t *Tee) remove(b *branch) (wasLast bool) {
	if !slices.Contains(t.branches, b) {
		return false
	}
	t.branches = slices.DeleteFunc(t.branches, func(other *branch) bool { return other == b })
	for _, c := range b.cursors {
		t.leave(c)
	}
	return len(t.branches) == 0
}

// leave takes a cursor out of its log, and closes a partition that has ended for all.
func (t *Tee) leave(c *cursor) {
	l := c.log
	l.cursors = slices.DeleteFunc(l.cursors, func(other *cursor) bool { return other == c })
	l.trim()
	if len(l.cursors) == 0 && l.err != nil && slices.Contains(t.logs, l) {
		t.logs = slices.DeleteFunc(t.logs, func(other *log) bool { return other == l })
		_ = l.Close() // All that it gave has been checked.
	}
}

func (t *Tee) close() (err error) {
	t.cancel()
	t.running.Wait()
	for _, l := range t.logs {
		err = cmp.Or(err, l.Close())
	}
	return cmp.Or(err, t.source.Close())
}

// key tells a partition from the others of its source.
type key struct {
	number int
	name   string
}

func keyOf(p connector.Partition) key { return key{p.Number, p.Name} }

// branch implements connector.Source.
type branch struct {
	tee    *Tee
	cutOff chan struct{}
	reopen func() error // once it has been cut off

	// These belong to the tee's mutex.
	cursors map[key]*cursor
	fresh   []connector.Partition // that Accept has not returned
	own     connector.Source
}

func (b *branch) join(l *log) {
	c, p := &cursor{branch: b, log: l, position: l.Position}, l.Partition
	p.Reader, p.Behind = c, c.isBehind
	l.cursors, b.cursors[keyOf(p)], b.fresh = append(l.cursors, c), c, append(b.fresh, p)
}

func (b *branch) isCutOff() bool {
	select {
	case <-b.cutOff:
		return true
	default:
		return false
	}
}

// await lets go of the tee's mutex until something has changed, and reports whether ctx goes on.
func (b *branch) await(ctx context.Context, changed <-chan struct{}) bool {
	b.tee.mutex.Unlock()
	defer b.tee.mutex.Lock()
	select {
	case <-changed:
	case <-b.cutOff:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (b *branch) Accept(ctx context.Context) (partitions []connector.Partition, err error) {
	t := b.tee
	t.mutex.Lock()
	for b.fresh == nil && t.accepts.err == nil && !b.isCutOff() {
		if fetch(t, &t.accepts, t.source.Accept, t.admit); !b.await(ctx, t.accepts.signal()) {
			break
		}
	}
	err = cmp.Or(ctx.Err(), t.accepts.err)
	t.mutex.Unlock()
	if partitions = b.takeFresh(); partitions != nil {
		return partitions, nil
	}
	if err != nil {
		return nil, err
	}
	if err := b.reopen(); err != nil {
		return nil, err
	}
	if partitions = b.takeFresh(); partitions != nil {
		return partitions, nil
	}
	return b.own.Accept(ctx)
}

func (b *branch) takeFresh() (partitions []connector.Partition) {
	b.tee.mutex.Lock()
	defer b.tee.mutex.Unlock()
	partitions, b.fresh = b.fresh, nil
	return partitions
}

// openOwn gives each cursor of a branch that has been cut off its own reader, if its partition is still there.
func (b *branch) openOwn(ctx context.Context, open Opener) error {
	var marks []connector.Mark
	for k, c := range b.cursors {
		if c.position != "" {
			marks = append(marks, connector.Mark{Number: k.number, Name: k.name, Position: c.position})
		}
	}
	slices.SortFunc(marks, func(x, y connector.Mark) int {
		return cmp.Or(cmp.Compare(x.Number, y.Number), cmp.Compare(x.Name, y.Name))
	})
	own, err := open(ctx, marks)
	if err != nil {
		return err
	}
	partitions, err := own.Accept(ctx)
	b.tee.mutex.Lock()
	defer b.tee.mutex.Unlock()
	b.own = own
	for _, p := range partitions {
		if c := b.cursors[keyOf(p)]; c != nil && !c.isClosed {
			c.own = p
		} else {
			b.fresh = append(b.fresh, p)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (b *branch) Close() error {
	t := b.tee
	t.mutex.Lock()
	wasLast, own := t.remove(b), b.own
	t.mutex.Unlock()
	switch {
	case wasLast:
		return t.close()
	case own != nil:
		return own.Close()
	}
	return nil
}
