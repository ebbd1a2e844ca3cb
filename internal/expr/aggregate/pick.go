package aggregate

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// pick gives the value of one row: first_value, last_value, any_value, arg_min and arg_max. Rows compete on
// their second argument, if they have one, and then on their order.
type pick struct {
	leaders
	kind, byKind types.Kind
	byDirection  state.Direction
	skipsNulls   bool
	entry        []byte
}

func (a *pick) Add(group int32, args []types.Value, order []byte, weight int64) {
	if a.skipsNulls && args[0].Null {
		return
	}
	key := a.entry[:0]
	if len(args) > 1 {
		if args[1].Null {
			return
		}
		key = a.byDirection.Append(key, a.byKind, args[1])
	}
	key = append(key, order...)
	a.entry = state.Seal(state.AppendValue(key, a.kind, args[0]), len(key))
	a.add(group, a.entry, weight)
}

func (a *pick) Result(group int32) (types.Value, error) {
	entry := a.leader(group)
	if entry == "" {
		return types.Null(), nil
	}
	_, payload := state.Unseal(entry)
	value, _ := state.DecodeValue(payload, a.kind)
	return value, nil
}
