package plan

import (
	"fmt"
	"strings"

	"github.com/streamsql/streamsql/internal/data/types"
)

// Filter keeps the rows for which each test, in turn, is true.
type Filter struct{ Tests []*Expr }

// Key returns an INT or a TEXT column that must have some value, or else nil. No test can fail on a row that lacks the value.
func (o *Filter) Key() (*Column, types.Value) {
	for _, test := range o.Tests {
		if test.MayFail {
			break
		} else if test.Op != Compare || test.Comparison != Equal {
			continue
		}
		for side, column := range test.Args {
			if value := test.Args[1-side]; column.Op == Ref && value.Op == Constant && !value.Value.Null && (column.Type == types.Int || column.Type == types.Text) {
				return column.Column, value.Value
			}
		}
	}
	return nil, types.Value{}
}

func (*Filter) derive(*Node) {}

func (o *Filter) mapExprs(f func(*Expr) *Expr) Op { return &Filter{Map(o.Tests, f)} }

func (o *Filter) describe(p *printer, _ *Node) string { return "Filter " + p.tests(o.Tests) }

func (o *Filter) prune(n *Node, need Columns) *Node { return n.readingInPassing(o, need) }

func (*Filter) retention(*Node) retention { return retention{bears: eachRowAlone} }

func (*Filter) partitioning(*Node) Partitioning { return rowByRow }

func (*Filter) lineage(*Node) Lineage { return Lineage{Passes: true, Times: SameTimes} }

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

func (o *Project) prune(n *Node, need Columns) *Node {
	var wanted ColumnSet
	wanted.Add(need...)
	items, _ := Split(o.Items, func(item Item) bool { return wanted.Has(item.Column) })
	return n.readingInPassing(&Project{items}, nil)
}

func (*Project) retention(*Node) retention { return retention{bears: eachRowAlone} }

func (*Project) partitioning(*Node) Partitioning { return rowByRow }

func (*Project) lineage(*Node) Lineage { return Lineage{Passes: true} }

// Union gives the rows of all of its inputs, which match by position. Within an instant, an
// earlier input's rows come first.
type Union struct {
	noExprs
	Columns Columns
}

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

func (*Union) prune(n *Node, need Columns) *Node {
	places := n.Columns.Indexes(need)
	return n.New(&Union{Columns: need}, Map(n.Inputs, func(input *Node) *Node {
		return input.exactly(Map(places, func(at int) *Column { return input.Columns[at] }))
	})...)
}

func (*Union) retention(*Node) retention { return retention{kind: "union", bears: eachRowAlone} }

func (*Union) partitioning(*Node) Partitioning {
	return Partitioning{Placement: Anywhere, Order: KeepsOrder}
}

func (*Union) lineage(*Node) Lineage { return Lineage{} }

// Repeat gives each row as many times as its column Count says.
type Repeat struct {
	noExprs
	Count *Column
}

func (*Repeat) derive(n *Node) {
	n.Keyed = false
	n.changes()
}

func (o *Repeat) describe(p *printer, _ *Node) string { return "Repeat " + p.column(o.Count) }

func (o *Repeat) prune(n *Node, need Columns) *Node { return n.reading(o, need.With(o.Count)) }

func (*Repeat) retention(*Node) retention { return retention{bears: eachRowAlone} }

func (*Repeat) partitioning(*Node) Partitioning { return rowByRow }

func (*Repeat) lineage(*Node) Lineage { return Lineage{Times: RevisedTimes} }

// Number adds a column that counts the rows of a stream or a table, so that their order survives
// a window or a sort.
type Number struct {
	noExprs
	Column    *Column
	Partition Columns // if any, only the order of rows that agree on them matters from here on
}

func (o *Number) derive(n *Node) { n.Columns = n.Columns.With(o.Column) }

func (o *Number) describe(p *printer, _ *Node) string {
	return "Number " + p.column(o.Column) + clause(" for each ", p.columns(o.Partition))
}

func (o *Number) prune(n *Node, need Columns) *Node {
	if !need.Has(o.Column) {
		return n.Input().atLeast(need)
	}
	return n.reading(&Number{Column: o.Column, Partition: o.Partition.Within(need)}, need)
}

func (*Number) retention(*Node) retention { return retention{kind: "number"} }

func (o *Number) partitioning(*Node) Partitioning {
	return Partitioning{Key: o.Partition, Order: NeedsOrder}
}

func (*Number) lineage(*Node) Lineage { return Lineage{Passes: true, Times: SameTimes} }

// Sort orders the rows of a table. It is stable.
type Sort struct {
	noExprs
	onTables
	Order Order
}

func (*Sort) derive(*Node) {}

func (o *Sort) describe(p *printer, _ *Node) string { return "Sort " + p.order(o.Order) }

func (o *Sort) prune(n *Node, need Columns) *Node {
	return n.reading(o, need.With(o.Order.Columns()...))
}

// Limit ends a stream or a table after Count rows.
type Limit struct {
	noExprs
	Count int64
}

func (o *Limit) derive(n *Node) {
	n.Bounded = true
	if o.Count <= 1 {
		n.unique(nil)
	}
}

func (o *Limit) describe(*printer, *Node) string { return fmt.Sprint("Limit ", o.Count) }

func (o *Limit) prune(n *Node, need Columns) *Node { return n.reading(o, need) }

func (*Limit) retention(*Node) retention { return retention{kind: "limit", bears: eachRowAlone} }

func (*Limit) partitioning(*Node) Partitioning { return Partitioning{Order: NeedsOrder} }

func (*Limit) lineage(*Node) Lineage { return Lineage{Begins: true, Passes: true, Times: SameTimes} }

// Values gives rows of expressions.
type Values struct {
	onTables
	Columns Columns
	Rows    [][]*Expr
}

func (o *Values) derive(n *Node) {
	n.Columns = o.Columns
	n.OneRow, n.Keyed = len(o.Rows) == 1, len(o.Rows) == 1
}

func (o *Values) mapExprs(f func(*Expr) *Expr) Op {
	return &Values{Columns: o.Columns, Rows: Map(o.Rows, func(row []*Expr) []*Expr { return Map(row, f) })}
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

func (o *Values) prune(n *Node, need Columns) *Node { return n.reading(o, need) }
