package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// asOf is the condition of an ASOF JOIN. Each test has the left side's value first.
type asOf struct {
	keys []*plan.Expr
	time *plan.Expr
}

// asOfJoin pairs each row on the left with the nearest of its key on the right. A table is searched for it. Of a stream
// only the latest row of each key is kept, which a row on the left looks up as it arrives.
func (s *scope) asOfJoin(j *ast.Join, op *plan.Join, left, right *plan.Node) *plan.Node {
	on := splitAsOf(j, op.On, left, right)
	isBackward := on.time.Comparison == plan.Greater || on.time.Comparison == plan.GreaterOrEqual
	computed := &stage{input: right}
	if right.Timeless {
		op.On = nil
		return nearestInTable(j, op, left, computed, on, state.Direction{Descending: isBackward})
	}
	switch {
	case !isPlainStream(left) || !isPlainStream(right):
		panic(diag.Errorf(j.Pos, "an ASOF JOIN with a stream on its right needs two streams with no window").
			WithHint("to look up a relation, write JOIN r FOR SYSTEM_TIME AS OF s.time"))
	case !isBackward:
		panic(diag.Errorf(j.Pos, "on streams, an ASOF JOIN looks only back in time").WithHint("compare the times with >= or >, the left side's first"))
	case !s.timeIn(left, on.time.Args[0]).atInsert || !s.timeIn(right, on.time.Args[1]).atInsert:
		panic(diag.Errorf(j.Pos, "on streams, an ASOF JOIN compares the times of the two streams").WithHint("make a stream with ORDER BY the column that is compared"))
	}
	latest := &plan.Window{Kind: plan.RowsWindow, Rows: 1}
	op.On, op.Probe, op.Strict = nil, true, on.time.Comparison == plan.Greater
	for _, key := range on.keys {
		column := computed.column(key.Args[1])
		latest.Partition, op.On = latest.Partition.With(column), append(op.On, plan.NewCompare(key.Args[0], key.Comparison, column.Ref()))
	}
	computed.input = inArrivalOrder(right)
	return plan.New(j.Pos, op, inArrivalOrder(left), plan.New(j.Pos, latest, computed.node(j.Pos)))
}

func splitAsOf(j *ast.Join, tests []*plan.Expr, left, right *plan.Node) (on asOf) {
	refusal := diag.Errorf(j.Pos, "an ASOF JOIN needs one of >=, >, <= and < between its sides, and besides only equalities between them").
		WithHint("write ON a.key = b.key AND a.time >= b.time, and test anything else in a subquery or in WHERE")
	isOf := func(e *plan.Expr, own, other *plan.Node) bool {
		reads := plan.Reads(e)
		return reads.Touches(own.Columns) && !reads.Touches(other.Columns) && !e.HasQuery
	}
	for i, test := range tests {
		if test.Op != plan.Compare {
			panic(refusal)
		}
		if isOf(test.Args[0], right, left) {
			test = plan.NewCompare(test.Args[1], test.Comparison.Mirrored(), test.Args[0])
		}
		if i == len(j.Using)-1 { // The last column of USING is the time.
			test = plan.NewCompare(test.Args[0], plan.GreaterOrEqual, test.Args[1])
		}
		switch c := test.Comparison; {
		case !isOf(test.Args[0], left, right) || !isOf(test.Args[1], right, left):
			panic(refusal)
		case c == plan.Equal || c == plan.Same:
			on.keys = append(on.keys, test)
		case c == plan.NotEqual || on.time != nil:
			panic(refusal)
		default:
			on.time = test
		}
	}
	if on.time == nil {
		panic(refusal)
	}
	return on
}

// nearestInTable joins each row with a subquery. Of rows that tie, it gives the first.
func nearestInTable(j *ast.Join, op *plan.Join, left *plan.Node, right *stage, on asOf, toNearest state.Direction) *plan.Node {
	tests := plan.Map(append(on.keys, on.time), func(test *plan.Expr) *plan.Expr {
		return plan.NewCompare(right.column(test.Args[1]).Ref(), test.Comparison.Mirrored(), test.Args[0])
	})
	order := plan.Order{{Column: right.column(on.time.Args[1]), Direction: toNearest}}
	nearest := plan.New(j.Pos, &plan.Limit{Count: 1}, plan.New(j.Pos, &plan.Sort{Order: order}, right.node(j.Pos).Where(tests...)))
	return plan.New(j.Pos, op, left, nearest)
}

// versionJoin binds FOR SYSTEM_TIME AS OF: each row of a stream meets a relation as that is at the row's instant.
func (s *scope) versionJoin(j *ast.Join, op *plan.Join, left, right *relation, at ast.Expr) *relation {
	isProcessingTime := false
	if call, ok := at.(*ast.Call); ok {
		isProcessingTime = call.Name.Key() == "proctime" && len(call.Args) == 0
	}
	switch {
	case j.Kind >= ast.RightJoin || j.AsOf || !isPlainStream(left.node):
		panic(diag.Errorf(at.Position(), "FOR SYSTEM_TIME AS OF needs a stream with no window before it, and a comma, JOIN or LEFT JOIN"))
	case !isProcessingTime && !s.timeIn(left.node, s.with(left.fields, "AS OF").expr(at)).atInsert:
		panic(diag.Errorf(at.Position(), "AS OF must name the time of the stream before it").WithHint("make a stream with ORDER BY this column"))
	case right.node.Timeless:
		return left
	case isPlainStream(right.node):
		panic(diag.Errorf(j.Right.Position(), "this is a stream, which has no versions").
			WithHint("write ASOF JOIN, or keep each key's latest row with [PARTITION BY key ROWS 1]"))
	}
	op.Probe = true
	return &relation{node: inArrivalOrder(left.node), fields: slices.Clone(left.fields)}
}
