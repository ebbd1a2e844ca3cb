package source

import (
	"slices"
	"sort"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Sorter is the operator that puts an unordered stream in order, for the queries that need it so. It holds each row
// until the watermark has reached it. A straggler, which comes after that, is late only for a query that has given
// a result that it belongs in. Any other takes it at the current instant.
type Sorter struct {
	*Stream
	readers []*sortedReader

	// A feed in order costs only a copy: the heap has just the rows that came after a later one.
	queue    *vector.Batch
	next     int
	heap     heldRows
	latest   int64
	progress int64

	ready *vector.Batch
	view  vector.Batch
}

type sortedReader struct {
	*flow.Outlet
	query    *plan.Query
	takesAny bool
	grids    []plan.Grid
}

// Sorter returns one with no readers.
func (s *Stream) Sorter() *Sorter {
	r := &Sorter{Stream: s, queue: vector.NewBatch(s.Kinds), ready: vector.NewBatch(s.Kinds), latest: plan.MinTime, progress: plan.MinTime}
	s.Track(s.Pos, func() string { return "the sorting of " + s.Name }, func() int64 { return flow.BatchBytes(r.queue) + r.heap.Bytes() })
	s.AddState("sorter", r)
	s.TrackWait(r.earliest)
	return r
}

// For returns the rows for one query. With takesAny, none is late for it.
func (r *Sorter) For(query *plan.Query, takesAny bool) *flow.Outlet {
	out := flow.NewOutlet(r.Env, r.Kinds, r.BatchSize)
	r.readers = append(r.readers, &sortedReader{out, query, takesAny, query.Grids(r.Stream.Stream)})
	return out
}

// Held returns the number of rows that wait for the watermark.
func (r *Sorter) Held() int { return r.queue.Len() - r.next + r.heap.Len() }

func (r *Sorter) earliest() int64 {
	earliest := int64(plan.Forever)
	if r.next < r.queue.Len() {
		earliest = r.queue.Times[r.next]
	}
	if r.heap.Len() > 0 {
		earliest = min(earliest, r.heap.Earliest())
	}
	return earliest
}

// Push implements flow.Operator.
func (r *Sorter) Push(b *vector.Batch) {
	if r.next > r.queue.Len()/2 {
		r.queue.DropFirst(r.next)
		r.next = 0
	}
	start := 0
	for i, time := range b.Times {
		if time >= max(r.latest, r.progress) {
			r.latest = time
			continue
		}
		r.queue.AppendRange(b, start, i)
		if start = i + 1; time >= r.progress {
			r.heap.put(b, i, time)
			continue
		}
		for _, reader := range r.readers {
			reader.Guarded(func() { r.offer(reader, b, i) })
		}
	}
	r.queue.AppendRange(b, start, b.Len())
}

// offer gives a straggler to a query, unless it is late for that.
func (r *Sorter) offer(to *sortedReader, b *vector.Batch, i int) {
	time := b.Times[i]
	if to.takesAny || to.grids != nil && !slices.ContainsFunc(to.grids, func(g plan.Grid) bool { return !g.Together(time, r.progress) }) {
		to.Batch.AppendRange(b, i, i+1)
		to.Batch.Times[to.Batch.Len()-1] = r.progress
		to.Spill()
		return
	}
	err := diag.Errorf(to.query.Source.Position(), "the row is late: its time is %s, and the query has moved on to %s", r.Spell(time), r.Spell(r.progress))
	if need := plan.Later(max(r.latest, r.progress), -time); need > r.ticks(longestLateness) && need <= plan.MaxInstant {
		err = err.WithHint("declare %s with LATENESS %s to let it in", r.Name, r.Clock.Spell(need))
	} else {
		err = err.WithHint("%s will hold its time back for rows as late as this; declare a LATENESS to have it do so from the start", r.Name)
	}
	to.Drop(&flow.BadRow{Late: true, Time: r.progress, Origin: b.Origin(i), Raw: b.RawAt(i), Err: err})
}

// Progress implements flow.Operator.
func (r *Sorter) Progress(t int64) {
	r.release(t)
	r.progress = max(r.progress, t)
	for _, reader := range r.readers {
		reader.Progress(r.progress)
	}
}

// End implements flow.Operator.
func (r *Sorter) End(last int64) {
	r.Progress(r.latest)
	for _, reader := range r.readers {
		reader.End(last)
	}
}

// release passes on the rows up to and including an instant. Of one time, those in the queue came first.
func (r *Sorter) release(through int64) {
	for through = min(through, plan.Forever-1); r.earliest() <= through; {
		limit := through
		if r.heap.Due(through) {
			limit = r.heap.Earliest()
		}
		times := r.queue.Times[r.next:min(r.queue.Len(), r.next+r.BatchSize)]
		switch count := sort.Search(len(times), func(i int) bool { return times[i] > limit }); {
		case count == 0:
			r.heap.moveFirst(r.ready)
		case r.ready.Len() == 0 && r.heap.Len() == 0:
			r.send(r.view.View(r.queue, r.next, r.next+count))
			r.next += count
		default:
			r.ready.AppendRange(r.queue, r.next, r.next+count)
			r.next += count
		}
		if r.ready.Len() >= r.BatchSize {
			r.sendReady()
		}
	}
	r.sendReady()
}

func (r *Sorter) sendReady() {
	if r.ready.Len() > 0 {
		r.send(r.ready)
		r.ready.Truncate(0)
	}
}

func (r *Sorter) send(b *vector.Batch) {
	for _, reader := range r.readers {
		reader.Push(b)
		reader.Progress(b.Times[b.Len()-1])
	}
}

// Save implements Stateful. The stream's progress comes again when it resumes.
func (r *Sorter) Save(to checkpoint.Scope) {
	to.Write("numbers").Int(r.latest).End()
	flow.WriteBatch(to.Write("in order"), r.queue, r.next)
	r.heap.save(to, "out of order")
}

// Restore implements Stateful.
func (r *Sorter) Restore(from checkpoint.Scope) {
	if saved := from.Read("numbers"); saved.Next() {
		r.latest = saved.Int()
	}
	r.queue = r.ReadRows(from.Read("in order"), len(r.Kinds))
	r.heap.putAll(r.ReadRows(from.Read("out of order"), len(r.Kinds)))
}
