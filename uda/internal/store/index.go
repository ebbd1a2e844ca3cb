package store

import (
	"hash/maphash"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Index divides each group's rows into buckets that agree on some fields, and finds a bucket by
// hashing. It can also keep each bucket sorted, and keep totals of it. A row with a NULL in one of
// the fields equals nothing, so it is in no bucket.
type Index struct {
	table  *Table
	fields []int
	seed   maphash.Seed
	salt   uint64

	oneWord bool // a key is no more than its first N

	withNulls bool // as an exception, NULL equals NULL

	slots    state.Slots
	ids      state.IDs
	buckets  state.Array[bucket]
	bucketOf state.Array[int32] // by row, or -1
	links    state.Links
	values   []types.Value // scratch

	sorting
	totals []*Total
}

type bucket struct {
	rows     state.List
	word     int64 // the N of its first field
	group    int32
	size     int32
	hash     uint32
	shuffled bool // its rows are not in the order of their age
	tree     state.Tree
	ends     [2]int32 // the first and last rows of the tree, each plus 1; 0 when not known. A page may lose them.
}

// Index returns the index on the fields, which can sort by order. It is built if there is none.
func (t *Table) Index(fields []int, order []plan.FieldOrder) *Index {
	for _, index := range t.indexes {
		if !index.withNulls && slices.Equal(index.fields, fields) && (order == nil || index.order == nil || slices.Equal(index.order, order)) {
			if order != nil {
				index.order = order
			}
			return index
		}
	}
	return t.addIndex(&Index{fields: fields, sorting: sorting{order: order}, oneWord: len(fields) == 1 && t.Def.Field(fields[0]).Type.Kind.SortsAsInt()})
}

// Identity builds an index that finds a row by all of its fields, NULLs too.
func (t *Table) Identity() *Index {
	index := &Index{withNulls: true}
	for field := range t.width {
		index.fields = append(index.fields, field)
	}
	return t.addIndex(index)
}

func (t *Table) addIndex(index *Index) *Index {
	index.table, index.seed = t, maphash.MakeSeed()
	index.salt = maphash.String(index.seed, "salt")
	t.indexes = append(t.indexes, index)
	t.pager.Add(&index.slots, &index.buckets, &index.bucketOf, &index.links)
	t.eachRow(func(row int32) {
		t.pager.Offer(int(unsafe.Sizeof(bucket{})))
		index.add(row)
	})
	return index
}

func (x *Index) hash(group int32, key []types.Value) uint32 {
	hash := x.salt + uint64(group)<<32
	for i := range key {
		word := uint64(key[i].N)
		if key[i].S != "" {
			word += maphash.String(x.seed, key[i].S)
		}
		high, low := bits.Mul64(hash^word, 0x9e3779b97f4a7c15)
		hash = high ^ low
	}
	return uint32(hash * 0x9e3779b97f4a7c15 >> 32)
}

// Find returns the bucket of a group's rows whose fields equal key, or -1.
func (x *Index) Find(group int32, key []types.Value) int32 {
	if len(key) > 0 {
		return x.probe(group, key)
	}
	if int(group) < x.buckets.Len() && x.buckets.Peek(int(group)).size > 0 {
		return group
	}
	return -1
}

func (x *Index) probe(group int32, key []types.Value) int32 {
	for probe := x.slots.Probe(x.hash(group, key)); ; {
		id := x.slots.Next(&probe)
		if id < 0 {
			if id = x.slots.NextInPages(&probe); id < 0 {
				return -1
			}
		}
		if b := x.buckets.Peek(int(id)); b.group == group && b.word == key[0].N && (x.oneWord && !key[0].Null || x.rowHas(b.rows.First(), key)) {
			return id
		}
	}
}

func (x *Index) rowHas(row int32, key []types.Value) bool {
	for i, field := range x.fields {
		if x.table.Value(row, field) != key[i] {
			return false
		}
	}
	return true
}

// First returns a bucket's oldest row.
func (x *Index) First(id int32) int32 {
	b := x.buckets.Peek(int(id))
	if b.shuffled {
		x.restoreOrder(x.buckets.At(int(id)))
	}
	return b.rows.First()
}

// Next returns the next oldest row of the same bucket, or -1.
func (x *Index) Next(row int32) int32 { return x.links.Next(row) }

func (x *Index) restoreOrder(b *bucket) {
	rows := make([]int32, 0, b.size)
	for row := b.rows.First(); row >= 0; row = x.links.Next(row) {
		rows = append(rows, row)
	}
	slices.SortFunc(rows, x.table.compareAge)
	b.rows, b.shuffled = state.List{}, false
	for _, row := range rows {
		x.links.Append(&b.rows, row)
	}
}

func (x *Index) read(row int32, fields []int) []types.Value {
	x.values = x.values[:0]
	for _, field := range fields {
		x.values = append(x.values, x.table.Value(row, field))
	}
	return x.values
}

func (x *Index) add(row int32) {
	x.bucketOf.Extend(int(row))
	key, group := x.read(row, x.fields), x.table.groupOf(row)
	if !x.withNulls && slices.Contains(key, types.Null()) {
		*x.bucketOf.At(int(row)) = -1
		return
	}
	id := x.Find(group, key)
	if id < 0 {
		id = x.newBucket(group, key)
	}
	b := x.buckets.At(int(id))
	b.shuffled = b.shuffled || b.size > 0 && x.table.compareAge(row, b.rows.Last()) < 0
	b.size++
	*x.bucketOf.At(int(row)) = id
	x.links.Append(&b.rows, row)
	x.summarize(row, 1)
}

// newBucket makes an empty bucket. In an index with no fields, a group's bucket has the group's id.
func (x *Index) newBucket(group int32, key []types.Value) int32 {
	id, b := group, bucket{group: group}
	if len(key) > 0 {
		id, b.word, b.hash = x.ids.New(), key[0].N, x.hash(group, key)
		x.slots.Add(b.hash, id)
	}
	x.buckets.Extend(int(id))
	*x.buckets.At(int(id)) = b
	return id
}

func (x *Index) remove(row int32) {
	id := *x.bucketOf.Peek(int(row))
	if id < 0 {
		return
	}
	x.summarize(row, -1)
	b := x.buckets.At(int(id))
	x.links.Remove(&b.rows, row)
	b.size--
	if b.size > 0 {
		return
	}
	for _, total := range x.totals {
		total.Reset(id)
	}
	if len(x.fields) > 0 {
		x.slots.Remove(b.hash, id)
		x.ids.Free(id)
	}
}

func (x *Index) summarize(row int32, weight int64) {
	x.sort(row, weight)
	for _, total := range x.totals {
		x.count(total, row, weight)
	}
}

// change is called with weight -1 before a field of a row is set, and with 1 after.
func (x *Index) change(row int32, field int, weight int64) {
	switch rekeys := slices.Contains(x.fields, field); {
	case rekeys && weight < 0:
		x.remove(row)
	case rekeys:
		x.add(row)
	case *x.bucketOf.Peek(int(row)) >= 0:
		if x.sortsBy(field) {
			x.sort(row, weight)
		}
		for _, total := range x.totals {
			if slices.Contains(total.fields, field) {
				x.count(total, row, weight)
			}
		}
	}
}

// Total is an aggregate of some fields, kept up to date for each bucket of an index.
type Total struct {
	aggregate.Accumulator
	function *aggregate.Function
	distinct bool
	fields   []int
}

// Total returns the total for a call whose arguments are the fields. It is built if there is none.
func (x *Index) Total(call plan.BuiltIn, fields []int) *Total {
	for _, total := range x.totals {
		if total.function.Name == call.Func.Name && total.distinct == call.Distinct && slices.Equal(total.fields, fields) {
			return total
		}
	}
	total := &Total{call.Func.New(aggregate.Anyhow), call.Func, call.Distinct, fields}
	x.totals = append(x.totals, total)
	x.eachRow(func(row int32) { x.count(total, row, 1) })
	return total
}

func (x *Index) count(total *Total, row int32, weight int64) {
	total.Add(*x.bucketOf.Peek(int(row)), x.read(row, total.fields), nil, weight)
}

func (x *Index) eachRow(visit func(row int32)) {
	x.table.eachRow(func(row int32) {
		if *x.bucketOf.Peek(int(row)) >= 0 {
			visit(row)
		}
	})
}

func (x *Index) bytes() int64 {
	total := x.slots.Bytes() + x.ids.Bytes() + x.buckets.Bytes() + x.bucketOf.Bytes() + x.links.Bytes() + x.forest.Bytes()
	for _, kept := range x.totals {
		total += kept.Bytes()
	}
	return total
}
