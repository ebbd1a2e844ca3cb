package scalar

import (
	"math/bits"
	"strconv"

	"github.com/streamsql/streamsql/internal/data/types"
)

// These functions see an INT as 64 bits in two's complement.
func bitForms() []form {
	one, two := takes(aWord), takes(aWord, aWord)
	return []form{
		{names: "&", takes: two, gives: types.Int, safe: true, run: onWords(func(a, b int64) int64 { return a & b })},
		{names: "|", takes: two, gives: types.Int, safe: true, run: onWords(func(a, b int64) int64 { return a | b })},
		{names: "xor", takes: two, gives: types.Int, safe: true, run: onWords(func(a, b int64) int64 { return a ^ b })},
		{names: "<<", takes: two, gives: types.Int, run: shiftingBits(func(a, b int64) int64 { return a << b }), prepare: safeIf(1, isShift)},
		{names: ">>", takes: two, gives: types.Int, run: shiftingBits(func(a, b int64) int64 { return a >> b }), prepare: safeIf(1, isShift)},
		{names: "~", takes: one, gives: types.Int, safe: true, run: func(args []types.Value) (types.Value, error) {
			return types.Value{N: ^args[0].N}, nil
		}},
		{names: "bit_count", takes: one, gives: types.Int, safe: true, run: func(args []types.Value) (types.Value, error) {
			return intResult(bits.OnesCount64(uint64(args[0].N)))
		}},
		{names: "to_hex", takes: one, gives: types.Text, safe: true, build: func(out *builder, args []types.Value) (types.Value, error) {
			return out.keep(strconv.AppendUint(out.buf, uint64(args[0].N), 16)), nil
		}},
	}
}

func onWords(apply func(a, b int64) int64) Func {
	return func(args []types.Value) (types.Value, error) { return types.Value{N: apply(args[0].N, args[1].N)}, nil }
}

func isShift(n int64) bool { return 0 <= n && n < 64 }

func shiftingBits(apply func(a, b int64) int64) Func {
	return func(args []types.Value) (types.Value, error) {
		if !isShift(args[1].N) {
			return fail(errorf("cannot shift by %d bits", args[1].N).WithHint("an INT can be shifted by 0 to 63"))
		}
		return types.Value{N: apply(args[0].N, args[1].N)}, nil
	}
}
