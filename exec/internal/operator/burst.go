package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// burst is what count and session windows share: each inserts a key's rows when its window ends.
type burst struct {
	*flow.Outlet
	partitions
	op      *plan.Window
	width   int
	windows int64 // the number that have ended
}

func newBurst(n *plan.Node, op *plan.Window, out *flow.Outlet) kept {
	b := burst{Outlet: out, op: op, partitions: newPartitions(n.Input().Columns, op.Partition), width: len(n.Input().Columns)}
	if op.Kind == plan.SessionWindow {
		return &sessions{burst: b, open: openSessions{gap: op.Range}}
	}
	return &counter{burst: b}
}

func (b *burst) emit(key int32, start, end int64, origin vector.Origin) {
	b.windows++
	for row := b.lists[key].First(); row >= 0; row = b.rows.Next(row) {
		state.DecodeInto(b.rows.Get(row), b.Batch.Columns[:b.width])
		if rest := appendBounds(b.Batch.Columns[b.width:], b.op.Bounds, start, end); b.op.ID != nil {
			rest[0].Append(types.Value{N: b.Unique(b.windows)})
		}
		b.Commit(end, 1, origin)
	}
}

func (b *burst) forget(key int32) {
	for b.sizes[key] > 0 {
		b.takeOldest(key)
	}
}

// counter ends a window at each key's m-th, 2m-th, … row.
type counter struct {
	burst
	since []int64 // by key: the rows since its last window
}

func (c *counter) Push(b *vector.Batch) {
	c.begin(b)
	for i, time := range b.Times {
		key, _, _ := c.add(b, i)
		if c.sizes[key] > c.op.Rows {
			c.takeOldest(key)
		}
		c.since = state.Extend(c.since, key)
		c.since[key] = (c.since[key] + 1) % c.op.Every
		if c.since[key] > 0 {
			continue
		}
		c.emit(key, time, time, b.Origin(i))
		if c.op.Rows <= c.op.Every {
			c.forget(key)
		}
	}
}

func (c *counter) Bytes() int64 { return c.bytes() + state.SizeOf(c.since) }
