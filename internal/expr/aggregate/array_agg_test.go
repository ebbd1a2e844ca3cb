package aggregate

import (
	"maps"
	"slices"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/nested"
	"github.com/streamsql/streamsql/internal/data/types"
)

// referenceCollection is reference for the aggregates that give a nested value, of rows that are in order.
func referenceCollection(f *Function, rows []row) types.Value {
	var items []byte
	whole, last := types.Array(f.Params[0]), map[types.Value]types.Value{}
	for _, r := range rows {
		if len(r.args) == 1 {
			items = nested.Append(items, f.Params[0].Kind, r.args[0])
		} else if !r.args[0].Null {
			whole, last[r.args[0]] = types.Map(f.Params[0], f.Params[1]), r.args[1]
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(last), func(a, b types.Value) int { return types.Compare(f.Params[0].Kind, a, b) }) {
		items = nested.Append(nested.Append(items, f.Params[0].Kind, key), f.Params[1].Kind, last[key])
	}
	if items == nil {
		return types.Null()
	}
	if f.Result == types.JSON {
		items = convert.ToJSON(nil, whole, types.Value{S: string(items)})
	}
	return types.Value{S: string(items)}
}
