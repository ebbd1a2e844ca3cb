package operator

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Adopt is Restore for a relation of which only the lower part is as it was saved, up to some aggregates. What lies above
// those starts empty, and is given their rows. The query must have no shards.
func (r Running) Adopt(from checkpoint.Scope, skipped bool) {
	q, saved := r.query, map[string]bool{}
	for steps := from.Read("operators"); steps.Next(); {
		saved[readStep(steps).Meaning] = true
	}
	var tops []*aggregate
	kept, seen := map[*plan.Node]bool{}, map[*plan.Node]bool{}
	var visit func(n *plan.Node, isKept bool, changed *plan.Node)
	visit = func(n *plan.Node, isKept bool, changed *plan.Node) {
		if n = cmp.Or(q.Twins[n], n); n.Timeless || seen[n] && kept[n] == isKept {
			return
		}
		if a, _ := q.aggregateOf(n); !isKept && a != nil && slices.ContainsFunc(q.steps(), func(s plan.Step) bool { return s.Node == n && saved[s.Meaning] }) {
			if isKept = true; slices.Contains(tops, a) {
				return
			}
			tops = append(tops, a)
		}
		if _, scans := n.Op.(*plan.Scan); seen[n] || scans && !isKept {
			refuse(changed, "%s has changed, or what it reads has", changed.Brief())
		} else if n.StateKind() != "" {
			changed = n
		}
		seen[n], kept[n] = true, isKept
		for _, input := range n.Inputs {
			visit(input, isKept, changed)
		}
	}
	visit(q.Root, false, q.Root)
	steps, _ := plan.Split(q.steps(), func(s plan.Step) bool { return kept[s.Node] })
	r.restore(from, steps, skipped)
	for _, each := range q.recalling {
		if kept[each.node] {
			each.restoreGiven(from)
		}
	}
	time := int64(plan.Forever)
	for _, a := range tops {
		time = min(time, plan.Later(a.Reached(), -1))
	}
	for _, a := range tops {
		give := func() { a.giveAgain(time) }
		if _, t := q.aggregateOf(a.node); t != nil {
			a.Repeat(func() { t.rework(give) })
		} else {
			a.Repeat(give)
		}
	}
	for n, s := range q.starts {
		if !kept[n] && slices.ContainsFunc(tops, func(a *aggregate) bool { return a.Reached() != plan.MinTime }) {
			s.begin(time)
		}
	}
}

// aggregateOf returns n's operator if that is an aggregate, and any tier under it.
func (q *query) aggregateOf(n *plan.Node) (_ *aggregate, under *tier) {
	for _, holder := range q.states[n] {
		if t, ok := holder.(*tiered); ok {
			holder, under = t.inner, t.tier
		}
		if a, ok := holder.(*aggregate); ok {
			return a, under
		}
	}
	return nil, nil
}

// giveAgain gives all of the aggregate's rows. What its open instant has done so far is among them, and is not given again.
func (a *aggregate) giveAgain(time int64) {
	a.remaining()
	d := &a.draft
	a.touched, a.changes, d.firstKey, d.firstResult = a.touched[:0], a.changes[:0], d.keyCount, d.resultCount
	a.tidy()
	a.giveAll(time)
}
