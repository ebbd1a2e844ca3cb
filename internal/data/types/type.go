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
)

// IsExact reports whether k is INT or DECIMAL.
func (k Kind) IsExact() bool { return k == KindInt || k == KindDecimal }

// SortsAsInt reports whether values of kind k are wholly in their N, and sort by it.
func (k Kind) SortsAsInt() bool { return k != KindText && k != KindDouble && k != KindDecimal }

// Type is a SQL type. Types compare with ==.
type Type struct {
	Kind      Kind
	Precision int    // of a DECIMAL: the most digits that may be stored; 0 for any number
	Scale     int    // of a DECIMAL: the digits after the point
	Table     string // of a REF: the table's name, in lower case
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
	case t.Kind == KindRef:
		return "REF(" + t.Table + ")"
	case t.Kind == KindDecimal && t.Precision > 0:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	}
	return [...]string{"NULL", "INT", "DECIMAL", "DOUBLE", "TEXT", "BOOLEAN", "TIMESTAMP", "INTERVAL"}[t.Kind]
}

// Common returns the narrowest type that holds the values of both a and b, if there is one.
func Common(a, b Type) (Type, bool) {
	switch {
	case a == b || b.Kind == KindNull:
		return a, true
	case a.Kind == KindNull:
		return b, true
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
