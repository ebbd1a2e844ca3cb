package uda

import (
	"iter"
	"strconv"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
	"github.com/streamsql/streamsql/uda/internal/store"
)

func framePart(i int) string { return "call#" + strconv.Itoa(i+1) }

func (fs *frames) Keys() []*state.Index {
	return plan.Map(fs.all, func(f *frame) *state.Index { return &f.keys })
}

// saved yields the partitions that a scope asks for. If that is all, the least recently used come first.
func (f *frame) saved(to checkpoint.Scope) iter.Seq[int32] {
	if to.OnlyChanged {
		return f.keys.Changed()
	}
	return func(yield func(int32) bool) {
		for id := f.byAge.First(); id >= 0 && yield(id); {
			id = f.ages.Next(id)
		}
	}
}

func (fs *frames) Save(to checkpoint.Scope) {
	for i, f := range fs.all {
		w := to.Write(framePart(i))
		for id := range f.saved(to) {
			f.save(id, w)
			if f == fs.closing {
				answered := int(id) < len(fs.lastOf) && fs.lastOf[id] > 0
				if w.Bool(answered); answered {
					w.Encoded(fs.lastRows.Get(fs.lastOf[id] - 1))
				}
			}
			w.End()
		}
	}
}

func (fs *frames) Restore(from checkpoint.Scope, owns func(key string) bool) {
	for i, f := range fs.all {
		for r := from.Read(framePart(i)); r.Next(); {
			if key := r.Encoded(f.key.Len()); !owns(key) {
				continue
			} else if id := f.restore(key, r); f == fs.closing && r.Bool() {
				fs.input.Decode(r.Rest())
				fs.keepLast(id)
			}
		}
	}
}

// save adds a partition to the current row.
func (f *frame) save(id int32, w *checkpoint.Writer) {
	p := &f.partitions[id]
	f.function.save(f, id, w.Encoded(f.keys.Key(id)).Int(p.seen).Int(p.time))
	w.Int(p.size)
	window := f.window()
	for entry := p.rows.First(); entry >= 0; entry = f.entries.Next(entry) {
		time, rest := state.DecodeInt(f.entries.Get(entry))
		handle, values := state.DecodeValue(rest, types.KindInt)
		if w.Int(time).Encoded(values); window != nil {
			w.Value(types.KindInt, oidOf(window.table(window.def.InWindow).Table, handle))
			w.Bool(len(window.spoiled) > 0 && window.spoiled[f.rowAt(id, values)])
		}
	}
}

// restore makes the partition that save wrote, as the one most recently used.
func (f *frame) restore(key string, r *checkpoint.Reader) int32 {
	id, _ := f.keys.Insert(types.Bytes(key))
	f.partitions = state.Extend(f.partitions, id)
	f.partitions[id] = partition{seen: r.Int(), time: r.Int(), instance: -1}
	f.ages.Append(&f.byAge, id)
	f.function.restore(f, id, r)
	p, window := &f.partitions[id], f.window()
	var handles handleFinder
	if window != nil {
		handles.table = window.table(window.def.InWindow).Table
		handles.row = handles.table.First(p.instance)
	}
	p.size = r.Int()
	for range p.size {
		time, values, handle := r.Int(), r.Encoded(f.rowKey.Len()), types.Null()
		if window != nil {
			if handle = handles.find(r.Value(types.KindInt)); r.Bool() {
				window.spoiled[f.rowAt(id, values)] = true
			}
		}
		f.buffer = append(state.AppendValue(state.AppendInt(f.buffer[:0], time), types.KindInt, handle), values...)
		f.entries.Push(&p.rows, f.buffer)
	}
	return id
}

// window returns the frame's function if that is a window aggregate, or else nil.
func (f *frame) window() *incrementalFrame {
	if w, ok := f.function.(*incrementalFrame); ok && w.def.Incremental() {
		return w
	}
	return nil
}

// rowAt names the row of a partition that has the encoded values.
func (f *frame) rowAt(id int32, values string) frameRow {
	f.rowKey.Decode(values)
	return frameRow{id, f.row[len(f.row)-1].N}
}

// oidOf returns the OID of the row that a handle names, 0 if it has been deleted, or NULL for NULL.
func oidOf(t *store.Table, handle types.Value) types.Value {
	if row := t.Row(handle); row >= 0 {
		return t.Value(row, plan.OIDField)
	}
	return types.Value{Null: handle.Null}
}

// handleFinder undoes oidOf, for OIDs that rise.
type handleFinder struct {
	table *store.Table
	row   int32
}

func (h *handleFinder) find(oid types.Value) types.Value {
	switch {
	case oid.Null:
		return oid
	case oid.N == 0:
		return types.Value{N: store.DeletedHandle}
	}
	for h.table.Value(h.row, plan.OIDField) != oid {
		h.row = h.table.Next(h.row)
	}
	return h.table.Value(h.row, plan.HandleField)
}

func (b *builtInFrame) save(_ *frame, id int32, w *checkpoint.Writer)    { b.Save(id, w) }
func (b *builtInFrame) restore(_ *frame, id int32, r *checkpoint.Reader) { b.Restore(id, r) }

func (lagFrame) save(*frame, int32, *checkpoint.Writer)    {}
func (lagFrame) restore(*frame, int32, *checkpoint.Reader) {}

func (*rerunFrame) save(*frame, int32, *checkpoint.Writer)    {}
func (*rerunFrame) restore(*frame, int32, *checkpoint.Reader) {}

func (w *incrementalFrame) save(f *frame, id int32, to *checkpoint.Writer) {
	w.routine.save(f.partitions[id].instance, to)
	to.Int(int64(len(w.ofPeers[id])))
	for i, value := range w.ofPeers[id] {
		to.Value(f.Results[i%len(f.Results)].Type.Kind, value)
	}
}

func (w *incrementalFrame) restore(f *frame, id int32, r *checkpoint.Reader) {
	f.partitions[id].instance = w.routine.restore(r)
	for i := range int(r.Int()) {
		w.ofPeers[id] = append(w.ofPeers[id], r.Value(f.Results[i%len(f.Results)].Type.Kind))
	}
}
