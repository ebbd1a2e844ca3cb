package scalar

import "github.com/streamsql/streamsql/internal/data/types"

// maxText bounds text that a function puts together, so that doubling it cannot exhaust memory.
const maxText = 16 << 20

// buildFunc is a Func that makes new text.
type buildFunc func(out *builder, args []types.Value) (types.Value, error)

// builder makes text results without an allocation for each. The zero builder is ready.
type builder struct {
	buf     []byte // empty between results
	tooLong bool
	arena   types.Arena
}

// add appends s to the result, unless that would make it too long.
func (b *builder) add(s string) {
	if len(b.buf)+len(s) > maxText {
		b.tooLong = true
		return
	}
	b.buf = append(b.buf, s...)
}

// result returns what was added, and starts anew.
func (b *builder) result() (types.Value, error) {
	if b.tooLong {
		b.buf, b.tooLong = nil, false
		return fail(errorf("the text would be longer than 16 MiB"))
	}
	return b.keep(b.buf), nil
}

// keep returns text, which was made by appending to buf, and starts anew.
func (b *builder) keep(text []byte) types.Value {
	b.buf = text[:0]
	return types.Value{S: b.arena.Keep(text)}
}
