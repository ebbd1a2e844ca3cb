package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/aggregate"
)

// Filter keeps the rows for which each test, in turn, is true.
type Filter struct{ Tests []*Expr }

func (*Filter) derive(*Node) {}

func (o *Filter) mapExprs(f func(*Expr) *Expr) Op { return &Filter{Map(o.Tests, f)} }

func (o *Filter) describe(p *printer, _ *Node) string { return "Filter " + p.tests(o.Tests) }

// Item is a column and the expression that gives it.
type Item struct {
	Column *Column
	Expr   *Expr
}

// Keep returns items that pass the columns through.
func Keep(columns Columns) []Item {
	return Map(columns, func(c *Column) Item { return Item{c, c.Ref()} })
}

// Kept reports whether the item passes a column through.
func (i Item) Kept() bool { return i.Expr.Column == i.Column }

// Project computes a row from each row.
type Project struct{ Items []Item }

func (o *Project) derive(n *Node) {
	n.Columns = Map(o.Items, func(item Item) *Column { return item.Column })
	n.OneRow, n.Instant = n.Input().OneRow, nil
	for _, item := range o.Items {
		if n.Input().Instant.Has(item.Expr.Column) {
			n.Instant = append(n.Instant, item.Column)
		}
	}
}

func (o *Project) mapExprs(f func(*Expr) *Expr) Op {
	return &Project{Map(o.Items, func(item Item) Item { return Item{item.Column, f(item.Expr)} })}
}

func (o *Project) describe(p *printer, _ *Node) string {
	return "Project " + list(o.Items, func(item Item) string { return p.named(p.expr(item.Expr), item.Column) })
}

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
	Kind  JoinKind
	On    []*Expr
	Mark  *Column // of a MarkJoin
	Probe bool    // Stream Mill's window join: only rows that arrive on the left give output

	Keys      []JoinKey
	Deadlines [2]*Moment // for each side, if set: the last instant at which a row can match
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
		n.Keyed = left.Keyed && right.AtMostOneRow() && o.Kind != FullJoin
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
	mapped.Keys = Map(o.Keys, func(key JoinKey) JoinKey {
		return JoinKey{[2]*Expr{f(key.Sides[0]), f(key.Sides[1])}, key.NullSafe}
	})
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
		name += "WindowJoin"
	case n.Inputs[1].Timeless && !n.Timeless:
		name += "Lookup"
	default:
		name += "Join"
	}
	if o.Mark != nil {
		name += " " + p.column(o.Mark)
	}
	name += clause(" by ", list(o.Keys, func(key JoinKey) string {
		comparison := Equal
		if key.NullSafe {
			comparison = Same
		}
		return p.expr(NewCompare(key.Sides[0], comparison, key.Sides[1]))
	}))
	name += clause(" on ", p.tests(o.On))
	for side, deadline := range o.Deadlines {
		if deadline != nil {
			name += fmt.Sprintf(", %s kept until %s", [...]string{"left", "right"}[side], p.moment(*deadline))
		}
	}
	return name
}

// Union gives the rows of all of its inputs, which match by position. Within an instant, an
// earlier input's rows come first.
type Union struct{ Columns Columns }

func (o *Union) derive(n *Node) {
	n.Columns, n.Keyed, n.Instant = o.Columns, false, nil
	for _, input := range n.Inputs {
		n.Arrival, n.Bounded = n.Arrival && input.Arrival, n.Bounded && input.Bounded
		if !input.InsertOnly() {
			n.changes()
		}
	}
}

func (o *Union) describe(p *printer, _ *Node) string { return "Union " + p.columns(o.Columns) }

// Repeat gives each row as many times as its column Count says.
type Repeat struct{ Count *Column }

func (*Repeat) derive(n *Node) {
	n.Keyed = false
	n.changes()
}

func (o *Repeat) describe(p *printer, _ *Node) string { return "Repeat " + p.column(o.Count) }

// Number adds a column that counts the rows of a stream or a table, so that their order survives
// a window or a sort.
type Number struct{ Column *Column }

func (o *Number) derive(n *Node) { n.Columns = n.Columns.With(o.Column) }

func (o *Number) describe(p *printer, _ *Node) string { return "Number " + p.column(o.Column) }

// Sort orders the rows of a table. It is stable.
type Sort struct{ Order Order }

func (*Sort) derive(*Node) {}

func (o *Sort) describe(p *printer, _ *Node) string { return "Sort " + p.order(o.Order) }

// Limit ends a stream or a table after Count rows.
type Limit struct{ Count int64 }

func (o *Limit) derive(n *Node) {
	n.Bounded = true
	if o.Count <= 1 {
		n.unique(nil)
	}
}

func (o *Limit) describe(*printer, *Node) string { return fmt.Sprint("Limit ", o.Count) }

// Ranking is a ranking function.
type Ranking uint8

// The ranking functions.
const (
	RowNumber Ranking = iota
	RankWithGaps
	DenseRank
)

func (r Ranking) String() string { return [...]string{"row_number", "rank", "dense_rank"}[r] }

// NoLimit is the Limit of a Rank that keeps every row.
const NoLimit = Forever

// Rank ranks the rows of each partition, and keeps those ranked at most Limit.
type Rank struct {
	Ranking   Ranking
	Partition Columns
	Order     Order
	Limit     int64
	Result    *Column // nil if only the limit matters
}

func (o *Rank) derive(n *Node) {
	n.Columns = n.Columns.With(o.Result)
	n.changes()
	n.Bounded = n.Bounded || o.Limit != NoLimit && len(o.Partition) == 0
}

func (o *Rank) describe(p *printer, _ *Node) string {
	text := "Rank " + o.Ranking.String()
	if o.Result != nil {
		text = p.named(text, o.Result)
	}
	if o.Limit != NoLimit {
		text += fmt.Sprint(" <= ", o.Limit)
	}
	return text + clause(" for each ", p.columns(o.Partition)) + clause(" by ", p.order(o.Order))
}

// BuiltIn is a call of a built-in aggregate.
type BuiltIn struct {
	Func     *aggregate.Function
	Distinct bool
	Args     Columns // not always distinct
	Filter   *Column // may be nil
	Order    Order   // the order of rows, if Func depends on it
	Result   *Column
}

// Reads returns the columns of the input that the call needs.
func (c BuiltIn) Reads() Columns { return c.Order.Columns().With(c.Args...).With(c.Filter) }

func (c BuiltIn) describe(p *printer) string {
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
	return p.named(text, c.Result)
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

func (g Grouping) derive(n *Node) {
	n.Columns = slices.Concat(g.Keys, g.Results())
	n.MayFail = n.MayFail || slices.ContainsFunc(g.Calls, func(c BuiltIn) bool {
		return !slices.Contains([]string{"count", "min", "max"}, c.Func.Name)
	})
}

func (g Grouping) describe(p *printer, _ *Node) string {
	calls := list(g.Calls, func(c BuiltIn) string { return c.describe(p) })
	return clause(" ", calls) + clause(" by ", p.columns(g.Keys))
}

// Aggregate gives a row for each group that has rows. With no calls it is DISTINCT.
type Aggregate struct {
	Grouping
	Always bool // there are no keys, and there is a row even when the input is empty
	Merge  bool // each call's one argument is a partial result from a Pane
}

func (o *Aggregate) derive(n *Node) {
	o.Grouping.derive(n)
	n.unique(o.Keys)
	n.OneRow, n.Bounded = o.Always, n.Bounded || len(o.Keys) == 0
	n.Arrival = false
	if len(o.Calls) > 0 || o.Always || !n.InsertOnly() {
		n.changes()
	}
}

func (o *Aggregate) describe(p *printer, n *Node) string {
	name := "Aggregate"
	switch {
	case o.Merge:
		name = "MergePanes"
	case o.Always:
		name = "AggregateAll"
	case len(o.Calls) == 0:
		name = "Distinct"
	}
	return name + o.Grouping.describe(p, n)
}

// Values gives rows of expressions.
type Values struct {
	Columns Columns
	Rows    [][]*Expr
}

func (o *Values) derive(n *Node) {
	n.Columns = o.Columns
	n.OneRow, n.Keyed = len(o.Rows) == 1, len(o.Rows) == 1
}

func (o *Values) mapExprs(f func(*Expr) *Expr) Op {
	return &Values{o.Columns, Map(o.Rows, func(row []*Expr) []*Expr { return Map(row, f) })}
}

func (o *Values) describe(p *printer, _ *Node) string {
	const shown = 3
	rows, more := o.Rows, ""
	if len(rows) > shown && !p.exact {
		rows, more = rows[:shown], fmt.Sprintf(" and %d more", len(rows)-shown)
	}
	p.columns(o.Columns) // Numbers them, in a fingerprint.
	return strings.TrimSuffix("Values "+list(rows, func(row []*Expr) string { return "(" + list(row, p.expr) + ")" }), " ()") + more
}
