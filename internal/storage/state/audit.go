package state

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/invariants"
	"github.com/streamsql/streamsql/internal/data/types"
)

// These run only under the build tag "invariants". Those that visit a whole container are paced by its size.

func (p *IDs) audit() {
	last := p.free[len(p.free)-1]
	invariants.Assert(0 <= last && last < p.next, "an id is freed that was never handed out")
	if p.audits.Due(len(p.free)) {
		invariants.Assert(slices.Index(p.free, last) == len(p.free)-1, "an id is freed twice")
	}
}

func (h *Heap) auditFree(id int32) {
	invariants.Assert(h.places[id].chunk != freed, "a string is freed twice")
	if !h.audits.Due(len(h.places)) {
		return
	}
	count, size := 0, int64(0)
	for id := range h.All() {
		count, size = count+1, size+int64(h.places[id].size)
	}
	invariants.Assert(count == h.Len() && size == h.live, "a heap miscounts its strings")
}

func (x *Index) audit() {
	invariants.Assert(x.slots.count == x.Len(), "an index has not one slot for each key")
	if !x.audits.Due(len(x.words)) {
		return
	}
	for id := range x.All() {
		invariants.Assert(x.Find(types.Bytes(x.Key(id))) == id, "an index cannot find one of its keys")
	}
}

// audit checks that a list's links agree both ways, and that id is in it.
func (k *Links) audit(l List, id int32) {
	own := *k.links.Peek(int(id))
	invariants.Assert(*k.forward(&l, own.previous) == id+1 && *k.backward(&l, own.next) == id+1, "an id is not linked into its list")
	if !k.audits.Due(k.links.Len()) {
		return
	}
	previous, found := int32(-1), false
	for at := l.First(); at >= 0; previous, at = at, k.Next(at) {
		invariants.Assert(k.Previous(at) == previous, "the links of a list disagree")
		found = found || at == id
	}
	invariants.Assert(found, "an id is in another list")
}

func (f *Forest) audit(root Tree) {
	if root != 0 && f.audits.Due(int(f.nodes[root].distinct)) {
		f.auditBetween(root, 0, 0)
	}
}

// auditBetween checks a subtree whose keys must lie between those of two nodes. Node 0 sets no bound.
func (f *Forest) auditBetween(t, above, below Tree) {
	if t == 0 {
		return
	}
	n, key := f.nodes[t], f.key(t)
	low, high := f.nodes[n.child[0]], f.nodes[n.child[1]]
	invariants.Assert(n.count > 0, "a tree has lost more copies of a key than it had")
	invariants.Assert((above == 0 || f.key(above) < key) && (below == 0 || key < f.key(below)) && n.prefix == types.Prefix(key), "a tree's keys are out of order")
	invariants.Assert(n.priority >= max(low.priority, high.priority), "a tree's priorities are out of order")
	invariants.Assert(n.total == low.total+n.count+high.total && n.distinct == low.distinct+1+high.distinct, "a tree miscounts its entries")
	f.auditBetween(n.child[0], above, t)
	f.auditBetween(n.child[1], t, below)
}

func (t *Timers) audit() {
	if t.audits.Due(len(t.heap)) {
		for i := 1; i < len(t.heap); i++ {
			invariants.Assert(t.heap[(i-1)/2].before(t.heap[i]), "timers are out of order")
		}
	}
}
