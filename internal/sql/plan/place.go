package plan

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// Place is a node as part of a query.
type Place struct {
	Query *Query
	Node  *Node
}

// Inputs returns the node's inputs and subqueries. A twin gives way to the node that does its work.
func (p Place) Inputs() []Place {
	return Map(slices.Concat(p.Node.Inputs, p.Node.Subqueries()), func(n *Node) Place { return Place{p.Query, cmp.Or(p.Query.Twins[n], n)} })
}

func (p Place) String() string {
	return diag.Escape((&printer{clock: p.Query.Clock}).operator(p.Node))
}
