package ast

import "github.com/streamsql/streamsql/internal/base/diag"

// Query is a query with the clauses that apply to the whole of it.
type Query struct {
	diag.Pos
	With    []CommonTable
	Body    QueryBody
	OrderBy []OrderItem
	Limit   Expr // of LIMIT or FETCH; may be nil
	Skip    Expr // of OFFSET; may be nil

	Recursive bool // WITH RECURSIVE
	WithTies  bool // FETCH … WITH TIES
}

// CommonTable is "name [(column, …)] AS (query)" in WITH.
type CommonTable struct {
	Name    Name
	Columns []Name
	Query   *Query
}

// OrderItem is an item of ORDER BY.
type OrderItem struct {
	Expr       Expr
	Descending bool
	NullsFirst bool // as written, or else equal to Descending
}

// QueryBody is a *Select, *Values, *SetOperation, *ToStream, or a *Query in parentheses.
// A bare name beside a set operator, and a name or a query with a window, are given as the Select "SELECT * FROM" that.
type QueryBody interface{ Node }

// StreamOperator turns a relation into a stream.
type StreamOperator uint8

// The stream operators.
const (
	IStream StreamOperator = iota + 1
	DStream
	RStream
)

// ToStream is ISTREAM(query), DSTREAM(query) or RSTREAM(query) [EVERY d]. The form
// "SELECT ISTREAM(a, b) FROM …" is given in the same way, with the Select inside; an ORDER BY or a
// LIMIT right after that form goes inside too, unless the Select is an operand of a set operator.
type ToStream struct {
	diag.Pos // of the operator's keyword
	Operator StreamOperator
	Query    *Query
	Every    *Duration
}

// SetOperator is UNION, INTERSECT or EXCEPT.
type SetOperator uint8

// The set operators.
const (
	Union SetOperator = iota
	Intersect
	Except
)

// SetOperation joins two or more queries, left to right, by one operator with one quantifier.
type SetOperation struct {
	diag.Pos      // of the first operator
	Operator      SetOperator
	All, Distinct bool // as written
	Operands      []QueryBody
}

// Values is "VALUES (…), (…) [WHERE …]".
type Values struct {
	diag.Pos
	Rows  [][]Expr
	Spans []Span // of each row, with its parentheses, if it was parsed
	Where Expr   // may be nil
}

// Select is one block. Absent clauses are nil.
type Select struct {
	diag.Pos
	Quantifier
	Items   []SelectItem
	From    []FromItem // separated by commas
	Where   Expr
	GroupBy []Expr
	Idle    *Duration
	Having  Expr
	Windows []NamedWindow
	Qualify Expr

	DistinctOn []Expr // if it is set, Distinct is not
}

// Quantifier is the DISTINCT or ALL before a select list or a call's arguments.
type Quantifier struct {
	Distinct      bool
	AllBeforeSign diag.Pos // of the ALL in "ALL - x", which could also have been a column
}

// SelectItem is an item of the select list. Its Expr may be a *Star.
type SelectItem struct {
	Expr    Expr
	Text    string // the expression as written, with each run of white space and comments as one space
	Alias   Name
	Aliases []Name // AS (a, b)
}

// FromItem is a *Source or a *Join.
type FromItem interface{ Node }

// Source is a leaf of FROM. One of Name, File, Query, Call and Match is set.
type Source struct {
	diag.Pos
	Name    Name
	System  bool // the Name follows "sys."
	File    *Endpoint
	Query   *Query
	Call    *Call // TABLE(f(…))
	Window  *Window
	Frame   *FrameJoin
	Match   *Match
	AsOf    Expr // FOR SYSTEM_TIME AS OF; may be nil
	Alias   Name
	Columns []Name // alias (a, b)
	Lateral bool   // LATERAL (query)

	Ordinality bool // WITH ORDINALITY follows the Call

	Windowing *Windowing // the function that is called on the Name or the Query, if any
}

// FrameJoin is "OVER (RANGE d PRECEDING b)" or "OVER (ROWS n PRECEDING b)" after a stream's name.
type FrameJoin struct {
	diag.Pos
	Rows   bool
	Size   Duration // with NoUnit for ROWS
	Anchor Name
}

// JoinKind says which rows without a match are kept.
type JoinKind uint8

// The kinds of join. CROSS JOIN is an InnerJoin with no condition.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	RightJoin
	FullJoin
)

// Join is an explicit join.
type Join struct {
	diag.Pos    // of the first keyword of the operator
	Kind        JoinKind
	Left, Right FromItem
	On          Expr // may be nil
	Using       []Name
	Natural     bool
	AsOf        bool // ASOF JOIN
}

// Window is a window in brackets. [TUMBLE d] has Range and Slide set to the same pointer.
// Counts and durations are as written: zero and negative ones are the planner's to refuse.
type Window struct {
	diag.Pos
	PartitionBy []Expr
	Now         bool
	Range       *Duration // RANGE d or RANGE UNBOUNDED
	Rows        *Duration // ROWS n or ROWS UNBOUNDED
	Slide       *Duration
	Session     *Duration
	Zone        *Name // AT TIME ZONE 'name'
}

// Unit is the unit of a duration.
type Unit uint8

// The units.
const (
	NoUnit Unit = iota
	Microsecond
	Millisecond
	Second
	Minute
	Hour
	Day
	Week
	Month
)

// Microseconds returns the length of u, or 0 for NoUnit and Month.
func (u Unit) Microseconds() int64 {
	return [...]int64{0, 1, 1e3, 1e6, 60e6, 3600e6, 86400e6, 7 * 86400e6, 0}[u]
}

// Duration is a count, a length of time, or UNBOUNDED (also spelled UNLIMITED). It is an Expr too.
// A fraction is given in the largest smaller unit that makes it whole: 1.5 HOURS is 90 Minute.
// Count times Unit.Microseconds fits in 62 bits.
type Duration struct {
	diag.Pos
	Count     int64
	Unit      Unit
	Unbounded bool
}
