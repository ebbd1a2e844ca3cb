package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	accumulate "github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// openSessions knows when each key will have been silent for the gap.
type openSessions struct {
	gap   int64
	spans []span     // by key
	byEnd state.List // the keys; the gap is fixed, so the least recently used ends first
	links state.Links
}

type span struct{ start, end int64 }

// extend notes a row of a key, which may be the first of its session.
func (s *openSessions) extend(key int32, first bool, time int64) {
	if first {
		s.spans = state.Extend(s.spans, key)
		s.spans[key].start = time
	} else {
		s.links.Remove(&s.byEnd, key)
	}
	s.spans[key].end = plan.Later(time, s.gap)
	s.links.Append(&s.byEnd, key)
}

// pop removes the key whose session ends first, or returns -1 if that is after the given instant.
func (s *openSessions) pop(through int64) int32 {
	key := s.byEnd.First()
	if key < 0 || s.spans[key].end > through {
		return -1
	}
	s.links.Remove(&s.byEnd, key)
	return key
}

func (s *openSessions) bytes() int64 { return state.SizeOf(s.spans) + s.links.Bytes() }

// sessions ends a window when its key has been silent for the gap.
type sessions struct {
	burst
	open openSessions
}

func (s *sessions) Push(b *vector.Batch) {
	s.begin(b)
	for i, time := range b.Times {
		s.complete(time)
		key, _, first := s.add(b, i)
		s.open.extend(key, first, time)
	}
}

func (s *sessions) complete(through int64) {
	for key := s.open.pop(through); key >= 0; key = s.open.pop(through) {
		s.emit(key, s.open.spans[key].start, s.open.spans[key].end, 0)
		s.forget(key)
	}
}

func (s *sessions) Bytes() int64 { return s.bytes() + s.open.bytes() }

// sessionGroups aggregates the rows of each session as they come, and gives a row when it ends.
type sessionGroups struct {
	*step
	op        *plan.Sessions
	partition []int // places among the input's columns
	lookup    state.Lookup
	kinds     []types.Kind // of the partition
	keys      state.Index
	calls     *eval.Calls
	open      openSessions
	windows   int64 // the number that have ended

	ended []types.Value // the bounds, number and partition of the session that is ending
	place []int         // of each key among those
	row   []types.Value
}

func (q *query) newSessionGroups(n *plan.Node, op *plan.Sessions, out *flow.Outlet) *sessionGroups {
	s, w := q.newStep(n, out), op.Window
	known := append(plan.Columns{w.Start, w.End, w.ID}, w.Partition...)
	return &sessionGroups{
		step: s, op: op, partition: n.Input().Columns.Indexes(w.Partition), kinds: w.Partition.Kinds(),
		calls: s.scope.Calls(op.Calls, accumulate.Never),
		open:  openSessions{gap: w.Range}, ended: make([]types.Value, len(known)), place: known.Indexes(op.Keys),
	}
}

func (s *sessionGroups) Push(b *vector.Batch) {
	s.lookup.Begin(&s.keys, b, s.partition)
	for i, time := range b.Times {
		s.complete(time)
		b.Load(i, s.in)
		key, first := s.lookup.Insert(i)
		s.open.extend(key, first, time)
		s.calls.Add(key, 1)
	}
}

func (s *sessionGroups) complete(through int64) {
	for key := s.open.pop(through); key >= 0; key = s.open.pop(through) {
		s.finish(key, s.open.spans[key])
		s.calls.Reset(key)
		s.keys.Delete(key)
	}
}

func (s *sessionGroups) finish(key int32, span span) {
	w := s.op.Window
	s.windows++
	if w.Start != nil {
		s.ended[0] = boundValue(w.Start, span.start)
	}
	if w.End != nil {
		s.ended[1] = boundValue(w.End, span.end)
	}
	s.ended[2].N = s.Unique(s.windows)
	state.DecodeRow(s.keys.Key(key), s.kinds, s.ended[3:])
	s.row = s.row[:0]
	for _, at := range s.place {
		s.row = append(s.row, s.ended[at])
	}
	var fault *eval.Fault
	if s.row, fault = s.calls.AppendResults(s.row, key); fault != nil {
		s.Drop(s.badRow(fault, span.end, clause("for the group ", s.op.Keys, s.row[:len(s.place)])))
		return
	}
	s.Emit(s.row, span.end, 1, 0)
}

func (s *sessionGroups) Bytes() int64 { return s.keys.Bytes() + s.calls.Bytes() + s.open.bytes() }
