package types

import "fmt"

// Kind is a type without its parameters.
type Kind uint8

// The kinds. Numbers are in the order in which they widen.
const (
	KindNull Kind = iota // a bare NULL, which converts to any type
	KindInt
	KindDecimal
	KindDouble
	KindText
	KindBool
	KindTimestamp
	KindInterval
	KindRef
	KindDate
	KindMonths // an interval that has months
	KindArray
	KindRow
	KindMap
	KindJSON
)

// Layout is where in a Value a kind's values are, and how they sort. Columns, hashing and state go by it alone.
type Layout uint8

// The layouts.
const (
	AsInt    Layout = iota // in N
	AsFloat                // in N, as the bits of a number
	AsBig                  // in N, or in S if that overflows
	AsString               // in S
)

// kinds has an entry for any Kind, so that a look-up needs no check of its index.
var kinds = [1 << 8]struct {
	name   string
	layout Layout
}{
	KindNull:      {"NULL", AsInt},
	KindInt:       {"INT", AsInt},
	KindDecimal:   {"DECIMAL", AsBig},
	KindDouble:    {"DOUBLE", AsFloat},
	KindText:      {"TEXT", AsString},
	KindBool:      {"BOOLEAN", AsInt},
	KindTimestamp: {"TIMESTAMP", AsInt},
	KindInterval:  {"INTERVAL", AsInt},
	KindRef:       {"REF", AsInt},
	KindDate:      {"DATE", AsInt},
	KindMonths:    {"INTERVAL YEAR TO MONTH", AsInt},
	KindArray:     {"ARRAY", AsString},
	KindRow:       {"ROW", AsString},
	KindMap:       {"MAP", AsString},
	KindJSON:      {"JSON", AsString},
}

// Layout returns how values of kind k are laid out.
func (k Kind) Layout() Layout { return kinds[k].layout }

// IsExact reports whether k is INT or DECIMAL.
func (k Kind) IsExact() bool { return k == KindInt || k == KindDecimal }

// SortsAsInt reports whether values of kind k are wholly in their N, and sort by it.
func (k Kind) SortsAsInt() bool { return k.Layout() == AsInt }

// Type is a SQL type. Types compare with ==.
type Type struct {
	Kind      Kind
	Precision int    // of a DECIMAL: the most digits that may be stored; 0 for any number
	Scale     int    // of a DECIMAL: the digits after the point
	Table     string // of a REF: the table's name, in lower case
	parts     *parts // of an ARRAY, a ROW or a MAP
}

// The types without parameters.
var (
	Unknown   = Type{Kind: KindNull}
	Int       = Type{Kind: KindInt}
	Double    = Type{Kind: KindDouble}
	Text      = Type{Kind: KindText}
	Bool      = Type{Kind: KindBool}
	Timestamp = Type{Kind: KindTimestamp}
	Interval  = Type{Kind: KindInterval}
	Date      = Type{Kind: KindDate}
	Months    = Type{Kind: KindMonths}
)

const (
	// MaxScale bounds a DECIMAL's scale, which grows with each product.
	MaxScale = 1000
	// QuotientScale is the least scale of a quotient or an average, and that of a plain DECIMAL.
	QuotientScale = 6
)

// Decimal returns the DECIMAL of any size with the given scale.
func Decimal(scale int) Type { return Type{Kind: KindDecimal, Scale: scale} }

// IsNumber reports whether t is INT, DECIMAL or DOUBLE.
func (t Type) IsNumber() bool { return KindInt <= t.Kind && t.Kind <= KindDouble }

// String returns the type as a script spells it.
func (t Type) String() string {
	switch {
	case t.parts != nil:
		return t.SpellParts(Type.String)
	case t.Kind == KindRef:
		return "REF(" + t.Table + ")"
	case t.Kind == KindDecimal && t.Precision > 0:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	}
	return kinds[t.Kind].name
}

// Common returns the narrowest type that holds the values of both a and b, if there is one.
func Common(a, b Type) (Type, bool) {
	switch {
	case a == b || b.Kind == KindNull:
		return a, true
	case a.Kind == KindNull:
		return b, true
	case a == Date && b == Timestamp, a == Interval && b == Months:
		return b, true
	case b == Date && a == Timestamp, b == Interval && a == Months:
		return a, true
	case a.Kind == b.Kind && a.parts != nil:
		return commonParts(a, b)
	case !a.IsNumber() || !b.IsNumber():
		return Unknown, false
	case max(a.Kind, b.Kind) == KindDecimal:
		return Decimal(max(a.Scale, b.Scale)), true
	}
	return Double, true
}

// Column is a named, typed column.
type Column struct {
	Name string
	Type Type
}
