package operator

import (
	"fmt"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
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
		port.Save(to.Write(waitingPart(i)))
	}
}

func (p ports) restore(from stateScope) {
	for i, port := range p {
		r := from.Read(waitingPart(i))
		if len(port.kinds) > 0 {
			r = from.readChanges(waitingPart(i), port.input)
		}
		saved, own := flow.ReadBatch(r, port.kinds), vector.NewBatch(port.kinds)
		var row vector.Batch
		for at := range saved.Len() {
			if from.query.share.ownsRow(port.input, row.View(saved, at, at+1)) {
				own.AppendRange(saved, at, at+1)
			}
		}
		port.Refill(own)
	}
}
