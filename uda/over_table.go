package uda

import (
	"github.com/streamsql/streamsql/internal/expr/eval"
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
	at, edge := b.columns.Index(key.Column), eval.Edge(key, -distance)
	return func(earlier, later int64) bool {
		x, y := b.row(int(earlier))[at], b.row(int(later))[at]
		return x != y && (x.Null || y.Null || edge(x, y) < 0)
	}
}
