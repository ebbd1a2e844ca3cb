package encode

import (
	"math"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/marks"
)

// LineFormat is a Format that has a line for each row. Its NewWriter is NewLineWriter.
type LineFormat interface {
	NewLine(columns []types.Column) *Line
}

// Line spells the rows of one output. It remembers the last time that it spelled, so two goroutines cannot share one.
type Line struct {
	Fields    []Field
	Null, End string // End ends in a newline
	Header    []byte // the line that names the columns, if the format has one
	Quotes    bool   // a newline between double quotes is part of its row

	// Opening, unless it is nil, respells the first line of a file.
	Opening func(line []byte) []byte

	// Syntax, unless it is nil, promises that each Before but the first is its Common mark, that End is a newline and Null is empty, and that Escape is
	// needed only by TEXT that has a mark or lacks graphic ends.
	Syntax *marks.Set

	scratch []byte
	wary    int // the calls of appendRows that are not to try appendBare
}

// Field is one column's part of a line.
type Field struct {
	Type   types.Type
	Before string // the delimiter, or the key
	// Escape appends a value that has been spelled as a cast to TEXT would. If it is nil, that is written as it is.
	// It must be set for TEXT.
	Escape func(buf []byte, text string) []byte

	times      convert.TimeFormatter
	hasOddEnds bool // some of the texts at hand
}

// appendRows appends a line for each row in [start, end).
func (l *Line) appendRows(buf []byte, columns []vector.Vector, start, end int) []byte {
	const leastBare, wariness = 16, 64
	if l.wary--; l.Syntax != nil && end-start >= leastBare && l.wary < 0 {
		if lines, ok := l.appendBare(buf, columns, start, end); ok {
			return lines
		}
		l.wary = wariness
	}
	fields := l.Fields
	columns = columns[:len(fields)]
	for row := start; row < end; row++ {
		for c := range fields {
			f, v := &fields[c], &columns[c]
			buf = appendShort(buf, f.Before)
			if row < len(v.Nulls) && v.Nulls[row] {
				buf = append(buf, l.Null...)
				continue
			}
			from := len(buf)
			switch f.Type.Kind {
			case types.KindNull:
				buf = append(buf, l.Null...)
				continue
			case types.KindText:
				buf = f.Escape(buf, v.Texts[row])
				continue
			case types.KindInt:
				buf = convert.AppendInt(buf, v.Ints[row])
			case types.KindDecimal:
				buf = convert.AppendDecimal(buf, v.At(row), f.Type.Scale)
			case types.KindDouble:
				buf = convert.AppendDouble(buf, math.Float64frombits(uint64(v.Ints[row])))
			case types.KindTimestamp:
				buf = f.times.Append(buf, v.Ints[row])
			default:
				buf = convert.Append(buf, f.Type, v.At(row))
			}
			if f.Escape != nil {
				l.scratch = append(l.scratch[:0], buf[from:]...)
				buf = f.Escape(buf[:from], types.View(l.scratch))
			}
		}
		buf = appendShort(buf, l.End)
	}
	return buf
}

// appendShort appends text, sparing the call that copies memory when it is a single byte or none.
func appendShort(buf []byte, text string) []byte {
	switch len(text) {
	case 0:
		return buf
	case 1:
		return append(buf, text[0])
	}
	return append(buf, text...)
}
