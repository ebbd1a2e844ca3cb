package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/planner/internal/decorrelate"
)

// where applies a condition, which may be nil. Its tests of CURRENT_TIME let rows enter and leave.
func (s *scope) where(input *plan.Node, condition ast.Expr) *plan.Node {
	if condition == nil {
		return input
	}
	var tests []*plan.Expr
	during := &plan.During{}
	for _, conjunct := range s.conjuncts(condition) {
		if s.timeTest(conjunct, during) {
			continue
		}
		test := s.filterTest(conjunct)
		if test.HasNow {
			panic(diag.Errorf(conjunct.Position(), "CURRENT_TIME cannot be tested in this way").
				WithHint("write it as a condition of its own: expression < CURRENT_TIME - duration, with <, <=, > or >="))
		}
		tests = append(tests, test.Conjuncts()...)
	}
	input, tests = guardCalls(input, tests)
	input = decorrelate.Filter(input, tests)
	if len(during.From)+len(during.Until) == 0 {
		return input
	}
	computed := &stage{input: decorrelate.Lift(input)}
	for _, moments := range [][]plan.Moment{during.From, during.Until} {
		for i := range moments {
			moments[i].Expr = computed.column(moments[i].Expr).Ref()
		}
	}
	return plan.New(condition.Position(), during, computed.node(condition.Position()))
}

// guardCalls makes the tests that read no row before a table function is called, which is how a
// recursive one ends. It returns the other tests.
func guardCalls(input *plan.Node, tests []*plan.Expr) (*plan.Node, []*plan.Expr) {
	if !input.Timeless || !input.RunsBody {
		return input, tests
	}
	leading := true
	guards, others := plan.Split(tests, func(test *plan.Expr) bool {
		guards := (leading || !test.MayFail) && !plan.Reads(test).Touches(input.Columns) && !decorrelate.ReadsStream(test)
		leading = leading && guards
		return guards
	})
	if len(guards) == 0 {
		return input, tests
	}
	return plan.New(input.Pos, &plan.Guard{Tests: guards}, input), others
}

func (s *scope) conjuncts(condition ast.Expr) (all []ast.Expr) {
	switch e := condition.(type) {
	case *ast.Logical:
		if !e.Or {
			for _, operand := range e.Operands {
				all = append(all, s.conjuncts(operand)...)
			}
			return all
		}
	case *ast.Between:
		if slices.ContainsFunc([]ast.Expr{e.Operand, e.Low, e.High}, s.isShiftedNow) {
			return []ast.Expr{
				&ast.Binary{Pos: e.Pos, Operator: ">=", Left: e.Operand, Right: e.Low},
				&ast.Binary{Pos: e.Pos, Operator: "<=", Left: e.Operand, Right: e.High},
			}
		}
	}
	return []ast.Expr{condition}
}

// isShiftedNow reports whether e is CURRENT_TIME, perhaps plus or minus something.
func (s *scope) isShiftedNow(e ast.Expr) bool {
	sum, ok := e.(*ast.Binary)
	return s.isNow(e) || ok && (sum.Operator == "+" || sum.Operator == "-") && s.isNow(sum.Left)
}

// timeTest adds a conjunct to during, if it has the form "expression op CURRENT_TIME [± duration]".
func (s *scope) timeTest(conjunct ast.Expr, during *plan.During) bool {
	e, ok := conjunct.(*ast.Binary)
	if !ok {
		return false
	}
	now, other := e.Left, e.Right
	comparison, compares := comparisonOf(e.Operator)
	if !compares || comparison == plan.NotEqual {
		return false
	}
	if !s.isShiftedNow(now) {
		now, other, comparison = other, now, comparison.Mirrored()
	}
	if !s.isShiftedNow(now) {
		return false
	}
	if s.atOnce && s.timer == nil {
		return false
	}
	clock, value := s.clock(now.Position()), s.expr(other)
	if value.HasNow {
		return false
	}
	if value.Type == types.Date && clock.Type == types.Timestamp {
		value = cast(value, clock.Type, e.Pos)
	}
	if value.Type != clock.Type && !isTextLiteral(value) {
		panic(diag.WrongType.Errorf(other.Position(), "CURRENT_TIME is %s here, but this is %s", clock.Type, value.Type).WithHint("use CAST(… AS %s)", clock.Type))
	}
	at := plan.Moment{Expr: coerce(value, clock.Type, e.Pos), Offset: -s.shift(now, clock)}
	after := plan.Moment{Expr: at.Expr, Offset: at.Offset + 1}
	switch comparison {
	case plan.Equal:
		during.From, during.Until = append(during.From, at), append(during.Until, after)
	case plan.GreaterOrEqual:
		during.From = append(during.From, at)
	case plan.Greater:
		during.From = append(during.From, after)
	case plan.Less:
		during.Until = append(during.Until, at)
	default:
		during.Until = append(during.Until, after)
	}
	return true
}

// shift returns the ticks that an expression adds to CURRENT_TIME.
func (s *scope) shift(now ast.Expr, clock plan.Clock) int64 {
	sum, ok := now.(*ast.Binary)
	if !ok {
		return 0
	}
	const what = "the distance from CURRENT_TIME"
	distance, ok := sum.Right.(*ast.Duration)
	if !ok {
		distance = &ast.Duration{Pos: sum.Right.Position()}
		distance.Count = within(distance.Pos, wholeNumber(s.expr(sum.Right), distance.Pos, what), what, 0)
		if clock.Type == types.Timestamp { // A number added to a timestamp counts seconds.
			distance.Count, distance.Unit = min(distance.Count, plan.MaxInstant/1_000_000), ast.Second
		}
	}
	if sum.Operator == "-" {
		return -ticksOf(distance, s.timer, what, plan.MinTime)
	}
	return ticksOf(distance, s.timer, what, plan.MinTime)
}
