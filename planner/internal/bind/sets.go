package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// mostSets bounds the grouping sets of a block, each of which has an operator of its own.
const mostSets = 256

func checkSets(count int, pos diag.Pos) {
	if count > mostSets {
		panic(diag.OverLimit.Errorf(pos, "this makes more than the limit of %d grouping sets", mostSets).WithHint("list those that you need in GROUPING SETS"))
	}
}

// product returns the grouping sets of a list, which are all ways to take one set from each item.
func (g *grouper) product(items []ast.Expr) [][]*plan.Expr {
	sets := [][]*plan.Expr{nil}
	for _, item := range items {
		sets = crossed(sets, g.setsOf(item), item.Position())
	}
	return sets
}

// crossed joins each of the left sets with each of the right. It uses up the left ones.
func crossed(left, right [][]*plan.Expr, pos diag.Pos) (sets [][]*plan.Expr) {
	checkSets(len(left)*len(right), pos)
	for _, set := range left {
		sets = append(sets, append(set, right[0]...))
		for _, more := range right[1:] {
			sets = append(sets, slices.Concat(set, more))
		}
	}
	return sets
}

// setsOf returns the grouping sets of an item of GROUP BY, and adds its keys to g.exprs.
func (g *grouper) setsOf(item ast.Expr) (sets [][]*plan.Expr) {
	switch e := item.(type) {
	case *ast.GroupingSets:
		for _, set := range e.Sets {
			sets = append(sets, g.setsOf(set)...)
			checkSets(len(sets), e.Pos)
		}
		return sets
	case *ast.Call:
		switch {
		case g.isBuiltIn(e, "rollup"):
			checkSets(len(e.Args)+1, e.Pos)
			units := plan.Map(e.Args, g.unit)
			for n := len(units); n >= 0; n-- {
				sets = append(sets, slices.Concat(units[:n]...))
			}
			return sets
		case g.isBuiltIn(e, "cube"):
			sets = [][]*plan.Expr{nil}
			for _, arg := range e.Args {
				sets = crossed(sets, [][]*plan.Expr{g.unit(arg), nil}, e.Pos)
			}
			return sets
		}
	}
	return [][]*plan.Expr{g.unit(item)}
}

// unit binds a key, or keys in parentheses, and adds them to g.exprs.
func (g *grouper) unit(e ast.Expr) []*plan.Expr {
	if row, ok := e.(*ast.RowValue); ok {
		return slices.Concat(plan.Map(row.Items, g.unit)...)
	}
	key := g.groupKey(e)
	g.exprs = append(g.exprs, key)
	return []*plan.Expr{key}
}

// isBuiltIn reports whether e calls a name that neither the script nor its host has taken over.
func (s *scope) isBuiltIn(e *ast.Call, name string) bool {
	if declared, _ := s.names.Lookup(schema.Functions, name); e.Name.Key() != name || declared != nil || s.hosted(e) != nil {
		return false
	}
	s.noteUndeclared(plan.FunctionEntry, e)
	checkPlain(e)
	return true
}

// grouping binds a call of grouping(), whose value each set supplies.
func (s *scope) grouping(e *ast.Call) *plan.Expr {
	const mostKeys = 63
	checkPlain(e)
	switch {
	case s.aggregates == nil:
		panic(diag.Errorf(e.Pos, "%s cannot be used in %s", e.Name.Text, s.clause).WithHint("use it in the select list, HAVING or ORDER BY"))
	case len(e.Args) == 0 || len(e.Args) > mostKeys:
		panic(diag.Errorf(e.Pos, "%s takes from 1 to %d keys of GROUP BY", e.Name.Text, mostKeys))
	}
	c := &call{source: e, args: s.in("the arguments of "+e.Name.Text, nil, nil).exprs(e.Args), results: plan.Columns{{Name: "grouping", Type: types.Int}}}
	at := slices.IndexFunc(s.aggregates.groupings, c.equals)
	if at < 0 {
		at, s.aggregates.groupings = len(s.aggregates.groupings), append(s.aggregates.groupings, c)
	}
	return s.aggregates.groupings[at].results[0].Ref()
}

// masks returns the calls of grouping() for a set. Each has a bit for each argument, which is 1 if the set lacks it.
func (g *grouper) masks(absent plan.Columns) []plan.Item {
	return plan.Map(g.groupings, func(c *call) plan.Item {
		var mask int64
		for i, arg := range c.args {
			if !slices.ContainsFunc(g.exprs, arg.Equals) {
				panic(diag.Grouping.Errorf(c.source.Args[i].Position(), "%s takes only keys of GROUP BY", c.source.Name.Text).WithHint("write the key as GROUP BY has it"))
			}
			mask = mask<<1 | types.FromBool(absent.Has(g.computed.column(arg))).N
		}
		return plan.Item{Column: c.results[0], Expr: plan.NewConstant(types.Int, types.Value{N: mask})}
	})
}

// eachSet returns the groups of all sets, with NULL for the keys that a set lacks. The keys that a window adds are in every set.
func (g *grouper) eachSet(group func(keys plan.Columns) *plan.Node) *plan.Node {
	if len(g.sets) == 1 {
		return g.byEnds(g.keys, g.node, group).Extend(g.masks(nil)...)
	}
	pos, written := g.source.Pos, plan.Columns{}.With(g.computed.columns(g.exprs)...)
	var columns plan.Columns
	branches := plan.Map(g.sets, func(set []*plan.Expr) *plan.Node {
		absent := written.Without(g.computed.columns(set))
		groups := group(g.keys.Without(absent))
		g.spend(pos, len(g.sets)*(groups.Size+len(g.keys)))
		columns = g.keys.With(groups.Columns...)
		items := append(plan.Keep(columns), g.masks(absent)...)
		columns = plan.Map(items, func(item plan.Item) *plan.Column { return item.Column })
		for _, at := range columns.Indexes(absent) {
			items[at] = plan.Item{Column: columns[at].Twin(), Expr: plan.NewConstant(columns[at].Type, types.Null())}
		}
		return plan.New(pos, &plan.Project{Items: items}, groups)
	})
	return plan.New(pos, &plan.Union{Columns: columns}, branches...)
}
