package eval

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/scalar"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// generator makes well-typed expressions, and batches for them.
type generator struct {
	*rand.Rand
	t       *testing.T
	columns plan.Columns
}

func newGenerator(t *testing.T, seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), t: t}
	for _, columnType := range slices.Repeat([]types.Type{types.Int, types.Decimal(2), types.Double, types.Text, types.Bool}, 2) {
		g.columns = append(g.columns, &plan.Column{Name: columnType.String(), Type: columnType})
	}
	return g
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// value is NULL, or at the edge of its type, with the given chance in a hundred.
func (g *generator) value(kind types.Kind, oddness int) types.Value {
	odd := g.IntN(100) < oddness
	switch {
	case odd && g.IntN(2) == 0:
		return types.Null()
	case kind == types.KindBool:
		return types.FromBool(g.IntN(2) == 0)
	case kind == types.KindText:
		return types.Value{S: pick(g, "", "a", "ab", "b")}
	case kind == types.KindDouble && odd:
		return types.FromFloat(pick(g, math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64))
	case kind == types.KindDouble:
		return types.FromFloat(float64(g.IntN(9)-4) / 2)
	case kind == types.KindDecimal && odd && g.IntN(2) == 0:
		return types.FromBig(new(big.Int).Lsh(big.NewInt(pick[int64](g, -3, -1, 1, 3)), 63))
	case odd:
		return types.Value{N: pick[int64](g, math.MinInt64, math.MaxInt64, math.MinInt64+1, 1<<32, -1<<31, 0, -1)}
	}
	return types.Value{N: pick[int64](g, -7, -2, 1, 1, 2, 2, 3, 3, 5, 100)}
}

func (g *generator) batch() *vector.Batch {
	kinds := plan.Map(g.columns, func(c *plan.Column) types.Kind { return c.Type.Kind })
	b, oddness := vector.NewBatch(kinds), pick(g, 0, 0, 3, 30)
	for range 1 + g.IntN(12) {
		b.Append(plan.Map(kinds, func(kind types.Kind) types.Value { return g.value(kind, oddness) }), 0, 1, 0)
	}
	return b
}

func (g *generator) expr(of types.Type, depth int) *plan.Expr {
	operand := func(of types.Type) *plan.Expr { return g.expr(of, depth-1) }
	switch leaf := depth == 0 || of == types.Text || g.IntN(6) == 0; {
	case leaf && g.IntN(4) == 0:
		return plan.NewConstant(of, g.value(of.Kind, 20))
	case leaf:
		fitting, _ := plan.Split(g.columns, func(c *plan.Column) bool { return c.Type == of })
		return pick(g, fitting...).Ref()
	case g.IntN(8) == 0:
		branches := []*plan.Expr{operand(types.Bool), operand(of), operand(types.Bool), operand(of), operand(of)}
		return plan.NewExpr(plan.Expr{Op: plan.Case, Type: of, Args: branches[2*g.IntN(2):]})
	case of == types.Decimal(2) && g.IntN(2) == 0:
		return g.cast(g.call(pick(g, "+", "-", "*", "/", "%"), operand(of), operand(pick(g, of, types.Int))), of)
	case of != types.Bool:
		return g.cast(g.call(pick(g, "+", "-", "*", "/", "%"), operand(of), operand(of)), of)
	case g.IntN(2) == 0:
		compared := pick(g, g.columns...).Type
		return plan.NewCompare(operand(compared), plan.Comparison(g.IntN(int(plan.Same)+1)), operand(compared))
	case g.IntN(4) == 0:
		return plan.NewTest(pick(g, plan.Not, plan.IsNull), operand(of))
	}
	return plan.NewTest(pick(g, plan.And, plan.Or), []*plan.Expr{operand(of), operand(of), operand(of)}[g.IntN(2):]...)
}

func (g *generator) call(operator string, args ...*plan.Expr) *plan.Expr {
	function, err := scalar.Resolve(operator, plan.Map(args, func(e *plan.Expr) scalar.Arg {
		if e.Op == plan.Constant {
			return scalar.Arg{Type: e.Type, Constant: &e.Value}
		}
		return scalar.Arg{Type: e.Type}
	}))
	if err != nil {
		g.t.Fatal(err)
	}
	for i, param := range function.Params {
		args[i] = g.cast(args[i], param)
	}
	return plan.NewExpr(plan.Expr{Op: plan.Call, Type: function.Result, Func: function, Args: args})
}

func (g *generator) cast(e *plan.Expr, to types.Type) *plan.Expr {
	if e.Type == to {
		return e
	}
	function, err := scalar.Cast(e.Type, to)
	if err != nil {
		g.t.Fatal(err)
	}
	return plan.NewExpr(plan.Expr{Op: plan.Call, Type: to, Func: function, Args: []*plan.Expr{e}})
}

// rowByRow evaluates e on some rows with the row form, and reports whether any of them failed.
func (g *generator) rowByRow(e *plan.Expr, b *vector.Batch, rows []int32) (values []types.Value, failed bool) {
	scope := NewScope()
	slots, value := scope.Row(g.columns), scope.Compile(e)
	fault := Catch(func() {
		for _, row := range rows {
			b.Load(int(row), slots)
			values = append(values, value())
		}
	})
	return values, fault != nil
}

func allRows(b *vector.Batch) (rows []int32) {
	for row := range b.Len() {
		rows = append(rows, int32(row))
	}
	return rows
}

// Each kernel meets several batches, since it reuses its buffers.
const seeds, batchesEach = 4000, 5

func TestKernelAgreesWithRowForm(t *testing.T) {
	for seed := range uint64(seeds) {
		g := newGenerator(t, seed)
		e := g.expr(pick(g, g.columns...).Type, 1+g.IntN(3))
		kernel := Input{NewScope(), g.columns}.Kernel(e)
		for range batchesEach {
			b := g.batch()
			want, fails := g.rowByRow(e, b, allRows(b))
			var got []types.Value
			fault := Catch(func() {
				result := kernel(b)
				for row := range result.Len() {
					got = append(got, result.At(row))
				}
			})
			if fails != (fault != nil) || !fails && !slices.Equal(got, want) {
				t.Fatalf("seed %d: got %v, fault %v; want %v, failure %t", seed, got, fault, want, fails)
			}
		}
	}
}

func TestSelectorAgreesWithRowForm(t *testing.T) {
	for seed := range uint64(seeds) {
		g := newGenerator(t, seed)
		test := g.expr(types.Bool, 1+g.IntN(3))
		selector := Input{NewScope(), g.columns}.Selector(test)
		for range batchesEach {
			b, dropped := g.batch(), pick(g, 0, 50)
			rows := slices.DeleteFunc(allRows(b), func(int32) bool { return g.IntN(100) < dropped })
			truths, fails := g.rowByRow(test, b, rows)
			var got, want []int32
			for i, truth := range truths {
				if truth == types.FromBool(true) {
					want = append(want, rows[i])
				}
			}
			fault := Catch(func() { got = selector(b, rows) })
			if fails != (fault != nil) || !fails && !slices.Equal(got, want) {
				t.Fatalf("seed %d: got rows %v, fault %v; want %v, failure %t", seed, got, fault, want, fails)
			}
		}
	}
}

// The row form has a short cut for sums of INTs, so both forms are also held to exact arithmetic.
func TestIntegerArithmeticIsExact(t *testing.T) {
	exact := map[string]func(z, a, b *big.Int) *big.Int{
		"+": (*big.Int).Add, "-": (*big.Int).Sub, "*": (*big.Int).Mul, "/": (*big.Int).Quo, "%": (*big.Int).Rem,
	}
	edges := []int64{math.MinInt64, math.MinInt64 + 1, -1 << 32, -3, -1, 0, 1, 2, 7, 1 << 31, 1<<32 - 2, 1<<32 - 1, 1 << 32, math.MaxInt64}
	g := newGenerator(t, 0)
	for operator, operate := range exact {
		for _, a := range edges {
			for _, b := range edges {
				e := g.call(operator, plan.NewConstant(types.Int, types.Value{N: a}), plan.NewConstant(types.Int, types.Value{N: b}))
				want, fits := new(big.Int), b != 0 || operator != "/" && operator != "%"
				fits = fits && operate(want, big.NewInt(a), big.NewInt(b)).IsInt64()
				for form, value := range map[string]Func{
					"row":   NewScope().Compile(e),
					"batch": func() types.Value { return Input{NewScope(), g.columns}.Kernel(e)(g.batch()).At(0) },
				} {
					var got types.Value
					if fault := Catch(func() { got = value() }); fits != (fault == nil) || fits && got.N != want.Int64() {
						t.Errorf("%s form of %d %s %d: got %v, fault %v; want %v", form, a, operator, b, got, fault, want)
					}
				}
			}
		}
	}
}
