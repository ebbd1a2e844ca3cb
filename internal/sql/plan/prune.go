package plan

import "slices"

// Pruned returns n without the columns below it that nothing reads, so that they are never parsed,
// computed or kept.
func (n *Node) Pruned() *Node { return n.exactly(n.Columns) }

// atLeast returns n with at least those of the needed columns that it has.
func (n *Node) atLeast(need Columns) *Node { return n.Op.prune(n, n.Columns.Within(need)) }

// exactly returns n with just the given columns, in their order.
func (n *Node) exactly(columns Columns) *Node { return n.atLeast(columns).Select(columns) }

// narrowed returns n with those of the columns that it has. A stream gets no others, as its
// consumer may keep its rows.
func (n *Node) narrowed(need Columns) *Node {
	if n.Timeless {
		return n.atLeast(need)
	}
	return n.exactly(n.Columns.Within(need))
}

// replaced returns op in n's place with its subqueries pruned, and adds what its expressions read to reads.
func (n *Node) replaced(op Op, reads Columns) (*Node, Columns) {
	n = n.New(op, n.Inputs...).MapExprs(func(e *Expr) *Expr {
		return e.MapQueries(func(part *Expr) *Node {
			if part.Op == Exists {
				return part.Query.atLeast(nil)
			}
			return part.Query.Pruned()
		})
	})
	return n, reads.With(Reads(n.Exprs()...)...)
}

// reading returns op in n's place, over a first input that has only the given columns and those of op's
// expressions. Further inputs only mark instants, and get none.
func (n *Node) reading(op Op, reads Columns) *Node {
	n, reads = n.replaced(op, reads)
	inputs := slices.Clone(n.Inputs)
	for i, input := range inputs {
		inputs[i], reads = input.narrowed(reads), nil
	}
	return n.With(inputs...)
}

// readingInPassing is reading for an operator that keeps no rows, so that spare columns cost it nothing.
func (n *Node) readingInPassing(op Op, reads Columns) *Node {
	n, reads = n.replaced(op, reads)
	return n.With(n.Input().atLeast(reads))
}

// readingBoth is reading for an operator with two sides, of which the right may read the left.
func (n *Node) readingBoth(op Op, reads Columns) *Node {
	n, reads = n.replaced(op, reads)
	right := n.Inputs[1].narrowed(reads)
	return n.With(n.Input().narrowed(reads.With(right.Free...)), right)
}

// ifAmong returns c if it is one of the columns, and otherwise nil.
func (c *Column) ifAmong(columns Columns) *Column {
	if columns.Has(c) {
		return c
	}
	return nil
}

// neededFields returns the fields that the needed columns of a scan stand for.
func neededFields(n *Node, fields []int, need Columns) []int {
	return Map(n.Columns.Indexes(need), func(at int) int { return fields[at] })
}
