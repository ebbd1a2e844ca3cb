package dataflow

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// order is how a query takes its rows.
type order uint8

const (
	byTime    order = iota // in order, so it waits for the progress of all its inputs
	byRow                  // each alone as it comes, with its own time
	byArrival              // as they come, at instants that a source.Arrivals gives them
)

// Ordering decides which streams of a script pass their rows on as they come, and how each query takes those.
type Ordering struct {
	*Endpoints
	recovery Recovery
	hubs     map[*plan.Stream]*source.Hub // that are read, or fed; what they are is settled
	isPushed func(*plan.Stream) bool      // so queries that are not known yet may read it

	endless, unordered map[*plan.Stream]bool
}

// NewOrdering returns that of a script which starts afresh.
func NewOrdering(p *Endpoints, hubs map[*plan.Stream]*source.Hub, isPushed func(*plan.Stream) bool) *Ordering {
	return &Ordering{p, afresh{}, hubs, isPushed, map[*plan.Stream]bool{}, map[*plan.Stream]bool{}}
}

// remembered keeps a deep script from costing more than its size.
func remembered(known map[*plan.Stream]bool, stream *plan.Stream, decide func() bool) bool {
	if _, ok := known[stream]; !ok {
		known[stream] = false // Replaced views can leave a cycle.
		known[stream] = decide()
	}
	return known[stream]
}

func (o *Ordering) isFedBy(stream *plan.Stream, holds func(*plan.Query) bool) bool {
	return slices.ContainsFunc(o.Script.Queries, func(q *plan.Query) bool { return q.Stream == stream && holds(q) })
}

func (o *Ordering) hasLiveSource(stream *plan.Stream) bool {
	return slices.ContainsFunc(o.sourcesOf(stream), o.IsLive) || o.takesClients(stream)
}

// takesClients reports whether a stream has its rows from a host that counts as a live source.
func (o *Ordering) takesClients(stream *plan.Stream) bool {
	return o.LiveInserts && o.isPushed(stream) && o.sourcesOf(stream) == nil && !o.isFedBy(stream, func(*plan.Query) bool { return true })
}

// OfHub returns the order of a stream's rows, for a new hub.
func (o *Ordering) OfHub(stream *plan.Stream) source.Order {
	isDirect := o.sourcesOf(stream) == nil && stream.Timing != plan.ByFeeders
	return source.Order{Endless: o.IsEndless(stream), Unordered: o.IsUnordered(stream), IsLive: o.takesClients(stream) || o.LiveInserts && isDirect && o.IsUnordered(stream)}
}

// isPrompt reports whether a query of an engine is to show each row as soon as its meaning allows, even one that waits in a hub,
// or whose instant is open. So it is for a view, and for what writes out the changes of a relation.
func (o *Ordering) isPrompt(q *plan.Query) bool {
	readsView := slices.ContainsFunc(q.Inputs, func(s *plan.Stream) bool { return s.IsView })
	isWanted := q.Stream != nil && q.Stream.IsView || q.GivesChanges() && (q.Subscribes || readsView)
	return isWanted && slices.ContainsFunc(q.Inputs, o.isPushed)
}

// IsEndless reports whether some of a stream's rows come from a source that never ends.
func (o *Ordering) IsEndless(stream *plan.Stream) bool {
	return remembered(o.endless, stream, func() bool {
		if hub := o.hubs[stream]; hub != nil {
			return hub.Endless
		}
		return o.hasLiveSource(stream) || o.isFedBy(stream, func(q *plan.Query) bool { return slices.ContainsFunc(q.Inputs, o.IsEndless) })
	})
}

// IsUnordered reports whether a stream passes its rows on as they come. See source.Stream.
func (o *Ordering) IsUnordered(stream *plan.Stream) bool {
	return remembered(o.unordered, stream, func() bool {
		switch hub := o.hubs[stream]; {
		case hub != nil:
			return hub.Unordered
		case o.recovery.WasUnordered(stream):
			return true
		case stream.HasLateness || stream.Changelog:
			return false
		case stream.Timing == plan.ByFeeders:
			return o.isFedBy(stream, func(q *plan.Query) bool { return o.orderOf(q) != byTime })
		}
		return stream.Timing == plan.ByField && (o.hasLiveSource(stream) || o.isFedBy(stream, func(q *plan.Query) bool {
			return o.orderOf(q) != byTime || !q.KeepsTime && slices.ContainsFunc(q.Inputs, o.IsEndless)
		}))
	})
}

func (o *Ordering) orderOf(q *plan.Query) order {
	switch hub := o.hubs[q.Stream]; {
	case q.ReadsOnce || !slices.ContainsFunc(q.Inputs, o.IsUnordered) && !o.isPrompt(q):
		return byTime
	case hub != nil && !q.GivesChanges() && !hub.Unordered && !q.Stream.HasLateness && (q.CarriesTime() || q.Stream.Timing == plan.ByFeeders): // Nothing else would sort its rows.
		return byTime
	case q.IsRowByRow():
		return byRow
	}
	// Its state has the instants of one kind or the other.
	if was, known := o.recovery.WasByArrival(q); known && was && q.IgnoresOrder() || !known && o.ignoresOrder(q) {
		return byArrival
	}
	return byTime
}

// ignoresOrder reports whether it matters neither to a query nor to any that reads its results at which instant a row is taken.
func (o *Ordering) ignoresOrder(q *plan.Query) bool {
	for pending, seen := []*plan.Query{q}, map[*plan.Stream]bool{nil: true}; len(pending) > 0; pending = pending[1:] {
		stream := pending[0].Stream
		if !pending[0].IgnoresOrder() || stream != nil && o.isPushed(stream) && !stream.IsView {
			return false
		} else if stream != nil && o.isPushed(stream) { // A view's instants are those at which rows have come.
			continue
		}
		if !seen[stream] {
			readers, _ := plan.Split(o.Script.Queries, func(reader *plan.Query) bool { return slices.Contains(reader.Inputs, stream) })
			seen[stream], pending = true, append(pending, readers...)
		}
	}
	return true
}
