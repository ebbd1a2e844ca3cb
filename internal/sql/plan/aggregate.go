package plan

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
)

// BuiltIn is a call of a built-in aggregate.
type BuiltIn struct {
	Pos      diag.Pos // zero for a call that the planner made
	Func     *aggregate.Function
	Distinct bool
	Args     Columns // not always distinct
	Filter   *Column // may be nil
	Order    Order   // the order of rows, if Func depends on it
	Result   *Column
}

// Reads returns the columns of the input that the call needs.
func (c BuiltIn) Reads() Columns { return c.Order.Columns().With(c.Args...).With(c.Filter) }

func (c BuiltIn) describe(p *printer) string { return p.named(c.spelling(p), c.Result) }

func (c BuiltIn) spelling(p *printer) string {
	args := p.columns(c.Args)
	if c.Distinct {
		args = "DISTINCT " + args
	} else if args == "" {
		args = "*"
	}
	text := c.Func.Name + "(" + args + clause(" ORDER BY ", p.order(c.Order)) + ")"
	if c.Filter != nil {
		text += " FILTER (WHERE " + p.column(c.Filter) + ")"
	}
	return text
}

// keepsValues reports whether the call's state grows with the number of rows in a group.
func (c BuiltIn) keepsValues(insertOnly bool) bool {
	switch c.Func.Name {
	case "min", "max", "first_value", "last_value", "any_value", "arg_min", "arg_max", "approx_count_distinct":
		return !insertOnly
	}
	return c.Distinct || c.Func.Keeps || c.Func.Replays(insertOnly)
}

// unsaveable returns the calls whose state no checkpoint can hold, where rows leave in the given way.
func unsaveable(removal aggregate.Removal, calls ...BuiltIn) []BuiltIn {
	_, others := Split(calls, func(call BuiltIn) bool { return call.Func.Saves(removal) })
	return others
}

// Grouping is the part that all grouping operators share. They give the Keys, then the results.
type Grouping struct {
	Keys  Columns
	Calls []BuiltIn
}

// Results returns the columns of the calls.
func (g Grouping) Results() Columns { return Map(g.Calls, func(c BuiltIn) *Column { return c.Result }) }

// Reads returns the columns of the input that the keys and calls need.
func (g Grouping) Reads() Columns {
	set := ColumnSet{List: slices.Clone(g.Keys)}
	for _, call := range g.Calls {
		set.Add(call.Reads()...)
	}
	return set.List
}

// Safe reports whether no result can fail.
func (g Grouping) Safe() bool {
	return !slices.ContainsFunc(g.Calls, func(c BuiltIn) bool { return !c.Func.Safe })
}

// Halves splits the calls into those that give partial results and those that merge them, if all can be split.
func (g Grouping) Halves() (partial, merge Grouping, ok bool) {
	partial.Keys, merge.Keys = g.Keys, g.Keys
	for _, call := range g.Calls {
		if call.Func.Partial == types.Unknown {
			return partial, merge, false
		}
		half := call
		half.Result = &Column{Name: "partial " + call.Result.Name, Type: call.Func.Partial}
		partial.Calls = append(partial.Calls, half)
		merge.Calls = append(merge.Calls, BuiltIn{Pos: call.Pos, Func: call.Func, Args: Columns{half.Result}, Result: call.Result})
	}
	return partial, merge, true
}

// only returns g without the calls whose results are not needed.
func (g Grouping) only(need Columns) Grouping {
	g.Calls, _ = Split(g.Calls, func(call BuiltIn) bool { return need.Has(call.Result) })
	return g
}

func (g Grouping) deriveColumns(n *Node) {
	n.Columns = slices.Concat(g.Keys, g.Results())
	n.MayFail = n.MayFail || slices.ContainsFunc(g.Calls, func(c BuiltIn) bool {
		return !slices.Contains([]string{"count", "min", "max"}, c.Func.Name)
	})
}

func (g Grouping) spelling(p *printer) string {
	calls := list(g.Calls, func(c BuiltIn) string { return c.describe(p) })
	return clause(" ", calls) + clause(" by ", p.columns(g.Keys))
}

// Aggregate gives a row for each group that has rows. With no calls it is DISTINCT.
type Aggregate struct {
	noExprs
	Grouping
	Always bool // there are no keys, and there is a row even when the input is empty
	Merge  bool // each call's one argument is a partial result from a Pane
	AtEnd  bool // see endsOnly

	Lifetime Lifetime
}

func (o *Aggregate) derive(n *Node) {
	o.deriveColumns(n)
	n.unique(o.Keys)
	n.OneRow, n.Bounded = o.Always, n.Bounded || len(o.Keys) == 0
	n.Arrival = false
	if len(o.Calls) > 0 || o.Always || !n.InsertOnly() {
		n.changes()
	}
	n.endsOnly(o.AtEnd)
}

func (o *Aggregate) describe(p *printer, _ *Node) string {
	name := "Aggregate"
	switch {
	case o.Merge:
		name = "MergePanes"
	case o.Always:
		name = "AggregateAll"
	case len(o.Calls) == 0:
		name = "Distinct"
	}
	return name + o.spelling(p) + o.Lifetime.spelling(p) + atEnd(o.AtEnd)
}

func (o *Aggregate) prune(n *Node, need Columns) *Node {
	pruned := *o
	pruned.Grouping = o.only(need)
	return n.reading(&pruned, pruned.Reads())
}

func (o *Aggregate) retention(n *Node) retention {
	input := n.Input()
	r := retention{kind: "aggregate", bears: anyOrder, unsaveable: unsaveable(input.Removal, o.Calls...)}
	r.kept, r.grows = "one row"+forEach(o.Keys), !input.Bounded && len(o.Keys) > 0
	if slices.ContainsFunc(o.Calls, func(call BuiltIn) bool { return call.keepsValues(input.InsertOnly()) }) {
		r.kept, r.grows = "each group's values", !input.Bounded
	}
	return o.Lifetime.limit(r)
}

func (o *Aggregate) partitioning(*Node) Partitioning { return Partitioning{Key: o.Keys, Sharded: true} }

func (*Aggregate) lineage(*Node) Lineage { return Lineage{} }
