package plan

import (
	"github.com/streamsql/streamsql/internal/base/diag"
)

// Completion is what is done to each record of a stream before it gets its instant: a NULL gives way to its column's
// default, or is refused, and then the time is computed. The statements and queries that feed the stream have this in their plans.
type Completion struct {
	Columns []Completed // the declared ones that are not computed, which are the fields from FirstShown on
	Time    *Expr       // over those; nil unless the time is computed, and so is the last field
}

// Completed is a column with its constraints.
type Completed struct {
	*Column
	Pos     diag.Pos
	NotNull bool
	Default *Expr // a constant, or nil
}

// IsConstrained reports whether the column has either.
func (c Completed) IsConstrained() bool { return c.NotNull || c.Default != nil }

// NullError returns the error for a row that breaks NOT NULL.
func (c Completed) NullError() *diag.Error {
	return diag.Errorf(c.Pos, "%s is NULL, but is declared NOT NULL", diag.Excerpt(c.Name)).WithHint("give it a value, or declare a DEFAULT")
}

// ComputesTime reports whether the stream's time is a computed column.
func (s *Stream) ComputesTime() bool { return s.Completion != nil && s.Completion.Time != nil }

// CheckedFields returns the fields that completing a record needs, whether or not a query uses them.
func (s *Stream) CheckedFields() (fields []int) {
	if s.Completion == nil {
		return nil
	}
	var reads Columns
	if s.ComputesTime() {
		reads = Reads(s.Completion.Time)
	}
	for i, c := range s.Completion.Columns {
		if c.NotNull || reads.Has(c.Column) {
			fields = append(fields, s.FirstShown+i)
		}
	}
	return fields
}

// completionMeaning returns the fingerprints of the defaults and the time. NOT NULL changes no value, so it may come and go.
func (s *Stream) completionMeaning() []string {
	if s.Completion == nil {
		return nil
	}
	scan, items := &Scan{Stream: s}, []Item(nil)
	for i, c := range s.Completion.Columns {
		if scan.Fields, scan.Columns = append(scan.Fields, s.FirstShown+i), append(scan.Columns, c.Column); c.Default != nil {
			items = append(items, Item{Column: c.Twin(), Expr: NewExpr(Expr{Op: Coalesce, Type: c.Type, Args: []*Expr{c.Ref(), c.Default}})})
		}
	}
	if time := s.Completion.Time; time != nil {
		items = append(items, Item{Column: &Column{Type: time.Type}, Expr: time})
	}
	n := New(s.Pos, &Project{Items: items}, New(s.Pos, scan))
	return NewMeanings().Columns(n, n.Columns)
}
