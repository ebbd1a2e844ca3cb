package operator

import (
	"fmt"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// ports keeps the rows that wait in an aligner.
type ports []alignedInput

type alignedInput struct {
	*flow.Port
	kinds []types.Kind
	input int // among the node's, for a node that may be split
}

func waitingPart(port int) string { return fmt.Sprint("waiting", port+1) }

func (p ports) save(to stateScope) {
	for i, port := range p {
		port.Save(to.Scope, waitingPart(i))
	}
}

func (p ports) restore(from stateScope) {
	for i, port := range p {
		r := from.Read(waitingPart(i))
		if len(port.kinds) > 0 {
			r = from.readChanges(waitingPart(i), port.input)
		}
		port.refill(from, r)
	}
}

// refill sorts the saved rows by time, since several shards may have had them.
func (in alignedInput) refill(from stateScope, r *checkpoint.Reader) {
	sorter, b := from.query.Env.Room.NewSorter(), vector.NewBatch(in.kinds)
	for ; r.Next(); b.Truncate(0) {
		row := r.Rest()
		if flow.ReadChange(checkpoint.ReadRow(row), b); from.query.share.ownsRow(in.input, b) {
			sorter.Add(state.AppendInt(nil, b.Times[0]), types.Bytes(row))
		}
	}
	for _, row := range sorter.Drain {
		if flow.ReadChange(checkpoint.ReadRow(row), b); b.Len() >= from.query.size {
			in.Refill(b)
			b.Truncate(0)
		}
	}
	in.Refill(b)
}
