// Package rewrite turns bound plans into those that run.
//
// A rule looks at one node, and returns an equivalent plan or nil. Lowering rules replace operators
// that no evaluator has. All others only save time or memory, and tests compare results with and
// without them.
package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/sql/plan"
)

type rule func(*plan.Node) *plan.Node

// Script rewrites every plan of a script in place, and records what they use.
func Script(script *plan.Script, optimize bool) {
	if optimize {
		markOneRowTables(script)
	}
	files := filesScannedOnce(script) // No body can name one.
	for _, statement := range script.Statements() {
		if statement.Query != nil {
			statement.Query = rewrite(statement.Query, optimize, files)
		}
	}
	for _, query := range script.Queries {
		rewriteQuery(script, query, optimize)
	}
	markUses(script)
}

// Revert gives a query of a rewritten script its Former plan, and reports whether it has one.
func Revert(script *plan.Script, query *plan.Query, optimize bool) bool {
	if query.Former == nil {
		return false
	}
	former := query.Former()
	if former == nil {
		return false
	}
	query.Root, query.Output = former.Root, former.Output
	rewriteQuery(script, query, optimize)
	markUses(script)
	return true
}

func rewriteQuery(script *plan.Script, query *plan.Query, optimize bool) {
	query.Root = rewrite(query.Root, optimize, nil)
	if optimize {
		query.Root = skipInstants(script, query)
		query.Twins = findTwins(query.Root)
	}
}

func rewrite(n *plan.Node, optimize bool, files map[*plan.Table]bool) *plan.Node {
	if !optimize {
		n = apply(n, dropUnboundedWindow, splitBurst, lowerAggregateAll, lowerLookup).Pruned()
		streamFiles(n, files)
		return n
	}
	n = apply(n, dropUnboundedWindow, splitBurst, dropDistinct, expandAny, limitRank,
		mergeFilters, pushFilter, pushJoinTests, avoidCrossJoin, lowerLookup)
	n = once(apply(n.Pruned(), mergeProjects), keepLeaders)
	n = apply(n, lowerAggregateAll, aggregatePanes, slideFrames, reportInstants)
	n = once(once(n, guardExists), hoistGuard)
	streamFiles(n, files)
	n = apply(n, hashJoin, computeKey, seekRows, indexRows)
	return apply(n.Pruned(), mergeProjects, keepTotals, seekFirst, sortByThreshold, stampLast, aggregateSessions)
}

// apply rewrites from the leaves up, until no rule matches anywhere. Earlier rules go first.
func apply(root *plan.Node, rules ...rule) *plan.Node {
	var visit rule
	visit = remembered(func(n *plan.Node) *plan.Node {
		if rebuilt := mapChildren(n, visit); rebuilt != n {
			return visit(rebuilt)
		}
		for _, r := range rules {
			if better := r(n); better != nil {
				return visit(better)
			}
		}
		return n
	})
	return visit(root)
}

// once tries a rule one time at each node, for a rule that would match its own result.
func once(root *plan.Node, r rule) *plan.Node {
	var visit rule
	visit = remembered(func(n *plan.Node) *plan.Node {
		n = mapChildren(n, visit)
		if better := r(n); better != nil {
			return better
		}
		return n
	})
	return visit(root)
}

func remembered(f rule) rule {
	done := map[*plan.Node]*plan.Node{}
	return func(n *plan.Node) *plan.Node {
		if done[n] == nil {
			done[n] = f(n)
		}
		return done[n]
	}
}

// mapChildren applies f to n's inputs and subqueries.
func mapChildren(n *plan.Node, f rule) *plan.Node {
	return n.With(plan.Map(n.Inputs, f)...).MapExprs(func(e *plan.Expr) *plan.Expr {
		return e.MapQueries(func(part *plan.Expr) *plan.Node { return f(part.Query) })
	})
}

// withFirst returns n with another first input.
func withFirst(n, input *plan.Node) *plan.Node {
	return n.With(slices.Concat([]*plan.Node{input}, n.Inputs[1:])...)
}

// pair returns the operators of n and of its first input, if they have the given types.
func pair[Upper, Lower plan.Op](n *plan.Node) (upper Upper, lower Lower, ok bool) {
	if upper, ok = n.Op.(Upper); ok && len(n.Inputs) > 0 {
		lower, ok = n.Input().Op.(Lower)
		return upper, lower, ok
	}
	return upper, lower, false
}

func mayFail(e *plan.Expr) bool { return e.MayFail }

// substitute returns e with the items' columns replaced by their expressions. It returns nil if a
// subquery reads one that is not simply passed through.
func substitute(e *plan.Expr, items []plan.Item) *plan.Expr {
	blocked := false
	e = e.Replace(func(part *plan.Expr) *plan.Expr {
		for _, item := range items {
			if item.Column == part.Column {
				return item.Expr
			}
			blocked = blocked || part.Query != nil && !item.Kept() && part.Query.Free.Has(item.Column)
		}
		return nil
	})
	if blocked {
		return nil
	}
	return e
}
