package bind

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/planner/internal/decorrelate"
)

// selection is one SELECT while it is bound. Its expressions are bound first, against the columns of
// FROM. Then node grows, one clause at a time.
type selection struct {
	*scope
	block
	source *ast.Select
	node   *plan.Node

	outputs    []field
	places     []diag.Pos // of each output
	having     *plan.Expr // these two may be nil
	qualify    *plan.Expr
	orderBy    []sortExpr
	distinctOn []*plan.Expr
	named      []field      // the outputs so far that have an alias
	rankTies   plan.Columns // what breaks the ties of row_number
	unnested   *plan.Unnest // by the select list, if it does
	reports    bool         // an OVER has made it a relation of windows
}

func (s *scope) selectBlock(source *ast.Select, q *ast.Query) *relation {
	from, source := s.groupWindow(s.from(source.From, source.Pos), source)
	b := &selection{scope: s.with(from.fields, "WHERE"), source: source}
	b.checkAll(source.Quantifier)
	b.node = b.settled(b.where(from.node, source.Where))
	for _, f := range from.fields {
		if f.role <= merged {
			b.rankTies = append(b.rankTies, f.column())
		}
	}
	b.nameWindows(source.Windows)
	for _, item := range source.Items {
		b.selectItem(item)
	}
	b.aliases = b.outputs
	if source.Having != nil {
		b.having = b.in("HAVING", &b.block, nil).test(source.Having)
	}
	if source.Qualify != nil {
		b.qualify = b.in("QUALIFY", &b.block, &b.block).test(source.Qualify)
	}
	for _, item := range q.OrderBy {
		e := b.outputOrExpr(item.Expr, "ORDER BY")
		checkOrder(item.Expr.Position(), e)
		b.orderBy = append(b.orderBy, sortExpr{e, directionOf(item)})
	}
	b.distinctOn = plan.Map(source.DistinctOn, func(e ast.Expr) *plan.Expr { return b.outputOrExpr(e, "DISTINCT ON") })
	b.joinElements()
	if len(b.block.aggregates)+len(b.groupings) > 0 || len(source.GroupBy) > 0 || b.having != nil || source.Idle != nil {
		b.group(q.OrderBy)
	}
	b.over()
	if b.qualify != nil {
		b.node = decorrelate.Filter(b.node, b.qualify.Conjuncts())
	}
	if b.distinctOn != nil {
		b.keepFirsts()
	}
	return b.finish(q)
}

// outputOrExpr binds the name or the place of an output, or else any expression.
func (b *selection) outputOrExpr(e ast.Expr, clause string) *plan.Expr {
	if output := outputColumn(e, b.outputs); output != nil {
		return output
	}
	return b.in(clause, &b.block, &b.block).expr(e)
}

// keepFirsts applies DISTINCT ON, as a test of row_number.
func (b *selection) keepFirsts() {
	c := rowNumber(b.source.DistinctOn[0].Position())
	c.partition = b.distinctOn
	c.sequence, _ = plan.Split(b.orderBy, func(key sortExpr) bool {
		return key.expr.Op != plan.Now && !slices.ContainsFunc(b.distinctOn, key.expr.Equals)
	})
	b.ranks([]*call{c})
	b.node = b.node.Where(plan.NewCompare(c.results[0].Ref(), plan.Equal, plan.NewConstant(types.Int, types.Value{N: 1})))
}

// checkAll refuses "ALL - x" where a column is named all, since the two readings give different values.
func (s *scope) checkAll(q ast.Quantifier) {
	if pos := q.AllBeforeSign; pos.File != nil && s.lookup(&ast.Column{Pos: pos, Name: ast.Name{Pos: pos, Text: "all"}}) != nil {
		panic(diag.Ambiguous.Errorf(pos, "before a sign, ALL could be the keyword or the column").WithHint(`write "all" for the column, or leave the keyword out`))
	}
}

func (b *selection) selectItem(item ast.SelectItem) {
	inner := b.in("the select list", &b.block, &b.block)
	inner.selecting = b
	var fields []field
	switch e := item.Expr.(type) {
	case *ast.Star:
		fields = inner.amended(b.star(e), e)
	case *ast.Call:
		fields = inner.call(e)
	default:
		fields = []field{{expr: inner.expr(e)}}
	}
	aliases := item.Aliases
	if item.Alias.Text != "" {
		aliases = []ast.Name{item.Alias}
	}
	if len(aliases) > 0 && len(aliases) != len(fields) {
		panic(diag.Errorf(aliases[0].Pos, "this gives %s, but has %s", counted(len(fields), "column"), counted(len(aliases), "name")).
			WithHint("name several columns with AS (a, b), or pick one with ->"))
	}
	for i, f := range fields {
		name := cmp.Or(f.name, b.nameOf(item, f.expr))
		if len(aliases) > 0 {
			name = aliases[i].Text
			b.named = append(b.named, field{name: name, expr: f.expr})
		}
		b.outputs, b.places = append(b.outputs, field{name: name, expr: f.expr}), append(b.places, item.Expr.Position())
	}
}

// nameOf returns the name of an item that has no alias: a column's as it was declared, or else the text.
func (b *selection) nameOf(item ast.SelectItem, value *plan.Expr) string {
	switch e := item.Expr.(type) {
	case *ast.Field:
		return e.Name.Text
	case *ast.Column:
		if e.Table.Text != "" && b.lookup(e) == nil { // It is a field.
			return e.Name.Text
		}
		for at := b.scope; at != nil; at = at.outer {
			if i := slices.IndexFunc(at.fields, func(f field) bool { return f.expr == value && sameName(f.name, e.Name.Text) }); i >= 0 {
				return at.fields[i].name
			}
		}
	}
	return item.Text
}

func (b *selection) star(e *ast.Star) []field {
	if e.Table.Text == "" {
		if len(b.source.From) == 0 {
			panic(diag.Errorf(e.Pos, "* needs a FROM clause"))
		}
		return shown(b.fields)
	}
	fields, _ := plan.Split(b.fields, func(f field) bool { return f.role <= merged && sameName(f.table, e.Table.Text) })
	if len(fields) == 0 {
		if row := b.nestedColumn(e.Table); row != nil && row.Type.Kind == types.KindRow {
			return fieldsInside(row, e.Pos)
		}
		panic(unknown("table or alias", e.Table, plan.Map(b.fields, func(f field) string { return f.table })))
	}
	return fields
}

// amended applies the EXCLUDE and REPLACE of a star to its fields.
func (s *scope) amended(fields []field, star *ast.Star) []field {
	amended := slices.Clone(fields)
	change := func(c *ast.Column, to *plan.Expr) {
		table := c.Table.Text
		if table == "" && star.Table.Text != "" && len(fields) > 0 {
			table = fields[0].table // It reaches a column that USING has merged. The fields of a ROW have none.
		}
		found := find(fields, table, c.Name)
		if found == nil {
			panic(unknown("column", c.Name, plan.Map(fields, func(f field) string { return f.name })))
		}
		at := slices.IndexFunc(fields, func(f field) bool { return f.expr == found })
		if amended[at].expr != found {
			panic(diag.Errorf(c.Pos, "%s is excluded or replaced twice", c.Name.Text).WithHint("keep one of them"))
		}
		amended[at].expr = to
	}
	for _, c := range star.Exclude {
		change(c, nil)
	}
	for _, item := range star.Replace {
		change(&ast.Column{Pos: item.Alias.Pos, Name: item.Alias}, s.expr(item.Expr))
	}
	return slices.DeleteFunc(amended, func(f field) bool { return f.expr == nil })
}

// earlierAlias returns what a name means as the alias of an earlier item of a select list, or nil.
func (s *scope) earlierAlias(c *ast.Column) *plan.Expr {
	for at := s; at != nil && c.Table.Text == ""; at = at.outer {
		if at.selecting == nil {
			continue
		}
		e := find(at.selecting.named, "", c.Name)
		if e == nil {
			continue
		}
		for _, used := range at.selecting.all() {
			if plan.Reads(e).Touches(used.results) && (at.aggregates == nil || at.windows == nil && used.source.Over != nil) {
				panic(diag.Errorf(c.Pos, "%s is the result of %s, so it cannot be used in %s", c.Name.Text, used.source.Name.Text, at.clause).
					WithHint("compute it in a subquery"))
			}
		}
		return e
	}
	return nil
}

// finish applies the select list, DISTINCT, ORDER BY and LIMIT.
func (b *selection) finish(q *ast.Query) *relation {
	if len(b.outputs) == 0 {
		panic(diag.Errorf(b.source.Pos, "this query gives no columns"))
	}
	// The parts of an item that do not read CURRENT_TIME are computed now, and the item itself last,
	// where a stream operator can slip in below it.
	computed := &stage{input: b.node}
	var visible plan.ColumnSet
	var last []plan.Item
	r := &relation{}
	for _, output := range b.outputs {
		var column *plan.Column
		if output.expr.HasNow {
			column = &plan.Column{Name: output.name, Type: output.expr.Type}
			last = append(last, plan.Item{Column: column, Expr: output.expr.Replace(func(part *plan.Expr) *plan.Expr {
				if part.HasNow || part.Op == plan.Constant {
					return nil
				}
				visible.Add(computed.column(part))
				return computed.column(part).Ref()
			})})
		} else {
			column = computed.column(output.expr)
			if visible.Has(column) {
				column = computed.fresh(output.expr)
			}
			if column != output.expr.Column || b.readsResults(output.expr) {
				column.Name = output.name
			}
			visible.Add(column)
			last = append(last, plan.Keep(plan.Columns{column})...)
		}
		r.fields = append(r.fields, field{name: output.name, expr: column.Ref()})
		if output.expr.Op == plan.Constant {
			r.fields[len(r.fields)-1].literal = output.expr
		}
	}
	keys, _ := plan.Split(b.orderBy, func(key sortExpr) bool { return key.expr.Op != plan.Now })
	order := computed.order(keys)
	node := computed.node(b.source.Pos).Select(visible.List.With(order.Columns()...))
	if b.source.Distinct {
		if len(node.Columns) > len(visible.List) {
			panic(diag.Errorf(q.OrderBy[0].Expr.Position(), "with DISTINCT, ORDER BY can use only what is in the select list"))
		}
		node = distinct(node, visible.List)
	}
	inner := b.limit(ordered(&relation{node: node, fields: fieldsOf(visible.List)}, order), q)
	r.node, r.order = inner.node, inner.order
	if slices.ContainsFunc(last, func(item plan.Item) bool { return !item.Kept() }) {
		hidden := r.order.Columns().Without(r.columns())
		r.node = plan.New(b.source.Pos, &plan.Project{Items: append(last, plan.Keep(hidden)...)}, r.node)
	}
	if b.reports {
		r = (&relation{node: b.defaultStream(r), fields: r.fields})
		if r.node == nil {
			panic(diag.Errorf(b.source.Pos, "beside a RANGE frame with SLIDE, a subquery can read only tables and SLIDE windows").
				WithHint("compute the frame in a subquery of its own"))
		}
	}
	return r
}
