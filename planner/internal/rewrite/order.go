package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// product is a tree of inner joins, as its inputs and all of its tests.
type product struct {
	inputs  []*plan.Node
	tests   []*plan.Expr
	clauses []*plan.Node // its joins of two streams, whose state each has an id
}

func (p *product) add(n *plan.Node) {
	if join, ok := n.Op.(*plan.Join); ok && isPlainJoin(n, join) {
		p.add(n.Inputs[0])
		p.add(n.Inputs[1])
		if p.tests = append(p.tests, join.On...); !n.Inputs[1].Timeless {
			p.clauses = append(p.clauses, n)
		}
		return
	}
	p.inputs = append(p.inputs, n)
}

func isPlainJoin(n *plan.Node, op *plan.Join) bool {
	return op.Kind == plan.InnerJoin && !op.Probe && !op.Subquery && !n.Inputs[1].Free.Touches(n.Input().Columns)
}

// orderJoins joins next an input that some key links with those so far, wherever the order of FROM would make a cross product.
// Rows that are looked up in tables are sorted back into the order that they would have had.
func orderJoins(n *plan.Node) *plan.Node {
	var p product
	if filter, ok := n.Op.(*plan.Filter); ok {
		p.add(n.Input())
		p.tests = append(p.tests, filter.Tests...)
	} else {
		p.add(n)
	}
	if len(p.inputs) < 3 || n.RunsBody || p.inputs[0].Timeless != n.Timeless {
		return nil
	}
	order := p.linkedOrder(n.Free)
	if slices.IsSorted(order) {
		return nil
	}
	rows, rest := p.inputs[0], p.inputs[1:]
	if p.clauses == nil {
		var numbers plan.Columns
		for i, input := range rest {
			rest[i] = numbered(input)
			numbers = append(numbers, rest[i].Columns[len(input.Columns)])
		}
		known := slices.Concat(n.Free, rows.Columns)
		rows = rows.Where(p.takeTests(known)...)
		first := rest[order[0]].Where(p.takeTests(slices.Concat(known, rest[order[0]].Columns))...)
		rows = n.New(&plan.Join{}, rows, n.New(&plan.Sort{Order: plan.Ascending(numbers)}, p.join(n, known, first, order[1:])))
	} else {
		rows = p.join(n, n.Free, rows, order)
	}
	return rows.Where(p.tests...).Select(n.Columns)
}

// linkedOrder returns the places of the inputs after the first, among those.
func (p *product) linkedOrder(outer plan.Columns) (order []int) {
	var known plan.ColumnSet
	known.Add(slices.Concat(outer, p.inputs[0].Columns)...)
	var keys [][2]plan.Columns
	for _, test := range p.tests {
		if test.Op == plan.Compare && test.Comparison == plan.Equal && runsEarly(test) {
			if a, b := plan.Reads(test.Args[0]), plan.Reads(test.Args[1]); len(a) > 0 && len(b) > 0 {
				keys = append(keys, [2]plan.Columns{a, b}, [2]plan.Columns{b, a})
			}
		}
	}
	isLinked := func(i int) bool {
		input := p.inputs[i+1]
		return input.AtMostOneRow() || slices.ContainsFunc(keys, func(key [2]plan.Columns) bool {
			return input.Columns.Has(key[0][0]) && input.Columns.Covers(key[0]) && !slices.ContainsFunc(key[1], func(c *plan.Column) bool { return !known.Has(c) })
		})
	}
	left := make([]int, len(p.inputs)-1)
	for i := range left {
		left[i] = i
	}
	for len(left) > 0 {
		next := max(0, slices.IndexFunc(left, isLinked))
		known.Add(p.inputs[left[next]+1].Columns...)
		order, left = append(order, left[next]), slices.Delete(left, next, next+1)
	}
	return order
}

// takeTests removes those that can run once some columns are known.
func (p *product) takeTests(known plan.Columns) (taken []*plan.Expr) {
	taken, p.tests = plan.Split(p.tests, func(test *plan.Expr) bool { return runsEarly(test) && known.Covers(plan.Reads(test)) })
	return taken
}

func (p *product) join(n *plan.Node, outer plan.Columns, rows *plan.Node, order []int) *plan.Node {
	for _, i := range order {
		clause, input := n, p.inputs[i+1]
		if !input.Timeless {
			clause, p.clauses = p.clauses[0], p.clauses[1:]
		}
		rows = clause.New(&plan.Join{On: p.takeTests(slices.Concat(outer, rows.Columns, input.Columns))}, rows, input)
	}
	return rows
}

// numbered returns the rows of a plan on tables with one more column, which rises in their order.
func numbered(n *plan.Node) *plan.Node {
	if scan, ok := n.Op.(*plan.TableScan); ok && len(n.Inputs) == 0 && !scan.Indexed() && len(scan.Table.BTree) == 0 && scan.Table.TakesIndexes() {
		with, oid := *scan, scan.Table.Field(plan.OIDField)
		with.Fields = append(slices.Clip(scan.Fields), plan.OIDField)
		with.Columns = append(slices.Clip(scan.Columns), &plan.Column{Name: oid.Name, Type: oid.Type})
		return n.New(&with)
	}
	return n.New(&plan.Rank{Limit: plan.NoLimit, Result: &plan.Column{Name: "place", Type: types.Int}}, n)
}
