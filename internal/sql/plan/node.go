// Package plan is the typed form of a script: trees of operators, and what is known of each.
//
// One set of operators serves two evaluators. A node that reads only tables is Timeless, and
// package uda runs it row by row. Any other gives a relation that changes over time, and package
// exec runs it on batches of changes. Nodes and operators never change once built: a rewrite
// builds new ones, and may reach one node by several paths.
package plan

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
)

// Node is an operator applied to its inputs.
type Node struct {
	Op      Op
	Pos     diag.Pos // the clause that needs it
	Clause  int      // its id within the query, if it has state and the script has a Register
	Inputs  []*Node
	Columns Columns
	Free    Columns // parameters and columns of enclosing queries that it reads
	Effects
	Properties

	routines []*Routine
}

// Properties is what the planner knows of a node's output.
type Properties struct {
	Timeless bool              // it reads no stream
	Removal  aggregate.Removal // how rows leave
	Arrival  bool              // it only inserts, in an order that the language defines
	Bounded  bool              // the number of rows does not grow with the length of the input
	Instant  Columns           // columns that equal the instant at which their row is inserted
	Keyed    bool              // no two rows agree on Key
	Key      Columns
	OneRow   bool // there is always exactly one row
}

// InsertOnly reports whether rows never leave.
func (p Properties) InsertOnly() bool { return p.Removal == aggregate.Never }

// AtMostOneRow reports whether there is never a second row.
func (p Properties) AtMostOneRow() bool { return p.Keyed && len(p.Key) == 0 }

// New applies op to the inputs.
func New(pos diag.Pos, op Op, inputs ...*Node) *Node {
	n := &Node{Op: op, Pos: pos, Inputs: inputs, Effects: Effects{Size: 1}}
	n.Properties = Properties{Timeless: true, Arrival: true, Bounded: true}
	if len(inputs) > 0 {
		n.Columns, n.Properties = inputs[0].Columns, inputs[0].Properties
		n.OneRow = false
	}
	var free, given ColumnSet
	for _, input := range inputs {
		n.include(input.Effects)
		n.Timeless = n.Timeless && input.Timeless
		needs := input.Free
		if _, lateral := op.(*Join); lateral {
			needs = needs.Without(given.List)
		} else if recursive, ok := op.(*Recursive); ok {
			needs = needs.Without(Columns{recursive.Round})
		}
		free.Add(needs...)
		given.Add(input.Columns...)
	}
	exprs := n.Exprs()
	for _, e := range exprs {
		n.include(e.Effects)
	}
	op.derive(n)
	if len(inputs) == 0 {
		given.Add(n.Columns...)
	}
	free.Add(Reads(exprs...).Without(given.List)...)
	n.Free = free.List
	n.Instant = n.Instant.Within(n.Columns)
	n.Keyed = n.Keyed && n.Columns.Covers(n.Key)
	if !n.Keyed {
		n.Key = nil
	}
	if n.Timeless {
		n.Removal, n.Arrival, n.Bounded = aggregate.Never, true, true
	}
	return n
}

// New applies op to the inputs, to do some of the work of n's clause.
func (n *Node) New(op Op, inputs ...*Node) *Node {
	made := New(n.Pos, op, inputs...)
	made.Clause = n.Clause
	return made
}

// Input returns the first input.
func (n *Node) Input() *Node { return n.Inputs[0] }

// With returns n's operator applied to other inputs.
func (n *Node) With(inputs ...*Node) *Node {
	if slices.Equal(inputs, n.Inputs) {
		return n
	}
	return n.New(n.Op, inputs...)
}

// Exprs returns the expressions of n's operator.
func (n *Node) Exprs() (all []*Expr) {
	n.Op.mapExprs(func(e *Expr) *Expr {
		all = append(all, e)
		return e
	})
	return all
}

// Inflates reports whether an expression of n's operator does.
func (n *Node) Inflates() bool {
	return slices.ContainsFunc(n.Exprs(), func(e *Expr) bool { return e.Inflates })
}

// MapExprs returns n with f applied to each expression of its operator.
func (n *Node) MapExprs(f func(*Expr) *Expr) *Node {
	changed := false
	mapped := n.Op.mapExprs(func(e *Expr) *Expr {
		result := f(e)
		changed = changed || result != e
		return result
	})
	if !changed {
		return n
	}
	return n.New(mapped, n.Inputs...)
}

// Walk visits n and every node that it reaches, through subqueries too, parents first.
func (n *Node) Walk(visit func(*Node)) {
	visit(n)
	for _, input := range n.Inputs {
		input.Walk(visit)
	}
	for _, query := range n.Subqueries() {
		query.Walk(visit)
	}
}

// Subqueries returns the plans inside n's expressions.
func (n *Node) Subqueries() (all []*Node) {
	for _, e := range n.Exprs() {
		if e.HasQuery {
			e.Walk(func(part *Expr) {
				if part.Query != nil {
					all = append(all, part.Query)
				}
			})
		}
	}
	return all
}

// Routines returns the routines that n's own operator calls.
func (n *Node) Routines() []*Routine { return n.routines }

// Where returns the rows of n for which all of the tests are true.
func (n *Node) Where(tests ...*Expr) *Node {
	if len(tests) == 0 {
		return n
	}
	return n.New(&Filter{Tests: tests}, n)
}

// Select returns the given columns of n.
func (n *Node) Select(columns Columns) *Node {
	if slices.Equal(columns, n.Columns) {
		return n
	}
	return n.New(&Project{Items: Keep(columns)}, n)
}

// Extend returns n with computed columns added.
func (n *Node) Extend(items ...Item) *Node {
	if len(items) == 0 {
		return n
	}
	return n.New(&Project{Items: append(Keep(n.Columns), items...)}, n)
}

// changes records that rows may leave in any order.
func (n *Node) changes() { n.Removal, n.Arrival, n.Instant = aggregate.Anyhow, false, nil }

// endsOnly records, if it is so, that an operator gives no changes: it inserts the rows that it would
// be left with, at the last instant.
func (n *Node) endsOnly(atEnd bool) {
	if atEnd {
		n.changes()
		n.Removal = aggregate.Never
	}
}

func atEnd(is bool) string {
	if is {
		return ", at the end"
	}
	return ""
}

// stream records that the output is a stream, in order.
func (n *Node) stream() {
	n.Properties = Properties{Timeless: n.Timeless, Arrival: true}
}

// unique records that no two rows agree on key.
func (n *Node) unique(key Columns) { n.Keyed, n.Key = true, key }

// calls records that the operator runs a routine's body.
func (n *Node) calls(r *Routine) {
	n.routines, n.MayFail, n.RunsBody = append(n.routines, r), true, true
}
