package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/scalar"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// The rules here give a key to a join that has no equality. A row that can match under any of a few keys gets a copy for each.

// triesEveryPair returns the operator of a join that these rules may help.
func triesEveryPair(n *plan.Node) (*plan.Join, bool) {
	op, ok := n.Op.(*plan.Join)
	return op, ok && n.TriesEveryPair() && !op.Probe && op.Kind != plan.FullJoin && !n.RunsBody
}

// withCopies returns some copies of each row, and the column that numbers them from 0.
func withCopies(n *plan.Node, count int) (*plan.Node, *plan.Expr) {
	values := &plan.Values{Columns: plan.Columns{{Name: "copy", Type: types.Int}}}
	for i := range count {
		values.Rows = append(values.Rows, []*plan.Expr{integer(int64(i))})
	}
	return plan.New(n.Pos, &plan.Join{}, n, plan.New(n.Pos, values)), values.Columns[0].Ref()
}

func integer(n int64) *plan.Expr { return plan.NewConstant(types.Int, types.Value{N: n}) }

// hashEither serves a test such as "a = b OR a = c". A pair matches under the key of the first branch that holds.
func hashEither(n *plan.Node) *plan.Node {
	op, ok := triesEveryPair(n)
	for i := 0; ok && i < len(op.On); i++ {
		branches, keys := branchesOf(op.On[i]), [2][]*plan.Expr{}
		for _, branch := range branches {
			for _, test := range branch.Conjuncts() {
				if key, isKey := keyOf(test, n.Inputs[0], n.Inputs[1]); isKey && !key.NullSafe && (keys[0] == nil || key.Sides[0].Type == keys[0][0].Type) {
					keys[0], keys[1] = append(keys[0], key.Sides[0]), append(keys[1], key.Sides[1])
					break
				}
			}
		}
		if branches == nil || len(keys[0]) < len(branches) {
			continue
		}
		hashed, inputs, key, copies := *op, slices.Clone(n.Inputs), plan.JoinKey{}, []*plan.Expr(nil)
		for side := range inputs {
			if key.Sides[side] = keys[side][0]; slices.ContainsFunc(keys[side], func(e *plan.Expr) bool { return !e.Equals(keys[side][0]) }) || side == 1 && copies == nil {
				var number *plan.Expr
				inputs[side], number = withCopies(inputs[side], len(branches))
				key.Sides[side], copies = caseOf(len(branches), func(i int) (when, then *plan.Expr) {
					return plan.NewCompare(number, plan.Equal, integer(int64(i))), keys[side][i]
				}), append(copies, number)
			}
		}
		if inputs[0] != n.Inputs[0] && op.Kind != plan.InnerJoin {
			continue
		}
		if hashed.Keys = []plan.JoinKey{key}; len(copies) == 2 {
			hashed.Keys = append(hashed.Keys, plan.JoinKey{Sides: [2]*plan.Expr(copies)})
		}
		hashed.On = slices.Clone(op.On)
		hashed.On[i] = plan.NewCompare(copies[0], plan.Equal, caseOf(len(branches), func(i int) (when, then *plan.Expr) { return branches[i], integer(int64(i)) }))
		return n.New(&hashed, inputs...).Select(n.Columns)
	}
	return nil
}

// branchesOf returns those of an OR or an IN that cannot fail and is not too long, or else nil.
func branchesOf(test *plan.Expr) []*plan.Expr {
	const most = 8
	switch {
	case test.MayFail || test.HasQuery || len(test.Args) > most:
	case test.Op == plan.Or:
		return test.Args
	case test.Op == plan.In:
		return plan.Map(test.Args[1:], func(value *plan.Expr) *plan.Expr { return plan.NewCompare(test.Args[0], plan.Equal, value) })
	}
	return nil
}

func caseOf(arms int, arm func(i int) (when, then *plan.Expr)) *plan.Expr {
	var args []*plan.Expr
	for i := range arms {
		when, then := arm(i)
		args = append(args, when, then)
	}
	return plan.NewExpr(plan.Expr{Op: plan.Case, Type: args[1].Type, Args: append(args, plan.NewConstant(args[1].Type, types.Null()))})
}

// band says that a value on the left of a join exceeds one on its right by some least and most.
type band struct {
	sides       [2]*plan.Expr
	least, most int64
}

// hashBand serves a test such as "a BETWEEN b - 5 AND b + 5". The values are cut into buckets as wide as the band, so that
// the matches of a row on the right lie in two.
func hashBand(n *plan.Node) *plan.Node {
	op, ok := triesEveryPair(n)
	if !ok {
		return nil
	}
	var bands []*band
	for _, test := range withoutAbs(op.On) {
		next := bandOf(test, n.Inputs[0], n.Inputs[1])
		if next == nil {
			continue
		}
		at := slices.IndexFunc(bands, func(b *band) bool { return b.sides[0].Equals(next.sides[0]) && b.sides[1].Equals(next.sides[1]) })
		if at < 0 {
			at, bands = len(bands), append(bands, next)
		}
		b := bands[at]
		if b.least, b.most = max(b.least, next.least), min(b.most, next.most); b.least == plan.MinTime || b.most == plan.Forever {
			continue
		}
		right, number := withCopies(n.Inputs[1], 2)
		hashed, width := *op, max(2, b.most-b.least+1)
		hashed.Keys = []plan.JoinKey{{Sides: [2]*plan.Expr{bucket(b.sides[0], 0, width, integer(0)), bucket(b.sides[1], b.least, width, number)}}}
		return n.New(&hashed, n.Input(), right).Select(n.Columns)
	}
	return nil
}

// bandOf returns what a comparison of sums says, if it has one term from each side beside constants; or else nil.
func bandOf(test *plan.Expr, left, right *plan.Node) *band {
	if test.Op != plan.Compare || test.Comparison == plan.NotEqual || test.Comparison == plan.Same {
		return nil
	}
	const largest = 1 << 50
	b, signs, constant, fits := &band{least: plan.MinTime, most: plan.Forever}, [2]int64{}, int64(0), true
	var add func(e *plan.Expr, sign int64)
	add = func(e *plan.Expr, sign int64) {
		side := slices.IndexFunc([]*plan.Node{left, right}, func(input *plan.Node) bool { return readsOnly(e, input) })
		switch fits = fits && slices.Contains([]types.Type{types.Int, types.Timestamp, types.Interval}, e.Type); {
		case e.Op == plan.Constant:
			constant, fits = constant+sign*e.Value.N, fits && -largest < e.Value.N && e.Value.N < largest
		case isSum(e):
			add(e.Args[0], sign)
			add(e.Args[1], map[string]int64{"+": sign, "-": -sign}[e.Func.Name])
		case side >= 0 && signs[side] == 0 && !e.MayFail && !e.HasQuery && !e.HasNow:
			b.sides[side], signs[side] = e, sign
		default:
			fits = false
		}
	}
	add(test.Args[0], 1)
	if add(test.Args[1], -1); !fits || signs[0]*signs[1] != -1 || test.Size > 64 {
		return nil
	}
	comparison := test.Comparison
	if signs[0] < 0 {
		comparison = comparison.Mirrored()
	}
	if !comparison.Holds(-1) {
		b.least = -constant * signs[0]
	}
	if !comparison.Holds(1) {
		b.most = -constant * signs[0]
	}
	return b
}

// isSum reports whether e adds or subtracts two values in its own unit.
func isSum(e *plan.Expr) bool {
	return e.Op == plan.Call && len(e.Args) == 2 && (e.Func.Name == "+" || e.Func.Name == "-") && e.Args[0].Type == e.Type &&
		(e.Type == types.Int && e.Args[1].Type == types.Int || e.Type == types.Timestamp && e.Args[1].Type == types.Interval)
}

// bucket returns the number of the bucket that a value is in once it has been shifted, plus a step. It cannot overflow.
func bucket(value *plan.Expr, shift, width int64, step *plan.Expr) *plan.Expr {
	run := func(args []types.Value) (types.Value, error) {
		n, width := plan.Later(args[0].N, args[1].N), args[2].N
		return types.Value{N: n/width + n%width>>63 + args[3].N}, nil
	}
	function := &scalar.Function{Name: "bucket", Params: []types.Type{value.Type, types.Int, types.Int, types.Int}, Result: types.Int, Safe: true, New: func() scalar.Func { return run }}
	return plan.NewExpr(plan.Expr{Op: plan.Call, Type: types.Int, Func: function, Args: []*plan.Expr{value, integer(shift), integer(width), step}})
}
