package checkpoint

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/data/types"
)

// Type adds a type: its name with any numbers as one text, and then its parts.
func (w *Writer) Type(t types.Type) *Writer {
	switch t.Kind {
	case types.KindDecimal:
		return w.Text(strings.TrimSuffix(fmt.Sprint("DECIMAL ", t.Scale, " ", t.Precision), " 0"))
	case types.KindRef:
		return w.Text("REF " + t.Table)
	case types.KindArray:
		return w.Text("ARRAY").Type(t.Element())
	case types.KindMap:
		return w.Text("MAP").Type(t.Key()).Type(t.Element())
	case types.KindRow:
		return w.Text(fmt.Sprint("ROW ", len(t.Parts()))).Columns(t.Parts())
	}
	return w.Text(t.String())
}

// Columns adds the name and the type of each.
func (w *Writer) Columns(columns []types.Column) *Writer {
	for _, column := range columns {
		w.Text(column.Name).Type(column.Type)
	}
	return w
}

// Type reads a type.
func (r *Reader) Type() types.Type {
	text := r.Text()
	name, after, _ := strings.Cut(text, " ")
	first, second, _ := strings.Cut(after, " ")
	number, _ := strconv.Atoi(first)
	switch name {
	case "DECIMAL":
		precision, _ := strconv.Atoi(second)
		return types.Type{Kind: types.KindDecimal, Scale: number, Precision: precision}
	case "REF":
		return types.Type{Kind: types.KindRef, Table: after}
	case "ARRAY":
		return types.Array(r.Type())
	case "MAP":
		return types.Map(r.Type(), r.Type())
	case "ROW":
		var fields []types.Column
		for range number {
			fields = append(fields, types.Column{Name: r.Text(), Type: r.Type()})
		}
		return types.Row(fields...)
	}
	plain := []types.Type{types.Text, types.Int, types.Double, types.Bool, types.Timestamp, types.Interval, types.Date, types.Months, types.JSON, types.Unknown}
	return plain[slices.IndexFunc(plain, func(t types.Type) bool { return t.String() == text })]
}

// Columns reads the rest of the row as columns.
func (r *Reader) Columns() (columns []types.Column) {
	for r.More() {
		columns = append(columns, types.Column{Name: r.Text(), Type: r.Type()})
	}
	return columns
}
