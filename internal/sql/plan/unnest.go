package plan

import "fmt"

// Unnest gives a row for each position in some arrays, up to the end of the longest.
type Unnest struct {
	onTables
	Arrays []*Expr
	// Columns has the position, from 1, and then the element of each array. Where rows have no order of
	// arrival they are sorted by their columns, which so keeps that of the elements.
	Columns Columns
}

func (o *Unnest) derive(n *Node) {
	n.Columns = o.Columns
	n.unique(o.Columns[:1])
}

func (o *Unnest) mapExprs(f func(*Expr) *Expr) Op {
	return &Unnest{Arrays: Map(o.Arrays, f), Columns: o.Columns}
}

func (o *Unnest) describe(p *printer, _ *Node) string {
	return fmt.Sprintf("Unnest (%s) AS (%s)", list(o.Arrays, p.expr), p.columns(o.Columns))
}

func (o *Unnest) prune(n *Node, need Columns) *Node { return n.reading(o, need) }
