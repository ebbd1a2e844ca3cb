package uda

import (
	"github.com/streamsql/streamsql/internal/data/nested"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

func (c *compiler) unnest(op *plan.Unnest, next step) step {
	arrays, slots := plan.Map(op.Arrays, c.scope.Operand), c.scope.Slots(op.Columns)
	left := make([]string, len(arrays))
	return func() bool {
		for i, array := range arrays {
			left[i] = array.Value().S
		}
		for position := int64(1); ; position++ {
			found := false
			for i, items := range left {
				if *slots[i+1] = types.Null(); items != "" {
					*slots[i+1], left[i] = nested.Next(items, op.Columns[i+1].Type.Kind)
					found = true
				}
			}
			if *slots[0] = (types.Value{N: position}); !found {
				return true
			}
			if !next() {
				return false
			}
		}
	}
}
