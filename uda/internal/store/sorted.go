package store

import (
	"encoding/binary"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// sorting keeps each bucket in a tree, by order and then in scan order. It starts only when a search
// needs it, so an index whose buckets stay small never pays for it.
type sorting struct {
	order  []plan.FieldOrder
	sorted bool
	forest state.Forest
	key    []byte // scratch
}

func (x *Index) sortsBy(field int) bool {
	return x.sorted && (slices.Contains(x.table.Def.BTree, field) ||
		slices.ContainsFunc(x.order, func(key plan.FieldOrder) bool { return key.Field == field }))
}

// sort adds a row to its bucket's tree, or removes it.
func (x *Index) sort(row int32, weight int64) {
	if !x.sorted {
		return
	}
	t, key := x.table, x.key[:0]
	for _, by := range x.order {
		key = by.Append(key, t.Def.Field(by.Field).Type.Kind, t.Value(row, by.Field))
	}
	for _, field := range t.Def.BTree {
		key = state.AppendValue(key, t.Def.Columns[field].Type.Kind, t.Value(row, field))
	}
	x.key = binary.BigEndian.AppendUint32(state.AppendInt(key, t.oid(row)), uint32(row))
	b := x.buckets.At(int(*x.bucketOf.Peek(int(row))))
	x.forest.Add(&b.tree, x.key, weight)
	b.ends = [2]int32{}
}

func rowOf(key string) int32 { return int32(binary.BigEndian.Uint32([]byte(key[len(key)-4:]))) }

func (x *Index) startSorting() {
	if !x.sorted {
		x.sorted = true
		x.eachRow(func(row int32) { x.sort(row, 1) })
	}
}

// Ascend visits a bucket's rows in order until visit returns false, and reports whether it never did.
func (x *Index) Ascend(id int32, visit func(row int32) bool) bool {
	x.startSorting()
	return x.forest.Ascend(x.buckets.Peek(int(id)).tree, "", func(key string, _ int64) bool { return visit(rowOf(key)) })
}

// From is Ascend from a bound on the first field of the order, and up to its NULLs, which must come last.
func (x *Index) From(id int32, r *Range, start Bound, visit func(row int32) bool) (finished bool) {
	x.startSorting()
	r.from = x.order[0].Append(r.from[:0], r.Kind, start.Value)
	for i := 0; start.Strict && i <= len(x.table.Def.BTree); i++ {
		r.from = append(r.from, 0xff) // sorts after whatever follows an equal value
	}
	finished = true
	x.forest.Ascend(x.buckets.Peek(int(id)).tree, types.View(r.from), func(key string, _ int64) bool {
		if x.table.Value(rowOf(key), x.order[0].Field).Null {
			return false
		}
		finished = visit(rowOf(key))
		return finished
	})
	return finished
}

// Bound is one end of a Range.
type Bound struct {
	Set, Strict bool
	Value       types.Value // not NULL
}

// Range is some values of the one field that an index sorts by, ascending.
type Range struct {
	Kind      types.Kind
	Low, High Bound
	from      []byte // scratch
}

// above reports whether a field of a row is past the range, as NULL is.
func (r *Range) above(t *Table, row int32, field int) bool {
	at, high := int(row)*t.width+field, &r.High
	if t.isFlatWord(at) && high.Set && r.Kind.SortsAsInt() {
		return t.words.Flat[at] > high.Value.N || t.words.Flat[at] == high.Value.N && high.Strict
	} else if isNull := *t.forms.Peek(at) == null; isNull || !high.Set {
		return isNull
	}
	return types.Compare(r.Kind, t.Value(row, field), high.Value)+int(types.FromBool(high.Strict).N) > 0
}

// below reports whether a field of a row is before the range.
func (r *Range) below(t *Table, row int32, field int) bool {
	return r.Low.Set && types.Compare(r.Kind, t.Value(row, field), r.Low.Value)-int(types.FromBool(r.Low.Strict).N) < 0
}

// Misses reports whether the ends of a bucket show that it has no row in a range. Most searches, such
// as those for expired rows, find nothing.
func (x *Index) Misses(id int32, r *Range) bool {
	b, field := x.buckets.Peek(int(id)), x.order[0].Field
	return x.sorted && (r.above(x.table, x.end(b, 0), field) || r.Low.Set && r.below(x.table, x.end(b, 1), field))
}

// Search is like Ascend for the rows in a range, but visits them in no useful order.
func (x *Index) Search(id int32, r *Range, visit func(row int32) bool) bool {
	const largestScanned = 16
	t, field := x.table, x.order[0].Field
	if !x.sorted && x.buckets.Peek(int(id)).size <= largestScanned {
		for row := x.First(id); row >= 0; row = x.Next(row) {
			if !r.above(t, row, field) && !r.below(t, row, field) && !visit(row) {
				return false
			}
		}
		return true
	}
	x.startSorting()
	r.from = r.from[:0]
	if r.Low.Set {
		r.from = state.AppendValue(r.from, r.Kind, r.Low.Value)
	}
	for i := 0; r.Low.Set && r.Low.Strict && i <= len(t.Def.BTree); i++ {
		r.from = append(r.from, 0xff) // sorts after whatever follows an equal value
	}
	stopped := false
	x.forest.Ascend(x.buckets.Peek(int(id)).tree, types.View(r.from), func(key string, _ int64) bool {
		row := rowOf(key)
		if r.above(t, row, field) {
			return false
		}
		stopped = !visit(row)
		return !stopped
	})
	return !stopped
}

// end returns the first (0) or last (1) row of a bucket's tree.
func (x *Index) end(b *bucket, which int) int32 {
	if b.ends[which] == 0 {
		x.findEnd(b, which)
	}
	return b.ends[which] - 1
}

func (x *Index) findEnd(b *bucket, which int) {
	key, _ := x.forest.At(b.tree, int64(which)*int64(b.size-1))
	b.ends[which] = rowOf(key) + 1
}
