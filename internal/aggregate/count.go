package aggregate

import (
	"github.com/streamsql/streamsql/internal/state"
	"github.com/streamsql/streamsql/internal/types"
)

// count is count(*) and count(value).
type count struct {
	groups perGroup[int64]
}

func (a *count) Add(group int32, args []types.Value, _ []byte, weight int64) {
	if len(args) == 0 || !args[0].Null {
		*a.groups.at(group) += weight
	}
}

func (a *count) AddAll(groups []int32, _, weights []int64) {
	for i, group := range groups {
		*a.groups.at(group) += weights[i]
	}
}

func (a *count) AppendCounts(to []int64, groups []int32) []int64 {
	for _, group := range groups {
		to = append(to, a.groups.get(group))
	}
	return to
}

func (a *count) Merge(group int32, partial types.Value, weight int64) {
	*a.groups.at(group) += partial.N * weight
}

func (a *count) Partial(group int32) types.Value         { return types.Value{N: a.groups.get(group)} }
func (a *count) Result(group int32) (types.Value, error) { return a.Partial(group), nil }
func (a *count) Reset(group int32)                       { a.groups.take(group) }
func (a *count) Bytes() int64                            { return state.SizeOf(a.groups) }

// logic is bool_and and bool_or.
type logic struct {
	decisive bool // the value of which one row is enough to settle the result
	groups   perGroup[tally]
}

type tally struct{ rows, decisive int64 }

func (a *logic) Add(group int32, args []types.Value, _ []byte, weight int64) {
	a.Merge(group, args[0], weight)
}

func (a *logic) Merge(group int32, value types.Value, weight int64) {
	if value.Null {
		return
	}
	g := a.groups.at(group)
	g.rows += weight
	if value.IsTrue() == a.decisive {
		g.decisive += weight
	}
}

func (a *logic) Partial(group int32) types.Value {
	g := a.groups.get(group)
	if g.rows == 0 {
		return types.Null()
	}
	return types.FromBool(g.decisive > 0 == a.decisive)
}

func (a *logic) Result(group int32) (types.Value, error) { return a.Partial(group), nil }
func (a *logic) Reset(group int32)                       { a.groups.take(group) }
func (a *logic) Bytes() int64                            { return state.SizeOf(a.groups) }
