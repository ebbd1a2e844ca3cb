package uda

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// builtInFrame adds the rows that enter to an accumulator, and removes those that leave.
type builtInFrame struct {
	*eval.Calls
	ofPeers []sharedResult // by partition
}

// sharedResult is the result that a partition's peers all get, and its count of rows when that was computed.
type sharedResult struct {
	value types.Value
	seen  int64
}

func (*builtInFrame) try(*frame, *partition) types.Value { return types.Null() }
func (b *builtInFrame) count(f *frame, weight int64)     { b.Add(f.partition, weight) }

func (b *builtInFrame) answer(f *frame, id int32) {
	if !f.Peers {
		f.returned = b.MustAppendResults(f.returned[:0], id)
		return
	}
	b.ofPeers = state.Extend(b.ofPeers, id)
	if seen := f.partitions[id].seen; b.ofPeers[id].seen != seen {
		b.ofPeers[id] = sharedResult{b.MustAppendResults(f.returned[:0], id)[0], seen}
	}
	f.returned = append(f.returned[:0], b.ofPeers[id].value)
}

func (b *builtInFrame) free(_ *frame, id int32) {
	if b.Reset(id); int(id) < len(b.ofPeers) {
		b.ofPeers[id] = sharedResult{}
	}
}

// lagFrame is lag. Its frame is cut to the distance, so the answer is the first row of a full frame.
type lagFrame struct {
	args      eval.Slots
	otherwise *types.Value
}

func (lagFrame) try(*frame, *partition) types.Value { return types.Null() }
func (lagFrame) count(*frame, int64)                {}
func (lagFrame) free(*frame, int32)                 {}

func (l lagFrame) answer(f *frame, id int32) {
	f.returned = append(f.returned[:0], *l.otherwise)
	if p := &f.partitions[id]; p.size > f.Lag {
		f.load(p.rows.First())
		f.returned[0] = *l.args[0]
	}
}

// rerunFrame runs a plain aggregate afresh over the frame.
type rerunFrame struct {
	run  *freshRun
	args eval.Slots
}

func (*rerunFrame) try(*frame, *partition) types.Value { return types.Null() }
func (*rerunFrame) count(*frame, int64)                {}
func (*rerunFrame) free(*frame, int32)                 {}

func (r *rerunFrame) answer(f *frame, id int32) {
	f.returned = f.returned[:0]
	r.run.begin()
	for entry, skip := f.partitions[id].rows.First(), f.leaving; entry >= 0; entry, skip = f.entries.Next(entry), skip-1 {
		if skip <= 0 {
			f.load(entry)
			r.run.next(r.args, &f.returned)
		}
	}
	r.run.end(&f.returned)
}

// onlyReportsAtEnd reports whether a run of r over one more row can be had by going on with the last
// run: it changes only its own tables, and returns rows only from a TERMINATE that changes nothing.
func onlyReportsAtEnd(r *plan.Routine) bool {
	return !slices.ContainsFunc(r.Terminate, func(s *plan.Statement) bool { return s.Action != plan.Return || s.Query.RunsBody }) &&
		!slices.ContainsFunc(plan.WithUpdates(slices.Concat(r.Prepare, r.Initialize, r.Iterate)...), func(s *plan.Statement) bool {
			touched := append(s.Query.Tables(), plan.Map(s.Assignments, func(a plan.Assignment) *plan.Table { return a.Table })...)
			return s.Query.RunsBody || slices.ContainsFunc(append(touched, s.Table), func(t *plan.Table) bool { return t == nil || t.Owner != r })
		})
}

// incrementalFrame keeps an instance for each partition: of a window aggregate, or of a plain one that
// onlyReportsAtEnd and from whose frame no row leaves.
type incrementalFrame struct {
	*routine
	args    eval.Slots
	latest  []types.Value
	ofPeers map[int32][]types.Value // by partition: what the instant's last row returned

	// A row whose EXPIRE has failed leaves without it the next time, or it would block all later rows.
	spoiled map[frameRow]bool
}

type frameRow struct {
	partition int32
	number    int64
}

func (f *frame) loaded() frameRow { return frameRow{f.partition, f.row[len(f.row)-1].N} }

func (w *incrementalFrame) leave(f *frame, instance, entry int32) {
	handle := f.load(entry)
	row, done := f.loaded(), false
	defer func() {
		if !done {
			w.spoiled[row] = true
		}
	}()
	w.evict(instance, handle, !w.spoiled[row], w.args, &w.latest)
	done = true
}

func (w *incrementalFrame) try(f *frame, p *partition) types.Value {
	w.latest = w.latest[:0]
	if f.first {
		p.instance = w.instances.New()
		w.run(prepare, p.instance, w.args, &w.latest)
	}
	handle := types.Null()
	if w.def.Incremental() {
		handle = w.admit(p.instance, w.args)
		for i, entry := int64(0), p.rows.First(); i < f.leaving; i, entry = i+1, f.entries.Next(entry) {
			w.leave(f, p.instance, entry)
		}
		f.loadCurrent(p)
	}
	w.feed(p.instance, f.first, w.args, &w.latest)
	return handle
}

func (w *incrementalFrame) count(f *frame, weight int64) {
	if weight < 0 {
		delete(w.spoiled, f.loaded())
	} else if f.Peers {
		w.ofPeers[f.partition] = append(w.ofPeers[f.partition][:0], w.latest...)
	}
}

func (w *incrementalFrame) answer(f *frame, id int32) {
	f.returned = f.returned[:0]
	switch {
	case !w.def.Incremental():
		w.finish(f.partitions[id].instance, &f.returned)
	case f.Peers:
		f.returned = append(f.returned, w.ofPeers[id]...)
	default:
		f.returned = append(f.returned, w.latest...)
	}
}

func (w *incrementalFrame) free(f *frame, id int32) {
	w.routine.free(f.partitions[id].instance)
	delete(w.ofPeers, id)
}
