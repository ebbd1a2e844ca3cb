package flow

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Aligned is an operator with several inputs, which an Aligner presents as one.
type Aligned interface {
	// Take is Push for the rows in [start, end) of one input's batch.
	Take(input int, b *vector.Batch, start, end int)
	Progress(t int64)
	End(last int64)
}

// Aligner merges inputs by time. Within an instant, all rows of an earlier input come first, so the
// order does not depend on how the inputs were batched or which ran ahead.
type Aligner struct {
	// Unordered has it pass rows on as they come, and merge only progress.
	Unordered bool
	// Claim, unless it is nil, lets the rows that wait for long go to disk. It is set before any input is added.
	Claim *spill.Claim

	to      Aligned
	ports   []*Port
	queue   portQueue
	open    int
	reached int64 // the most progress that any input has made
	last    int64
	buffer  []byte

	sweep    sweep
	hasApart bool
}

// Port is one input of an Aligner.
type Port struct {
	aligner  *Aligner
	waiting  *vector.Batch
	next     int     // the first row that has not been passed on
	backlog  backlog // the rows after those, where many wait
	pushes   int     // that have added to waiting since any row was passed on
	progress int64
	ended    bool
	resting  bool
	isApart  bool

	place, slot int  // among the inputs, and in the queue
	out         bool // it has nothing waiting, and holds nothing back
}

// NewAligner returns an aligner with no inputs.
func NewAligner(to Aligned) *Aligner {
	return &Aligner{to: to, reached: plan.MinTime, last: plan.Forever}
}

// Add adds an input after the others.
func (a *Aligner) Add(kinds []types.Kind) *Port { return a.Insert(len(a.ports), kinds) }

// Insert adds an input at a place. It must give no row before those already passed on.
func (a *Aligner) Insert(at int, kinds []types.Kind) *Port {
	p := &Port{aligner: a, waiting: vector.NewBatch(kinds), progress: plan.MinTime}
	p.backlog.batches.Claim, a.ports = a.Claim, slices.Insert(a.ports, at, p)
	a.renumber(at)
	a.queue.add(p)
	a.open++
	return p
}

// Remove takes away the input at a place, which has not ended and has no rows waiting.
func (a *Aligner) Remove(at int) {
	a.queue.remove(a.ports[at])
	a.ports = slices.Delete(a.ports, at, at+1)
	a.renumber(at)
	a.open--
}

func (a *Aligner) renumber(from int) {
	for i := from; i < len(a.ports); i++ {
		a.ports[i].place = i
	}
}

// SetApart says that the order between the input's rows and those of others does not matter. None is passed on any sooner.
func (p *Port) SetApart() { p.isApart, p.aligner.hasApart = true, true }

// Push implements Operator.
func (p *Port) Push(b *vector.Batch) {
	if p.aligner.Unordered {
		p.aligner.to.Take(p.place, b, 0, b.Len())
		return
	}
	p.hold(b)
	p.resting = false
	p.drain()
}

func (p *Port) hold(b *vector.Batch) {
	// Few rows wait for long, and those that do not are passed on fastest as they are. But each push may bring
	// a text that keeps a whole block of its source alive.
	const mostRows, mostPushes = 1 << 15, 64
	if a := p.aligner; p.backlog.rows > 0 || p.Waiting() > mostRows/len(a.ports) || p.pushes > mostPushes || p.Waiting() > b.Len() && a.Claim.IsPressed() {
		a.buffer = p.backlog.push(b, a.buffer)
	} else {
		if p.pushes++; p.next > p.waiting.Len()/2 {
			p.waiting.DropFirst(p.next)
			p.next = 0
		}
		p.waiting.AppendRange(b, 0, b.Len())
	}
	p.progress = b.Times[b.Len()-1]
}

// Progress implements Operator.
func (p *Port) Progress(t int64) {
	a := p.aligner
	p.progress, a.reached, p.resting = max(p.progress, t), max(a.reached, t), false
	a.to.Progress(p.drain())
}

// End implements Operator.
func (p *Port) End(last int64) {
	a := p.aligner
	// An input that ends for good, as under a LIMIT, does not undo another's stopping of the clock.
	p.ended, a.open = true, a.open-1
	if a.last == plan.Forever || last != plan.Forever && last > a.last {
		a.last = last
	}
	if progress := p.drain(); a.open > 0 {
		a.to.Progress(progress)
		return
	}
	a.to.Progress(a.reached)
	a.to.End(a.last)
}

// Rest makes the input hold nothing back until it is next used. It must then give no row before those
// that have been passed on meanwhile.
func (p *Port) Rest() {
	p.resting = true
	p.aligner.to.Progress(p.drain())
}

// RestAll passes on all rows that wait. No input may give more.
func (a *Aligner) RestAll() {
	for _, p := range a.ports {
		if !p.resting {
			p.Rest()
		}
	}
}

// Resting reports whether the input has not been used since Rest.
func (p *Port) Resting() bool { return p.resting }

// Exhausted reports whether the input has ended and all of its rows have been passed on.
func (p *Port) Exhausted() bool { return p.ended && p.Waiting() == 0 }

// Waiting returns the number of rows that have not been passed on.
func (p *Port) Waiting() int { return p.waiting.Len() - p.next + p.backlog.rows }

// CopyWaiting appends the rows that have not been passed on to a batch.
func (p *Port) CopyWaiting(to *vector.Batch) {
	to.AppendRange(p.waiting, p.next, p.waiting.Len())
	rest, release := p.backlog.frozen()
	defer release()
	for rest.rows > 0 {
		rest.pop(to)
	}
}

// Reached returns the input's own progress.
func (p *Port) Reached() int64 { return p.progress }

// requeue moves the port to where it now belongs in the queue.
func (p *Port) requeue() {
	front := p.progress
	if p.out = p.Waiting() == 0 && (p.ended || p.resting); p.out {
		front = plan.Forever
	} else if p.Waiting() > 0 {
		front = p.waiting.Times[p.next]
	}
	p.aligner.queue.move(p, front)
}

// drain follows a change to p. It passes on every row that nothing can still precede, and returns the
// progress that this makes.
func (p *Port) drain() int64 {
	a := p.aligner
	for turns := 0; ; turns++ {
		if p.requeue(); a.deservesSweep(turns) {
			a.sweepRows()
			turns = 0
		}
		p = a.queue[0].port
		switch {
		case p.out:
			return a.reached
		case p.Waiting() == 0:
			return p.progress
		}
		times, end, through := p.waiting.Times, p.next+1, a.queue.limit()
		for end < len(times) && times[end] <= through {
			end++
		}
		a.to.Take(p.place, p.waiting, p.next, end)
		p.next, p.pushes = end, 0
		p.refill()
	}
}

// refill takes rows from the backlog once no others wait.
func (p *Port) refill() {
	if p.next == p.waiting.Len() && p.backlog.rows > 0 {
		p.waiting.Truncate(0)
		p.backlog.pop(p.waiting)
		p.next = 0
	}
}

// WaitsUntil returns the time of the earliest row that is waiting, or plan.Forever.
func (a *Aligner) WaitsUntil() int64 {
	earliest := int64(plan.Forever)
	for _, p := range a.ports {
		if p.Waiting() > 0 {
			earliest = min(earliest, p.waiting.Times[p.next])
		}
	}
	return earliest
}

// Bytes returns the memory of the rows that are waiting.
func (a *Aligner) Bytes() (total int64) {
	for _, p := range a.ports {
		total += BatchBytes(p.waiting) + p.backlog.batches.Bytes()
	}
	return total + a.sweep.bytes()
}

// BatchBytes estimates the memory of a batch that is kept.
func BatchBytes(b *vector.Batch) int64 {
	total := state.SizeOf(b.Times) + state.SizeOf(b.Weights) + state.SizeOf(b.Origins) + textBytes(b.Raw)
	for i := range b.Columns {
		v := &b.Columns[i]
		total += state.SizeOf(v.Ints) + textBytes(v.Texts) + state.SizeOf(v.Nulls)
	}
	return total
}

func textBytes(texts []string) int64 {
	return state.SizeOf(texts) + state.TextBytes(len(texts), func(i int) string { return texts[i] })
}

// Merge is the Aligned that passes all rows to one outlet.
type Merge struct{ *Outlet }

// Take implements Aligned.
func (m Merge) Take(_ int, b *vector.Batch, start, end int) {
	for start < end {
		stop := min(end, start+max(1, m.size-m.Batch.Len()))
		m.Batch.AppendRange(b, start, stop)
		m.Spill()
		start = stop
	}
}

// Gather implements Gatherer.
func (m Merge) Gather(b *vector.Batch, rows []int32) {
	for len(rows) > 0 {
		count := min(len(rows), max(1, m.size-m.Batch.Len()))
		m.Batch.AppendRows(b, rows[:count])
		m.Spill()
		rows = rows[count:]
	}
}
