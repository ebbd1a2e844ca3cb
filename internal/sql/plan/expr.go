package plan

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/scalar"
)

// ExprOp says what an expression computes from its Args.
type ExprOp uint8

// The forms of expression. Those from And to Switch evaluate no more arguments than they need.
const (
	Ref      ExprOp = iota // Column
	Constant               // Value
	Now                    // the instant
	Call                   // Func(args…)
	Try                    // Func(args…), or NULL if Func itself fails
	Compare                // args[0] Comparison args[1]
	Not
	IsNull
	NullIf
	In // args[0] IN (args[1:]…)
	And
	Or
	Coalesce
	Case   // when, then, …, else
	Switch // operand, when, then, …, else
	Single // args[1], or an error if the count args[0] is more than 1
	Exists // whether Query has a row
	Scalar // the only column of Query's only row
	Any    // args[0] Comparison ANY (Query)
)

// Comparison is a comparison operator.
type Comparison uint8

// The comparisons. Same is IS NOT DISTINCT FROM.
const (
	Equal Comparison = iota
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
	Same
)

func (c Comparison) String() string {
	return [...]string{"=", "<>", "<", "<=", ">", ">=", "IS NOT DISTINCT FROM"}[c]
}

// Mirrored returns the comparison that means the same with its operands swapped.
func (c Comparison) Mirrored() Comparison {
	return [...]Comparison{Equal, NotEqual, Greater, GreaterOrEqual, Less, LessOrEqual, Same}[c]
}

// Negated returns the opposite of any comparison but Same.
func (c Comparison) Negated() Comparison {
	return [...]Comparison{NotEqual, Equal, GreaterOrEqual, Greater, LessOrEqual, Less}[c]
}

// Holds reports whether c is true of two values whose order is -1, 0 or 1.
func (c Comparison) Holds(order int) bool {
	const truth = 0b010_110_100_011_001_101_010 // for each comparison, a bit for each order
	return truth>>(3*uint(c)+uint(order+1))&1 != 0
}

// Expr is a typed expression. Arguments have been cast to the types their operator needs.
// An Expr never changes once NewExpr has returned it.
type Expr struct {
	Op         ExprOp
	Type       types.Type
	Pos        diag.Pos
	Args       []*Expr
	Column     *Column
	Value      types.Value
	Func       *scalar.Function
	Comparison Comparison
	Query      *Node
	Wanted     *types.Type // of a NULL that stands in for a parameter: the type that its context first asks for

	Effects
	HasNow, HasQuery bool
	Inflates         bool // it calls a function that does
}

// Effects is what evaluating an expression or a plan involves.
type Effects struct {
	MayFail  bool
	RunsBody bool // it calls an aggregate or a table function, which may write
	Size     int  // in nodes, counting a shared part each time it is reached
}

func (e *Effects) include(part Effects) {
	const most = 1 << 30
	e.MayFail = e.MayFail || part.MayFail
	e.RunsBody = e.RunsBody || part.RunsBody
	e.Size = min(e.Size+part.Size, most-1)
}

// NewExpr fills in the derived fields of e.
func NewExpr(e Expr) *Expr {
	e.Effects = Effects{Size: 1}
	e.MayFail = e.Op == Call && !e.Func.Safe || e.Op == Single || e.Op == Scalar && !e.Query.AtMostOneRow()
	e.HasNow, e.HasQuery = e.Op == Now, e.Query != nil
	e.Inflates = e.Op == Call && e.Func.Inflates
	if e.Query != nil {
		e.include(e.Query.Effects)
	}
	for _, arg := range e.Args {
		e.include(arg.Effects)
		e.HasNow, e.HasQuery = e.HasNow || arg.HasNow, e.HasQuery || arg.HasQuery
		e.Inflates = e.Inflates || arg.Inflates
	}
	return &e
}

// NewConstant returns a constant.
func NewConstant(t types.Type, v types.Value) *Expr {
	return NewExpr(Expr{Op: Constant, Type: t, Value: v})
}

// NewTest returns a BOOLEAN expression.
func NewTest(op ExprOp, args ...*Expr) *Expr {
	return NewExpr(Expr{Op: op, Type: types.Bool, Args: args})
}

// NewCompare compares two expressions of one type.
func NewCompare(left *Expr, c Comparison, right *Expr) *Expr {
	return NewExpr(Expr{Op: Compare, Type: types.Bool, Comparison: c, Args: []*Expr{left, right}})
}

// NewExists returns EXISTS (query).
func NewExists(query *Node) *Expr { return NewExpr(Expr{Op: Exists, Type: types.Bool, Query: query}) }

// Conjuncts returns the operands of e's outermost ANDs.
func (e *Expr) Conjuncts() []*Expr {
	if e.Op != And {
		return []*Expr{e}
	}
	var all []*Expr
	for _, arg := range e.Args {
		all = append(all, arg.Conjuncts()...)
	}
	return all
}

// Replace returns e with each outermost part for which f returns an expression replaced by it.
// It does not look inside subqueries.
func (e *Expr) Replace(f func(*Expr) *Expr) *Expr {
	if replacement := f(e); replacement != nil {
		return replacement
	}
	args := Map(e.Args, func(arg *Expr) *Expr { return arg.Replace(f) })
	if slices.Equal(args, e.Args) {
		return e
	}
	changed := *e
	changed.Args = args
	return NewExpr(changed)
}

// MapQueries returns e with f applied to each of its subqueries.
func (e *Expr) MapQueries(f func(*Expr) *Node) *Expr {
	return e.Replace(func(part *Expr) *Expr {
		if !part.HasQuery {
			return part
		}
		if part.Query == nil {
			return nil
		}
		changed := *part
		changed.Args = Map(part.Args, func(arg *Expr) *Expr { return arg.MapQueries(f) })
		changed.Query = f(part)
		if changed.Query == part.Query && slices.Equal(changed.Args, part.Args) {
			return part
		}
		return NewExpr(changed)
	})
}

// Walk calls visit on e and all of its parts, outside subqueries.
func (e *Expr) Walk(visit func(*Expr)) {
	visit(e)
	for _, arg := range e.Args {
		arg.Walk(visit)
	}
}

// Reads returns the columns that the expressions need from outside them.
func Reads(exprs ...*Expr) Columns {
	var set ColumnSet
	for _, e := range exprs {
		e.Walk(func(part *Expr) {
			if part.Op == Ref {
				set.Add(part.Column)
			} else if part.Query != nil {
				set.Add(part.Query.Free...)
			}
		})
	}
	return set.List
}

// Equals reports whether e and other are the same computation.
func (e *Expr) Equals(other *Expr) bool {
	return e == other || e.Op == other.Op && e.Size == other.Size && e.Type == other.Type &&
		e.Column == other.Column && e.Value == other.Value && e.Comparison == other.Comparison &&
		e.Query == other.Query && (e.Func == nil || e.Func.Name == other.Func.Name) &&
		slices.EqualFunc(e.Args, other.Args, (*Expr).Equals)
}

// Map returns f of each element.
func Map[From, To any](list []From, f func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	mapped := make([]To, len(list))
	for i, element := range list {
		mapped[i] = f(element)
	}
	return mapped
}

// Split returns the elements that pass the test, and the others. It tests them in order.
func Split[T any](list []T, test func(T) bool) (passed, others []T) {
	for _, element := range list {
		if test(element) {
			passed = append(passed, element)
		} else {
			others = append(others, element)
		}
	}
	return passed, others
}
