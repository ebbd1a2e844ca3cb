package encode

import (
	"math"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// spelling is how a column's values are written. It is chosen once, from the type and the format.
type spelling uint8

const (
	asNull spelling = iota
	asInt
	asDecimal
	asDouble
	asTimestamp
	asBare    // any value that never needs quotes
	asCSVText // TEXT
	asCSVAny  // any other value, in quotes if it needs them
	asJSONDouble
	asJSONTimestamp
	asJSONText // TEXT
	asJSONAny  // any other value, as a string
)

// field is one column's part of a line.
type field struct {
	spelling spelling
	typ      types.Type
	before   string // the delimiter, or the key
	times    convert.TimeFormatter
}

// lineEncoder spells the rows of one output as lines of CSV or JSON. It remembers the last time
// that it spelled, so two goroutines cannot share one.
type lineEncoder struct {
	fields  []field
	null    string
	end     string
	csv     csvDialect
	scratch []byte
}

func newLineEncoder(columns []types.Column, options Options) *lineEncoder {
	if options.Format == JSONLines {
		return newJSONEncoder(columns)
	}
	return newCSVEncoder(columns, newCSVDialect(options))
}

// appendRows appends a line for each row in [start, end).
func (e *lineEncoder) appendRows(buf []byte, columns []vector.Vector, start, end int) []byte {
	fields := e.fields
	columns = columns[:len(fields)]
	for row := start; row < end; row++ {
		for c := range fields {
			f, v := &fields[c], &columns[c]
			buf = appendShort(buf, f.before)
			if row < len(v.Nulls) && v.Nulls[row] {
				buf = append(buf, e.null...)
				continue
			}
			switch f.spelling {
			case asNull:
				buf = append(buf, e.null...)
			case asInt:
				buf = convert.AppendInt(buf, v.Ints[row])
			case asDecimal:
				buf = convert.AppendDecimal(buf, v.At(row), f.typ.Scale)
			case asDouble:
				buf = convert.AppendDouble(buf, math.Float64frombits(uint64(v.Ints[row])))
			case asTimestamp:
				buf = f.times.Append(buf, v.Ints[row])
			case asBare:
				buf = convert.Append(buf, f.typ, v.At(row))
			case asCSVText:
				buf = e.csv.appendText(buf, v.Texts[row])
			case asCSVAny:
				buf = e.csv.appendField(buf, "", e.spell(f.typ, v.At(row)))
			case asJSONDouble:
				buf = appendJSONDouble(buf, math.Float64frombits(uint64(v.Ints[row])))
			case asJSONTimestamp:
				buf = append(f.times.Append(append(buf, '"'), v.Ints[row]), '"')
			case asJSONText:
				buf = appendJSONString(buf, v.Texts[row])
			case asJSONAny:
				buf = appendJSONString(buf, e.spell(f.typ, v.At(row)))
			}
		}
		buf = appendShort(buf, e.end)
	}
	return buf
}

// spell returns a value as text, which is valid until the next call.
func (e *lineEncoder) spell(t types.Type, v types.Value) string {
	e.scratch = convert.Append(e.scratch[:0], t, v)
	return types.View(e.scratch)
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
