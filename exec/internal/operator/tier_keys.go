package operator

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// keyPlaces says where the keys are in the rows that a tier's operator saves.
type keyPlaces struct {
	places   [][]int        // of each input's key among its columns
	kinds    [][]types.Kind // of those columns
	keyKinds []types.Kind
}

// keyReader finds those keys. It is for one goroutine.
type keyReader struct {
	keyPlaces
	row, key []types.Value
	buffer   []byte
}

func (p keyPlaces) newKeyReader() *keyReader {
	return &keyReader{keyPlaces: p, key: make([]types.Value, len(p.keyKinds))}
}

// hash returns what vector.Batch.Hash would for the key of a row.
func (k *keyReader) hash(input int, row string) (hash uint64) {
	if input == grouped {
		state.DecodeRow(row, k.keyKinds, k.key)
	} else {
		r, kinds := checkpoint.ReadRow(row), k.kinds[input][:slices.Max(k.places[input])+1]
		r.Encoded(flow.ChangeHead)
		k.row = slices.Grow(k.row[:0], len(kinds))[:len(kinds)]
		r.Values(kinds, k.row)
		for i, place := range k.places[input] {
			k.key[i] = k.row[place]
		}
	}
	for _, value := range k.key {
		hash = vector.HashValue(hash, value)
	}
	return hash
}

// cellKey returns the key of a row's cell, which is valid until the next call.
func (k *keyReader) cellKey(input int, row string) []byte {
	k.buffer = spill.Key(k.buffer, state.Scramble(k.hash(input, row)))
	return k.buffer
}

// wholeKey is cellKey with the key's values after it.
func (k *keyReader) wholeKey(input int, row string) []byte {
	k.buffer = state.AppendRow(k.cellKey(input, row), k.keyKinds, k.key)
	return k.buffer
}

// packed returns the key of a row as a state.Lookup has it, which is valid until the next call.
func (k *keyReader) packed(input int, row string) []byte {
	k.hash(input, row)
	k.buffer = k.buffer[:0]
	for i, value := range k.key {
		k.buffer = state.PackValue(k.buffer, k.keyKinds[i], value)
	}
	return k.buffer
}

// lastValues returns the last two of a saved row.
func lastValues(row string) (last [2]string) {
	for r := checkpoint.ReadRow(row); r.Section().More(); {
		last = [2]string{last[1], r.Encoded(1)}
	}
	return last
}
