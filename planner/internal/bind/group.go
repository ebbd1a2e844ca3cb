package bind

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/planner/internal/decorrelate"
)

// grouper rewrites a block's expressions to read the groups instead of their rows.
type grouper struct {
	*selection
	computed *stage
	exprs    []*plan.Expr   // of GROUP BY
	sets     [][]*plan.Expr // each a part of exprs; there is one unless GROUP BY has grouping sets
	keys     plan.Columns
}

// group adds the operator that groups, and applies HAVING.
func (b *selection) group(orderBy []ast.OrderItem) {
	g := &grouper{selection: b, computed: &stage{input: b.node}}
	if len(b.source.GroupBy) == 1 && b.isKeyword(b.source.GroupBy[0], "all") {
		g.exprs = b.plainOutputs()
		g.sets = [][]*plan.Expr{g.exprs}
	} else {
		g.sets = g.product(b.source.GroupBy)
	}
	g.keys = plan.Columns{}.With(g.computed.columns(g.exprs)...)
	g.checkSessions()
	for _, f := range b.fields {
		if f.role == windowID {
			g.keys = g.keys.With(f.column())
		}
	}
	for i := range b.outputs {
		b.outputs[i].expr = g.grouped(b.outputs[i].expr, b.places[i])
	}
	if b.having != nil {
		b.having = g.grouped(b.having, b.source.Having.Position())
	}
	if b.qualify != nil {
		b.qualify = g.grouped(b.qualify, b.source.Qualify.Position())
	}
	for _, c := range b.block.windows {
		c.mapExprs(func(e *plan.Expr) *plan.Expr { return g.grouped(e, c.source.Pos) })
	}
	for i, e := range b.distinctOn {
		b.distinctOn[i] = g.grouped(e, b.source.DistinctOn[i].Position())
	}
	feeding := g.splitOrder(orderBy)
	grouping, users := g.computed.calls(b.block.aggregates)
	input := g.computed.node(b.source.Pos)
	// A user's aggregate may give rows while its input is being read, and the NULLs of a set must not get into
	// the row that is. So that input is gathered first.
	if len(feeding) > 0 || input.Timeless && len(g.sets) > 1 && len(users) > 0 {
		input = plan.New(b.source.Pos, &plan.Sort{Order: feeding}, input)
	}
	b.node = g.eachSet(func(keys plan.Columns) *plan.Node {
		groups := b.aggregate(b.source.Pos, input, plan.Grouping{Keys: keys, Calls: slices.Clone(grouping.Calls)}, users)
		if b.source.Idle != nil {
			return b.idle(groups)
		}
		return groups
	})
	b.rankTies = b.node.Columns
	if b.having != nil {
		b.node = decorrelate.Filter(b.node, b.having.Conjuncts())
	}
}

// checkSessions warns of a SESSION window with no PARTITION BY whose rows are grouped by a key, since
// that reads as if each key had sessions of its own.
func (g *grouper) checkSessions() {
	for _, input := range inputsOf(g.node) {
		window, ok := input.Op.(*plan.Window)
		if !ok || window.Kind != plan.SessionWindow || len(window.Partition) > 0 {
			continue
		}
		var keys []string
		for _, key := range g.exprs {
			reads := plan.Reads(key)
			if reads.Touches(input.Input().Columns) && input.Input().Columns.Covers(reads) {
				keys = append(keys, g.spell(key))
			}
		}
		if list := strings.Join(keys, ", "); keys != nil {
			g.warn(diag.Errorf(input.Pos, "with no PARTITION BY, all rows share one session, which ends only when the whole stream is silent").
				WithHint("for sessions of each %[1]s, write [PARTITION BY %[1]s SESSION %[2]s]", diag.Excerpt(list), g.timer.Clock.Spell(window.Range)))
		}
	}
}

// spell returns an expression as this block could write it.
func (g *grouper) spell(e *plan.Expr) string {
	return e.Replace(func(part *plan.Expr) *plan.Expr {
		if at := slices.IndexFunc(g.fields, func(f field) bool { return f.column() == part.Column }); at >= 0 {
			return (&plan.Column{Name: g.fields[at].name, Type: part.Type}).Ref()
		}
		return nil
	}).String()
}

// plainOutputs returns the items of the select list that vary with the row, and use no aggregate or OVER.
func (b *selection) plainOutputs() (keys []*plan.Expr) {
	bounds, _ := plan.Split(b.fields, func(f field) bool { return f.role == windowBound })
	varying := b.node.Columns.Without(plan.Map(bounds, field.column))
	for _, output := range b.outputs {
		if e := output.expr; !e.HasNow && !b.readsResults(e) && (plan.Reads(e).Touches(varying) || len(b.block.aggregates) == 0) {
			keys = append(keys, e)
		}
	}
	return keys
}

func (b *selection) groupKey(e ast.Expr) *plan.Expr {
	key := (*plan.Expr)(nil)
	if is[*ast.Literal](e) {
		key = outputColumn(e, b.outputs)
	}
	if key == nil {
		key = b.in("GROUP BY", nil, nil).expr(e)
	}
	for _, c := range b.all() {
		if plan.Reads(key).Touches(c.results) {
			panic(diag.Grouping.Errorf(e.Position(), "GROUP BY cannot use the result of %s", c.source.Name.Text).WithHint("compute it in a subquery"))
		}
	}
	return key
}

// regroup returns e in terms of the keys, and a column of the rows that it still reads, if any.
func (g *grouper) regroup(e *plan.Expr) (_ *plan.Expr, stray *plan.Column) {
	e = e.Replace(func(part *plan.Expr) *plan.Expr {
		// A constant is a key only where GROUP BY names it, since a grouping set can make that NULL.
		if part.Op != plan.Constant && slices.ContainsFunc(g.exprs, part.Equals) || len(g.sets) > 1 && slices.Contains(g.exprs, part) {
			return g.computed.column(part).Ref()
		}
		return nil
	})
	for _, column := range plan.Reads(e).Within(g.node.Columns).Without(g.keys) {
		if !slices.ContainsFunc(g.fields, func(f field) bool { return f.role == windowBound && f.column() == column }) {
			return e, column
		}
		g.keys = append(g.keys, column)
	}
	return e, nil
}

func (g *grouper) grouped(e *plan.Expr, pos diag.Pos) *plan.Expr {
	e, stray := g.regroup(e)
	if stray != nil {
		panic(diag.Grouping.Errorf(pos, "%s is neither in GROUP BY nor inside an aggregate", stray.Name).
			WithHint("add it to GROUP BY, or pick one value with, say, last_value(%s)", stray.Name))
	}
	return e
}

// splitOrder leaves in ORDER BY what sorts the groups. On tables, its other keys order the rows that
// the aggregates are fed, and that order is returned.
func (g *grouper) splitOrder(items []ast.OrderItem) plan.Order {
	feeds := g.node.Timeless && slices.ContainsFunc(g.block.aggregates, func(c *call) bool { return c.routine != nil || c.builtIn.Ordered })
	var groups, rows []sortExpr
	for i, key := range g.orderBy {
		if _, stray := g.regroup(key.expr); stray != nil && feeds && !g.readsResults(key.expr) {
			rows = append(rows, key)
		} else {
			groups = append(groups, sortExpr{g.grouped(key.expr, items[i].Expr.Position()), key.Direction})
		}
	}
	g.orderBy = groups
	return g.computed.order(rows)
}

func (b *block) readsResults(e *plan.Expr) bool {
	return slices.ContainsFunc(b.all(), func(c *call) bool { return plan.Reads(e).Touches(c.results) })
}

// calls turns the arguments of aggregates into columns.
func (s *stage) calls(calls []*call) (grouping plan.Grouping, users []plan.UserCall) {
	for _, c := range calls {
		if c.routine != nil {
			users = append(users, plan.UserCall{Routine: c.routine, Args: s.columns(c.args), Order: s.order(c.order), Results: c.results})
			continue
		}
		builtIn := plan.BuiltIn{Pos: c.source.Pos, Func: c.builtIn, Distinct: c.source.Distinct, Args: s.columns(c.args), Result: c.results[0]}
		if c.filter != nil {
			builtIn.Filter = s.column(c.filter)
		}
		if c.builtIn.Ordered {
			builtIn.Order = s.order(c.order)
		}
		grouping.Calls = append(grouping.Calls, builtIn)
	}
	return grouping, users
}

// aggregate groups the input, with the operator that its calls need.
func (s *scope) aggregate(pos diag.Pos, input *plan.Node, grouping plan.Grouping, users []plan.UserCall) *plan.Node {
	rerun := len(users) > 0 && !input.Timeless && !isPlainStream(input)
	if len(users) > 0 && !rerun {
		input = inArrivalOrder(input)
	}
	order, users := sharedOrder(pos, users, rerun || input.Timeless)
	var arrival plan.Order
	if rerun || slices.ContainsFunc(grouping.Calls, func(c plan.BuiltIn) bool { return c.Func.Ordered }) {
		input, arrival = withArrivalOrder(input)
	}
	for i, c := range grouping.Calls {
		if c.Func.Ordered {
			grouping.Calls[i].Order = slices.Concat(c.Order, arrival)
		}
	}
	switch {
	case rerun:
		return plan.New(pos, &plan.Invoke{Grouping: grouping, Users: users, Rerun: true, Order: slices.Concat(order, arrival)}, input)
	case len(users) > 0:
		if len(order) > 0 {
			input = plan.New(pos, &plan.Sort{Order: order}, input)
		}
		return plan.New(pos, &plan.Invoke{Grouping: grouping, Users: users}, input)
	}
	return plan.New(pos, &plan.Aggregate{Grouping: grouping, Always: len(grouping.Keys) == 0}, input)
}

func (b *selection) idle(grouped *plan.Node) *plan.Node {
	op, ok := grouped.Op.(*plan.Invoke)
	if !ok || op.Rerun || grouped.Timeless {
		panic(diag.Errorf(b.source.Idle.Pos, "IDLE is for an aggregate written in SQL, on a stream with no window").
			WithHint("for built-in aggregates, use the window [PARTITION BY key SESSION gap]"))
	}
	idling := *op
	idling.Idle = ticksOf(b.source.Idle, b.timer, "IDLE", 1)
	return plan.New(grouped.Pos, &idling, grouped.Inputs...)
}

// withArrivalOrder returns n with columns that sort its rows as they arrived. Rows that never arrived
// as such, like those of a join, sort by all of their columns.
func withArrivalOrder(n *plan.Node) (*plan.Node, plan.Order) {
	if n.Arrival {
		number := &plan.Column{Name: "arrival", Type: types.Int}
		return plan.New(n.Pos, &plan.Number{Column: number}, n), plan.Ascending(plan.Columns{number})
	}
	var then plan.Order
	switch op := n.Op.(type) {
	case *plan.Window, *plan.Stamp, *plan.Filter, *plan.During, *plan.Analytic:
	case *plan.Project:
		input, order := withArrivalOrder(n.Input())
		if is[*plan.Join](input.Op) && input == n.Input() && len(n.Columns) == len(input.Columns) && n.Columns.Covers(input.Columns) {
			return n, plan.Ascending(n.Columns) // It puts the sides of a RIGHT JOIN back in the order of FROM.
		}
		extra := plan.Keep(order.Columns().Without(n.Columns))
		return plan.New(n.Pos, &plan.Project{Items: slices.Concat(op.Items, extra)}, input), order
	case *plan.Join:
		if looksUp := n.Inputs[1].Timeless || op.Subquery; !looksUp && op.Kind < plan.SemiJoin {
			return n, plan.Ascending(n.Columns)
		}
		if op.Kind < plan.SemiJoin {
			then = plan.Ascending(n.Inputs[1].Columns)
		}
	default:
		return n, plan.Ascending(n.Columns)
	}
	input, order := withArrivalOrder(n.Input())
	return n.With(append([]*plan.Node{input}, n.Inputs[1:]...)...), slices.Concat(order, then)
}
