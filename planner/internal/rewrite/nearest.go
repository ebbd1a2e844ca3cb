package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/sql/plan"
)

// startsAt reports whether a test says where some order begins, and passes all rows from there up to the NULLs.
func startsAt(test plan.FieldTest, scan *plan.TableScan, order plan.Order) bool {
	at := scan.Columns.Index(order[0].Column)
	return len(order) == 1 && at >= 0 && scan.Fields[at] == test.Field && !test.Value.MayFail && !order[0].NullsFirst &&
		test.Comparison != plan.Equal && order[0].Descending == (test.Comparison < plan.Greater)
}

// indexNearest is indexRows for a look-up that has no key, and asks for the rows that are nearest to a value.
func indexNearest(n *plan.Node) *plan.Node {
	_, sort, ok := pair[*plan.Limit, *plan.Sort](n)
	if !ok || !n.Timeless || n.RunsBody {
		return nil
	}
	rows := n.Input().Input()
	filter, ok := rows.Op.(*plan.Filter)
	if !ok {
		return nil
	}
	if _, scans := rows.Input().Op.(*plan.TableScan); scans {
		return nil
	}
	scan := scratchScan(rows)
	if !slices.ContainsFunc(filter.Tests, func(test *plan.Expr) bool {
		t, ok := asFieldTest(test, scan)
		return ok && startsAt(t, scan, sort.Order) && !rows.Input().Free.Covers(plan.Reads(t.Value))
	}) {
		return nil
	}
	return n.With(n.Input().With(rows.With(rows.New(scan, rows.Input()))))
}

// seekNearest is seekFirst for a scan whose range starts that order.
func seekNearest(n *plan.Node) *plan.Node {
	return seekInOrder(n, func(scan *plan.TableScan, order plan.Order) bool {
		return len(scan.Range) == 1 && startsAt(scan.Range[0], scan, order)
	})
}
