package plan

import (
	"strings"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/scalar"
)

// Series gives the values from a first to a last, by a step.
type Series struct {
	onTables
	Args   []*Expr          // those three
	Add    *scalar.Function // of a value and the step
	Column *Column
}

func (o *Series) derive(n *Node) {
	n.Columns = Columns{o.Column}
	step := o.Args[2]
	n.MayFail = n.MayFail || step.Op != Constant || step.Value == types.Value{}
}

func (o *Series) mapExprs(f func(*Expr) *Expr) Op {
	return &Series{Args: Map(o.Args, f), Add: o.Add, Column: o.Column}
}

func (o *Series) describe(p *printer, _ *Node) string {
	return p.named("Series ("+list(o.Args, p.expr)+")", o.Column)
}

func (o *Series) prune(n *Node, need Columns) *Node { return n.reading(o, need) }

// Recursive gives the rows of its first input. It then runs its second on the rows that it gave last, round after
// round, until there are none. The inputs match its Columns by position.
type Recursive struct {
	noExprs
	onTables
	Name     string
	Columns  Columns
	Distinct bool // a row that it has given before is dropped
	// Round has a new value in each round. It is free in the second input, so nothing that is computed from the
	// WorkingRows of one round is kept for the next.
	Round *Column
}

func (o *Recursive) derive(n *Node) { n.Columns, n.Keyed, n.MayFail = o.Columns, false, true }

func (o *Recursive) describe(p *printer, n *Node) string {
	operator := " UNION ALL "
	if o.Distinct {
		operator = " UNION "
	}
	text := "Recursive " + o.Name + " (" + p.columns(o.Columns) + ")"
	if p.exact {
		return text + p.columns(n.Inputs[0].Columns) + operator + p.columns(n.Inputs[1].Columns)
	}
	return text + " by" + strings.TrimSuffix(operator, " ")
}

func (*Recursive) prune(n *Node, _ Columns) *Node { return n.With(Map(n.Inputs, (*Node).Pruned)...) }

// WorkingRows gives the rows of the last round of a Recursive above it.
type WorkingRows struct {
	onTables
	Name    string
	Round   *Expr // reads that of the Recursive
	Columns Columns
}

func (o *WorkingRows) derive(n *Node) { n.Columns = o.Columns }

func (o *WorkingRows) mapExprs(f func(*Expr) *Expr) Op {
	return &WorkingRows{Name: o.Name, Round: f(o.Round), Columns: o.Columns}
}

func (o *WorkingRows) describe(p *printer, _ *Node) string {
	return "WorkingRows " + o.Name + " (" + p.columns(o.Columns) + ")"
}

func (*WorkingRows) prune(n *Node, _ Columns) *Node { return n }
