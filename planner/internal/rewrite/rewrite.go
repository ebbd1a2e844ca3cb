// Package rewrite turns bound plans into those that run.
//
// A rule looks at one node, and returns an equivalent plan or nil. Lowering rules replace operators
// that no evaluator has. All others only save time or memory, and tests compare results with and
// without them. Each of those has a name, by which a checkpoint records that it shaped a query. A rule
// must go on making the same operators under its name, so a better one needs another.
package rewrite

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/sql/plan"
)

type rule func(*plan.Node) *plan.Node

// Script rewrites every plan of a script in place, and records what they use. The bodies of routines, whose
// state no rule shapes, get the rules that allows names. With isAlone, no other script can feed its streams.
func Script(script *plan.Script, allows func(name string) bool, isAlone bool) {
	delays := newDelays(script, isAlone)
	if allows("markOneRowTables") {
		markOneRowTables(script)
	}
	files := filesScannedOnce(script) // No body can name one.
	for _, statement := range script.Statements() {
		if statement.Query != nil {
			statement.Query = rewrite(statement.Query, cmp.Or(statement.Rules, &plan.Rules{Allows: allows}), files, delays)
		}
	}
	for _, query := range script.Queries {
		query.Root = rewrite(query.Root, query.Rules, nil, delays)
		if quiet := named(query.Rules, "skipInstants", func(*plan.Node) *plan.Node { return skipInstants(script, query) })(query.Root); quiet != nil {
			query.Root = quiet
		}
		if twins := findTwins(query.Root); len(twins) > 0 && query.Rules.Allows("findTwins") {
			query.Twins = twins
			query.Rules.Record("findTwins")
		}
	}
	markUses(script)
}

// named returns a rule that matches only if it is allowed to, and records that it has.
func named(rules *plan.Rules, name string, r rule) rule {
	if !rules.Allows(name) {
		return func(*plan.Node) *plan.Node { return nil }
	}
	return func(n *plan.Node) *plan.Node {
		better := r(n)
		if better != nil {
			rules.Record(name)
		}
		return better
	}
}

func rewrite(n *plan.Node, rules *plan.Rules, files map[*plan.Table]bool, delays *delays) *plan.Node {
	may := func(name string, r rule) rule { return named(rules, name, r) }
	n = apply(fromTop(n, may("orderJoins", orderJoins)), dropUnboundedWindow, splitBurst, may("dropDistinct", dropDistinct), may("expandAny", expandAny), may("limitRank", limitRank),
		may("mergeFilters", mergeFilters), may("pushFilter", pushFilter), may("pushJoinTests", pushJoinTests), may("avoidCrossJoin", avoidCrossJoin), lowerLookup)
	n = once(apply(n.Pruned(), may("mergeProjects", mergeProjects)), may("keepLeaders", keepLeaders))
	n = apply(n, lowerAggregateAll, may("aggregatePanes", aggregatePanes), may("liftStamp", liftStamp),
		may("runAsRowsCome", runAsRowsCome), may("slideFrames", slideFrames), may("reportInstants", reportInstants))
	n = once(once(n, may("guardExists", guardExists)), may("hoistGuard", hoistGuard))
	streamFiles(n, files)
	n = apply(n, may("hashJoin", hashJoin), may("boundJoin", delays.boundJoin), may("hashEither", hashEither), may("hashBand", hashBand),
		may("computeKey", computeKey), may("seekEither", seekEither), may("seekSpans", seekSpans), may("seekRows", seekRows), may("indexRows", indexRows), may("indexNearest", indexNearest))
	n = n.Pruned()
	return apply(cmp.Or(may("expireKeys", delays.expireKeys)(n), n), may("mergeProjects", mergeProjects), may("keepTotals", keepTotals), may("seekFirst", seekFirst), may("seekNearest", seekNearest),
		may("sortByThreshold", sortByThreshold), may("stampLast", stampLast), may("aggregateSessions", aggregateSessions))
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

// fromTop tries a rule at each node before its inputs, for a rule that must see a whole tree of its kind.
func fromTop(root *plan.Node, r rule) *plan.Node {
	var visit rule
	visit = remembered(func(n *plan.Node) *plan.Node {
		if better := r(n); better != nil {
			n = better
		}
		return mapChildren(n, visit)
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
