package aggregate

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// partials makes the partials that have several parts. Each is a TEXT: some counts, then some sums.
type partials struct {
	buf   []byte
	arena types.Arena
}

// start returns the encoded counts, for the caller to append sums to and pass to finish.
func (p *partials) start(counts ...int64) []byte {
	buf := p.buf[:0]
	for _, count := range counts {
		buf = state.AppendInt(buf, count)
	}
	return buf
}

func (p *partials) finish(buf []byte) types.Value {
	p.buf = buf
	return types.Value{S: p.arena.Keep(buf)}
}

// mergeCounts adds weight times each count of a partial to its total, and returns the encoded sums.
func mergeCounts(partial string, weight int64, totals ...*int64) string {
	for _, total := range totals {
		var count int64
		count, partial = state.DecodeInt(partial)
		*total += count * weight
	}
	return partial
}
