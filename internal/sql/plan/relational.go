package plan

import (
	"fmt"
	"strings"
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
	n.OneRow, n.Instant, n.Key = n.Input().OneRow, nil, make(Columns, len(n.Key))
	for _, item := range o.Items {
		if n.Input().Instant.Has(item.Expr.Column) {
			n.Instant = append(n.Instant, item.Column)
		}
		if at := n.Input().Key.Index(item.Expr.Column); at >= 0 {
			n.Key[at] = item.Column
		}
	}
}

func (o *Project) mapExprs(f func(*Expr) *Expr) Op {
	return &Project{Map(o.Items, func(item Item) Item { return Item{item.Column, f(item.Expr)} })}
}

func (o *Project) describe(p *printer, _ *Node) string {
	return "Project" + clause(" ", list(o.Items, func(item Item) string { return p.named(p.expr(item.Expr), item.Column) }))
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
type Number struct {
	Column    *Column
	Partition Columns // if any, only the order of rows that agree on them matters from here on
}

func (o *Number) derive(n *Node) { n.Columns = n.Columns.With(o.Column) }

func (o *Number) describe(p *printer, _ *Node) string {
	return "Number " + p.column(o.Column) + clause(" for each ", p.columns(o.Partition))
}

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
	AtEnd     bool    // see endsOnly
}

func (o *Rank) derive(n *Node) {
	n.Columns = n.Columns.With(o.Result)
	n.changes()
	n.endsOnly(o.AtEnd)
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
	return text + clause(" for each ", p.columns(o.Partition)) + clause(" by ", p.order(o.Order)) + atEnd(o.AtEnd)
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
