package engine

import (
	"context"
	"sync"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// results is the sink that holds a query's rows until the host takes them. When many wait, it holds
// the query back, or if that is a subscription, ends it.
type results struct {
	env      *flow.Env // nil if it never holds anything back
	engine   *engine
	kinds    []types.Kind
	liftable bool          // see engine.liftLimits
	room     chan struct{} // gets a signal when the query may go on

	limit       int64       // on the bytes of a subscription
	isRecalling func() bool // while it is, it can wait and hold no one up

	mutex       sync.Mutex
	arrived     sync.Cond
	rows, spare *vector.Batch
	begun       *vector.Batch // comes before those, from the row next on; may be nil
	next        int
	ended       bool
}

func newResults(kinds []types.Kind, env *flow.Env, e *engine) *results {
	r := &results{env: env, engine: e, kinds: kinds, rows: vector.NewBatch(kinds)}
	r.arrived.L = &r.mutex
	if env != nil {
		r.room = make(chan struct{}, 1)
		env.TrackStore("the queue of unread results", "read them sooner", r.bytes)
	}
	return r
}

// resultsOf returns those of a query that gives no more rows.
func resultsOf(rows *vector.Batch) *results {
	r := &results{rows: new(vector.Batch)}
	if r.arrived.L = &r.mutex; rows.Len() > 0 {
		r.begun = rows
	}
	return r
}

func (r *results) bytes() int64 {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return flow.BatchBytes(r.rows)
}

func (r *results) Write(_ int, b *vector.Batch) error {
	r.mutex.Lock()
	r.rows.AppendRange(&vector.Batch{Columns: b.Columns, Times: b.Times}, 0, b.Len())
	r.mutex.Unlock()
	if r.arrived.Broadcast(); r.limit > 0 && !r.isRecalling() {
		return r.checkLimit()
	} else if r.env == nil || !r.isFull() {
		return nil
	}
	r.engine.blocked.Store(r, nil)
	defer r.engine.blocked.Delete(r)
	for r.isFull() {
		r.env.Await(r.room)
	}
	return nil
}

func (r *results) checkLimit() error {
	if r.bytes() <= r.limit {
		return nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.rows = vector.NewBatch(r.kinds)
	return diag.OverLimit.Errorf(diag.Pos{}, "the subscriber has fallen too far behind: over %s of its rows were unread", memory.Size(r.engine.settings.MaxBacklog)).
		WithHint("subscribe again, and read faster or ask for fewer rows; --max-backlog is the limit")
}

func (*results) Flush() error { return nil }
func (*results) Close() error { return nil }

func (r *results) isFull() bool {
	const most = 1 << 14
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.rows.Len() >= most && (!r.liftable || r.limit > 0 || r.engine.cuts.Load() == 0)
}

func (r *results) makeRoom() {
	select {
	case r.room <- struct{}{}:
	default:
	}
}

func (r *results) end() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.ended, r.env, r.isRecalling = true, nil, nil
	r.arrived.Broadcast()
}

func (r *results) isEmpty() bool { return r.rows.Len() == 0 && r.begun == nil }

func (r *results) await(ctx context.Context) (hasRows bool, _ error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.isEmpty() && !r.ended {
		defer context.AfterFunc(ctx, func() {
			r.mutex.Lock()
			defer r.mutex.Unlock()
			r.arrived.Broadcast()
		})()
	}
	for r.isEmpty() && !r.ended {
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		r.arrived.Wait()
	}
	return !r.isEmpty(), nil
}

func (r *results) take(wait bool) (_ *vector.Batch, first int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for wait && r.isEmpty() && !r.ended {
		r.arrived.Wait()
	}
	if begun := r.begun; begun != nil || r.rows.Len() == 0 {
		r.begun = nil
		return begun, r.next
	}
	taken := r.rows
	if r.rows, r.spare = r.spare, nil; r.rows == nil {
		r.rows = vector.NewBatch(r.kinds)
	}
	r.makeRoom()
	return taken, 0
}

func (r *results) giveBack(b *vector.Batch, unread int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if unread == b.Len() {
		b.Truncate(0)
		r.spare = b
		return
	}
	if r.begun != nil { // Another reader has left some too.
		b.AppendRange(r.begun, r.next, r.begun.Len())
	}
	r.begun, r.next = b, unread
	r.arrived.Broadcast()
}
