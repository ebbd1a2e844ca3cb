package aggregate

import (
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/nested"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// bindCollection binds array_agg, map_agg, and their twins that give JSON.
func bindCollection(f *call) bool {
	whole := types.Array(f.Params[0])
	if len(f.Params) == 2 {
		if f.Name != "map_agg" {
			f.Params[0] = types.Text
		}
		whole = types.Map(f.Params[0], f.Params[1])
	}
	if f.Result, f.Ordered, f.Keeps = whole, true, true; f.Name != "array_agg" && f.Name != "map_agg" {
		f.Result = types.JSON
	}
	f.create = func(Removal) Accumulator { return &collection{whole: whole, asJSON: f.Result == types.JSON} }
	return !whole.IsTooLarge() && (whole.Kind == types.KindArray || !whole.Key().IsNested())
}

// collection makes an ARRAY of a group's rows in their order, or a MAP in which the last row of a key counts.
type collection struct {
	sortedBags
	whole  types.Type
	asJSON bool
	buf    []byte
	arena  types.Arena
}

func (a *collection) Add(group int32, args []types.Value, order []byte, weight int64) {
	if a.whole.Kind == types.KindMap && args[0].Null {
		return
	}
	a.buf = append(a.buf[:0], order...)
	for i, part := range a.whole.Parts() {
		a.buf = state.AppendValue(a.buf, part.Type.Kind, args[i])
	}
	a.buf = state.Seal(a.buf, len(order))
	a.add(group, a.buf, weight)
}

func (a *collection) Result(group int32) (types.Value, error) {
	if a.size(group) == 0 {
		return types.Null(), nil
	}
	items := a.buf[:0]
	fits := a.forest.Ascend(a.groups[group], "", func(entry string, copies int64) bool {
		_, row := state.Unseal(entry)
		start := len(items)
		for _, part := range a.whole.Parts() {
			var v types.Value
			v, row = state.DecodeValue(row, part.Type.Kind)
			items = nested.Append(items, part.Type.Kind, v)
		}
		for end := len(items); copies > 1 && len(items) <= nested.MaxSize; copies-- {
			items = append(items, items[start:end]...)
		}
		return len(items) <= nested.MaxSize
	})
	if !fits {
		return types.Value{}, nested.TooLarge().WithHint("collect fewer rows, with a shorter window or a FILTER")
	}
	if a.whole.Kind == types.KindMap {
		items = nested.SortMap(items, 0)
	}
	if a.buf = items; !a.asJSON {
		return types.Value{S: a.arena.Keep(items)}, nil
	}
	json := types.View(convert.ToJSON(nil, a.whole, types.Value{S: types.View(items)}))
	return types.Value{S: json}, nested.CheckJSON(json)
}

func (a *collection) Bytes() int64 { return a.sortedBags.Bytes() + state.SizeOf(a.buf) }

func (a *collection) Save(group int32, w *checkpoint.Writer) { saveOrdered(&a.sortedBags, group, w) }

func (a *collection) Restore(group int32, r *checkpoint.Reader) {
	restoreOrdered(&a.sortedBags, group, len(a.whole.Parts()), r)
}
