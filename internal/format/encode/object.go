package encode

import (
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// Object spells one row at a time as a JSON object. Any goroutine may use it.
type Object struct{ fields []field }

// NewObject returns the Object for rows of some columns.
func NewObject(columns []types.Column) Object { return Object{newJSONEncoder(columns).fields} }

// Append appends a row, which starts with a value for each column.
func (o Object) Append(buf []byte, row []types.Value) []byte {
	if len(o.fields) == 0 {
		buf = append(buf, '{')
	}
	for c := range o.fields {
		f, v := &o.fields[c], row[c]
		switch buf = append(buf, f.before...); {
		case v.Null:
			buf = append(buf, "null"...)
		case f.spelling == asJSONText:
			buf = appendJSONString(buf, v.S)
		case f.spelling == asJSONDouble:
			buf = appendJSONDouble(buf, v.Float())
		case f.spelling == asJSONTimestamp || f.spelling == asJSONAny:
			buf = append(convert.Append(append(buf, '"'), f.typ, v), '"')
		default:
			buf = convert.Append(buf, f.typ, v)
		}
	}
	return append(buf, '}')
}
