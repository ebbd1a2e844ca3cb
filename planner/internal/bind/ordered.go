package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// withinGroup makes the sort key of an ordered-set aggregate its first argument, and reports whether that is DESC.
// For any other aggregate, WITHIN GROUP is a spelling of ORDER BY.
func (s *scope) withinGroup(c *call) (descending bool) {
	e := c.source
	if !e.WithinGroup || s.hosted(e) != nil || !aggregate.IsOrderedSet(e.Name.Key()) {
		return false
	}
	given := "0.95"
	if e.Name.Key() == "mode" {
		given = ""
	}
	if len(e.OrderBy) != 1 || len(e.Args) != min(len(given), 1) || e.Distinct {
		panic(diag.Errorf(e.Pos, "%s takes its values from one sort key, without DISTINCT", e.Name.Text).
			WithHint("write %s(%s) WITHIN GROUP (ORDER BY x)", e.Name.Text, given))
	}
	c.args = slices.Insert(c.args, 0, s.expr(e.OrderBy[0].Expr))
	return e.OrderBy[0].Descending
}

// sharedOrder takes from the calls of aggregates written in SQL their ORDER BY. One operator feeds them all, row by row.
func sharedOrder(pos diag.Pos, users []plan.UserCall, canSort bool) (order plan.Order, _ []plan.UserCall) {
	users = slices.Clone(users) // Each grouping set is given the same calls.
	for i, user := range users {
		switch {
		case len(user.Order) > 0 && !canSort:
			panic(diag.Errorf(pos, "%s cannot sort the rows of a stream with no window, which has no end", user.Routine.Name).
				WithHint("give the stream a window, or leave out ORDER BY to take rows as they arrive"))
		case i > 0 && !slices.Equal(user.Order, order):
			panic(diag.Errorf(pos, "the aggregates written in SQL here are fed together, but differ in ORDER BY").
				WithHint("give all the same ORDER BY, or call them in separate subqueries"))
		}
		order, users[i].Order = user.Order, nil
	}
	return order, users
}
