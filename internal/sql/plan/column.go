package plan

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Column is a value that a node produces, or a routine's parameter. Its address is its identity,
// so expressions stay valid when a rewrite moves them. The name is only for people.
type Column struct {
	Name string
	Type types.Type
	From string // the item of FROM that it was first read from, if any

	Doubt *diag.Error // as in ast.ColumnDef
}

// Ref returns an expression that reads c.
func (c *Column) Ref() *Expr { return NewExpr(Expr{Op: Ref, Type: c.Type, Column: c}) }

// Twin returns a new column like c.
func (c *Column) Twin() *Column { return &Column{Name: c.Name, Type: c.Type} }

// Columns is a list of distinct columns.
type Columns []*Column

// Has reports whether c is in the list.
func (l Columns) Has(c *Column) bool { return slices.Contains(l, c) }

// Index returns the place of c, or -1.
func (l Columns) Index(c *Column) int { return slices.Index(l, c) }

// Indexes returns the place of each of the columns.
func (l Columns) Indexes(columns Columns) []int { return Map(columns, l.Index) }

// Covers reports whether all of the columns are in the list.
func (l Columns) Covers(columns Columns) bool { return len(columns.Without(l)) == 0 }

// Touches reports whether any of the columns is in the list.
func (l Columns) Touches(columns Columns) bool { return len(l.Within(columns)) > 0 }

// With returns the list followed by those of the columns that it lacks. Nil columns are left out.
func (l Columns) With(columns ...*Column) Columns {
	var set ColumnSet
	set.Add(l...)
	set.Add(columns...)
	return set.List
}

// Within returns the part of the list that is among the columns.
func (l Columns) Within(columns Columns) Columns {
	inside, _ := l.split(columns)
	return inside
}

// Without returns the part of the list that is not among the columns.
func (l Columns) Without(columns Columns) Columns {
	_, outside := l.split(columns)
	return outside
}

func (l Columns) split(columns Columns) (inside, outside Columns) {
	if len(l) <= shortList {
		return Split(l, columns.Has)
	}
	var set ColumnSet
	set.Add(columns...)
	return Split(l, set.Has)
}

// Kinds returns the kind of each column.
func (l Columns) Kinds() []types.Kind {
	return Map(l, func(c *Column) types.Kind { return c.Type.Kind })
}

// shortList is the length up to which searching a list beats hashing.
const shortList = 16

// ColumnSet collects distinct columns, in the order of their first appearance.
type ColumnSet struct {
	List  Columns
	index map[*Column]bool // of List, once it is long
}

// Has reports whether c is in the set.
func (s *ColumnSet) Has(c *Column) bool {
	if len(s.List) <= shortList {
		return s.List.Has(c)
	}
	if s.index == nil {
		s.index = map[*Column]bool{}
	}
	for _, added := range s.List[len(s.index):] {
		s.index[added] = true
	}
	return s.index[c]
}

// Add adds the columns that are not nil.
func (s *ColumnSet) Add(columns ...*Column) {
	for _, c := range columns {
		if c != nil && !s.Has(c) {
			s.List = append(s.List, c)
		}
	}
}

// SortKey is a column to sort by.
type SortKey struct {
	Column *Column
	state.Direction
}

// Order is a list of sort keys.
type Order []SortKey

// Ascending returns the order by each of the columns in turn.
func Ascending(columns Columns) Order {
	return Map(columns, func(c *Column) SortKey { return SortKey{Column: c} })
}

// Columns returns the columns that o sorts by.
func (o Order) Columns() Columns {
	return Columns{}.With(Map(o, func(key SortKey) *Column { return key.Column })...)
}
