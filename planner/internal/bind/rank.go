package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
	"github.com/streamsql/streamsql/planner/internal/decorrelate"
)

// ranker adds the operators for a block's ranking functions.
type ranker struct {
	*selection
	arrival plan.Order // sorts the rows as they arrived; nil if they have no such order, or no call needs it
}

// rankCall is a call of a ranking function, with what the time among its sort keys means for it.
type rankCall struct {
	*call
	keys       []sortExpr // those that can tell a partition's rows apart
	byArrival  bool       // rows that tie rank as they arrived
	latestWins bool       // the other way round
	counts     bool       // no later row can rank before an earlier one, so a running count gives the number
}

func (b *selection) ranks(calls []*call) {
	r := &ranker{selection: b}
	counting, others := plan.Split(plan.Map(calls, r.classify), func(c rankCall) bool { return c.counts })
	// Sorting each instant loses the order of arrival, so the calls that need only that order go first.
	plain, sorting := plan.Split(counting, func(c rankCall) bool { return len(c.keys) <= 1 })
	if tied, _ := plan.Split(slices.Concat(sorting, others), func(c rankCall) bool { return c.byArrival }); tied != nil {
		r.number(tied, counting == nil)
	}
	if counting != nil && !revises(r.rules, rankByArrival) {
		plain, sorting, others = nil, nil, plan.Map(calls, r.classify)
	}
	for _, c := range slices.Concat(plain, sorting) {
		r.count(c)
	}
	for _, c := range others {
		r.rank(c)
	}
}

func (r *ranker) classify(c *call) rankCall {
	if over := c.source.Over; over.Rows != nil || over.Range != nil || over.Slide != nil {
		panic(diag.Errorf(over.Pos, "%s takes no frame", c.source.Name.Text).WithHint("to rank recent rows, put a window on the stream in FROM"))
	}
	found := rankCall{call: c}
	if ranking, _ := c.ranking(); ranking != plan.RowNumber || r.node.Timeless {
		return found
	}
	found.keys, _ = plan.Split(c.sequence, func(key sortExpr) bool { return !slices.ContainsFunc(c.partition, key.expr.Equals) })
	if len(found.keys) == 0 {
		found.keys = c.sequence
	}
	rises := true
	if found.byArrival = len(found.keys) == 0; !found.byArrival {
		first, last := found.keys[0], found.keys[len(found.keys)-1]
		for _, key := range []sortExpr{first, last} {
			if r.timeIn(r.node, key.expr).isTime {
				found.byArrival, found.latestWins = true, key.Descending
			}
		}
		rises = r.timeIn(r.node, first.expr).atInsert && !first.Descending
	}
	exprs := slices.Concat(c.partition, plan.Map(c.sequence, func(key sortExpr) *plan.Expr { return key.expr }))
	correlated := len(r.node.Free) > 0 || !r.node.Columns.Covers(plan.Reads(exprs...))
	found.counts = rises && r.node.InsertOnly() && allInputs(r.node, unbounded) && !correlated && !slices.ContainsFunc(exprs, decorrelate.ReadsStream)
	return found
}

// number gives the rows a column for their order of arrival, if they have one. With onlyRanked, the
// numbers are compared within the calls' partitions and that order is of no other use.
func (r *ranker) number(calls []rankCall, onlyRanked bool) {
	numbered, order := withArrivalOrder(r.node)
	if len(order) == 0 || r.node.Columns.Has(order[0].Column) || !decorrelate.CanNumber(numbered, order[0].Column) || !revises(r.rules, rankByArrival) {
		return
	}
	if op, ok := numbered.Op.(*plan.Number); ok && onlyRanked {
		shared := r.node.Columns
		for _, c := range calls {
			shared = shared.Within(plan.Map(c.partition, func(e *plan.Expr) *plan.Column { return e.Column }))
		}
		numbered = plan.New(numbered.Pos, &plan.Number{Column: op.Column, Partition: shared}, r.node)
	}
	r.node, r.arrival = numbered, order
}

// withTies returns an order followed by what settles its ties under row_number.
func (r *ranker) withTies(order plan.Order, c rankCall) plan.Order {
	if !c.byArrival || r.arrival == nil {
		return append(order, plan.Ascending(r.rankTies.Within(r.node.Columns).Without(order.Columns()))...)
	}
	return append(order, plan.Map(r.arrival, func(key plan.SortKey) plan.SortKey {
		return plan.SortKey{Column: key.Column, Direction: state.Direction{Descending: c.latestWins, NullsFirst: c.latestWins}}
	})...)
}

func (r *ranker) rank(c rankCall) {
	computed := &stage{input: r.node}
	op := &plan.Rank{Order: computed.order(c.sequence), Limit: plan.NoLimit, Result: c.results[0]}
	op.Partition = plan.Columns{}.With(computed.columns(c.partition)...)
	op.Ranking, _ = c.ranking()
	if op.Ranking == plan.RowNumber && !r.node.Timeless {
		op.Order = r.withTies(op.Order, c)
	}
	r.node = plan.New(c.source.Pos, op, computed.node(c.source.Pos))
}

// count numbers a stream's rows with a frame, so that the result is a stream too.
func (r *ranker) count(c rankCall) {
	pos, computed := c.source.Pos, &stage{input: r.node}
	frame := plan.Frame{Partition: plan.Columns{}.With(computed.columns(c.partition)...), Rows: plan.Forever, Range: plan.Forever, Slide: 1}
	withinInstant := computed.order(c.keys[min(1, len(c.keys)):])
	rows := computed.node(pos)
	if len(withinInstant) > 0 || !rows.Arrival {
		rows = plan.New(pos, &plan.ToStream{Mode: plan.IStream, Visible: rows.Columns, Order: r.withTies(withinInstant, c), OnlySorts: true}, rows)
	}
	count, err := aggregate.Resolve("count", nil, nil, false)
	check(pos, err)
	r.node = plan.New(pos, &plan.Over{Calls: []plan.OverCall{{
		Frame: frame, UserCall: plan.UserCall{Results: c.results}, BuiltIn: &plan.BuiltIn{Pos: pos, Func: count, Result: c.results[0]},
	}}}, rows)
}
