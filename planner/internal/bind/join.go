package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/planner/internal/decorrelate"
)

// join binds the right side and the condition of j, whose left side is bound.
func (s *scope) join(j *ast.Join, left *relation, earlier []field) *relation {
	var right *relation
	op := &plan.Join{Kind: [...]plan.JoinKind{plan.InnerJoin, plan.LeftJoin, plan.LeftJoin, plan.FullJoin}[j.Kind]}
	if source, ok := j.Right.(*ast.Source); ok && source.Frame != nil {
		left, right = s.frameJoin(j, left, source)
		op.Probe = true
	} else if ok && source.AsOf != nil {
		current := *source
		current.AsOf = nil
		right = s.source(&current, nil)
		left = s.versionJoin(j, op, left, right, source.AsOf)
	} else {
		right = s.fromItem(j.Right, slices.Concat(earlier, left.fields))
	}
	var correlation []*plan.Expr
	switch {
	case !right.node.Free.Touches(left.node.Columns):
	case j.Kind >= ast.RightJoin:
		panic(diag.Errorf(j.Right.Position(), "the right side of a RIGHT or FULL JOIN cannot read the left").
			WithHint("put it after a comma, a JOIN or a LEFT JOIN"))
	case !right.node.Timeless:
		right = &relation{node: right.node, fields: right.fields}
		right.node, correlation = decorrelate.Lateral(left.node, right.node)
	}
	if j.Natural {
		j = usingSharedNames(*j, left, right)
	}
	checkAliases(left, right, j.Right.Position())

	fields := slices.Concat(left.fields, right.fields)
	for i := range fields {
		isLeft := i < len(left.fields)
		fields[i].padded = fields[i].padded || j.Kind == ast.FullJoin || j.Kind == ast.LeftJoin && !isLeft || j.Kind == ast.RightJoin && isLeft
	}
	inner := s.with(fields, "ON")
	common := plan.Map(j.Using, func(name ast.Name) []*plan.Expr {
		side := func(r *relation) *plan.Expr {
			return (&scope{statementState: s.statementState, fields: r.fields}).column(&ast.Column{Pos: name.Pos, Name: name})
		}
		both := comparands(name.Pos, side(left), side(right))
		op.On = append(op.On, plan.NewCompare(both[0], plan.Equal, both[1]))
		return both
	})
	if j.On != nil && (j.Kind != ast.InnerJoin || j.AsOf) {
		op.On = inner.test(j.On).Conjuncts()
	}
	op.On = append(correlation, op.On...)
	var node *plan.Node
	if j.AsOf {
		node = s.asOfJoin(j, op, left.node, right.node)
	} else if node = joinNodes(j, op, left.node, right.node); j.Kind == ast.InnerJoin {
		node = inner.where(node, j.On)
	}
	s.spend(j.Pos, node.Size+len(fields)*len(fields)/1000)
	return mergeUsing(j, &relation{node: node, fields: fields}, common)
}

// usingSharedNames returns a NATURAL join as one with USING.
func usingSharedNames(j ast.Join, left, right *relation) *ast.Join {
	names := map[string]bool{}
	for _, f := range shown(right.fields) {
		names[ast.Name{Text: f.name}.Key()] = true
	}
	for _, f := range shown(left.fields) {
		if name := (ast.Name{Pos: j.Pos, Text: f.name}); names[name.Key()] {
			j.Using = append(j.Using, name)
		}
	}
	return &j
}

func checkAliases(left, right *relation, pos diag.Pos) {
	previous := ""
	for _, f := range right.fields {
		if f.table != previous && f.table != "" && slices.ContainsFunc(left.fields, func(l field) bool { return sameName(l.table, f.table) }) {
			panic(diag.Duplicate.Errorf(pos, "%s appears twice in FROM", f.table).WithHint("give each an alias: %s AS a, %s AS b", f.table, f.table))
		}
		previous = f.table
	}
}

// mergeUsing puts one column first for each pair that USING compares.
func mergeUsing(j *ast.Join, r *relation, pairs [][]*plan.Expr) *relation {
	checkDistinct(j.Using)
	var front []field
	var items []plan.Item
	for i, pair := range pairs {
		value := pair[0]
		switch j.Kind {
		case ast.RightJoin:
			value = pair[1]
		case ast.FullJoin:
			value = plan.NewExpr(plan.Expr{Op: plan.Coalesce, Type: value.Type, Args: pair})
		}
		if value.Op != plan.Ref {
			items = append(items, itemFor(value))
			value = items[len(items)-1].Column.Ref()
		}
		front = append(front, field{expr: value})
		for at, f := range slices.Backward(r.fields) {
			if f.role != merged && sameName(f.name, j.Using[i].Text) {
				front[i].name, front[i].role, r.fields[at].role = f.name, f.role, merged
			}
		}
	}
	return &relation{node: r.node.Extend(items...), fields: append(front, r.fields...)}
}

// joinNodes joins two plans in a form that an evaluator has: none has a right join, only streams
// have a full one, and only the right side of a join on streams may be a table.
func joinNodes(j *ast.Join, op *plan.Join, left, right *plan.Node) *plan.Node {
	columns := slices.Concat(left.Columns, right.Columns)
	left, right, op.On = decorrelate.JoinCondition(left, right, op.On)
	switch {
	case left.Timeless && right.Timeless && j.Kind >= ast.RightJoin:
		return keepUnmatchedRight(j, op, left, right)
	case j.Kind == ast.RightJoin, j.Kind == ast.InnerJoin && left.Timeless && !right.Timeless:
		left, right = right, left
	}
	if !right.Timeless || op.Kind == plan.FullJoin {
		left, right = decorrelate.Lift(left), decorrelate.Lift(right)
	}
	return plan.New(j.Pos, op, left, right).Select(columns)
}

// keepUnmatchedRight builds a right or full join of tables: the pairs, then the right's other rows.
func keepUnmatchedRight(j *ast.Join, op *plan.Join, left, right *plan.Node) *plan.Node {
	op.Kind = plan.InnerJoin
	if j.Kind == ast.FullJoin {
		op.Kind = plan.LeftJoin
	}
	pairs := plan.New(j.Pos, op, left, right)
	items := plan.Map(left.Columns, func(c *plan.Column) plan.Item {
		return plan.Item{Column: c.Twin(), Expr: plan.NewConstant(c.Type, types.Null())}
	})
	unmatched := right.Where(not(plan.NewExists(left.Where(op.On...))))
	padded := plan.New(j.Pos, &plan.Project{Items: append(items, plan.Keep(right.Columns)...)}, unmatched)
	return plan.New(j.Pos, &plan.Union{Columns: pairs.Columns}, pairs, padded)
}

// frameJoin binds the sides of Stream Mill's window join.
func (s *scope) frameJoin(j *ast.Join, left *relation, source *ast.Source) (arriving, frame *relation) {
	spec := source.Frame
	if !slices.ContainsFunc(left.fields, func(f field) bool { return sameName(f.table, spec.Anchor.Text) }) {
		// Stream Mill's programs also name the stream itself where it has an alias.
		if !slices.ContainsFunc(inputsOf(left.node), func(n *plan.Node) bool {
			scan, ok := n.Op.(*plan.Scan)
			return ok && sameName(scan.Stream.Name, spec.Anchor.Text)
		}) {
			panic(unknown("earlier item of FROM", spec.Anchor, plan.Map(left.fields, func(f field) string { return f.table })))
		}
	}
	if j.Kind >= ast.RightJoin || !isPlainStream(left.node) {
		panic(diag.Errorf(spec.Pos, "a window join needs a stream with no window before it, and a comma, JOIN or LEFT JOIN"))
	}
	window := &ast.Window{Pos: spec.Pos, Range: &spec.Size}
	if spec.Rows {
		rows := spec.Size
		if !rows.Unbounded { // As under OVER, n PRECEDING is the latest row and the n before it.
			rows.Count = rowCount(&rows, "ROWS", 0) + 1
		}
		window = &ast.Window{Pos: spec.Pos, Rows: &rows}
	}
	windowed := *source
	windowed.Window = window
	if !left.node.Arrival {
		left = &relation{node: inArrivalOrder(left.node), fields: left.fields}
	}
	return left, s.source(&windowed, nil)
}
