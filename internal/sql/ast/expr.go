package ast

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

// Expr is a *Duration or a pointer to a node in this file. Parentheses leave no trace.
type Expr interface{ Node }

// Literal is a constant, as text: digits with any minus sign, "true" or "false", or the inside of
// quotes. Its Kind is Null, Int, Decimal, Double, Text, Bool, Timestamp, Date, or for INTERVAL 'text' that is no Duration, Interval or Months.
type Literal struct {
	diag.Pos
	Kind types.Kind
	Text string
}

// Parameter is $n, with the value that it was given.
type Parameter struct {
	diag.Pos
	Type  types.Type
	Value types.Value

	Unbound int // n, if it has no value yet
}

// Column is "name" or "table.name". SQLCODE, OID and CURRENT_TIME are Columns too.
type Column struct {
	diag.Pos
	Table, Name Name
}

// Star is "*" or "table.*", in a select list or as the argument of count.
type Star struct {
	diag.Pos
	Table   Name
	Exclude []*Column
	Replace []SelectItem // each has an Alias
}

// RowValue is "(a, b)". Only in GROUP BY can it be "()".
type RowValue struct {
	diag.Pos
	Items []Expr
}

// GroupingSets is "GROUPING SETS (…)" in GROUP BY. ROLLUP and CUBE are given as Calls, and ALL as a Column.
type GroupingSets struct {
	diag.Pos
	Sets []Expr
}

// Unary is "-", "~" or "NOT" before an operand. "x NOT IN …", "x IS NOT NULL" and the like are given
// as a NOT around the plain form.
type Unary struct {
	diag.Pos
	Operator string
	Operand  Expr
}

// Binary is one of + - * / % ^ || & | << >> ~ ~* !~ !~* -> ->> #> #>> @> <@ && = <> < <= > >= LIKE ILIKE and "IS DISTINCT FROM".
type Binary struct {
	diag.Pos    // of the operator
	Operator    string
	Left, Right Expr
}

// Logical is a flat chain of two or more operands joined by AND, or by OR.
type Logical struct {
	diag.Pos
	Or       bool
	Operands []Expr
}

// IsNull is "operand IS NULL". "x IS TRUE" and "x IS FALSE" are given as IS NOT DISTINCT FROM.
type IsNull struct {
	diag.Pos
	Operand Expr
}

// Between is "operand BETWEEN low AND high".
type Between struct {
	diag.Pos           // of the keyword
	Operand, Low, High Expr
}

// InList is "operand IN (a, b)".
type InList struct {
	diag.Pos // of the keyword
	Operand  Expr
	List     []Expr
}

// Quantified is "operand op ANY (query)" or "operand op ALL (query)". IN (query) is "= ANY".
type Quantified struct {
	diag.Pos // of the operator
	Operand  Expr
	Operator string
	All      bool
	Query    *Query
	Array    Expr // in place of the Query
}

// Subquery is a scalar subquery, EXISTS (query) or ARRAY (query).
type Subquery struct {
	diag.Pos
	Exists bool
	Array  bool
	Query  *Query
}

// Case is CASE. Operand and Else may be nil.
type Case struct {
	diag.Pos
	Operand    Expr
	When, Then []Expr
	Else       Expr
}

// Cast is CAST, TRY_CAST or "::".
type Cast struct {
	diag.Pos
	Operand Expr
	Type    types.Type
	Digits  *Literal // the p of TIMESTAMP(p), or nil
	Try     bool
}

// Field is "operand->name", or "operand.name" where that is no Column.
type Field struct {
	diag.Pos // of the name
	Operand  Expr
	Name     Name
	Arrow    bool
}

// Subscript is "operand[index]", or the slice "operand[index:to]", either of whose ends may be nil.
type Subscript struct {
	diag.Pos           // of the bracket
	Operand, Index, To Expr
	Slice              bool
}

// Call calls a function or an aggregate. Special syntax is given as plain arguments:
//
//	extract(year FROM t)            extract('year', t)
//	position(a IN b)                position(a, b)
//	substring(s FROM a FOR b)       substring(s, a, b)
//	trim(LEADING c FROM s)          ltrim(s, c); likewise TRAILING and BOTH
//	overlay(s PLACING r FROM a)     overlay(s, r, a); likewise with FOR
//	floor(t TO hour)                date_trunc('hour', t)
//	t AT TIME ZONE z                timezone(z, t)
//	a LIKE b ESCAPE c               like(a, b, c); likewise ILIKE
//	ARRAY[a, b], MAP[k, v]          array(a, b), map(k, v)
//	ROW(1 AS a), {a: 1}             named_struct('a', 1)
//	json_object('a': 1)             json_object('a', 1)
type Call struct {
	diag.Pos
	Name Name
	Quantifier
	Args    []Expr
	OrderBy []OrderItem // string_agg(x, ',' ORDER BY y)
	Filter  Expr        // may be nil
	Over    *Over

	IgnoreNulls bool
	WithinGroup bool // OrderBy was written in WITHIN GROUP (…), after the arguments
	Final       bool // FINAL stands before it, in MEASURES
}

// Over is the clause OVER (…).
type Over struct {
	diag.Pos
	Base        Name // the window that it is, or adds to
	PartitionBy []Expr
	OrderBy     []OrderItem
	Rows, Range *Duration // how far back the frame reaches; both nil with no frame; CURRENT ROW alone is 0
	Between     bool      // the frame is written BETWEEN … AND CURRENT ROW
	Frame       *Frame    // any other frame
	Slide       *Duration
}

// HasFrame reports whether a frame is written.
func (o *Over) HasFrame() bool { return o.Rows != nil || o.Range != nil || o.Frame != nil }
