package uda

import (
	"math/big"

	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// over applies frames to a sorted table. Each run of rows that tie is an instant, whose time is the
// place of its first row.
func (c *compiler) over(n *plan.Node, op *plan.Over, next step) step {
	out, more := untilStopped(next)
	rows, fill := c.collect(n.Input())
	fs, compare := c.frames(n, out), rows.comparer(op.Order)
	c.scratch = append(c.scratch, fs)
	for _, f := range fs.all {
		if f.Range != plan.Forever {
			f.tooOld = rows.fartherThan(f.Range-1, op.Order)
		}
	}
	return func() bool {
		fs.clear() // The last run may have failed.
		fill()
		*more = true
		for start, end := 0, 0; start < rows.count; start = end {
			for ; end < rows.count && compare(start, end) == 0; end++ {
				rows.restore(end)
				fs.Admit(int64(start))
			}
			for i := start; i < end; i++ {
				rows.restore(i)
				fs.Answer(int64(start))
			}
		}
		fs.Finish()
		fs.clear()
		return *more
	}
}

// fartherThan returns a test of whether two of the buffer's rows, which are in the given order, lie more
// than a distance apart. NULL is near only to NULL. Unless the distance is 0, the order has one key.
func (b *buffer) fartherThan(distance int64, order plan.Order) func(earlier, later int64) bool {
	if distance <= 0 {
		return func(earlier, later int64) bool { return later-earlier > distance }
	}
	key := order[0]
	at, exceeds := b.columns.Index(key.Column), gapExceeds(distance, key.Column.Type, key.Descending)
	return func(earlier, later int64) bool {
		x, y := b.row(int(earlier))[at], b.row(int(later))[at]
		return x != y && (x.Null || y.Null || exceeds(x, y))
	}
}

// gapExceeds returns a test of whether a value lies more than a distance before a later one. It cannot overflow.
func gapExceeds(distance int64, t types.Type, descending bool) func(earlier, later types.Value) bool {
	sign := int64(1)
	if descending {
		sign = -1
	}
	switch t.Kind {
	case types.KindDouble:
		return func(earlier, later types.Value) bool {
			edge := types.FromFloat(later.Float() - float64(sign*distance))
			return sign*int64(types.Compare(t.Kind, earlier, edge)) < 0
		}
	case types.KindDecimal:
		limit, gap := decimal.Rescale(types.Value{N: distance}, 0, t.Scale).Big(), new(big.Int)
		return func(earlier, later types.Value) bool { return gap.Sub(later.Big(), earlier.Big()).CmpAbs(limit) > 0 }
	}
	return func(earlier, later types.Value) bool { return uint64(sign*(later.N-earlier.N)) > uint64(distance) }
}
