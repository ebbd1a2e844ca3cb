package plan

import (
	"math"

	"github.com/streamsql/streamsql/internal/data/types"
)

// Deadline looks for a test "time ± constant <= expression on own", where the times are columns of the other side. Once they have passed
// that, no row of the other side can match.
func Deadline(tests []*Expr, own *Node, times Columns) *Moment {
	for _, test := range tests {
		for side := 0; side < 2 && test.Op == Compare && !test.HasQuery; side++ {
			comparison, bound := test.Comparison, test.Args[1-side]
			if side == 1 {
				comparison = comparison.Mirrored()
			}
			if moment := differenceDeadline(test.Args[side], comparison, bound, own, times); moment != nil {
				return moment
			}
			time, offset := Shifted(test.Args[side])
			bounds := comparison == Less || comparison == LessOrEqual || comparison == Equal
			if bounds && times.Has(time) && own.Columns.Covers(Reads(bound)) {
				return &Moment{Expr: bound, Offset: -offset}
			}
		}
	}
	return nil
}

// differenceDeadline is Deadline for "other's time - own <= constant", or "own - other's time >= constant".
func differenceDeadline(e *Expr, comparison Comparison, bound *Expr, own *Node, times Columns) *Moment {
	if e.Op != Call || e.Func.Name != "-" || len(e.Args) != 2 || e.Args[0].Type != e.Args[1].Type || bound.Op != Constant {
		return nil
	}
	time, base, distance := e.Args[0], e.Args[1], float64(bound.Value.N)
	if e.Type == types.Double { // the seconds between two timestamps
		distance = bound.Value.Float() * 1e6
	}
	if comparison == Greater || comparison == GreaterOrEqual {
		time, base, distance = base, time, -distance
	}
	const farthest = 1 << 50 // ticks that a float64 holds with room to spare
	if comparison == NotEqual || comparison == Same || !(math.Abs(distance) < farthest) ||
		!times.Has(time.Column) || !own.Columns.Covers(Reads(base)) {
		return nil
	}
	return &Moment{Expr: base, Offset: int64(math.Ceil(distance))}
}

// Shifted splits a time into a column, or nil, and the ticks added to it.
func Shifted(e *Expr) (*Column, int64) {
	if e.Op != Call || len(e.Args) != 2 || e.Args[1].Op != Constant || e.Args[0].Type != e.Type {
		return e.Column, 0
	}
	const longest = 1 << 40 // seconds that still fit as microseconds
	step, sign := e.Args[1], map[string]int64{"+": 1, "-": -1}[e.Func.Name]
	switch {
	case sign == 0 || step.Value.N == MinTime:
	case step.Type == types.Interval, step.Type == types.Int && e.Type == types.Int:
		return e.Args[0].Column, sign * step.Value.N
	case step.Type == types.Int && max(step.Value.N, -step.Value.N) < longest:
		return e.Args[0].Column, sign * step.Value.N * 1e6
	}
	return nil, 0
}

// Lifetime is the number of ticks, from an operator's first change under a key, after which there is no other. The
// key is then forgotten, and the rows that it gave stand. Zero means that there is no such bound.
type Lifetime int64

func (l Lifetime) spelling(p *printer) string {
	if l == 0 {
		return ""
	}
	return ", each key kept for " + p.ticks(int64(l)-1)
}

// limit returns what an operator with that lifetime keeps.
func (l Lifetime) limit(r retention) retention {
	if l > 0 {
		r.grows, r.bears = false, noDisorder
	}
	return r
}
