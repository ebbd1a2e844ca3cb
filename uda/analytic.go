package uda

import (
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// partitioned is the rows of a table, by partition, for as long as one statement runs.
type partitioned struct {
	rows *eval.Analytic
	keys state.Index
	ids  []int32 // the partition of each row
}

func (p *partitioned) clear() {
	for id := range int32(p.keys.Len()) {
		p.rows.Reset(id)
	}
	p.keys, p.ids = state.Index{}, p.ids[:0]
}

func (p *partitioned) Bytes() int64 { return p.rows.Bytes() + p.keys.Bytes() + state.SizeOf(p.ids) }

// analytic computes window functions on a sorted table, and leaves its rows in that order.
func (c *compiler) analytic(n *plan.Node, op *plan.Analytic, next step) step {
	columns := n.Input().Columns
	p, key, slots := &partitioned{rows: c.scope.Analytic(op.Calls, op.Order, columns)}, c.scope.Key(op.Partition), c.scope.Slots(columns)
	c.scratch = append(c.scratch, p)
	fill := c.rows(n.Input(), func() bool {
		c.work(1 + len(slots)/4)
		id, _ := p.keys.Insert(key.Bytes())
		p.rows.Append(id)
		p.ids = append(p.ids, id)
		return true
	})
	return func() bool {
		defer p.clear()
		fill()
		for _, id := range p.ids {
			c.step()
			p.rows.Peek(id)
			if fault := p.rows.Answer(id); fault != nil {
				panic(fault)
			}
			if !next() {
				return false
			}
		}
		return true
	}
}
