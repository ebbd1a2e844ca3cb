package flow

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/base/invariants"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Operator takes the changes of one relation. It starts no goroutine and reads no clock.
//
// Times never go down, from row to row or from call to call. An instant may span several batches, and
// is complete only when a later time has been seen. A row is never deleted before it was inserted, but
// may be inserted and deleted within one instant.
type Operator interface {
	// Push takes a batch that is not empty. It is borrowed: the operator must not change it, and may
	// keep only its strings.
	Push(b *vector.Batch)
	// Progress promises that no later row has a time before t, and asks for all output that is ready.
	// It follows every run of pushes, even if t has not moved.
	Progress(t int64)
	// End says that no more will come, and that time runs on through the instant last, which is
	// plan.Forever unless the run stops the clock. Nothing follows it. After a failure it never comes.
	End(last int64)
}

// Outlet is the output of an operator. It gathers rows into batches for its consumers.
// An operator that embeds one passes progress and the end on by default.
type Outlet struct {
	*Env
	// Batch holds the rows that have not been sent. An operator may append to it, and then call Spill.
	Batch *vector.Batch
	// Complete, if set, is told the last complete instant before progress or the end is passed on.
	Complete func(through int64)
	// Unordered lets the times of its rows go back, even behind its progress, which is then only a watermark. Its
	// consumers must be ones that take each row alone, or that put rows in order.
	Unordered bool
	// Sent counts the rows that have been sent.
	Sent int64
	// Spent is the time that the Profile has charged to its operator.
	Spent time.Duration

	size          int
	room          int64 // the most that KeepRoom has been told
	consumers     []Operator
	progress      int64
	closed        bool // by the end, or by a failure
	ended         bool
	last          int64 // that it ended with
	resumesEnded  bool
	pendingErrors pendingErrors
	together      *[]*BadRow // during Together
}

// NewOutlet returns an outlet that sends batches of about size rows.
func NewOutlet(env *Env, kinds []types.Kind, size int) *Outlet {
	const operatorBytes = 3 << 10 // with its plan and its compiled expressions
	env.addBuffers(operatorBytes)
	return &Outlet{Env: env, Batch: vector.NewBatch(kinds), size: size, progress: plan.MinTime}
}

// Connect adds a consumer.
func (o *Outlet) Connect(consumer Operator) { o.consumers = append(o.consumers, consumer) }

// Shut lets nothing more out, not even the end.
func (o *Outlet) Shut() { o.closed = true }

// Ended reports whether the end has been passed on.
func (o *Outlet) Ended() bool { return o.ended }

// Size returns the number of rows at which a batch is sent.
func (o *Outlet) Size() int { return o.size }

// Commit completes a row whose values have been appended to the columns of Batch.
func (o *Outlet) Commit(time, weight int64, origin vector.Origin) {
	o.Batch.Commit(time, weight, origin)
	o.Spill()
}

// Emit adds a row.
func (o *Outlet) Emit(row []types.Value, time, weight int64, origin vector.Origin) {
	o.Batch.Append(row, time, weight, origin)
	o.Spill()
}

// Spill sends Batch if it is full.
func (o *Outlet) Spill() {
	if o.Batch.Len() >= o.size {
		o.Flush()
	}
}

// Flush sends Batch.
func (o *Outlet) Flush() {
	o.KeepRoom(8 * int64(o.Batch.Len()*(len(o.Batch.Columns)+2)))
	o.send(o.Batch)
	o.Batch.Clear()
}

// KeepRoom counts the operator's buffers for one batch, which stay as large as they have ever been.
func (o *Outlet) KeepRoom(bytes int64) {
	if bytes > o.room {
		o.addBuffers(bytes - o.room)
		o.room = bytes
	}
}

// Push sends a batch as it is, after any rows that were waiting.
func (o *Outlet) Push(b *vector.Batch) {
	o.Flush()
	o.send(b)
}

func (o *Outlet) send(b *vector.Batch) {
	if b.Len() == 0 {
		return
	}
	o.Work(b.Len())
	if o.closed {
		return
	}
	var digest uint64
	if invariants.Enabled {
		digest = b.Lend()
		invariants.Assert(o.Unordered || slices.IsSorted(b.Times), "the times of a batch go back")
		invariants.Assert(o.Unordered || b.Times[0] >= o.progress, "a row is before the progress")
	}
	if o.Sent += int64(b.Len()); !o.Unordered {
		o.progress = b.Times[b.Len()-1]
	}
	for _, consumer := range o.consumers {
		consumer.Push(b)
		if invariants.Enabled {
			b.TakeBack(digest)
		}
	}
}

// Progress implements Operator.
func (o *Outlet) Progress(t int64) {
	o.complete(plan.Later(t, -1))
	o.Settle(t)
	o.advance(t)
}

func (o *Outlet) complete(through int64) {
	if o.Complete != nil {
		o.Complete(through)
	}
}

func (o *Outlet) advance(t int64) {
	o.Flush()
	if o.closed {
		return
	}
	o.progress = max(o.progress, t)
	for _, consumer := range o.consumers {
		consumer.Progress(o.progress)
	}
}

// End implements Operator.
func (o *Outlet) End(last int64) {
	o.complete(last)
	o.Settle(plan.Forever)
	o.advance(o.progress)
	if o.closed {
		return
	}
	o.closed, o.ended, o.last = true, true, last
	for _, consumer := range o.consumers {
		consumer.End(last)
	}
}

// Unsent returns the memory of the rows that have not been sent.
func (o *Outlet) Unsent() int64 { return BatchBytes(o.Batch) }

// Reached returns the progress that the consumers have been given.
func (o *Outlet) Reached() int64 { return o.progress }

// ProgressOnly passes on progress and the end, but no rows.
type ProgressOnly struct{ Operator }

// Push implements Operator.
func (ProgressOnly) Push(*vector.Batch) {}

// Picker passes on some columns of each batch.
type Picker struct {
	*Outlet
	Columns []int
	view    vector.Batch
}

// Push implements Operator.
func (p *Picker) Push(b *vector.Batch) { p.Outlet.Push(p.view.Pick(b, p.Columns)) }
