package eval

import (
	"slices"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/scalar"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Kernel evaluates an expression on every row of a batch. The result is valid until the next call,
// and while the batch is. It panics with a *Fault only if the row form fails on one of the rows.
type Kernel func(*vector.Batch) *vector.Vector

// Input compiles expressions over batches that have the given columns.
type Input struct {
	*Scope
	Columns plan.Columns
}

// Loader returns a function that fills the slots that the expressions read from a row of a batch.
func (in Input) Loader(exprs ...*plan.Expr) func(b *vector.Batch, row int) {
	columns := plan.Reads(exprs...)
	slots, places := in.Slots(columns), in.Columns.Indexes(columns)
	return func(b *vector.Batch, row int) {
		in.Now.N = b.Times[row]
		for i, slot := range slots {
			*slot = b.Columns[places[i]].At(row)
		}
	}
}

// Kernel compiles an expression.
func (in Input) Kernel(e *plan.Expr) Kernel {
	out := &vector.Vector{Kind: e.Type.Kind}
	switch e.Op {
	case plan.Ref:
		at := in.Columns.Index(e.Column)
		return func(b *vector.Batch) *vector.Vector { return &b.Columns[at] }
	case plan.Constant:
		view := new(vector.Vector)
		return func(b *vector.Batch) *vector.Vector {
			for out.Len() < b.Len() {
				out.Append(e.Value)
			}
			*view = out.Slice(0, b.Len())
			return view
		}
	}
	byRows := in.byRows(e, out)
	loop := loopOf(e)
	if loop == nil {
		return byRows
	}
	args := plan.Map(e.Args, in.Kernel)
	return func(b *vector.Batch) *vector.Vector {
		out.Truncate(0)
		out.Ints = slices.Grow(out.Ints, b.Len())[:b.Len()]
		for i, left := 1, args[0](b); i < len(args); i, left = i+1, out {
			if right := args[i](b); !isPlain(left) || !isPlain(right) || !loop(out.Ints, left.Ints, right.Ints) {
				return byRows(b)
			}
		}
		return out
	}
}

func isPlain(v *vector.Vector) bool { return len(v.Nulls) == 0 && len(v.Texts) == 0 }

// byRows compiles the row form when it is first needed, since most loops never fall back on it.
func (in Input) byRows(e *plan.Expr, out *vector.Vector) Kernel {
	var load func(*vector.Batch, int)
	var value Func
	return func(b *vector.Batch) *vector.Vector {
		if value == nil {
			load, value = in.Loader(e), in.Compile(e)
		}
		out.Truncate(0)
		for row := range b.Len() {
			load(b, row)
			out.Append(value())
		}
		return out
	}
}

// Selector compiles a test into a function that narrows a list of rows to those for which it is true.
func (in Input) Selector(test *plan.Expr) func(b *vector.Batch, rows []int32) []int32 {
	kernel, load, holds := in.Kernel(test), in.Loader(test), in.Test(test)
	hasLoop, mayRunAhead := loopOf(test) != nil || test.Op == plan.Ref, isCheap(test)
	return func(b *vector.Batch, rows []int32) []int32 {
		kept := 0
		if hasLoop && (len(rows) == b.Len() || mayRunAhead) {
			truths := kernel(b).Ints
			for _, row := range rows {
				rows[kept] = row
				kept += int(truths[row])
			}
			return rows[:kept]
		}
		for _, row := range rows {
			load(b, int(row))
			if holds() {
				rows[kept] = row
				kept++
			}
		}
		return rows[:kept]
	}
}

// isCheap reports whether e may as well be computed for rows that do not need it.
func isCheap(e *plan.Expr) bool {
	return e.Op <= plan.Constant || !e.MayFail && loopOf(e) != nil && !slices.ContainsFunc(e.Args, func(arg *plan.Expr) bool { return !isCheap(arg) })
}

// A loop combines two columns that have no NULLs. It reports false if some row needs the row form.
type loop func(out, a, b []int64) bool

func loopOf(e *plan.Expr) loop {
	// Falling back costs a pass by rows at each level, which a very large expression cannot afford.
	const largest = 64
	if len(e.Args) < 2 || e.Size > largest {
		return nil
	}
	switch kind := e.Args[0].Type.Kind; e.Op {
	case plan.Compare:
		if kind != types.KindText {
			return compareLoop(e.Comparison, kind == types.KindDouble)
		}
	case plan.And, plan.Or:
		if !slices.ContainsFunc(e.Args[1:], func(arg *plan.Expr) bool { return !isCheap(arg) }) {
			return logicalLoop(e.Op == plan.Or)
		}
	case plan.Call:
		if kind.IsExact() && e.Args[1].Type.Kind.IsExact() {
			return arithmeticLoop(e.Func.Name, e.Type == types.Int)
		}
	}
	return nil
}

func compareLoop(comparison plan.Comparison, floats bool) loop {
	return func(out, a, b []int64) bool {
		a, b = a[:len(out)], b[:len(out)]
		for i := range out {
			x, y := a[i], b[i]
			if floats {
				x, y = types.FloatOrder(x), types.FloatOrder(y)
			}
			out[i] = types.FromBool(comparison.Holds(order(x, y))).N
		}
		return true
	}
}

func logicalLoop(or bool) loop {
	need := 2 - types.FromBool(or).N
	return func(out, a, b []int64) bool {
		a, b = a[:len(out)], b[:len(out)]
		for i := range out {
			out[i] = types.FromBool(a[i]+b[i] >= need).N
		}
		return true
	}
}

// arithmeticLoop serves INTs, and DECIMALs as their scaled digits.
func arithmeticLoop(operator string, integers bool) loop {
	switch {
	case operator == "+":
		return checkedLoop(scalar.AddInt)
	case operator == "-":
		return checkedLoop(scalar.SubInt)
	case operator == "*":
		return checkedLoop(scalar.MulInt)
	case integers && (operator == "/" || operator == "%"):
		return divisionLoop(operator == "%")
	}
	return nil
}

func checkedLoop(operate func(a, b int64) (int64, bool)) loop {
	return func(out, a, b []int64) bool {
		a, b = a[:len(out)], b[:len(out)]
		for i := range out {
			result, ok := operate(a[i], b[i])
			if !ok {
				return false
			}
			out[i] = result
		}
		return true
	}
}

func divisionLoop(remainder bool) loop {
	return func(out, a, b []int64) bool {
		a, b = a[:len(out)], b[:len(out)]
		for i := range out {
			switch {
			case b[i] <= 0:
				return false
			case remainder:
				out[i] = a[i] % b[i]
			default:
				out[i] = a[i] / b[i]
			}
		}
		return true
	}
}
