package source

import (
	"fmt"
	"sort"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Arrivals gives the rows for a query that ignores order new instants, in the order that they come in. All of its
// inputs share that one time, so none waits for another.
//
// A row that is newer than all before it begins an instant, and any other joins the open one. Settle completes
// that early, so instants may run ahead of the rows' times, and Shown takes them back.
type Arrivals struct {
	// Coalesces, if it is set, is asked whether rows may join the open instant whatever their times, since no one sees the results in between.
	Coalesces func() bool

	inputs          []*arrival
	instant, newest int64
	isOpen          bool      // some row has the instant
	since           time.Time // when Settle first saw it so
}

// NewArrivals returns one with no inputs.
func NewArrivals() *Arrivals { return &Arrivals{instant: plan.MinTime, newest: plan.MinTime} }

// StartAtZero opens an instant before any row has come.
func (a *Arrivals) StartAtZero() { a.instant, a.newest, a.isOpen = 0, 0, true }

// arrival is the operator that takes the rows of one input.
type arrival struct {
	*Arrivals
	stream *Stream
	out    *flow.Outlet
	commit *vector.Batch // the changes of a relation's open instant, which are passed on only as a whole; nil for a stream
	times  []int64
	view   vector.Batch
}

// Add returns the rows that a stream gives from, with their new instants.
func (a *Arrivals) Add(s *Stream, from *flow.Outlet) *flow.Outlet {
	in := &arrival{Arrivals: a, stream: s, out: flow.NewOutlet(s.Env, nil, 1)}
	if s.Changelog && !s.IsView { // A view's changes come whole.
		in.commit = vector.NewBatch(s.Kinds)
		s.Track(s.Pos, func() string { return "the open commit of " + s.Name }, func() int64 { return flow.BatchBytes(in.commit) })
	}
	a.inputs = append(a.inputs, in)
	from.Connect(in)
	return in.out
}

func (a *arrival) Push(b *vector.Batch) {
	if a.commit != nil {
		a.commit.AppendRange(b, 0, b.Len())
	} else {
		a.stamp(b, b.Len())
	}
}

// stamp passes on the first rows of a batch.
func (a *arrival) stamp(b *vector.Batch, count int) {
	a.times = a.times[:0]
	coalesces := a.Coalesces != nil && a.Coalesces()
	for _, at := range b.Times[:count] {
		if at > a.newest && coalesces && a.isOpen {
			a.newest = at
		} else if at > a.newest {
			if a.isOpen {
				a.instant++
			}
			a.instant, a.newest, a.since = max(a.instant, at), at, time.Time{}
		}
		a.isOpen, a.times = true, append(a.times, a.instant)
	}
	a.view.View(b, 0, count).Times = a.times
	a.out.Push(&a.view)
}

func (a *arrival) Progress(t int64) {
	if a.commit != nil {
		if count := sort.Search(a.commit.Len(), func(i int) bool { return a.commit.Times[i] >= t }); count > 0 {
			a.stamp(a.commit, count)
			a.commit.DropFirst(count)
		}
	}
	a.announce()
}

func (a *arrival) End(last int64) {
	a.Progress(plan.Forever)
	a.out.End(max(last, a.instant))
}

func (a *Arrivals) announce() {
	for _, in := range a.inputs {
		in.out.Progress(a.instant)
	}
}

// IsOpen reports whether some results wait for Settle.
func (a *Arrivals) IsOpen() bool { return a.isOpen }

// Settle completes the open instant, so that its results are given: at once if the inputs have paused, and otherwise
// when it has been open for long.
func (a *Arrivals) Settle(havePaused bool, now time.Time) {
	const longestOpen = time.Second
	switch {
	case !a.isOpen:
	case havePaused || !a.since.IsZero() && now.Sub(a.since) >= longestOpen:
		a.instant, a.isOpen, a.since = a.instant+1, false, time.Time{}
		a.announce()
	case a.since.IsZero():
		a.since = now
	}
}

// Shown returns the query's results with no instant beyond the newest row's time.
func (a *Arrivals) Shown(results *flow.Outlet) *flow.Outlet {
	s := &shown{Outlet: flow.NewOutlet(results.Env, nil, 1), arrivals: a}
	results.Connect(s)
	return s.Outlet
}

type shown struct {
	*flow.Outlet
	arrivals *Arrivals
	times    []int64
	view     vector.Batch
}

func (s *shown) Push(b *vector.Batch) {
	if newest := s.arrivals.newest; newest != plan.MinTime && b.Times[b.Len()-1] > newest {
		s.times = s.times[:0]
		for _, time := range b.Times {
			s.times = append(s.times, min(time, newest))
		}
		s.view = *b
		s.view.Times, b = s.times, &s.view
	}
	s.Outlet.Push(b)
}

func (s *shown) Progress(t int64) { s.Outlet.Progress(min(t, s.arrivals.newest)) }

// WasByArrival reports whether any Arrivals were saved in a scope.
func WasByArrival(from checkpoint.Scope) bool { return from.Read("numbers").Next() }

// Save implements Stateful.
func (a *Arrivals) Save(to checkpoint.Scope) {
	to.Write("numbers").Int(a.instant).Int(a.newest).Bool(a.isOpen).End()
	for i, in := range a.inputs {
		if in.commit != nil {
			flow.WriteBatch(to.Write(fmt.Sprint("commit", i+1)), in.commit, 0)
		}
	}
}

// Restore implements Stateful. It follows that of the streams.
func (a *Arrivals) Restore(from checkpoint.Scope) {
	if saved := from.Read("numbers"); saved.Next() {
		a.instant, a.newest, a.isOpen = saved.Int(), saved.Int(), saved.Bool()
	}
	for i, in := range a.inputs {
		if in.commit != nil {
			in.commit = in.stream.ReadRows(from.Read(fmt.Sprint("commit", i+1)), len(in.stream.Kinds))
		}
	}
}
