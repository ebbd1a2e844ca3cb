package encode

import (
	"slices"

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
	for c := range fields { // This also fetches texts that lie far apart, many at once.
		f := &fields[c]
		f.hasOddEnds = f.Type.Kind == types.KindText && slices.ContainsFunc(columns[c].Texts[start:end], func(text string) bool { return !HasGraphicEnds(text) })
	}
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
			case f.hasOddEnds && !HasGraphicEnds(v.Texts[row]):
				from := len(buf)
				buf = f.Escape(buf, v.Texts[row])
				meant += l.Syntax.Count(buf[from:])
			default:
				buf = append(buf, v.Texts[row]...)
			}
			buf = append(buf, delimiter)
		}
		buf[len(buf)-1] = '\n'
	}
	return buf, l.Syntax.Count(buf[first:]) == meant
}
