package state

import (
	"strings"

	"github.com/streamsql/streamsql/internal/types"
)

// Tree is the root of a sorted bag of byte strings in a Forest. The zero Tree is empty.
type Tree int32

// Forest holds any number of Trees. They are treaps whose nodes count what is below them, so a bag
// costs nothing while empty and finds its k-th entry in logarithmic time.
type Forest struct {
	keys   Heap
	nodes  []node // by Tree, which is the key's id plus 1; nodes[0] stands for the empty tree
	random uint64
}

type node struct {
	child        [2]Tree
	priority     uint32
	distinct     int32
	count, total int64
}

// Add adds weight copies of key, or removes them if weight is negative.
func (f *Forest) Add(t *Tree, key []byte, weight int64) { *t = f.add(*t, key, weight) }

func (f *Forest) add(t Tree, key []byte, weight int64) Tree {
	if t == 0 {
		t = Tree(f.keys.Put(key) + 1)
		f.nodes = Extend(f.nodes, int32(t))
		f.random = f.random*6364136223846793005 + 1442695040888963407
		f.nodes[t] = node{priority: uint32(f.random>>32) | 1, distinct: 1, count: weight, total: weight}
		return t
	}
	order := strings.Compare(types.View(key), f.key(t))
	if order == 0 {
		if f.nodes[t].count += weight; f.nodes[t].count == 0 {
			f.keys.Free(int32(t) - 1)
			return f.join(f.nodes[t].child[0], f.nodes[t].child[1])
		}
		return f.recount(t)
	}
	side := (order + 1) / 2
	child := f.add(f.nodes[t].child[side], key, weight)
	if f.nodes[child].priority <= f.nodes[t].priority {
		f.nodes[t].child[side] = child
		return f.recount(t)
	}
	f.nodes[t].child[side] = f.nodes[child].child[1-side]
	f.nodes[child].child[1-side] = f.recount(t)
	return f.recount(child)
}

func (f *Forest) join(low, high Tree) Tree {
	switch {
	case low == 0 || high == 0:
		return low | high
	case f.nodes[low].priority > f.nodes[high].priority:
		f.nodes[low].child[1] = f.join(f.nodes[low].child[1], high)
		return f.recount(low)
	}
	f.nodes[high].child[0] = f.join(low, f.nodes[high].child[0])
	return f.recount(high)
}

func (f *Forest) recount(t Tree) Tree {
	n := &f.nodes[t]
	low, high := &f.nodes[n.child[0]], &f.nodes[n.child[1]]
	n.total, n.distinct = low.total+n.count+high.total, low.distinct+1+high.distinct
	return t
}

func (f *Forest) key(t Tree) string { return f.keys.Get(int32(t) - 1) }

// Total returns the number of entries, copies included.
func (f *Forest) Total(t Tree) int64 {
	if t == 0 {
		return 0
	}
	return f.nodes[t].total
}

// At returns the entry that has k entries before it, and the number of its copies.
// k must be less than the total.
func (f *Forest) At(t Tree, k int64) (key string, count int64) {
	for {
		n := &f.nodes[t]
		switch before := f.nodes[n.child[0]].total; {
		case k < before:
			t = n.child[0]
		case k < before+n.count:
			return f.key(t), n.count
		default:
			t, k = n.child[1], k-before-n.count
		}
	}
}

// Before counts the entries that are less than key, with and without their copies.
func (f *Forest) Before(t Tree, key string) (total, distinct int64) {
	for t != 0 {
		n := &f.nodes[t]
		if key <= f.key(t) {
			t = n.child[0]
			continue
		}
		low := &f.nodes[n.child[0]]
		total, distinct, t = total+low.total+n.count, distinct+int64(low.distinct)+1, n.child[1]
	}
	return total, distinct
}

// Ascend visits the entries from the first that is at least from, until visit returns false, and
// reports whether it never did. The tree must not change meanwhile.
func (f *Forest) Ascend(t Tree, from string, visit func(key string, count int64) bool) bool {
	for ; t != 0; t = f.nodes[t].child[1] {
		key := f.key(t)
		if key < from {
			continue
		}
		if !f.Ascend(f.nodes[t].child[0], from, visit) || !visit(key, f.nodes[t].count) {
			return false
		}
		from = ""
	}
	return true
}

// Clear empties a tree.
func (f *Forest) Clear(t *Tree) {
	if *t != 0 {
		f.Clear(&f.nodes[*t].child[0])
		f.Clear(&f.nodes[*t].child[1])
		f.keys.Free(int32(*t) - 1)
		*t = 0
	}
}

// Bytes returns the memory held.
func (f *Forest) Bytes() int64 { return f.keys.Bytes() + SizeOf(f.nodes) }
