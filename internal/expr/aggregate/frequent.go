package aggregate

import (
	"github.com/streamsql/streamsql/internal/data/nested"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// frequent keeps the values of each group in order of their counts, the commonest first, and then in their own order.
// Its result is the first of them, the mode.
type frequent struct {
	kind   types.Kind
	ties   state.Direction
	counts valueBags
	ranked sortedBags // an entry is the negated count and the value as it sorts, sealed with the value
	entry  []byte
}

func bindMode(f *call) bool {
	f.Result, f.Safe, f.Keeps = f.Params[0], true, true
	f.create = func(Removal) Accumulator {
		return &frequent{kind: f.Result.Kind, ties: state.Direction{Descending: f.descending}}
	}
	return true
}

func (a *frequent) Add(group int32, args []types.Value, _ []byte, weight int64) {
	if args[0].Null || weight == 0 {
		return
	}
	id, _ := a.counts.add(group, args[0], weight)
	copies := a.counts.members[id].copies
	a.rank(group, args[0], copies-weight, -1)
	a.rank(group, args[0], copies, 1)
}

func (a *frequent) rank(group int32, value types.Value, copies, change int64) {
	if copies != 0 {
		key := a.ties.Append(state.AppendInt(a.entry[:0], -copies), a.kind, value)
		a.entry = state.Seal(state.AppendValue(key, a.kind, value), len(key))
		a.ranked.add(group, a.entry, change)
	}
}

// commonest returns the value that has k before it.
func (a *frequent) commonest(group int32, k int64) types.Value {
	_, payload := state.Unseal(a.ranked.entry(group, k))
	value, _ := state.DecodeValue(payload, a.kind)
	return value
}

func (a *frequent) Result(group int32) (types.Value, error) {
	if a.ranked.size(group) == 0 {
		return types.Null(), nil
	}
	return a.commonest(group, 0), nil
}

func (a *frequent) Reset(group int32) {
	a.counts.reset(group)
	a.ranked.Reset(group)
}

func (a *frequent) Bytes() int64 { return a.counts.bytes() + a.ranked.Bytes() }

func (a *frequent) Save(group int32, w *checkpoint.Writer) { a.counts.save(group, a.kind, w) }

func (a *frequent) Restore(group int32, r *checkpoint.Reader) {
	readBag(r, func(copies int64) { a.Add(group, []types.Value{r.Value(a.kind)}, nil, copies) })
}

// top is approx_top_k. Its counts are exact: a sketch of bounded size could not forget a row, and would depend on their order.
type top struct {
	frequent
	k     int64
	items []byte
	arena types.Arena
}

func bindTop(f *call) bool {
	const most = 10_000
	if f.Params[1] != types.Int || len(f.constants) < 2 || f.constants[1] == nil {
		return false
	}
	k := f.constants[1].N
	f.Result, f.Keeps = types.Array(f.Params[0]), true
	f.create = func(Removal) Accumulator { return &top{frequent: frequent{kind: f.Params[0].Kind}, k: k} }
	return 1 <= k && k <= most && !f.Result.IsTooLarge()
}

func (a *top) Result(group int32) (types.Value, error) {
	count := min(a.k, a.ranked.size(group))
	if count == 0 {
		return types.Null(), nil
	}
	a.items = a.items[:0]
	for k := range count {
		if a.items = nested.Append(a.items, a.kind, a.commonest(group, k)); len(a.items) > nested.MaxSize {
			return types.Value{}, nested.TooLarge().WithHint("ask for fewer values")
		}
	}
	return types.Value{S: a.arena.Keep(a.items)}, nil
}
