package eval

import (
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// nullLoop runs a loop on columns that may have NULLs. A NULL holds 0, so the loop takes it for that, and its results are mended afterwards.
type nullLoop struct {
	expr *plan.Expr
	loop loop

	none, nulls []bool
	divisors    []int64
}

// run is as the loop. The left column may be the output.
func (l *nullLoop) run(out, left, right *vector.Vector) bool {
	if len(left.Nulls)+len(right.Nulls) == 0 {
		return l.loop(out.Ints, left.Ints, right.Ints)
	}
	count, b := len(out.Ints), right.Ints
	l.nulls = resized(l.nulls, count)
	nulls, leftNulls, rightNulls := l.nulls, l.nullsOf(left), l.nullsOf(right)
	switch e := l.expr; {
	case e.Op == plan.And || e.Op == plan.Or:
		deciding := truth(e.Op == plan.Or)
		for i := range nulls {
			isDecided := !leftNulls[i] && left.Ints[i] == deciding || !rightNulls[i] && b[i] == deciding
			nulls[i] = (leftNulls[i] || rightNulls[i]) && !isDecided
		}
	case e.Op == plan.Compare && e.Comparison == plan.Same:
		for i := range nulls {
			out.Ints[i] = truth(left.Ints[i] == b[i] && leftNulls[i] == rightNulls[i])
		}
		return true
	default:
		for i := range nulls {
			nulls[i] = truth(leftNulls[i])|truth(rightNulls[i]) != 0
		}
		if e.Op == plan.Call && len(right.Nulls) > 0 && (e.Func.Name == "/" || e.Func.Name == "%") {
			l.divisors = resized(l.divisors, count)
			for i, isNull := range rightNulls {
				l.divisors[i] = b[i] | truth(isNull)
			}
			b = l.divisors
		}
	}
	if !l.loop(out.Ints, left.Ints, b) {
		return false
	}
	for i, isNull := range nulls {
		out.Ints[i] &= truth(isNull) - 1
	}
	out.Nulls, l.nulls = nulls, out.Nulls
	return true
}

func (l *nullLoop) nullsOf(v *vector.Vector) []bool {
	if len(v.Nulls) > 0 {
		return v.Nulls[:len(v.Ints)]
	} else if len(l.none) < len(v.Ints) {
		l.none = make([]bool, len(v.Ints))
	}
	return l.none[:len(v.Ints)]
}
