package encode

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// MessageEncoder spells rows one by one, for a destination that keeps them apart itself.
// Two goroutines cannot share one.
type MessageEncoder struct{ lines *Line }

// NewMessageEncoder returns an encoder for a LineFormat. It writes no header.
func NewMessageEncoder(columns []types.Column, options Options) MessageEncoder {
	return MessageEncoder{options.Format.(LineFormat).NewLine(columns)}
}

// Append appends a row, without a line end.
func (e MessageEncoder) Append(buf []byte, columns []vector.Vector, row int) []byte {
	buf = e.lines.appendRows(buf, columns, row, row+1)
	return buf[:len(buf)-1]
}
