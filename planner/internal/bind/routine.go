package bind

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

const inWindow = "inwindow"

func (b *binder) table(d *ast.CreateTable, owner *schema.Catalog) *plan.Table {
	if table := b.tables[d]; table != nil {
		return table
	}
	if table := b.names.Entry(d).Table; table != nil {
		b.tables[d], b.script.Earlier = table, append(b.script.Earlier, table)
		b.noteDoubts(d, d.Columns, nil)
		return table
	}
	defer b.enter(d, d.Name.Pos)()
	table := &plan.Table{Name: d.Name.Text, Pos: d.Name.Pos, Owner: b.bodies[owner], Source: d.Source, Inferred: d.Inferred}
	s, defining := b.scopeOf(owner), (*relation)(nil)
	if d.As != nil {
		s.atOnce = b.names.Now != nil && table.Owner == nil
		defining = s.query(d.As, columnTypes(d.Columns))
		if !defining.node.Timeless {
			panic(diag.Errorf(d.As.Pos, "a table cannot be defined by a query on a stream").WithHint("use CREATE STREAM … AS or CREATE VIEW"))
		}
	}
	table.Columns = declaredColumns(d.Name, d.Columns, defining)
	b.noteDoubts(d, d.Columns, defining)
	s.constrain(table, d)
	for _, key := range d.BTree {
		table.BTree = append(table.BTree, fieldNamed(table.Columns, key))
	}
	// HASH asks for nothing more: a table gets the hash indexes that its statements can use.
	for _, key := range d.Hash {
		fieldNamed(table.Columns, key)
	}
	for _, column := range d.Columns {
		if column.Type.Kind == types.KindRef {
			s.referenced(column.Type, column.Name.Pos)
		}
	}
	b.tables[d] = table
	if defining != nil {
		rows := s.arrange(defining, d.As.Pos, table.Name, table.Columns, nil)
		b.fills[table] = &plan.Statement{Source: d, Action: plan.Insert, Table: table, Query: rows}
	}
	if table.Owner == nil {
		b.script.Tables = append(b.script.Tables, table)
		b.describe(d, table.Columns)
		b.keepTable(d, table)
		return table
	}
	if d.Source != nil {
		panic(diag.Errorf(d.Source.Pos, "a table inside an aggregate cannot have a SOURCE").WithHint("declare it outside; the body can read it there"))
	}
	table.Owner.Tables = append(table.Owner.Tables, table)
	if defining != nil {
		table.Owner.Prepare = append(table.Owner.Prepare, b.fills[table])
	}
	return table
}

// referenced returns the declaration of the table that a REF points into.
func (s *scope) referenced(ref types.Type, pos diag.Pos) (*ast.CreateTable, *schema.Catalog) {
	declared, owner := s.names.Lookup(schema.Relations, ref.Table)
	table, ok := declared.(*ast.CreateTable)
	if !ok {
		panic(unknown("table", ast.Name{Pos: pos, Text: ref.Table}, s.names.Names(schema.Relations)))
	}
	return table, owner
}

func (b *binder) params(defs []ast.ColumnDef) plan.Columns {
	checkDistinct(plan.Map(defs, func(def ast.ColumnDef) ast.Name { return def.Name }))
	return plan.Map(defs, func(def ast.ColumnDef) *plan.Column { return &plan.Column{Name: def.Name.Text, Type: def.Type} })
}

// routine binds an aggregate or a table function. A recursive call finds it with its signature
// complete and its body not yet.
func (b *binder) routine(d *ast.CreateRoutine, owner *schema.Catalog) *plan.Routine {
	if r := b.routines[d]; r != nil {
		return r
	}
	defer b.enter(d, d.Name.Pos)()
	r := &plan.Routine{Name: d.Name.Text, Pos: d.Name.Pos, Kind: d.Kind, Params: b.params(d.Params), Code: newCode(), Outer: b.bodies[owner]}
	r.Results = plan.Map(d.Results, func(def ast.ColumnDef) types.Column {
		return types.Column{Name: cmp.Or(def.Name.Text, r.Name), Type: def.Type}
	})
	b.routines[d] = r
	b.script.Routines = append(b.script.Routines, r)

	names := owner.Nested()
	b.bodies[names] = r
	for _, local := range d.Locals {
		check(local.Position(), names.Declare(local))
	}
	if r.Incremental() {
		r.InWindow = b.windowTable(d, names)
	}
	for _, local := range d.Locals {
		b.declaration(local, names)
	}
	if d.Initialize == nil && d.Iterate != nil && len(r.Prepare) == 0 {
		b.warn(diag.Errorf(d.Iterate.Pos, "%s has no INITIALIZE, so it does nothing for each group's first row", r.Name).
			WithHint("write INITIALIZE: ITERATE: to run this block for every row"))
	}
	bound := map[*ast.Block][]*plan.Statement{nil: nil}
	block := func(source *ast.Block) []*plan.Statement {
		if _, done := bound[source]; !done {
			bound[source] = plan.Map(source.Statements, func(statement ast.Statement) *plan.Statement {
				return b.scopeOf(names).statement(statement).statement
			})
		}
		return bound[source]
	}
	r.Initialize, r.Iterate, r.Expire, r.Terminate = block(d.Initialize), block(d.Iterate), block(d.Expire), block(d.Terminate)
	return r
}

// windowTable returns a window aggregate's inwindow, declaring it if the body does not.
func (b *binder) windowTable(d *ast.CreateRoutine, names *schema.Catalog) *plan.Table {
	declared, owner := names.Lookup(schema.Relations, inWindow)
	table, _ := declared.(*ast.CreateTable)
	if owner != names {
		table = &ast.CreateTable{Header: ast.Header{Span: d.Span, Name: ast.Name{Pos: d.Name.Pos, Text: inWindow}}, Columns: d.Params}
		check(d.Pos, names.Declare(table))
		if len(d.Params) == 0 {
			b.tables[table] = &plan.Table{Name: inWindow, Pos: d.Name.Pos, Owner: b.bodies[names]}
			b.bodies[names].Tables = []*plan.Table{b.tables[table]}
		}
	}
	fits := func(column, param ast.ColumnDef) bool {
		_, ok := types.Common(column.Type, param.Type)
		return ok && !column.NotNull
	}
	if table.As != nil || table.PrimaryKey != nil || !slices.EqualFunc(table.Columns, d.Params, fits) {
		panic(diag.Errorf(table.Name.Pos, "inwindow holds the arguments of the rows in the frame").
			WithHint("give it one column for each parameter, of that type, and no AS or constraint"))
	}
	return b.table(table, names)
}

// inline returns the body of a scalar function, applied to arguments of its parameters' types.
func (s *scope) inline(d *ast.CreateFunction, owner *schema.Catalog, args []*plan.Expr) *plan.Expr {
	defer s.enter(d, d.Name.Pos)()
	body := &scope{statementState: s.statementState, names: owner, clause: "a function"}
	for i, param := range d.Params {
		body.fields = append(body.fields, field{name: param.Name.Text, expr: args[i]})
	}
	return assign(body.expr(d.Body), d.Returns, d.Body.Position(), "the result of "+d.Name.Text)
}
