package rejects

import (
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/encode"
	"github.com/streamsql/streamsql/internal/format/jsonl"
)

// Object spells one row at a time as a JSON object. Any goroutine may use it.
type Object struct{ fields []encode.Field }

// NewObject returns the Object for rows of some columns.
func NewObject(columns []types.Column) Object {
	return Object{jsonl.Format.Writer().(encode.LineFormat).NewLine(columns).Fields}
}

// Append appends a row, which starts with a value for each column.
func (o Object) Append(buf []byte, row []types.Value) []byte {
	if len(o.fields) == 0 {
		buf = append(buf, '{')
	}
	for c, f := range o.fields {
		switch buf = append(buf, f.Before...); {
		case row[c].Null:
			buf = append(buf, "null"...)
		case f.Escape == nil:
			buf = convert.Append(buf, f.Type, row[c])
		case f.Type.Kind == types.KindText:
			buf = f.Escape(buf, row[c].S)
		default:
			buf = f.Escape(buf, string(convert.Append(nil, f.Type, row[c])))
		}
	}
	return append(buf, '}')
}
