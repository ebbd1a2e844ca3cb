package aggregate

import (
	"math/bits"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// bitwise is bit_and, bit_or and bit_xor. It counts the rows that have each bit, so that any of them can leave.
type bitwise struct {
	isSet  func(ones, rows int64) bool
	groups perGroup[bitCounts]
}

type bitCounts struct {
	rows int64
	ones [64]int64
}

func bindBits(f *call) bool {
	isSet := map[string]func(ones, rows int64) bool{
		"bit_and": func(ones, rows int64) bool { return ones == rows },
		"bit_or":  func(ones, _ int64) bool { return ones > 0 },
		"bit_xor": func(ones, _ int64) bool { return ones%2 == 1 },
	}[f.Name]
	f.Result, f.Safe = types.Int, true
	f.create = func(Removal) Accumulator { return &bitwise{isSet: isSet} }
	return f.param(0, types.Int) == types.Int
}

func (a *bitwise) Add(group int32, args []types.Value, _ []byte, weight int64) {
	if args[0].Null {
		return
	}
	g := a.groups.at(group)
	g.rows += weight
	for word := uint64(args[0].N); word != 0; word &= word - 1 {
		g.ones[bits.TrailingZeros64(word)] += weight
	}
}

func (a *bitwise) Result(group int32) (result types.Value, _ error) {
	g := a.groups.get(group)
	if g.rows == 0 {
		return types.Null(), nil
	}
	for bit, ones := range &g.ones {
		result.N |= types.FromBool(a.isSet(ones, g.rows)).N << bit
	}
	return result, nil
}

func (a *bitwise) Reset(group int32) { a.groups.take(group) }
func (a *bitwise) Bytes() int64      { return state.SizeOf(a.groups) }

func (a *bitwise) Save(group int32, w *checkpoint.Writer) {
	g := a.groups.get(group)
	w.Int(g.rows)
	for _, ones := range &g.ones {
		w.Int(ones)
	}
}

func (a *bitwise) Restore(group int32, r *checkpoint.Reader) {
	g := a.groups.at(group)
	g.rows = r.Int()
	for bit := range g.ones {
		g.ones[bit] = r.Int()
	}
}
