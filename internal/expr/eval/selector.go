package eval

import (
	"math"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Selector narrows an ascending list of rows, in place, to those for which a test is true.
type Selector func(b *vector.Batch, rows []int32) []int32

// Selector compiles a test.
func (in Input) Selector(test *plan.Expr) Selector {
	general := in.generalSelector(test)
	if test.Op != plan.Compare || test.Args[1].Op != plan.Constant || test.Args[1].Value.Null {
		return general
	}
	operand, constant, comparison := test.Args[0], test.Args[1].Value, test.Comparison
	isText := operand.Type.Kind.Layout() == types.AsString && (comparison == plan.Equal || comparison == plan.NotEqual)
	isInt := operand.Type.Kind.Layout() != types.AsString && operand.Type.Kind != types.KindDouble && constant.S == ""
	if !isText && !isInt || operand.Op != plan.Ref && loopOf(operand) == nil {
		return general
	}
	kernel, mayRunAhead := in.Kernel(operand), isCheap(operand)
	span := spanOf(comparison, constant.N)
	return func(b *vector.Batch, rows []int32) []int32 {
		if len(rows) < b.Len() && !mayRunAhead {
			return general(b, rows)
		}
		switch v := kernel(b); {
		case isText:
			return withoutNulls(selectText(rows, v.Texts, constant.S, comparison == plan.NotEqual), v)
		case isInt && len(v.Texts) == 0:
			return withoutNulls(span.selectFrom(rows, v.Ints), v)
		}
		return general(b, rows)
	}
}

func (in Input) generalSelector(test *plan.Expr) Selector {
	kernel, load, holds := in.Kernel(test), in.Loader(test), in.Test(test)
	hasLoop, mayRunAhead := loopOf(test) != nil || test.Op == plan.Ref, isCheap(test)
	return func(b *vector.Batch, rows []int32) []int32 {
		kept := 0
		if hasLoop && (len(rows) == b.Len() || mayRunAhead) {
			truths := kernel(b).Ints
			for _, row := range rows {
				rows[kept] = row
				kept += int(truths[row])
			}
			return rows[:kept]
		}
		for _, row := range rows {
			load(b, int(row))
			if holds() {
				rows[kept] = row
				kept++
			}
		}
		return rows[:kept]
	}
}

// span is the integers from least to most, or with outside all the others.
type span struct {
	least, most int64
	outside     bool
}

// spanOf returns the integers that compare so with n.
func spanOf(comparison plan.Comparison, n int64) span {
	less, equal, greater := comparison.Holds(-1), comparison.Holds(0), comparison.Holds(1)
	s := span{n, n, !equal}
	if less == equal {
		s.least = math.MinInt64
	}
	if greater == equal {
		s.most = math.MaxInt64
	}
	return s
}

func (s span) selectFrom(rows []int32, values []int64) []int32 {
	kept, width, flip := int64(0), uint64(s.most-s.least), truth(s.outside)
	for _, row := range rows {
		rows[kept] = row
		kept += truth(uint64(values[row]-s.least) <= width) ^ flip
	}
	return rows[:kept]
}

func withoutNulls(rows []int32, v *vector.Vector) []int32 {
	if len(v.Nulls) == 0 {
		return rows
	}
	return slices.DeleteFunc(rows, func(row int32) bool { return v.Nulls[row] })
}

func selectText(rows []int32, texts []string, text string, negate bool) []int32 {
	kept := 0
	for _, row := range rows {
		if texts[row] == text != negate {
			rows[kept] = row
			kept++
		}
	}
	return rows[:kept]
}
