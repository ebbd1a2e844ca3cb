package encode

import (
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// HasGraphicEnds reports whether text starts and ends with ASCII characters that show.
func HasGraphicEnds(text string) bool {
	return text != "" && text[0]-'!' <= '~'-'!' && text[len(text)-1]-'!' <= '~'-'!'
}

// appendBare is appendRows for a line that has a Syntax. It looks into no text, but counts the marks of all lines
// afterwards, which is far quicker, and reports whether there were only those that it meant.
func (l *Line) appendBare(buf []byte, columns []vector.Vector, start, end int) (_ []byte, ok bool) {
	fields, first, meant := l.Fields, len(buf), (end-start)*len(l.Fields)
	columns, delimiter := columns[:len(fields)], l.Syntax.Common
	for row := start; row < end; row++ {
		for c := range fields {
			f, v := &fields[c], &columns[c]
			switch kind := f.Type.Kind; {
			case row < len(v.Nulls) && v.Nulls[row], kind == types.KindNull:
			case kind == types.KindInt:
				buf = convert.AppendInt(buf, v.Ints[row])
			case kind == types.KindTimestamp:
				buf = f.times.Append(buf, v.Ints[row])
			case kind == types.KindDecimal:
				buf = convert.AppendDecimal(buf, v.At(row), f.Type.Scale)
			case kind != types.KindText:
				buf = convert.Append(buf, f.Type, v.At(row))
			default:
				from := len(buf)
				if buf = append(buf, v.Texts[row]...); !HasGraphicEnds(v.Texts[row]) {
					buf = f.Escape(buf[:from], v.Texts[row])
					meant += l.Syntax.Count(buf[from:])
				}
			}
			buf = append(buf, delimiter)
		}
		buf[len(buf)-1] = '\n'
	}
	return buf, l.Syntax.Count(buf[first:]) == meant
}
