package eval

import "github.com/streamsql/streamsql/internal/storage/checkpoint"

// Save adds the state of a group's calls to the current row.
func (c *Calls) Save(group int32, w *checkpoint.Writer) {
	for i := range c.calls {
		c.calls[i].Save(group, w.Section())
	}
}

// Restore reads what Save wrote into an empty group.
func (c *Calls) Restore(group int32, r *checkpoint.Reader) {
	for i := range c.calls {
		c.calls[i].Restore(group, r.Section())
	}
}

// Save writes what Calls.Save would. All rows of the last batch must have been added.
func (c *BatchCalls) Save(group int32, w *checkpoint.Writer) {
	for i := range c.calls {
		if set, mark := c.setOf(i); set != nil {
			set.Save(group, mark, set.kind, w.Section())
		} else {
			c.calls[i].Save(group, w.Section())
		}
	}
}

// Restore reads what Save wrote into an empty group.
func (c *BatchCalls) Restore(group int32, r *checkpoint.Reader) {
	for i := range c.calls {
		if set, mark := c.setOf(i); set != nil {
			set.Restore(group, mark, set.kind, r.Section(), c.calls[i].Accumulator)
		} else {
			c.calls[i].Restore(group, r.Section())
		}
	}
}

// setOf returns the set that drops a call's duplicates, or nil, and the call's mark there.
func (c *BatchCalls) setOf(call int) (*sharedSet, uint64) {
	for _, set := range c.sets {
		for place, member := range set.calls {
			if member == call {
				return set, 1 << place
			}
		}
	}
	return nil, 0
}
