package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// rowNumber returns a call of row_number that no one wrote.
func rowNumber(pos diag.Pos) *call {
	source := &ast.Call{Pos: pos, Name: ast.Name{Pos: pos, Text: "row_number"}, Over: &ast.Over{Pos: pos}}
	return &call{source: source, results: plan.Columns{{Name: "row_number", Type: types.Int}}}
}

// limit applies the LIMIT, OFFSET and FETCH of q to r, which has just been ordered.
func (s *scope) limit(r *relation, q *ast.Query) *relation {
	var pos diag.Pos
	count := func(e ast.Expr, clause string, absent int64) int64 {
		if e == nil {
			return absent
		}
		pos = e.Position()
		return wholeNumber(s.with(nil, clause).expr(e), pos, clause)
	}
	skip, wanted := count(q.Skip, "OFFSET", 0), count(q.Limit, "LIMIT", plan.NoLimit)
	if q.Limit == nil && skip == 0 {
		return r
	}
	last := skip + min(wanted, plan.NoLimit-skip)
	if wanted == 0 {
		skip, last = 0, 0
	}
	limited, number := *r, rowNumber(pos)
	rank := &plan.Rank{Limit: last}
	if skip > 0 {
		rank.Result = number.results[0]
	}
	switch inTurn := r.node.Timeless || len(r.order) == 0 && r.node.InsertOnly() && allInputs(r.node, unbounded); {
	case q.WithTies:
		limited.node = withTies(pos, r, rank)
	case inTurn:
		if !r.node.Timeless {
			limited.node = s.defaultStream(r)
		}
		if q.Limit != nil {
			limited.node = plan.New(pos, &plan.Limit{Count: last}, limited.node)
		}
		if skip > 0 {
			numbering := &selection{scope: s, node: limited.node, rankTies: limited.node.Columns}
			numbering.ranks([]*call{number})
			limited.node = numbering.node
		}
	default:
		rank.Order = slices.Concat(r.order, plan.Ascending(r.columns()))
		limited.node = plan.New(pos, rank, r.node.Select(r.columns().With(rank.Order.Columns()...)))
	}
	if skip > 0 {
		beyond := plan.NewCompare(number.results[0].Ref(), plan.Greater, plan.NewConstant(types.Int, types.Value{N: skip}))
		limited.node = limited.node.Where(beyond).Select(limited.node.Columns.Without(number.results))
	}
	return &limited
}

// withTies keeps the rows up to the limit of a rank, and those that tie with the last. If the rank has a result, they are numbered.
func withTies(pos diag.Pos, r *relation, numbering *plan.Rank) *plan.Node {
	order := r.order
	if sort, ok := r.node.Op.(*plan.Sort); ok {
		order = sort.Order
	}
	kept := plan.New(pos, &plan.Rank{Ranking: plan.RankWithGaps, Order: order, Limit: numbering.Limit}, r.node)
	if numbering.Result == nil {
		return kept
	}
	if !kept.Timeless {
		order = slices.Concat(order, plan.Ascending(r.columns()))
	}
	return plan.New(pos, &plan.Rank{Order: order, Limit: plan.NoLimit, Result: numbering.Result}, kept)
}
