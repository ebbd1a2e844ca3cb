package operator

import (
	"cmp"
	"slices"
	"strings"
	"unsafe"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// snapshot keeps a relation and gives all of it, sorted: at each reporting instant for RSTREAM, or
// once at the end.
type snapshot struct {
	*flow.Outlet
	query     *query
	op        *plan.ToStream
	reporters []*flow.Port

	in         []types.Value
	order, row *eval.Key
	rows       state.Bag // sealed entries: the sort key, then the row
	entry      []byte
	sorted     []countedEntry

	// When memory is short, the entries go to a sorter with their counts, where one may be many times.
	claim        *spill.Claim
	cold         *spill.Sorter
	distinct     int  // the entries that it had when they were last summed
	hasCancelled bool // some of those counts are negative
	unweighed    int

	next   int64 // the next instant to report, or plan.Forever
	latest int64 // the time of the last row of a reporter, or for a final report of any input
}

type countedEntry struct {
	prefix uint64
	entry  string
	count  int64
}

func (q *query) newSnapshot(n *plan.Node, op *plan.ToStream, out *flow.Outlet) *snapshot {
	scope := eval.NewScope()
	s := &snapshot{Outlet: out, query: q, op: op, in: scope.Row(n.Input().Columns), next: plan.Forever, latest: plan.MinTime}
	s.claim, s.cold = q.claim(n), q.room(n).NewSorter()
	s.order, s.row = scope.SortKey(op.Order), scope.Key(op.Visible)
	return s
}

func (s *snapshot) Take(input int, b *vector.Batch, start, end int) {
	for i := start; i < end; i++ {
		time := b.Times[i]
		if time > s.next {
			s.complete(time - 1)
		}
		if input == 0 {
			b.Load(i, s.in)
			s.entry = s.order.Append(s.entry[:0])
			keySize := len(s.entry)
			s.entry = state.Seal(s.row.Append(s.entry), keySize)
			s.add(s.entry, b.Weight(i))
		} else if s.next = time; s.op.Every > 0 {
			s.next = s.multipleAfter(time - 1)
		}
		if input > 0 || s.op.Mode == plan.Final {
			s.latest = time
		}
	}
}

func (s *snapshot) add(entry []byte, weight int64) {
	const weighEvery = 256
	s.rows.Add(entry, weight)
	if s.unweighed++; s.unweighed < weighEvery && !spill.Eager {
		return
	} else if s.unweighed = 0; !s.claim.MustYield(s.Bytes() - s.cold.Bytes()) {
		return
	}
	if s.evict(); s.cold.Len() > 4*s.distinct && s.hasCancelled {
		s.sumCold(func(string, int64) {})
	}
	s.claim.Weigh()
}

func (s *snapshot) evict() {
	var value []byte
	for entry, count := range s.rows.All() {
		value, s.hasCancelled = state.AppendInt(value[:0], count), s.hasCancelled || count < 0
		s.cold.Add(types.Bytes(entry), value)
	}
	s.rows, s.sorted = state.Bag{}, nil
}

// sumCold leaves each entry of the sorter there once, unless its counts cancel, and visits those in order.
func (s *snapshot) sumCold(visit func(entry string, count int64)) {
	old, last, total := s.cold, "", int64(0)
	s.cold = s.claim.NewSorter()
	var value []byte
	keep := func() {
		if total != 0 {
			value = state.AppendInt(value[:0], total)
			s.cold.Add(types.Bytes(last), value)
			visit(last, total)
		}
	}
	for entry, value := range old.Drain {
		if entry != last {
			keep()
			last, total = entry, 0
		}
		count, _ := state.DecodeInt(value)
		total += count
	}
	keep()
	s.distinct, s.hasCancelled = s.cold.Len(), false
}

func (s *snapshot) multipleAfter(t int64) int64 {
	return plan.Grid{Size: s.op.Every, Slide: s.op.Every}.Next(t)
}

func (s *snapshot) complete(through int64) {
	for s.next <= through && s.next != plan.Forever {
		time := s.next
		s.next = plan.Forever
		switch {
		case s.op.Every == 0:
			s.report(time)
		case time > s.lastMultiple():
		case s.rows.Len()+s.cold.Len() == 0: // A gap with nothing to report costs nothing.
			s.next = s.multipleAfter(through)
		default:
			s.report(time)
			s.next = s.multipleAfter(time)
		}
	}
}

// lastMultiple returns the last instant at which EVERY reports, once the inputs have ended.
func (s *snapshot) lastMultiple() int64 {
	last := s.multipleAfter(plan.Later(s.latest, -s.op.Lag))
	for _, reporter := range s.reporters {
		if !reporter.Exhausted() {
			return plan.Forever
		}
		last = max(last, plan.Later(reporter.Reached(), -1))
	}
	return last
}

func (s *snapshot) report(time int64) {
	give := func(entry string, count int64) {
		_, row := state.Unseal(entry)
		for range count {
			state.DecodeInto(row, s.Batch.Columns)
			s.Commit(time, 1, 0)
		}
	}
	if s.cold.Len() > 0 {
		s.evict()
		s.sumCold(give)
		return
	}
	s.sorted = slices.Grow(s.sorted[:0], s.rows.Len())
	for entry, count := range s.rows.All() {
		s.sorted = append(s.sorted, countedEntry{types.Prefix(entry), entry, count})
	}
	slices.SortFunc(s.sorted, func(a, b countedEntry) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return strings.Compare(a.entry, b.entry)
	})
	for _, e := range s.sorted {
		give(e.entry, e.count)
	}
	clear(s.sorted)
}

func (s *snapshot) Progress(t int64) {
	if s.op.Mode == plan.Final {
		t = s.query.LastInstant(t) // The end will give rows there.
	}
	s.Outlet.Progress(t)
}

func (s *snapshot) End(last int64) {
	s.complete(last)
	if s.op.Mode == plan.Final {
		s.report(max(s.latest, s.Reached()))
	}
	s.Outlet.End(last)
}

// Bytes includes the room that the next report will take.
func (s *snapshot) Bytes() int64 {
	return s.cold.Bytes() + s.rows.Bytes() + int64(max(cap(s.sorted), s.rows.Len()))*int64(unsafe.Sizeof(countedEntry{}))
}

func (s *snapshot) waitsUntil() int64 { return s.next }

// The columns that a snapshot is sorted by need not be among those that it keeps, so each row comes
// with its sort key.
func (s *snapshot) save(to stateScope) {
	to.saveNumbers(&s.next, &s.latest)
	write := func(w *checkpoint.Writer, c flow.Change) {
		key, row := state.Unseal(c.Row)
		w.Int(c.Weight).Text(key).Encoded(row).End()
	}
	to.saveEach("rows", func(add func(flow.Change)) {
		for entry, count := range s.rows.All() {
			add(flow.Change{Weight: count, Row: entry})
		}
	}, write)
	if s.cold.Len() == 0 {
		return
	}
	entries, release := s.cold.Frozen()
	to.Snapshot.Defer(release)
	to.WriteLater("rows", func(w *checkpoint.Writer) {
		for entry, value := range entries {
			count, _ := state.DecodeInt(value)
			write(w, flow.Change{Weight: count, Row: entry})
		}
	})
}

func (s *snapshot) restore(from stateScope) {
	from.restoreNumbers(&s.next, &s.latest)
	for r := from.fitColumns(from.Read("rows"), 2, from.stored.Results, from.own.Results, s.op.Visible); r.Next(); from.Poll() {
		count, key := r.Int(), r.Text()
		s.row.Decode(r.Rest())
		s.entry = state.Seal(s.row.Append(append(s.entry[:0], key...)), len(key))
		s.add(s.entry, count)
	}
}
