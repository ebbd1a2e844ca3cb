package rewrite

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// markOneRowTables finds the tables of routines whose only insertion is of one row, once for each group.
func markOneRowTables(script *plan.Script) {
	inserts := map[*plan.Table][]*plan.Statement{}
	for _, statement := range script.Statements() {
		if statement.Action == plan.Insert && statement.Table.Owner != nil {
			inserts[statement.Table] = append(inserts[statement.Table], statement)
		}
	}
	for table, all := range inserts {
		r, only := table.Owner, all[0]
		table.OneRow = len(all) == 1 && table.Key == nil && givesAtMostOneRow(only.Query) &&
			slices.Contains(slices.Concat(r.Prepare, r.Initialize), only) &&
			!slices.Contains(slices.Concat(r.Iterate, r.Expire, r.Terminate), only)
	}
	script.Walk(func(n *plan.Node) {
		if scan, ok := n.Op.(*plan.TableScan); ok && scan.Indexed() && scan.Table.OneRow { // A REF is followed through an index.
			scan.Table.OneRow = false
		}
	})
}

func givesAtMostOneRow(n *plan.Node) bool {
	_, projects := n.Op.(*plan.Project)
	return n.AtMostOneRow() || projects && givesAtMostOneRow(n.Input())
}

// hoistGuard tests the conditions that read no row once, before any table is touched.
func hoistGuard(n *plan.Node) *plan.Node {
	filter, ok := n.Op.(*plan.Filter)
	if !ok || !n.Timeless || n.RunsBody {
		return nil
	}
	guard := &plan.Guard{}
	guard.Tests, _ = plan.Split(filter.Tests, func(test *plan.Expr) bool { return !plan.Reads(test).Touches(n.Columns) })
	if len(guard.Tests) == 0 {
		return nil
	}
	guard.Hints, guard.Tests = plan.Split(guard.Tests, mayFail)
	slices.SortStableFunc(guard.Tests, func(a, b *plan.Expr) int { return cmp.Compare(a.Size, b.Size) })
	_, others := plan.Split(filter.Tests, func(test *plan.Expr) bool { return slices.Contains(guard.Tests, test) })
	return n.New(guard, n.Input().Where(others...))
}

// guardExists adds to a correlated EXISTS the same test without its correlation, which must hold too
// and which hoistGuard then makes once instead of for each row.
func guardExists(n *plan.Node) *plan.Node {
	filter, ok := n.Op.(*plan.Filter)
	if !ok || !n.Timeless {
		return nil
	}
	for _, test := range filter.Tests {
		if test.Op != plan.Exists {
			continue
		}
		query := test.Query
		for _, projects := query.Op.(*plan.Project); projects; _, projects = query.Op.(*plan.Project) {
			query = query.Input()
		}
		inner, scan, ok := pair[*plan.Filter, *plan.TableScan](query)
		if !ok || !query.Free.Touches(n.Columns) {
			continue
		}
		indexed, _ := plan.Split(inner.Tests, func(test *plan.Expr) bool {
			fieldTest, ok := asFieldTest(test, scan)
			return ok && !test.MayFail && fieldTest.Value.Op != plan.Constant && !plan.Reads(test).Touches(n.Columns)
		})
		if len(indexed) == 1 {
			return n.Input().Where(append([]*plan.Expr{plan.NewExists(query.Input().Where(indexed...))}, filter.Tests...)...)
		}
	}
	return nil
}

// asFieldTest returns a test in the form that an index can answer, if it has one.
func asFieldTest(test *plan.Expr, scan *plan.TableScan) (plan.FieldTest, bool) {
	for i, column := range scan.Columns {
		comparison, value := compared(test, column)
		if value == nil || comparison == plan.NotEqual || comparison == plan.Same || value.RunsBody || plan.Reads(value).Touches(scan.Columns) {
			continue
		}
		if field := scan.Fields[i]; field >= 0 || field == plan.OIDField && comparison == plan.Equal {
			return plan.FieldTest{Field: field, Comparison: comparison, Value: value}, true
		}
	}
	return plan.FieldTest{}, false
}

// seekRows gives a table's scan the equalities of its filter, and the bounds on one other field.
func seekRows(n *plan.Node) *plan.Node {
	filter, scan, ok := pair[*plan.Filter, *plan.TableScan](n)
	if !ok || scan.Indexed() || !scan.Table.TakesIndexes() {
		return nil
	}
	seek := *scan
	isLow := func(t plan.FieldTest) bool { return t.Comparison >= plan.Greater }
	_, others := plan.Split(filter.Tests, func(test *plan.Expr) bool {
		t, ok := asFieldTest(test, scan)
		switch {
		case !ok:
			return false
		case t.Comparison == plan.Equal && !slices.ContainsFunc(seek.Keys, func(key plan.FieldTest) bool { return key.Field == t.Field }):
			seek.Keys = append(seek.Keys, t)
		case t.Comparison != plan.Equal && (len(seek.Range) == 0 || len(seek.Range) == 1 && seek.Range[0].Field == t.Field && isLow(seek.Range[0]) != isLow(t)):
			seek.Range = append(seek.Range, t)
		default:
			return false
		}
		return !test.MayFail
	})
	if !seek.Indexed() {
		return nil
	}
	slices.SortFunc(seek.Keys, func(a, b plan.FieldTest) int { return a.Field - b.Field })
	return n.Input().New(&seek, n.Input().Inputs...).Where(others...)
}

// lookUp returns the operators of a filter on a table's scan, if no index by equality could serve them.
func lookUp(n *plan.Node) (*plan.Filter, *plan.TableScan, bool) {
	filter, scan, ok := pair[*plan.Filter, *plan.TableScan](n)
	return filter, scan, ok && !scan.Indexed() && scan.Table.TakesIndexes() && len(n.Input().Inputs) == 0 && !n.RunsBody && !hasVaryingKey(filter.Tests, scan)
}

func hasVaryingKey(tests []*plan.Expr, scan *plan.TableScan) bool {
	return slices.ContainsFunc(tests, func(test *plan.Expr) bool {
		t, ok := asFieldTest(test, scan)
		return ok && t.Comparison == plan.Equal && t.Value.Op != plan.Constant
	})
}

// seekEither looks rows up by the key of each branch of an OR in turn, and puts them back in order.
func seekEither(n *plan.Node) *plan.Node {
	filter, scan, ok := lookUp(n)
	for i := 0; ok && i < len(filter.Tests) && len(scan.Table.BTree) == 0; i++ {
		branches := branchesOf(filter.Tests[i])
		if branches == nil || slices.ContainsFunc(branches, func(branch *plan.Expr) bool { return !hasVaryingKey(branch.Conjuncts(), scan) }) {
			continue
		}
		rows, seeks, failed := numbered(n.Input()), []*plan.Node(nil), []*plan.Expr(nil)
		for _, branch := range branches {
			seeks = append(seeks, rows.Where(slices.Concat(branch.Conjuncts(), failed)...))
			failed = append(failed, plan.NewTest(plan.Not, plan.NewCompare(branch, plan.Same, plan.NewConstant(types.Bool, types.FromBool(true)))))
		}
		sorted := n.New(&plan.Sort{Order: plan.Ascending(rows.Columns[len(n.Columns):])}, n.New(&plan.Union{Columns: rows.Columns}, seeks...))
		return sorted.Where(slices.Delete(slices.Clone(filter.Tests), i, i+1)...).Select(n.Columns)
	}
	return nil
}

// seekSpans serves a look-up such as "x BETWEEN low AND high", for which an index on either field leaves half of a table to be read.
func seekSpans(n *plan.Node) *plan.Node {
	filter, scan, ok := lookUp(n)
	if !ok || scan.Table.Owner != nil || len(scan.Table.BTree) > 0 {
		return nil
	}
	ends := make([]plan.FieldTest, 2)
	for _, test := range filter.Tests {
		if t, ok := asFieldTest(test, scan); ok && t.Comparison == plan.Equal {
			return nil
		} else if end := int(t.Comparison / plan.Greater); ok && !test.MayFail && !test.HasQuery && t.Value.Op != plan.Constant {
			if other := ends[1-end]; other.Value != nil && other.Field == t.Field {
				return nil
			}
			ends[end] = t
		}
	}
	if ends[0].Value == nil || ends[1].Value == nil {
		return nil
	}
	seek := *scan
	seek.Span = ends
	return n.With(n.Input().New(&seek))
}

// computeKey makes a column of an expression on a global table's row that a filter equates with a
// value that varies, so that indexRows can index it.
func computeKey(n *plan.Node) *plan.Node {
	filter, scan, ok := pair[*plan.Filter, *plan.TableScan](n)
	if !ok || scan.Table.Owner != nil || scan.Indexed() || n.RunsBody || hasVaryingKey(filter.Tests, scan) {
		return nil
	}
	for i, test := range filter.Tests {
		for side := 0; side < 2 && test.Op == plan.Compare && test.Comparison == plan.Equal && (i == 0 || runsEarly(test)); side++ {
			own, outer := test.Args[side], plan.Reads(test.Args[1-side])
			if readsOnly(own, n) && len(outer) > 0 && !outer.Touches(n.Columns) {
				key, tests := &plan.Column{Name: own.String(), Type: own.Type}, slices.Clone(filter.Tests)
				tests[i] = plan.NewCompare(key.Ref(), plan.Equal, test.Args[1-side])
				return n.Input().Extend(plan.Item{Column: key, Expr: own}).Where(tests...).Select(n.Columns)
			}
		}
	}
	return nil
}

// indexRows copies computed rows to a scratch table, where they are looked up by a key that varies,
// so that they are computed once and not for each look-up.
func indexRows(n *plan.Node) *plan.Node {
	filter, ok := n.Op.(*plan.Filter)
	if !ok || !n.Timeless || n.RunsBody || n.Input().AtMostOneRow() {
		return nil
	}
	input := n.Input()
	if _, scans := input.Op.(*plan.TableScan); scans {
		return nil
	}
	scan := scratchScan(n)
	if !slices.ContainsFunc(filter.Tests, func(test *plan.Expr) bool {
		t, ok := asFieldTest(test, scan)
		return ok && t.Comparison == plan.Equal && !input.Free.Covers(plan.Reads(t.Value))
	}) {
		return nil
	}
	return n.With(n.New(scan, input))
}

// scratchScan returns the scan of a new table with the columns of a filter.
func scratchScan(n *plan.Node) *plan.TableScan {
	scan := &plan.TableScan{Table: &plan.Table{Name: "subquery", Pos: n.Pos}, Columns: n.Columns}
	for i, column := range n.Columns {
		scan.Fields, scan.Table.Columns = append(scan.Fields, i), append(scan.Table.Columns, types.Column{Name: column.Name, Type: column.Type})
	}
	return scan
}

// keepTotals has a table keep aggregates up to date, in place of scanning for them.
func keepTotals(n *plan.Node) *plan.Node {
	op, scan, ok := pair[*plan.Aggregate, *plan.TableScan](n)
	if !ok || !op.Always || !scan.Table.TakesIndexes() || len(scan.Range) > 0 || n.Input().MayFail || len(n.Input().Inputs) > 0 ||
		slices.Contains(scan.Fields, plan.OIDField) ||
		slices.ContainsFunc(op.Calls, func(call plan.BuiltIn) bool { return call.Func.Ordered || call.Filter != nil }) {
		return nil
	}
	return n.New(&plan.Totals{Table: scan.Table, Fields: scan.Fields, Columns: scan.Columns, Keys: scan.Keys, Calls: op.Calls})
}

// seekFirst answers ORDER BY … LIMIT from an ordered index.
func seekFirst(n *plan.Node) *plan.Node {
	return seekInOrder(n, func(scan *plan.TableScan, _ plan.Order) bool { return len(scan.Range) == 0 && !n.MayFail })
}

func seekInOrder(n *plan.Node, fits func(*plan.TableScan, plan.Order) bool) *plan.Node {
	_, sort, ok := pair[*plan.Limit, *plan.Sort](n)
	if !ok {
		return nil
	}
	if input := scanInOrder(n.Input().Input(), sort.Order, fits); input != nil {
		return n.With(input)
	}
	return nil
}

func scanInOrder(n *plan.Node, order plan.Order, fits func(*plan.TableScan, plan.Order) bool) *plan.Node {
	switch op := n.Op.(type) {
	case *plan.Project, *plan.Filter, *plan.Guard:
		if input := scanInOrder(n.Input(), order, fits); input != nil && !slices.ContainsFunc(n.Exprs(), mayFail) {
			return n.With(input)
		}
	case *plan.TableScan:
		if !op.Table.TakesIndexes() || len(op.Order) > 0 || op.Span != nil || !op.Columns.Covers(order.Columns()) || !fits(op, order) {
			return nil
		}
		ordered := *op
		ordered.Order = plan.Map(order, func(key plan.SortKey) plan.FieldOrder {
			return plan.FieldOrder{Field: op.Fields[op.Columns.Index(key.Column)], Direction: key.Direction}
		})
		return n.New(&ordered, n.Inputs...)
	}
	return nil
}
