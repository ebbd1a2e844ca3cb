package exec

import (
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// results is the sink that holds a query's rows until the host takes them. When many wait, it holds
// the query back.
type results struct {
	env   *flow.Env // nil if it never holds anything back
	kinds []types.Kind
	cuts  *atomic.Int32 // those that wait for the query, during which it is not held back; may be nil
	room  chan struct{} // gets a signal when the query may go on

	mutex       sync.Mutex
	arrived     sync.Cond
	rows, spare *vector.Batch
	ended       bool
}

func newResults(kinds []types.Kind, env *flow.Env) *results {
	r := &results{env: env, kinds: kinds, rows: vector.NewBatch(kinds), room: make(chan struct{}, 1)}
	r.arrived.L = &r.mutex
	if env != nil {
		env.TrackStore("the queue of unread results", "read them sooner", r.bytes)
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
	r.arrived.Signal()
	for r.env != nil && r.isFull() {
		r.env.Await(r.room)
	}
	return nil
}

func (*results) Flush() error { return nil }
func (*results) Close() error { return nil }

func (r *results) isFull() bool {
	const most = 1 << 14
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.rows.Len() >= most && (r.cuts == nil || r.cuts.Load() == 0)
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
	r.ended, r.env = true, nil
	r.arrived.Broadcast()
}

func (r *results) take(wait bool) *vector.Batch {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for wait && r.rows.Len() == 0 && !r.ended {
		r.arrived.Wait()
	}
	taken := r.rows
	if taken.Len() == 0 {
		return nil
	}
	if r.rows, r.spare = r.spare, nil; r.rows == nil {
		r.rows = vector.NewBatch(r.kinds)
	}
	r.makeRoom()
	return taken
}

func (r *results) giveBack(b *vector.Batch, unread int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if unread < b.Len() {
		b.DropFirst(unread)
		b.AppendRange(r.rows, 0, r.rows.Len())
		r.rows, b = b, r.rows
		r.arrived.Signal()
	}
	b.Truncate(0)
	r.spare = b
}
