package operator

import (
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/storage/state"
)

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

func (c *counter) save(to stateScope) {
	to.saveNumbers(&c.windows)
	c.saveRows(to, func(key int32) int64 { return c.since[key] })
}

func (c *counter) restore(from stateScope) {
	from.restoreNumbers(&c.windows)
	for b := range from.changes("rows", 0) {
		key, _, _ := c.addSaved(b)
		c.since = state.Extend(c.since, key)
		c.since[key] = b.Times[0]
	}
}
