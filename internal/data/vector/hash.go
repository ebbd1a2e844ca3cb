package vector

import (
	"encoding/binary"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
)

// Hash returns a hash of the given columns for each row, in the memory of hashes. It is the same in
// every process, so it can say where a key's state is.
func (b *Batch) Hash(hashes []uint64, columns []int) []uint64 {
	hashes = slices.Grow(hashes[:0], b.Len())[:b.Len()]
	clear(hashes)
	for _, c := range columns {
		if v := &b.Columns[c]; len(v.Texts)+len(v.Nulls) == 0 {
			for i, n := range v.Ints {
				hashes[i] = mix(hashes[i], uint64(n))
			}
		} else {
			for i := range hashes {
				hashes[i] = HashValue(hashes[i], v.At(i))
			}
		}
	}
	return hashes
}

// HashValue adds a value to a hash, which starts at 0, as Hash does.
func HashValue(hash uint64, v types.Value) uint64 {
	if v.Null {
		return mix(hash, 0)
	}
	text, word := types.Bytes(v.S), uint64(v.N)
	for ; len(text) >= 8; text = text[8:] {
		hash = mix(hash, binary.LittleEndian.Uint64(text))
	}
	for _, b := range text {
		word = word<<8 | uint64(b)
	}
	return mix(hash, word)
}

func mix(hash, word uint64) uint64 { return (hash>>32 ^ hash ^ word) * 0x9e3779b97f4a7c15 }

// Bucket returns which of so many buckets a hash falls in.
func Bucket(hash uint64, buckets int) int { return int(hash >> 32 * uint64(buckets) >> 32) }
