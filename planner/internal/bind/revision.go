package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// The binder's named rules. Each is a revision of the language, which gave some continuous queries another meaning.
// The state that such a query saved before means nothing under the rule, so the query goes on without it.
const (
	windowsByPeriod = "windowsByPeriod" // a result falls in the period that it describes
	markResults     = "markResults"     // even among events
	keepProgress    = "keepProgress"    // a stream that is ordered by the ends of windows has their progress
	framePeers      = "framePeers"      // OVER (ORDER BY time) takes in the later rows of its instant
	rankByArrival   = "rankByArrival"   // row_number settles ties in time by arrival, and may give a stream
	settleJoins     = "settleJoins"     // an outer or anti join that is bounded in time gives a stream
)

// IsRevision reports whether a rule is the binder's, and so changes results.
func IsRevision(rule string) bool {
	return slices.Contains([]string{windowsByPeriod, markResults, keepProgress, framePeers, rankByArrival, settleJoins}, rule)
}

// revises is asked where a revision is about to change a query, and reports whether it may.
func revises(rules *plan.Rules, revision string) bool {
	if !rules.Allows(revision) {
		rules.Withheld = true
		return false
	}
	rules.Record(revision)
	return true
}

func everyRule(string) bool { return true }

// revisable binds a statement with every revision. If it is a continuous query, it can be bound again with fewer.
func (s *scope) revisable(bound insertion, again func(*scope) insertion) insertion {
	if bound.query != nil && s.rebinds[bound.query] == nil { // An INSERT may have been bound along with its stream.
		s.rebinds[bound.query] = func(rules *plan.Rules) *plan.Query {
			other := s.scopeOf(s.binder.names)
			other.rules, s.work = rules, 0
			return again(other).query
		}
	}
	return bound
}

// amend changes a query that has been bound, now and whenever it is bound again.
func (b *binder) amend(query *plan.Query, change func(*plan.Query)) {
	rebind := b.rebinds[query]
	b.rebinds[query] = func(rules *plan.Rules) *plan.Query {
		again := rebind(rules)
		change(again)
		return again
	}
	change(query)
}

// under returns a query as it is bound with only some revisions, or nil if it is then refused.
func (b *binder) under(query *plan.Query, allows func(string) bool) (revised *plan.Query) {
	if !slices.ContainsFunc(query.Rules.Applied, func(revision string) bool { return !allows(revision) }) {
		return query
	}
	_ = diag.Catch(func() { revised = b.rebinds[query](&plan.Rules{Allows: allows}) })
	if revised != nil {
		revised.Written, revised.Prints = query.Written, query.Prints
	}
	return revised
}

// settle gives a query the rules that it is to be planned with.
func (b *binder) settle(query *plan.Query, allows func(string) bool) {
	if revised := b.under(query, allows); revised != nil {
		query.Root, query.Output, query.KeepsTime, query.Rules = revised.Root, revised.Output, revised.KeepsTime, revised.Rules
	}
	query.Rules.Allows = allows
}
