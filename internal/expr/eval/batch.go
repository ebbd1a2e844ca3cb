package eval

import (
	"math"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/scalar"
	"github.com/streamsql/streamsql/internal/sql/plan"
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
	switch {
	case isChoice(e):
		return in.choice(e, out, byRows)
	case e.Op == plan.Call && len(e.Args) == 1 && e.Args[0].Type == types.Int && e.Type == types.Double && e.Func.Name == "cast":
		return in.toDouble(e.Args[0], out)
	case loop == nil && e.Op == plan.Call && e.Size <= largestKernel:
		return in.calls(e, out, byRows)
	case loop == nil:
		return byRows
	}
	args, withNulls := plan.Map(e.Args, in.Kernel), &nullLoop{expr: e, loop: loop}
	return func(b *vector.Batch) *vector.Vector {
		out.Truncate(0)
		out.Ints = resized(out.Ints, b.Len())
		for i, left := 1, args[0](b); i < len(args); i, left = i+1, out {
			if right := args[i](b); len(left.Texts)+len(right.Texts) > 0 || !withNulls.run(out, left, right) {
				return byRows(b)
			}
		}
		return out
	}
}

// Falling back costs a pass by rows at each level, which a very large expression cannot afford.
const largestKernel = 64

// calls compiles a call that takes its arguments from columns.
func (in Input) calls(e *plan.Expr, out *vector.Vector, byRows Kernel) Kernel {
	function, strict, values := e.Func.New(), !e.Func.Lax, make([]types.Value, len(e.Args))
	var places []int // of the arguments that vary
	var kernels []Kernel
	for i, arg := range e.Args {
		if values[i] = arg.Value; arg.Op != plan.Constant || arg.Value.Null {
			places, kernels = append(places, i), append(kernels, in.Kernel(arg))
		}
	}
	columns := make([]*vector.Vector, len(kernels))
	return func(b *vector.Batch) *vector.Vector {
		for i, kernel := range kernels {
			columns[i] = kernel(b)
		}
		out.Truncate(0)
		if len(columns) == 1 && len(columns[0].Nulls) == 0 {
			if !callOnColumn(out, function, values, &values[places[0]], columns[0]) {
				return byRows(b)
			}
			return out
		}
		for row := range b.Len() {
			null := false
			for i, place := range places {
				values[place] = columns[i].At(row)
				null = null || values[place].Null
			}
			if null && strict {
				out.Append(types.Null())
			} else if result, err := function(values); err == nil {
				out.Append(result)
			} else {
				return byRows(b)
			}
		}
		return out
	}
}

// callOnColumn fills an empty vector by a function of which one argument varies, and is never NULL. It reports whether no call failed.
func callOnColumn(out *vector.Vector, function scalar.Func, args []types.Value, arg *types.Value, column *vector.Vector) bool {
	ints, texts, layout := column.Ints, column.Texts, out.Kind.Layout()
	*arg = types.Value{}
	for row := range column.Len() {
		if row < len(ints) {
			arg.N = ints[row]
		}
		if row < len(texts) {
			arg.S = texts[row]
		}
		switch result, err := function(args); {
		case err != nil:
			return false
		case result.Null || len(out.Nulls) > 0 || layout == types.AsBig:
			out.Append(result)
		case layout == types.AsString:
			out.Texts = append(out.Texts, result.S)
		default:
			out.Ints = append(out.Ints, result.N)
		}
	}
	return true
}

func (in Input) toDouble(e *plan.Expr, out *vector.Vector) Kernel {
	arg := in.Kernel(e)
	return func(b *vector.Batch) *vector.Vector {
		from := arg(b)
		out.Ints, out.Nulls = resized(out.Ints, b.Len()), append(out.Nulls[:0], from.Nulls...)
		for i, n := range from.Ints {
			out.Ints[i] = int64(math.Float64bits(float64(n)))
		}
		return out
	}
}

// isChoice reports whether e is a CASE whose parts may all be computed for every row.
func isChoice(e *plan.Expr) bool {
	return e.Op == plan.Case && e.Size <= largestKernel && isOneWord(e.Type.Kind) && allCheap(e.Args)
}

// choice compiles such a CASE. It starts from the ELSE, and lets each earlier branch overrule it.
func (in Input) choice(e *plan.Expr, out *vector.Vector, byRows Kernel) Kernel {
	args := plan.Map(e.Args, in.Kernel)
	return func(b *vector.Batch) *vector.Vector {
		otherwise := args[len(args)-1](b)
		if !isPlain(otherwise) {
			return byRows(b)
		}
		out.Truncate(0)
		out.Ints = append(out.Ints, otherwise.Ints...)
		for i := len(args) - 3; i >= 0; i -= 2 {
			when, then := args[i](b), args[i+1](b)
			if !isPlain(then) {
				return byRows(b)
			}
			for row, holds := range when.Ints {
				out.Ints[row] ^= (out.Ints[row] ^ then.Ints[row]) & -holds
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

// isCheap reports whether e may as well be computed for rows that do not need it.
func isCheap(e *plan.Expr) bool {
	return e.Op <= plan.Constant || !e.MayFail && loopOf(e) != nil && allCheap(e.Args)
}

func allCheap(exprs []*plan.Expr) bool {
	return !slices.ContainsFunc(exprs, func(e *plan.Expr) bool { return !isCheap(e) })
}
