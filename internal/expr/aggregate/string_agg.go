package aggregate

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// longestText bounds a result of string_agg, in bytes.
const longestText = 16 << 20

// stringAgg joins texts in the order of their rows. Each but the first follows its own separator.
type stringAgg struct {
	sortedBags
	buf   []byte
	arena types.Arena
}

func (a *stringAgg) Add(group int32, args []types.Value, order []byte, weight int64) {
	if args[0].Null {
		return
	}
	separator := types.Value{S: ","}
	if len(args) > 1 {
		separator.S = args[1].S
	}
	entry := state.AppendValue(append(a.buf[:0], order...), types.KindText, separator)
	a.buf = state.Seal(append(entry, args[0].S...), len(order))
	a.add(group, a.buf, weight)
}

func (a *stringAgg) Result(group int32) (types.Value, error) {
	if a.size(group) == 0 {
		return types.Null(), nil
	}
	joined, first := a.buf[:0], true
	fits := a.forest.Ascend(a.groups[group], "", func(entry string, copies int64) bool {
		_, payload := state.Unseal(entry)
		separator, text := state.DecodeValue(payload, types.KindText)
		if first {
			joined, first = append(joined, text...), false
			copies--
		}
		for ; copies > 0 && len(joined) <= longestText && len(separator.S)+len(text) > 0; copies-- {
			joined = append(append(joined, separator.S...), text...)
		}
		return len(joined) <= longestText
	})
	if !fits {
		return types.Value{}, errorf("the result of string_agg is longer than %d MiB", longestText>>20).
			WithHint("join fewer rows, with a shorter window or a FILTER")
	}
	a.buf = joined
	return types.Value{S: a.arena.Keep(joined)}, nil
}

func (a *stringAgg) Bytes() int64 { return a.sortedBags.Bytes() + state.SizeOf(a.buf) }
