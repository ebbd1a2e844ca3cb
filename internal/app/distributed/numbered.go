package distributed

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

const numberSize = 4

// numbered marks a record of a snapshot with its place, since neither a side input nor a bag has an order.
func numbered(place int, record []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(place)), record...)
}

func readNumbered(records [][]byte) *checkpoint.Saved {
	saved := new(checkpoint.Saved)
	for _, record := range slices.SortedFunc(slices.Values(records), bytes.Compare) {
		saved.AddBytes(record[numberSize:])
	}
	return saved
}
