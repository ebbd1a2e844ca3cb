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

func (p ports) save(to stateScope) {
	for i, port := range p {
		port.Save(to.Write(fmt.Sprint("waiting", i+1)))
	}
}

func (p ports) restore(from stateScope) {
	for i, port := range p {
		saved, own := flow.ReadBatch(from.Read(fmt.Sprint("waiting", i+1)), port.kinds), vector.NewBatch(port.kinds)
		var row vector.Batch
		for at := range saved.Len() {
			if from.query.share.ownsRow(port.input, row.View(saved, at, at+1)) {
				own.AppendRange(saved, at, at+1)
			}
		}
		port.Refill(own)
	}
}
