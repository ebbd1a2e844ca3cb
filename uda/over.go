package uda

import (
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// frames implements tables.Frames.
type frames struct {
	all, withPeers, others []*frame
	results                []*results
	current                []int32 // the row's partition in each frame
	next                   step
	lookup                 state.Lookup

	// What a window aggregate's TERMINATE returns goes with its partition's last row.
	closing  *frame
	input    *eval.Key
	lastRows state.Heap
	lastOf   []int32 // by partition: an id in lastRows, plus 1
}

func (c *compiler) Frames(n *plan.Node, next step) tables.Frames { return c.frames(n, next) }

func (c *compiler) frames(n *plan.Node, next step) *frames {
	fs := &frames{next: next, lookup: state.Lookup{Sorts: true}, input: c.scope.Key(n.Input().Columns)}
	for _, call := range n.Op.(*plan.Over).Calls {
		f := c.frame(call)
		f.keyPlaces = n.Input().Columns.Indexes(call.Partition)
		fs.all, fs.results, fs.current = append(fs.all, f), append(fs.results, &f.results), append(fs.current, 0)
		if call.Closes() {
			fs.closing = f
		}
	}
	fs.withPeers, fs.others = plan.Split(fs.all, func(f *frame) bool { return f.Peers })
	return fs
}

func (fs *frames) Foresee(b *vector.Batch) {
	for _, f := range fs.all {
		ids := fs.lookup.Foresee(&f.keys, b, f.keyPlaces)
		state.Fetch(ids, f.partitions, func(p *partition) int32 { return p.rows.First() })
		f.entries.Fetch(ids)
	}
}

func (fs *frames) Admit(time int64) {
	for _, f := range fs.withPeers {
		f.try(time)
	}
	for _, f := range fs.withPeers {
		f.commit()
	}
}

func (fs *frames) Answer(time int64) {
	due := true
	for _, f := range fs.others {
		f.try(time)
		due = due && (f.partitions[f.partition].seen+1)%f.Slide == 0
	}
	// Bodies answer before the row is committed, as they may fail.
	for i, f := range fs.all {
		fs.current[i] = f.partition
		if f.Peers {
			fs.current[i] = f.keys.Find(f.key.Bytes())
		}
		if due && f.Routine != nil {
			f.function.answer(f, fs.current[i])
		}
	}
	for _, f := range fs.others {
		f.commit()
	}
	if fs.closing != nil {
		fs.keepLast(fs.current[0])
	}
	if !due {
		return
	}
	for i, f := range fs.all {
		if f.Routine == nil {
			f.function.answer(f, fs.current[i])
		}
	}
	crossProduct(fs.results, fs.next)
}

func (fs *frames) keepLast(id int32) {
	fs.lastOf = state.Extend(fs.lastOf, id)
	if fs.lastOf[id] > 0 {
		fs.lastRows.Free(fs.lastOf[id] - 1)
	}
	fs.lastOf[id] = fs.lastRows.Put(fs.input.Bytes()) + 1
}

func (fs *frames) Forget() {
	for _, f := range fs.all {
		f.forget()
	}
}

func (fs *frames) Finish() {
	f := fs.closing
	if f == nil {
		return
	}
	for id := f.byAge.First(); id >= 0; id = f.ages.Next(id) {
		f.returned = f.returned[:0]
		f.function.(*incrementalFrame).finish(f.partitions[id].instance, &f.returned)
		fs.input.Decode(fs.lastRows.Get(fs.lastOf[id] - 1))
		crossProduct(fs.results, fs.next)
	}
}

func (fs *frames) Bytes() int64 {
	total := fs.lastRows.Bytes() + state.SizeOf(fs.lastOf)
	for _, f := range fs.all {
		total += f.bytes()
	}
	return total
}

func (fs *frames) FreeAll() {
	for _, f := range fs.all {
		f.keys, f.partitions, f.byAge, f.ages, f.entries = state.Index{}, nil, state.List{}, state.Links{}, state.Rows{}
		if builtIn, ok := f.function.(*builtInFrame); ok {
			builtIn.ResetAll()
		}
	}
}

func (fs *frames) clear() {
	fs.Forget()
	for _, f := range fs.all {
		for !f.byAge.Empty() {
			f.free(f.byAge.First())
		}
	}
}
