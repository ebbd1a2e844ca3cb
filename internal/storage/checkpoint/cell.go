package checkpoint

import (
	"encoding/binary"
	"iter"

	"github.com/streamsql/streamsql/internal/data/types"
)

// A cell is the rows that some parts have for the keys of one hash. Each row follows the place of its part and its length.

// AppendCellRow adds a row to a cell.
func AppendCellRow(cell []byte, part int, row string) []byte {
	return append(binary.AppendUvarint(binary.AppendUvarint(cell, uint64(part)), uint64(len(row))), row...)
}

// CellRows yields the rows of a cell, each with the place of its part.
func CellRows(cell string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for cell != "" {
			part, start := binary.Uvarint(types.Bytes(cell))
			size, head := binary.Uvarint(types.Bytes(cell[start:]))
			row := cell[start+head:][:size]
			if cell = cell[start+head+len(row):]; !yield(int(part), row) {
				return
			}
		}
	}
}

// AppendBlockRow adds a row to a block, as Saved.Add takes it.
func AppendBlockRow(block []byte, row string) []byte {
	return append(binary.AppendUvarint(block, uint64(len(row))), row...)
}
