package state

import (
	"cmp"
	"strings"

	"github.com/streamsql/streamsql/internal/base/invariants"
	"github.com/streamsql/streamsql/internal/data/types"
)

// Tree is the root of a sorted bag of byte strings in a Forest. The zero Tree is empty.
type Tree int32

// Forest holds any number of Trees. They are treaps whose nodes count what is below them, so a bag
// costs nothing while empty and finds its k-th entry in logarithmic time.
type Forest struct {
	audits invariants.Pacer
	keys   Heap
	nodes  []node // by Tree, which is the key's id plus 1; nodes[0] stands for the empty tree
	random uint64
	path   []turn // scratch
}

type node struct {
	child        [2]Tree
	priority     uint32
	distinct     int32
	count, total int64
	prefix       uint64 // of its key, which settles most comparisons without a visit to the heap
}

// Add adds weight copies of key, or removes them if weight is negative.
func (f *Forest) Add(root *Tree, key []byte, weight int64) {
	text, prefix := types.View(key), types.Prefix(types.View(key))
	f.path = f.path[:0]
	t := *root
	for t != 0 {
		n := &f.nodes[t]
		order := f.compare(text, prefix, t)
		n.total += weight
		if order == 0 {
			break
		}
		f.path = append(f.path, turn{t, (order + 1) / 2})
		t = n.child[(order+1)/2]
	}
	switch {
	case t == 0:
		f.insert(root, key, node{distinct: 1, count: weight, total: weight, prefix: prefix})
	case f.nodes[t].count+weight == 0:
		f.keys.Free(int32(t) - 1)
		f.link(root, f.join(f.nodes[t].child[0], f.nodes[t].child[1]), -1)
	default:
		f.nodes[t].count += weight
	}
	if invariants.Enabled {
		f.audit(*root)
	}
}

// turn is a step on the way down a tree.
type turn struct {
	from Tree
	side int
}

func (f *Forest) compare(key string, prefix uint64, t Tree) int {
	if other := f.nodes[t].prefix; prefix != other {
		return cmp.Compare(prefix, other)
	}
	return strings.Compare(key, f.key(t))
}

// insert puts a new node at the end of the path, and turns it upward to where its priority belongs.
func (f *Forest) insert(root *Tree, key []byte, n node) {
	f.random = f.random*6364136223846793005 + 1442695040888963407
	n.priority = uint32(f.random>>32) | 1
	t := Tree(f.keys.Put(key) + 1)
	f.nodes = Extend(f.nodes, int32(t))
	f.nodes[t] = n
	for last := len(f.path) - 1; last >= 0 && f.nodes[f.path[last].from].priority < n.priority; last-- {
		parent, side := f.path[last].from, f.path[last].side
		f.nodes[parent].child[side] = f.nodes[t].child[1-side]
		f.nodes[t].child[1-side] = f.recount(parent)
		f.path = f.path[:last]
	}
	f.link(root, f.recount(t), 1)
}

// link hangs a subtree at the end of the path, along which the number of keys has changed.
func (f *Forest) link(root *Tree, t Tree, change int32) {
	for _, step := range f.path {
		f.nodes[step.from].distinct += change
		root = &f.nodes[step.from].child[step.side]
	}
	*root = t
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
	if invariants.Enabled {
		invariants.Assert(0 <= k && k < f.Total(t), "a tree has no entry of this rank")
	}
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
	for prefix := types.Prefix(key); t != 0; {
		n := &f.nodes[t]
		if f.compare(key, prefix, t) <= 0 {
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

// Len returns the number of distinct entries in all trees.
func (f *Forest) Len() int { return f.keys.Len() }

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
