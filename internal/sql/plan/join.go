package plan

import (
	"fmt"
	"slices"
)

// JoinKind says what a join gives for each row on its left.
type JoinKind uint8

// The kinds of join.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	FullJoin
	SemiJoin // the row, if it has a match
	MarkJoin // the row, and whether it has a match
)

// Join pairs the rows for which the Keys agree and each test of On is true.
//
// A Timeless right side is run afresh for each row on the left, and may read that row's columns.
// Such a join is inner or left, and keeps no state.
type Join struct {
	Kind   JoinKind
	On     []*Expr
	Mark   *Column // of a MarkJoin
	Probe  bool    // Stream Mill's window join: only rows that arrive on the left give output
	Strict bool    // with Probe: they do not meet the right side's changes of their own instant

	Subquery bool // the right side is no item of FROM, but the one row of a subquery for each on the left

	Keys      []JoinKey
	Deadlines [2]*Moment // for each side, if set: the last instant at which a row can match
	Lifetime  Lifetime
}

// JoinKey is an equality that a join can hash on.
type JoinKey struct {
	Sides    [2]*Expr
	NullSafe bool
}

// Moment is an instant computed from a row: Expr plus Offset ticks.
type Moment struct {
	Expr   *Expr
	Offset int64
}

func (m Moment) mapExpr(f func(*Expr) *Expr) Moment { return Moment{f(m.Expr), m.Offset} }

func (o *Join) derive(n *Node) {
	left, right := n.Inputs[0], n.Inputs[1]
	switch o.Kind {
	case SemiJoin:
	case MarkJoin:
		n.Columns = left.Columns.With(o.Mark)
	default:
		n.Columns = slices.Concat(left.Columns, right.Columns)
		n.Keyed = left.Keyed && o.MatchesOnce(left, right) && o.Kind != FullJoin
	}
	switch {
	case right.Timeless || o.Probe:
	case left.InsertOnly() && right.InsertOnly() && (o.Kind == InnerJoin || o.Kind == SemiJoin):
		n.Arrival, n.Instant = false, nil
	default:
		n.changes()
	}
	n.Bounded = left.Bounded && (right.Bounded || o.Kind >= SemiJoin)
}

func (o *Join) mapExprs(f func(*Expr) *Expr) Op {
	mapped := *o
	mapped.On = Map(o.On, f)
	mapped.Keys = mapKeys(o.Keys, f)
	for side, deadline := range o.Deadlines {
		if deadline != nil {
			mapped.Deadlines[side] = new(deadline.mapExpr(f))
		}
	}
	return &mapped
}

func (o *Join) describe(p *printer, n *Node) string {
	name := [...]string{"", "Left", "Full", "Semi", "Mark"}[o.Kind]
	switch {
	case o.Probe:
		if name += "WindowJoin"; o.Strict {
			name += " with earlier instants"
		}
	case n.Inputs[1].Timeless && !n.Timeless:
		name += "Lookup"
	default:
		name += "Join"
	}
	if o.Mark != nil {
		name += " " + p.column(o.Mark)
	}
	name += p.keys(o.Keys) + clause(" on ", p.tests(o.On))
	for side, deadline := range o.Deadlines {
		if deadline != nil {
			name += fmt.Sprintf(", %s kept until %s", [...]string{"left", "right"}[side], p.moment(*deadline))
		}
	}
	return name + o.Lifetime.spelling(p)
}

func (o *Join) prune(n *Node, need Columns) *Node {
	if o.Kind == MarkJoin && !need.Has(o.Mark) {
		return n.Input().atLeast(need)
	}
	return n.readingBoth(o, need)
}

func (o *Join) retention(n *Node) retention {
	switch {
	case n.Inputs[1].Timeless:
		return retention{bears: eachRowAlone}
	case o.Probe:
		return retention{kind: "join", kept: "the frame's rows"}
	}
	grows := func(side int) bool { return !n.Inputs[side].Bounded && o.Deadlines[side] == nil }
	r := retention{kind: "join", kept: "the rows that can still match", grows: grows(0) || grows(1)}
	if o.Deadlines[0] == nil && o.Deadlines[1] == nil {
		r.bears = anyOrder
	}
	return o.Lifetime.limit(r)
}

func (o *Join) partitioning(n *Node) Partitioning {
	switch {
	case n.Inputs[1].Timeless:
		return rowByRow
	case o.Probe:
		return Partitioning{Placement: Together, Order: NeedsOrder}
	}
	return Partitioning{Pairs: ofRowsAlone(o.Keys), Sharded: true}
}

// KeyColumns returns, for each side, the keys that are plain columns on both; or nil.
func (o *Join) KeyColumns() []Columns { return Partitioning{Pairs: o.Keys}.KeyColumns() }

func (o *Join) lineage(n *Node) Lineage { return Lineage{Passes: o.Probe || n.Inputs[1].Timeless} }

// Threshold keeps the rows of its first input that pass the tests against the one row which its second
// has for their key. The tests compare Value, of the first, with Pivots, of the second; so when only
// those move, just the rows between their old and new places can change sides.
type Threshold struct {
	Keys   []JoinKey
	Tests  []*Expr
	Value  *Column
	Pivots Columns
}

func (*Threshold) derive(n *Node) { n.changes() }

func (o *Threshold) mapExprs(f func(*Expr) *Expr) Op {
	return &Threshold{mapKeys(o.Keys, f), Map(o.Tests, f), o.Value, o.Pivots}
}

func (o *Threshold) describe(p *printer, _ *Node) string {
	return "Threshold " + p.tests(o.Tests) + p.keys(o.Keys)
}

// prune has nothing to do, since this operator is made after the last pruning.
func (*Threshold) prune(n *Node, _ Columns) *Node { return n }

func (*Threshold) retention(n *Node) retention {
	r := keepsInput("threshold", n)
	r.bears = anyOrder
	return r
}

func (o *Threshold) partitioning(*Node) Partitioning { return Partitioning{Pairs: ofRowsAlone(o.Keys)} }

func (*Threshold) lineage(*Node) Lineage { return Lineage{} }

// ofRowsAlone returns the keys whose sides both depend on nothing but their row.
func ofRowsAlone(keys []JoinKey) []JoinKey {
	_, pure := Split(keys, func(key JoinKey) bool {
		return slices.ContainsFunc(key.Sides[:], func(e *Expr) bool { return e.HasNow || e.RunsBody })
	})
	return pure
}

func mapKeys(keys []JoinKey, f func(*Expr) *Expr) []JoinKey {
	return Map(keys, func(key JoinKey) JoinKey { return JoinKey{[2]*Expr{f(key.Sides[0]), f(key.Sides[1])}, key.NullSafe} })
}

func (p *printer) keys(keys []JoinKey) string {
	return clause(" by ", list(keys, func(key JoinKey) string {
		comparison := Equal
		if key.NullSafe {
			comparison = Same
		}
		return p.expr(NewCompare(key.Sides[0], comparison, key.Sides[1]))
	}))
}

// Pinned returns the tables that must not change under a query: a join tests each pair against them again when that is retracted.
func (q *Query) Pinned() (tables []*Table) {
	q.Root.Walk(func(n *Node) {
		if op, ok := n.Op.(*Join); ok && !op.Probe && !n.Inputs[1].Timeless && (!n.Inputs[0].InsertOnly() || !n.Inputs[1].InsertOnly()) {
			for _, subquery := range n.Subqueries() {
				tables = append(tables, subquery.Tables()...)
			}
		}
	})
	return tables
}

// TriesEveryPair reports whether n is a join of two streams or relations that has nothing to find a row's matches by.
func (n *Node) TriesEveryPair() bool {
	op, ok := n.Op.(*Join)
	return ok && len(op.Keys) == 0 && op.Deadlines == [2]*Moment{} && !n.Inputs[1].Timeless && !n.Inputs[0].AtMostOneRow() && !n.Inputs[1].AtMostOneRow()
}

// MatchesOnce reports whether a row on the left can match at most one on the right.
func (o *Join) MatchesOnce(left, right *Node) bool {
	equated := Columns(Map(o.Keys, func(key JoinKey) *Column { return key.Sides[1].Column }))
	for _, test := range o.On {
		for side := 0; side < 2 && test.Op == Compare && (test.Comparison == Equal || test.Comparison == Same); side++ {
			if left.Columns.Covers(Reads(test.Args[1-side])) {
				equated = append(equated, test.Args[side].Column)
			}
		}
	}
	return right.Keyed && equated.Covers(right.Key)
}
