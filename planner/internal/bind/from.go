package bind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// commonTable is a query named by WITH, and a link to those named before it.
type commonTable struct {
	ast.CommonTable
	scope *scope // where it was defined
	used  bool

	recursive bool                         // it may read itself
	working   func(use diag.Pos) *relation // set within its own query, for what its name means there
}

func (s *scope) from(items []ast.FromItem, pos diag.Pos) *relation {
	if len(items) == 0 {
		return &relation{node: plan.New(pos, &plan.Values{Rows: [][]*plan.Expr{nil}})}
	}
	all := s.fromItem(items[0], nil)
	for _, item := range items[1:] {
		all = s.join(&ast.Join{Pos: item.Position(), Right: item}, all, nil)
	}
	return all
}

// fromItem binds an item of FROM. A table function or a LATERAL subquery in it may read the earlier items' fields.
func (s *scope) fromItem(item ast.FromItem, earlier []field) *relation {
	if join, ok := item.(*ast.Join); ok {
		return s.join(join, s.fromItem(join.Left, earlier), earlier)
	}
	source := item.(*ast.Source)
	if source.AsOf != nil {
		panic(diag.Errorf(source.AsOf.Position(), "FOR SYSTEM_TIME AS OF is for the right side of a join").WithHint("write FROM s JOIN r FOR SYSTEM_TIME AS OF s.time ON …"))
	}
	if source.Frame != nil {
		panic(diag.Errorf(source.Frame.Pos, "%s must come earlier in FROM, before the frame that follows it", source.Frame.Anchor.Text).
			WithHint("write FROM %s, %s OVER (…)", source.Frame.Anchor.Text, source.Name.Text))
	}
	return s.source(source, earlier)
}

func (s *scope) source(source *ast.Source, earlier []field) *relation {
	var r *relation
	name := source.Name
	s.needsStream = s.needsStream || source.Window != nil || source.Windowing != nil
	switch {
	case source.System:
		r = s.system(name)
	case source.Lateral:
		r = s.with(earlier, "FROM").subquery(source.Query)
	case source.Query != nil:
		r = s.subquery(source.Query)
	case source.Match != nil:
		r = s.match(source.Match)
	case source.File != nil:
		r, name = s.file(source)
	case source.Call != nil && isUnnester(source.Call.Name) && s.isBuiltIn(source.Call, source.Call.Name.Key()):
		r, name = s.with(earlier, "FROM").unnest(source), source.Call.Name
	case source.Ordinality:
		panic(diag.Errorf(source.Pos, "only UNNEST takes WITH ORDINALITY").WithHint("number the rows with row_number() OVER ()"))
	case source.Call != nil && s.isBuiltIn(source.Call, "generate_series"):
		name = source.Call.Name
		r = s.with(earlier, "FROM").series(source.Call, cmp.Or(source.Alias.Text, name.Key()))
	case source.Call != nil:
		r, name = s.with(earlier, "FROM").tableCall(source.Call), source.Call.Name
	default:
		r = s.named(source.Name)
	}
	if source.Windowing != nil {
		r = s.windowing(r, source.Windowing)
	}
	r = r.renamed(source.Alias, source.Columns)
	if source.Window != nil {
		r = s.window(r, source.Window)
	}
	s.spend(source.Pos, r.node.Size)
	return r.aliased(name).aliased(source.Alias)
}

func (s *scope) named(name ast.Name) *relation {
	candidates := []string{}
	for common := s.common; common != nil; common = common.scope.common {
		if common.Name.Key() == name.Key() {
			if common.working != nil {
				return common.working(name.Pos)
			}
			return common.bind()
		}
		candidates = append(candidates, common.Name.Text)
	}
	declared, owner := s.names.Lookup(schema.Relations, name.Text)
	switch d := declared.(type) {
	case *ast.CreateTable:
		return s.withDoubts(scanTable(s.table(d, owner), name.Pos), d)
	case *ast.CreateView:
		return s.view(d, owner, name.Pos)
	case *ast.CreateStream:
		if s.atOnce && d.IsStored() {
			return s.snapshot(d, name)
		}
		return s.scan(d, name)
	}
	fault := unknown("stream or table", name, append(candidates, s.names.Names(schema.Relations)...))
	if fault.Hint == "" && strings.ContainsAny(name.Text, "./") {
		fault.Hint = "double quotes make a name; write a file's path as " + diag.Quote(name.Text)
	}
	panic(fault)
}

func (c *commonTable) bind() *relation {
	c.used = true
	if c.recursive {
		return c.bindRecursive()
	}
	return c.scope.subquery(c.Query).renamed(c.Name, c.Columns)
}

func (s *scope) view(d *ast.CreateView, owner *schema.Catalog, use diag.Pos) *relation {
	defer s.enter(d, use)()
	r := (&scope{statementState: s.statementState, names: owner}).query(d.As, columnTypes(d.Columns))
	if len(d.Columns) == 0 {
		return r
	}
	checkWidth(d.As.Pos, d.Name.Text, len(d.Columns), len(r.fields))
	var items []plan.Item
	for i, column := range declaredColumns(d.Name, d.Columns, r) {
		value := assign(r.fields[i].value(), column.Type, d.Columns[i].Name.Pos, "the column "+column.Name)
		items = append(items, plan.Item{Column: &plan.Column{Name: column.Name, Type: column.Type}, Expr: value})
	}
	node := plan.New(d.Name.Pos, &plan.Project{Items: items}, r.node)
	return &relation{node: node, fields: fieldsOf(node.Columns)}
}

func (s *scope) scan(d *ast.CreateStream, name ast.Name) *relation {
	if s.body != nil {
		panic(diag.Errorf(name.Pos, "the body of %s cannot read the stream %s", s.body.Name, name.Text).
			WithHint("pass the stream's columns as arguments"))
	}
	stream := s.streamAt(d, name.Pos)
	s.timer, s.readsLive = cmp.Or(s.timer, stream), s.readsLive || !d.IsStored()
	if s.timer.Clock != stream.Clock {
		panic(diag.Errorf(name.Pos, "%s is timed by %s, but %s by %s", stream.Name, stream.Clock, s.timer.Name, s.timer.Clock).
			WithHint("a query's inputs share one kind of time; give one another with CREATE STREAM … ORDER BY … AS SELECT"))
	}
	r := s.withComputed(s.withDoubts(scanStream(stream, name.Pos), d), d)
	if added := addedSince(d, name.Pos); added != nil {
		r.fields = slices.DeleteFunc(r.fields, func(f field) bool { return slices.Contains(added, f.name) })
	}
	return r
}

func scanStream(stream *plan.Stream, pos diag.Pos) *relation {
	scan := &plan.Scan{Stream: stream}
	for i, column := range stream.Shown() {
		scan.Fields = append(scan.Fields, stream.FirstShown+i)
		scan.Columns = append(scan.Columns, &plan.Column{Name: column.Name, Type: column.Type})
	}
	return &relation{node: plan.New(pos, scan), fields: fieldsOf(scan.Columns)}
}

func scanTable(table *plan.Table, pos diag.Pos) *relation {
	scan, r := &plan.TableScan{Table: table}, &relation{}
	add := func(at int, role role) {
		column := &plan.Column{Name: table.Field(at).Name, Type: table.Field(at).Type}
		scan.Fields, scan.Columns = append(scan.Fields, at), append(scan.Columns, column)
		r.fields = append(r.fields, field{name: column.Name, expr: column.Ref(), role: role})
	}
	for i := range table.Columns {
		add(i, ordinary)
	}
	if findField(table.Columns, ast.Name{Text: "oid"}) < 0 {
		add(plan.OIDField, pseudo)
	}
	add(plan.HandleField, handleOfTable)
	r.fields[len(r.fields)-1].name = ""
	r.node = plan.New(pos, scan)
	return r
}

func (s *scope) tableCall(e *ast.Call) *relation {
	declared, owner := s.names.Lookup(schema.Functions, e.Name.Text)
	d, ok := declared.(*ast.CreateRoutine)
	if declared == nil {
		panic(unknown("table function", e.Name, s.names.Names(schema.Functions)))
	}
	if !ok || d.Kind != ast.TableFunction {
		panic(diag.UnknownFunction.Errorf(e.Pos, "%s is not a table function", e.Name.Text).WithHint("call it in the select list"))
	}
	checkPlain(e)
	s.checkAll(e.Quantifier)
	routine := s.routine(d, owner)
	node := plan.New(e.Pos, &plan.TableCall{
		Routine: routine, Args: s.arguments(e, routine.Params),
		Columns: plan.Map(routine.Results, func(c types.Column) *plan.Column { return &plan.Column{Name: c.Name, Type: c.Type} }),
	})
	checkOnTables(node, "the arguments of a table function")
	return &relation{node: node, fields: fieldsOf(node.Columns)}
}

func checkOnTables(n *plan.Node, what string) {
	if at := slices.IndexFunc(n.Subqueries(), func(query *plan.Node) bool { return !query.Timeless }); at >= 0 {
		panic(diag.Errorf(n.Subqueries()[at].Pos, "a subquery in %s cannot read a stream", what).
			WithHint("compute it in the select list of a query, and use that column"))
	}
}
