// Package eval compiles expressions into closures.
//
// The row form reads its columns from slots, evaluates only what SQL says it must, and defines what an
// expression means. The batch form has loops for the common operators, and uses the row form for
// everything else, NULLs and overflows included.
package eval

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Func evaluates an expression on the values that are in the slots. It may panic with a *Fault.
type Func func() types.Value

// Scope gives each column a slot. What it compiles is for one goroutine, and is not re-entrant.
type Scope struct {
	// Now is the value of CURRENT_TIME.
	Now types.Value
	// Subquery compiles an expression that has a Query.
	Subquery func(*plan.Expr) Func

	slots map[*plan.Column]*types.Value
}

// NewScope returns a scope with no slots.
func NewScope() *Scope { return &Scope{slots: map[*plan.Column]*types.Value{}} }

// Slot returns the place that holds a column's current value.
func (s *Scope) Slot(c *plan.Column) *types.Value {
	if s.slots[c] == nil {
		s.slots[c] = new(types.Value)
	}
	return s.slots[c]
}

// Slots returns the slot of each column.
func (s *Scope) Slots(columns plan.Columns) Slots { return plan.Map(columns, s.Slot) }

// Row returns a row whose elements are the slots of columns that had none.
func (s *Scope) Row(columns plan.Columns) []types.Value {
	row := make([]types.Value, len(columns))
	for i, c := range columns {
		s.slots[c] = &row[i]
	}
	return row
}

// Slots is a row of values that lie apart.
type Slots []*types.Value

// AppendTo appends the values to row.
func (s Slots) AppendTo(row []types.Value) []types.Value {
	for _, slot := range s {
		row = append(row, *slot)
	}
	return row
}

// Set copies the start of row into the slots.
func (s Slots) Set(row []types.Value) {
	for i, slot := range s {
		*slot = row[i]
	}
}

// Compile compiles an expression.
func (s *Scope) Compile(e *plan.Expr) Func {
	switch e.Op {
	case plan.Ref:
		slot := s.Slot(e.Column)
		return func() types.Value { return *slot }
	case plan.Constant:
		value := e.Value
		return func() types.Value { return value }
	case plan.Now:
		return func() types.Value { return s.Now }
	case plan.Call, plan.Try:
		return s.call(e)
	case plan.Compare:
		return s.compare(e)
	case plan.In:
		return s.in(e)
	case plan.And, plan.Or:
		return s.logical(e)
	case plan.Case, plan.Switch:
		return s.cases(e)
	case plan.Exists, plan.Scalar, plan.Any:
		return s.Subquery(e)
	}
	return simple(e, plan.Map(e.Args, s.Compile))
}

func simple(e *plan.Expr, args []Func) Func {
	first := args[0]
	switch e.Op {
	case plan.Not:
		return func() types.Value {
			v := first()
			if !v.Null {
				v.N ^= 1
			}
			return v
		}
	case plan.IsNull:
		return func() types.Value { return types.FromBool(first().Null) }
	case plan.NullIf:
		return func() types.Value {
			if v := first(); v != args[1]() {
				return v
			}
			return types.Null()
		}
	case plan.Single:
		return func() types.Value {
			if first().N > 1 {
				FailManyRows(e.Pos)
			}
			return args[1]()
		}
	}
	return func() types.Value { // coalesce
		for _, arg := range args {
			if v := arg(); !v.Null {
				return v
			}
		}
		return types.Null()
	}
}

// FailManyRows fails for a scalar subquery that has a second row.
func FailManyRows(pos diag.Pos) {
	Fail(pos, diag.Errorf(pos, "a subquery used as a value gave more than one row").
		WithHint("aggregate its rows, add LIMIT 1, or compare with IN, ANY or ALL"))
}

func (s *Scope) logical(e *plan.Expr) Func {
	args, deciding := plan.Map(e.Args, s.Compile), types.FromBool(e.Op == plan.Or)
	return func() types.Value {
		result := types.Value{N: deciding.N ^ 1}
		for _, arg := range args {
			if v := arg(); v.Null {
				result = v
			} else if v.N == deciding.N {
				return deciding
			}
		}
		return result
	}
}

func (s *Scope) cases(e *plan.Expr) Func {
	args := plan.Map(e.Args, s.Compile)
	operand := Func(func() types.Value { return types.FromBool(true) })
	if e.Op == plan.Switch {
		operand, args = args[0], args[1:]
	}
	last := len(args) - 1
	return func() types.Value {
		if want := operand(); !want.Null {
			for i := 0; i < last; i += 2 {
				if args[i]() == want {
					return args[i+1]()
				}
			}
		}
		return args[last]()
	}
}

func (s *Scope) in(e *plan.Expr) Func {
	const longestScanned = 8
	operand, list := s.Compile(e.Args[0]), e.Args[1:]
	if len(list) > longestScanned && !slices.ContainsFunc(list, func(item *plan.Expr) bool { return item.Op != plan.Constant }) {
		set := map[types.Value]bool{}
		for _, item := range list {
			set[item.Value] = true
		}
		otherwise := types.Value{Null: set[types.Null()]}
		return func() types.Value {
			if v := operand(); v.Null {
				return v
			} else if set[v] {
				return types.FromBool(true)
			}
			return otherwise
		}
	}
	items := plan.Map(list, s.Compile)
	return func() (result types.Value) {
		v := operand()
		if v.Null {
			return v
		}
		for _, item := range items {
			candidate := item()
			if candidate == v {
				return types.FromBool(true)
			}
			result.Null = result.Null || candidate.Null
		}
		return result
	}
}

func (s *Scope) compare(e *plan.Expr) Func {
	left, right, kind, comparison := s.Operand(e.Args[0]), s.Operand(e.Args[1]), e.Args[0].Type.Kind, e.Comparison
	if comparison == plan.Same {
		return func() types.Value { return types.FromBool(left.Value() == right.Value()) }
	}
	return func() types.Value { return Compare(kind, left.Value(), comparison, right.Value()) }
}

// Compare compares two values by any comparison but Same.
func Compare(kind types.Kind, a types.Value, comparison plan.Comparison, b types.Value) types.Value {
	if a.Null || b.Null {
		return types.Null()
	}
	return types.FromBool(comparison.Holds(types.Compare(kind, a, b)))
}

// Test compiles a function that reports whether each of the tests, in turn, is true.
func (s *Scope) Test(tests ...*plan.Expr) func() bool {
	if len(tests) != 1 {
		each := plan.Map(tests, func(test *plan.Expr) func() bool { return s.Test(test) })
		if len(each) == 2 {
			first, second := each[0], each[1]
			return func() bool { return first() && second() }
		}
		return func() bool {
			for _, test := range each {
				if !test() {
					return false
				}
			}
			return true
		}
	}
	e := tests[0]
	if e.Op == plan.Compare && e.Comparison != plan.Same && e.Args[0].Type.Kind.SortsAsInt() {
		if a, b, comparison := s.place(e.Args[0]), s.place(e.Args[1]), e.Comparison; a != nil && b != nil {
			if comparison == plan.Equal {
				return func() bool { return a.N == b.N && !a.Null && !b.Null }
			}
			return func() bool { return comparison.Holds(order(a.N, b.N)) && !a.Null && !b.Null }
		}
	}
	value := s.Compile(e)
	return func() bool { return value().IsTrue() }
}

// place returns where the value of a column or a constant lies, and nil for any other expression.
func (s *Scope) place(e *plan.Expr) *types.Value {
	switch e.Op {
	case plan.Ref:
		return s.Slot(e.Column)
	case plan.Constant:
		return &e.Value
	}
	return nil
}

// Operand is a compiled expression that spares a column or a constant the call of a Func.
type Operand struct {
	place   *types.Value
	compute Func
}

// Operand compiles an expression.
func (s *Scope) Operand(e *plan.Expr) Operand {
	if place := s.place(e); place != nil {
		return Operand{place: place}
	}
	return Operand{compute: s.Compile(e)}
}

// Value evaluates the expression.
func (o Operand) Value() types.Value {
	if o.place != nil {
		return *o.place
	}
	return o.compute()
}

// order is cmp.Compare without branches.
func order(a, b int64) int { return int(truth(a > b) - truth(a < b)) }
