package aggregate

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// newExtreme returns min or max. The partial of either is its result.
func newExtreme(kind types.Kind, greatest bool, removal Removal) Splittable {
	order := wordOrder{double: kind == types.KindDouble}
	if greatest {
		order.flip = -1
	}
	switch {
	case kind.Layout() == types.AsString || kind == types.KindDecimal || removal == Anyhow:
		return &extreme{kind: kind, leaders: newLeaders(removal, greatest)}
	case removal == InOrder:
		return &queuedExtreme{order: order}
	}
	return &soleExtreme{order: order}
}

// extreme is min or max of any type. The other two forms do the same for less, on values of one word.
type extreme struct {
	leaders
	kind  types.Kind
	entry []byte
}

func (a *extreme) Add(group int32, args []types.Value, _ []byte, weight int64) {
	a.Merge(group, args[0], weight)
}

func (a *extreme) Merge(group int32, value types.Value, weight int64) {
	if !value.Null {
		a.entry = state.AppendValue(a.entry[:0], a.kind, value)
		a.add(group, a.entry, weight)
	}
}

func (a *extreme) Partial(group int32) types.Value {
	entry := a.leader(group)
	if entry == "" {
		return types.Null()
	}
	value, _ := state.DecodeValue(entry, a.kind)
	return value
}

func (a *extreme) Result(group int32) (types.Value, error) { return a.Partial(group), nil }

// wordOrder maps values of one word to keys, of which the least is the one wanted.
type wordOrder struct {
	double bool
	flip   int64 // all ones for max
}

func (o wordOrder) key(value types.Value) int64 { return o.sortable(value.N) ^ o.flip }
func (o wordOrder) value(key int64) types.Value { return types.Value{N: o.sortable(key ^ o.flip)} }

// sortable is its own inverse.
func (o wordOrder) sortable(n int64) int64 {
	if o.double {
		return types.FloatOrder(n)
	}
	return n
}

// soleExtreme is for rows that never leave.
type soleExtreme struct {
	order  wordOrder
	groups perGroup[leastKey]
}

type leastKey struct {
	key int64
	set bool
}

func (a *soleExtreme) Add(group int32, args []types.Value, _ []byte, weight int64) {
	a.Merge(group, args[0], weight)
}

func (a *soleExtreme) AddAll(groups []int32, args, weights []int64) {
	for i, group := range groups {
		if g, key := a.groups.at(group), a.order.key(types.Value{N: args[i]}); weights[i] != 0 && (!g.set || key < g.key) {
			*g = leastKey{key, true}
		}
	}
}

func (a *soleExtreme) Merge(group int32, value types.Value, weight int64) {
	if value.Null || weight == 0 {
		return
	}
	if g, key := a.groups.at(group), a.order.key(value); !g.set || key < g.key {
		*g = leastKey{key, true}
	}
}

func (a *soleExtreme) Partial(group int32) types.Value {
	if g := a.groups.get(group); g.set {
		return a.order.value(g.key)
	}
	return types.Null()
}

func (a *soleExtreme) Result(group int32) (types.Value, error) { return a.Partial(group), nil }
func (a *soleExtreme) Reset(group int32)                       { a.groups.take(group) }
func (a *soleExtreme) Bytes() int64                            { return state.SizeOf(a.groups) }

// queuedExtreme is for rows that leave oldest first. See queuedLeaders for how it works.
type queuedExtreme struct {
	order  wordOrder
	groups perGroup[state.List]
	ids    state.IDs
	links  state.Links
	runs   perGroup[run] // by id
}

type run struct{ key, copies int64 }

func (a *queuedExtreme) Add(group int32, args []types.Value, _ []byte, weight int64) {
	a.Merge(group, args[0], weight)
}

func (a *queuedExtreme) Merge(group int32, value types.Value, weight int64) {
	if value.Null {
		return
	}
	deque, key := a.groups.at(group), a.order.key(value)
	if weight <= 0 {
		if first := deque.First(); first >= 0 && a.runs[first].key == key {
			if a.runs[first].copies += weight; a.runs[first].copies == 0 {
				a.drop(deque, first)
			}
		}
		return
	}
	last := deque.Last()
	for ; last >= 0 && key < a.runs[last].key; last = deque.Last() {
		a.drop(deque, last)
	}
	if last >= 0 && key == a.runs[last].key {
		a.runs[last].copies += weight
		return
	}
	id := a.ids.New()
	*a.runs.at(id) = run{key, weight}
	a.links.Append(deque, id)
}

func (a *queuedExtreme) drop(deque *state.List, id int32) {
	a.links.Remove(deque, id)
	a.ids.Free(id)
}

func (a *queuedExtreme) Partial(group int32) types.Value {
	if first := a.groups.get(group).First(); first >= 0 {
		return a.order.value(a.runs[first].key)
	}
	return types.Null()
}

func (a *queuedExtreme) Result(group int32) (types.Value, error) { return a.Partial(group), nil }

func (a *queuedExtreme) Reset(group int32) {
	for deque := a.groups.take(group); !deque.Empty(); {
		a.drop(&deque, deque.First())
	}
}

func (a *queuedExtreme) Bytes() int64 {
	return state.SizeOf(a.groups) + a.ids.Bytes() + a.links.Bytes() + state.SizeOf(a.runs)
}
