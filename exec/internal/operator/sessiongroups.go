package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	accumulate "github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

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
		s.Drop(s.badKey(fault, span.end, s.op.Keys, s.row[:len(s.place)]))
		return
	}
	s.Emit(s.row, span.end, 1, 0)
}

func (s *sessionGroups) Bytes() int64 { return s.keys.Bytes() + s.calls.Bytes() + s.open.bytes() }

func (s *sessionGroups) waitsUntil() int64 { return s.open.waitsUntil() }

func (s *sessionGroups) layout() layout {
	endOf := func(row string) int64 {
		r := checkpoint.ReadRow(row)
		r.Encoded(len(s.partition) + 1)
		return r.Int()
	}
	return layout{
		parts: []keyedPart{{name: "groups", input: grouped, endOf: endOf}}, keys: []plan.Columns{s.op.Window.Partition}, indexes: []*state.Index{&s.keys},
		results: len(s.op.Calls),
	}
}

func (s *sessionGroups) dropKeys() {
	s.keys, s.open = state.Index{}, openSessions{gap: s.open.gap}
	s.calls.ResetAll()
}

func (s *sessionGroups) save(to stateScope) {
	to.saveNumbers(&s.windows)
	w := to.Write("groups")
	for key := range to.Keys(&s.keys) {
		s.calls.Save(key, w.Encoded(s.keys.Key(key)).Int(s.open.spans[key].start).Int(s.open.spans[key].end))
		w.End()
	}
}

func (s *sessionGroups) restore(from stateScope) {
	from.restoreNumbers(&s.windows)
	insert := keyInserter(&s.keys, len(s.partition))
	for saved, r := range from.groups(from.readCalls(), s.op.Window.Partition) {
		key, _ := insert(saved)
		s.open.reopen(key, r.Int(), r.Int())
		s.calls.Restore(key, r)
	}
}
