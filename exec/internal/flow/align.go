package flow

import (
	"slices"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/state"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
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
	to      Aligned
	ports   []*Port
	open    int
	reached int64 // the most progress that any input has made
	last    int64
}

// Port is one input of an Aligner.
type Port struct {
	aligner  *Aligner
	waiting  *vector.Batch
	next     int // the first row that has not been passed on
	progress int64
	ended    bool
	resting  bool
}

// NewAligner returns an aligner with no inputs.
func NewAligner(to Aligned) *Aligner { return &Aligner{to: to, reached: plan.Dawn, last: plan.Forever} }

// Add adds an input after the others.
func (a *Aligner) Add(kinds []types.Kind) *Port { return a.Insert(len(a.ports), kinds) }

// Insert adds an input at a place. It must give no row before those already passed on.
func (a *Aligner) Insert(at int, kinds []types.Kind) *Port {
	a.ports = slices.Insert(a.ports, at, &Port{aligner: a, waiting: vector.NewBatch(kinds), progress: plan.Dawn})
	a.open++
	return a.ports[at]
}

// Remove takes away the input at a place, which has not ended and has no rows waiting.
func (a *Aligner) Remove(at int) {
	a.ports = slices.Delete(a.ports, at, at+1)
	a.open--
}

// Push implements Operator.
func (p *Port) Push(b *vector.Batch) {
	if p.next > p.waiting.Len()/2 {
		p.waiting.DropFirst(p.next)
		p.next = 0
	}
	p.waiting.AppendRange(b, 0, b.Len())
	p.progress, p.resting = b.Times[b.Len()-1], false
	p.aligner.drain()
}

// Progress implements Operator.
func (p *Port) Progress(t int64) {
	a := p.aligner
	p.progress, a.reached, p.resting = max(p.progress, t), max(a.reached, t), false
	a.to.Progress(a.drain())
}

// End implements Operator.
func (p *Port) End(last int64) {
	a := p.aligner
	// An input that ends for good, as under a LIMIT, does not undo another's stopping of the clock.
	p.ended, a.open = true, a.open-1
	if a.last == plan.Forever || last != plan.Forever && last > a.last {
		a.last = last
	}
	if progress := a.drain(); a.open > 0 {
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
	p.aligner.to.Progress(p.aligner.drain())
}

// Resting reports whether the input has not been used since Rest.
func (p *Port) Resting() bool { return p.resting }

// Exhausted reports whether the input has ended and all of its rows have been passed on.
func (p *Port) Exhausted() bool { return p.ended && p.Waiting() == 0 }

// Waiting returns the number of rows that have not been passed on.
func (p *Port) Waiting() int { return p.waiting.Len() - p.next }

// Reached returns the input's own progress.
func (p *Port) Reached() int64 { return p.progress }

// front returns the earliest time that the input may still pass on.
func (p *Port) front() int64 {
	if p.next < p.waiting.Len() {
		return p.waiting.Times[p.next]
	}
	return p.progress
}

// drain passes on every row that nothing can still precede, and returns the progress that this makes.
func (a *Aligner) drain() int64 {
	for {
		first, second := -1, -1
		for i, p := range a.ports {
			switch {
			case (p.ended || p.resting) && p.Waiting() == 0:
			case first < 0 || p.front() < a.ports[first].front():
				first, second = i, first
			case second < 0 || p.front() < a.ports[second].front():
				second = i
			}
		}
		if first < 0 {
			return a.reached
		}
		p := a.ports[first]
		times, start, through := p.waiting.Times, p.next, int64(plan.Forever)
		if start == len(times) {
			return p.progress
		}
		if second >= 0 {
			through = a.ports[second].front()
			if second < first {
				through--
			}
		}
		end := start + 1
		for end < len(times) && times[end] <= through {
			end++
		}
		a.to.Take(first, p.waiting, start, end)
		p.next = end
	}
}

// Bytes returns the memory of the rows that are waiting.
func (a *Aligner) Bytes() (total int64) {
	for _, p := range a.ports {
		total += BatchBytes(p.waiting)
	}
	return total
}

// BatchBytes estimates the memory of a batch that is kept, taking its first text as typical.
func BatchBytes(b *vector.Batch) int64 {
	total := state.SizeOf(b.Times) + state.SizeOf(b.Weights) + state.SizeOf(b.Origins) + state.SizeOf(b.Raw)
	for _, v := range b.Columns {
		total += state.SizeOf(v.Ints) + state.SizeOf(v.Texts) + state.SizeOf(v.Nulls)
		if len(v.Texts) > 0 {
			total += int64(len(v.Texts) * len(v.Texts[0]))
		}
	}
	return total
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
