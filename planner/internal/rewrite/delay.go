package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// delay is the least and the most by which a row can be inserted after the time that one of its columns holds.
// A column whose delay is known is never NULL.
type delay struct {
	least, most int64
	isKnown     bool
}

func (d delay) or(e delay) delay {
	return delay{min(d.least, e.least), max(d.most, e.most), d.isKnown && e.isKnown}
}

func (d delay) plus(ticks int64) delay {
	const longest = 1 << 56
	return delay{d.least + ticks, d.most + ticks, d.isKnown && max(d.most, -d.least) < longest && -longest < ticks && ticks < longest}
}

// delays works them out. Feeders has the queries of the streams that nothing else can ever feed.
type delays struct {
	feeders map[*plan.Stream][]*plan.Query
	known   map[delayKey]delay

	followsChanges bool // a relation whose rows may leave has delays too
}

type delayKey struct {
	*plan.Node
	*plan.Column
}

func newDelays(script *plan.Script, isAlone bool) *delays {
	d := &delays{feeders: map[*plan.Stream][]*plan.Query{}, known: map[delayKey]delay{}}
	for _, q := range script.Queries {
		if isAlone && q.Stream != nil && q.Stream.Timing == plan.ByFeeders && !q.Stream.IsView {
			d.feeders[q.Stream] = append(d.feeders[q.Stream], q)
		}
	}
	return d
}

// boundJoin gives a join the deadlines that hashJoin cannot see: where a time has come through other operators or queries, or is
// tested by abs.
func (d *delays) boundJoin(n *plan.Node) *plan.Node {
	op, ok := n.Op.(*plan.Join)
	if !ok || op.Probe || n.Inputs[1].Timeless || !n.Inputs[0].InsertOnly() || !n.Inputs[1].InsertOnly() {
		return nil
	}
	bounded, tests := *op, withoutAbs(op.On)
	for _, key := range op.Keys {
		if !key.NullSafe {
			tests = append(tests, plan.NewCompare(key.Sides[0], plan.Equal, key.Sides[1]))
		}
	}
	for side, own := range n.Inputs {
		other := n.Inputs[1-side]
		for i := 0; i < len(other.Columns) && bounded.Deadlines[side] == nil; i++ {
			delay := d.of(other, other.Columns[i])
			if moment := plan.Deadline(tests, own, other.Columns[i:i+1]); delay.isKnown && moment != nil {
				bounded.Deadlines[side] = &plan.Moment{Expr: moment.Expr, Offset: plan.Later(moment.Offset, delay.most)}
			}
		}
	}
	if bounded.Deadlines == op.Deadlines {
		return nil
	}
	return n.New(&bounded, n.Inputs...)
}

// withoutAbs returns tests that the given ones imply, with two in place of each "abs(x) <= constant".
func withoutAbs(tests []*plan.Expr) (plain []*plan.Expr) {
	for _, test := range tests {
		plain = append(plain, test)
		for side := 0; side < 2 && test.Op == plan.Compare; side++ {
			abs, bound, comparison := test.Args[side], test.Args[1-side], [2]plan.Comparison{test.Comparison, test.Comparison.Mirrored()}[side]
			if abs.Op != plan.Call || abs.Func.Name != "abs" || bound.Op != plan.Constant || bound.Value.Null || bound.Value.N < 0 || bound.Value.S != "" ||
				comparison != plan.Less && comparison != plan.LessOrEqual {
				continue
			}
			opposite := types.Value{N: -bound.Value.N}
			if bound.Type == types.Double {
				opposite = types.FromFloat(-bound.Value.Float())
			}
			plain = append(plain, plan.NewCompare(abs.Args[0], comparison, bound), plan.NewCompare(abs.Args[0], comparison.Mirrored(), plan.NewConstant(bound.Type, opposite)))
		}
	}
	return plain
}

func (d *delays) of(n *plan.Node, c *plan.Column) delay {
	at := n.Columns.Index(c)
	switch {
	case at < 0 || n.Timeless || !n.InsertOnly() && !d.followsChanges:
		return delay{}
	case n.InsertOnly() && n.Instant.Has(c):
		return delay{isKnown: true}
	}
	key := delayKey{n, c}
	if _, ok := d.known[key]; !ok {
		if d.known[key] = (delay{}); n.InsertOnly() {
			d.known[key] = d.through(n, at)
		} else {
			d.known[key] = d.ofChanging(n, at)
		}
	}
	return d.known[key]
}

func (d *delays) through(n *plan.Node, at int) delay {
	switch op := n.Op.(type) {
	case *plan.Scan:
		return d.ofAll(plan.Map(d.feeders[op.Stream], func(q *plan.Query) *plan.Node { return q.Root }), op.Fields[at])
	case *plan.Union:
		return d.ofAll(n.Inputs, at)
	case *plan.Project:
		column, shift := plan.Shifted(op.Items[at].Expr)
		return d.of(n.Input(), column).plus(-shift)
	case *plan.Join:
		return d.throughJoin(n, op, n.Columns[at])
	case *plan.Aggregate:
		if d.followsChanges && !op.AtEnd {
			return d.of(n.Input(), n.Columns[at])
		}
	case *plan.ToStream:
		if op.Mode == plan.IStream {
			return d.of(n.Input(), n.Columns[at])
		}
	default:
		if n.Lineage().Times == plan.SameTimes {
			return d.of(n.Input(), n.Columns[at])
		}
	}
	return delay{}
}

func (d *delays) ofAll(inputs []*plan.Node, at int) (all delay) {
	for i, input := range inputs {
		if at >= len(input.Columns) {
			return delay{}
		} else if one := d.of(input, input.Columns[at]); i > 0 {
			all = all.or(one)
		} else {
			all = one
		}
	}
	return all
}

// throughJoin goes by the deadline of the column's side: a pair is given when its later row comes, which is by then.
func (d *delays) throughJoin(n *plan.Node, op *plan.Join, c *plan.Column) delay {
	side := slices.IndexFunc(n.Inputs, func(input *plan.Node) bool { return input.Columns.Has(c) })
	if side == 0 && (op.Probe || n.Inputs[1].Timeless) {
		return d.of(n.Input(), c)
	} else if side < 0 {
		return delay{}
	}
	own, deadline := d.of(n.Inputs[side], c), op.Deadlines[side]
	if deadline == nil && d.followsChanges {
		deadline = d.keyDeadline(n, op, side)
	}
	if deadline == nil {
		return delay{}
	}
	base, shift := plan.Shifted(deadline.Expr)
	ahead := delay{isKnown: true} // of the deadline's column, beyond c
	if base != c {
		ofBase := d.of(n.Inputs[side], base)
		ahead = delay{own.least - ofBase.most, own.most - ofBase.least, ofBase.isKnown}
	}
	last := ahead.plus(shift).plus(deadline.Offset)
	return delay{own.least, max(own.most, last.most), own.isKnown && last.isKnown}
}
