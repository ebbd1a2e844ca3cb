package source

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// fitting gives rows the fields that their stream has now, or had when a reader was planned. A field is known by its name
// and type; one that the rows lack has its default, or else is NULL.
type fitting struct {
	places []int // of each field among the rows' columns, or -1
	to     *plan.Stream
}

// newFitting returns that from some columns to the first fields of a stream.
func newFitting(from []types.Column, to *plan.Stream, width int) fitting {
	f := fitting{to: to}
	for _, field := range to.Fields[:width] {
		at := slices.Index(from, field)
		if at < 0 {
			at = slices.IndexFunc(from, func(c types.Column) bool { return c.Type == field.Type && strings.EqualFold(c.Name, field.Name) })
		}
		f.places = append(f.places, at)
	}
	return f
}

// apply returns a view of a batch.
func (f fitting) apply(b *vector.Batch) *vector.Batch {
	fitted := &vector.Batch{Times: b.Times, Origins: b.Origins}
	for field, at := range f.places {
		if at >= 0 {
			fitted.Columns = append(fitted.Columns, b.Columns[at])
			continue
		}
		column, value := vector.Vector{Kind: f.to.Fields[field].Type.Kind}, types.Null()
		if c, declared := f.to.Completion, field-f.to.FirstShown; c != nil && declared >= 0 && declared < len(c.Columns) && c.Columns[declared].Default != nil {
			value = c.Columns[declared].Default.Value
		}
		for range b.Len() {
			column.Append(value)
		}
		fitted.Columns = append(fitted.Columns, column)
	}
	return fitted
}

// Fit returns a view of rows that have some columns, with the fields of a stream.
func Fit(b *vector.Batch, from []types.Column, to *plan.Stream) *vector.Batch {
	if slices.Equal(from, to.Fields) {
		return b
	}
	return newFitting(from, to, len(to.Fields)).apply(b)
}
