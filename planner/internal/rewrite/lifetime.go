package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/sql/plan"
)

// expireKeys gives a lifetime to the keys of groups, and of joins with changing inputs, where one column of the key is a time
// whose delay is known. A subquery with an interval join is made of those. It is only for a plan that has an interval
// join, since any other might have taken its rows out of order.
func (d *delays) expireKeys(root *plan.Node) *plan.Node {
	needsOrder := false
	root.Walk(func(n *plan.Node) {
		op, ok := n.Op.(*plan.Join)
		needsOrder = needsOrder || ok && op.Deadlines != [2]*plan.Moment{}
	})
	if !needsOrder {
		return nil
	}
	ofChanges := &delays{feeders: d.feeders, known: map[delayKey]delay{}, followsChanges: true}
	if expiring := once(root, ofChanges.withLifetime); expiring != root {
		return expiring
	}
	return nil
}

func (d *delays) withLifetime(n *plan.Node) *plan.Node {
	switch op := n.Op.(type) {
	case *plan.Aggregate:
		expiring := *op
		if expiring.Lifetime = shortest(plan.Map(op.Keys, func(key *plan.Column) delay { return d.of(n, key) })); expiring.Lifetime > 0 {
			return n.New(&expiring, n.Inputs...)
		}
	case *plan.Join:
		expiring := *op
		expiring.Lifetime = shortest(plan.Map(op.Keys, func(key plan.JoinKey) delay {
			return d.of(n.Inputs[0], key.Sides[0].Column).or(d.of(n.Inputs[1], key.Sides[1].Column))
		}))
		if expiring.Lifetime > 0 && !op.Probe && op.Deadlines == [2]*plan.Moment{} {
			return n.New(&expiring, n.Inputs...)
		}
	}
	return nil
}

// shortest returns the lifetime of a key whose columns have the given delays.
func shortest(delays []delay) plan.Lifetime {
	if delays = slices.DeleteFunc(delays, func(d delay) bool { return !d.isKnown }); len(delays) == 0 {
		return 0
	}
	return slices.Min(plan.Map(delays, func(d delay) plan.Lifetime { return plan.Lifetime(d.most - d.least + 1) }))
}

// ofChanging is the delay of all changes, and not only of insertions, in a relation whose rows may leave.
func (d *delays) ofChanging(n *plan.Node, at int) delay {
	c := n.Columns[at]
	switch op := n.Op.(type) {
	case *plan.Filter, *plan.Project, *plan.Union, *plan.Aggregate:
		return d.through(n, at)
	case *plan.Join:
		if op.Kind == plan.InnerJoin || op.Kind != plan.FullJoin && n.Input().Columns.Has(c) { // Any other may be NULL.
			return d.throughJoin(n, op, c)
		}
	}
	return delay{}
}

// keyDeadline returns the last instant at which the other side of a join can change under a row's key, or nil.
func (d *delays) keyDeadline(n *plan.Node, op *plan.Join, side int) *plan.Moment {
	for _, key := range op.Keys {
		if other := d.of(n.Inputs[1-side], key.Sides[1-side].Column); other.isKnown {
			return &plan.Moment{Expr: key.Sides[side], Offset: other.most}
		}
	}
	return nil
}
