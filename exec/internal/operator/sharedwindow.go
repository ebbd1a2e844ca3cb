package operator

import (
	"fmt"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Windows lets the RANGE windows that a job's queries put on the same columns of a stream hold one copy of the rows,
// whatever their lengths. Each still has a queue of its own, so it is saved, spilled and stopped as if it were alone.
type Windows map[windowInput]*windowGroup

type windowInput struct {
	*flow.Outlet
	fields string
}

// windowGroup is windows that are given the same batches. The first to get one encodes it for all.
type windowGroup struct {
	members int
	longest *rangeWindow
	batches int         // that have been encoded
	last    state.Queue // the rows of the last of those
	buffer  []byte
}

// windowGroup returns the group of a window, which has only that one unless its input is a stream as it comes.
func (q *query) windowGroup(w *rangeWindow, input *plan.Node) *windowGroup {
	group := &windowGroup{longest: w}
	if scan, ok := input.Op.(*plan.Scan); ok && q.Windows != nil {
		key := windowInput{q.inputs[scan.Stream].Outlet, fmt.Sprint(scan.Fields)}
		if q.Windows[key] == nil {
			q.Windows[key] = group
		}
		group = q.Windows[key]
	}
	if group.members++; w.length > group.longest.length {
		group.longest = w
	}
	return group
}

// add puts a batch in a member's queue.
func (g *windowGroup) add(w *rangeWindow, b *vector.Batch) {
	if w.batches++; g.members == 1 {
		g.encode(&w.held.Queue, b)
		return
	} else if w.batches > g.batches {
		g.batches++
		g.last.Skip()
		g.encode(&g.last, b)
	}
	// The longest has all that the others have, and is charged for it, until it stops or spills.
	w.held.Borrow(&g.last, w != g.longest && g.longest.batches+1 >= g.batches && !g.longest.held.HasSpilled())
}

func (g *windowGroup) encode(to *state.Queue, b *vector.Batch) {
	for i, time := range b.Times {
		g.buffer = state.AppendFrom(g.buffer[:0], b.Columns, i)
		to.Push(time, g.buffer)
	}
}
