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
