package bind

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// declare applies a script's declarations and drops to the catalog, and returns the statements to bind.
func (b *binder) declare(statements []ast.Statement) (kept []ast.Statement) {
	free := func(name ast.Name, declarations ...ast.Declaration) {
		for _, d := range declarations {
			if slices.ContainsFunc(kept, func(s ast.Statement) bool { return s == ast.Statement(d) || !is[ast.Declaration](s) }) {
				panic(diag.Errorf(name.Pos, "%s cannot be dropped or replaced after statements that may use it", name.Text).WithHint("plan this as a script of its own"))
			}
			b.names.Drop(d)
			b.freed, b.script.Dropped, b.script.IsWhole = append(b.freed, name), append(b.script.Dropped, d.Declared().Pos), true
		}
	}
	for _, statement := range statements {
		switch s := statement.(type) {
		case *ast.Drop:
			b.refuseIfOnce(s.Pos, "DROP")
			if free(s.Name, b.dropped(s)...); s.Cascade {
				b.script.Cascades = true
				b.cascade()
			}
			continue
		case *ast.Alter:
			b.refuseIfOnce(s.Pos, "ALTER")
			b.alter(s, kept)
			continue
		case ast.Declaration:
			if s.OnConflict() != ast.Refuse {
				b.refuseIfOnce(s.Position(), s.OnConflict().String())
			}
			switch rival := b.names.Rival(s); {
			case rival != nil && s.OnConflict() == ast.Keep:
				continue
			case rival != nil && s.OnConflict() == ast.Replace:
				free(s.Declared(), rival)
			}
			check(s.Position(), b.names.Declare(s))
			// A function may take the place of one that is built in.
			b.script.IsWhole = b.script.IsWhole || b.names.Now != nil && (is[*ast.CreateFunction](s) || is[*ast.CreateRoutine](s))
		}
		kept = append(kept, statement)
	}
	return kept
}

func (b *binder) refuseIfOnce(pos diag.Pos, words string) {
	if b.names.Once {
		panic(diag.Errorf(pos, "a script declares each name once, so it has no %s", words).WithHint("remove it; it is for the REPL and the Go API"))
	}
}

// dropped returns the declarations that a DROP names. A plain and a window aggregate go together.
func (b *binder) dropped(d *ast.Drop) (found []ast.Declaration) {
	spaces := []schema.Namespace{schema.Functions, schema.WindowAggregates}
	if relation, _ := b.names.Lookup(schema.Relations, d.Name.Text); d.Kind != "FUNCTION" && d.Kind != "AGGREGATE" && (relation != nil || d.Kind != "") {
		spaces = []schema.Namespace{schema.Relations}
	}
	for _, space := range spaces {
		if declared, _ := b.names.Lookup(space, d.Name.Text); declared != nil {
			if kind := ast.KindOf(declared); d.Kind != "" && d.Kind != kind {
				panic(diag.Errorf(d.Name.Pos, "%s is no %s", d.Name.Text, strings.ToLower(d.Kind)).WithHint("write DROP %s", kind))
			}
			found = append(found, declared)
		}
	}
	if found == nil && !d.IfExists {
		panic(unknown("name", d.Name, slices.Concat(b.names.Names(schema.Relations), b.names.Names(schema.Functions))))
	}
	return found
}

// describe records the columns of a declaration in the catalog.
func (b *binder) describe(d ast.Declaration, columns []types.Column) {
	b.names.Note(d, func(e *schema.Entry) { e.Columns = columns })
}

// file binds FROM 'path'. The file is a table, or under a window a stream that is timed by row numbers.
func (s *scope) file(source *ast.Source) (*relation, ast.Name) {
	stem, _, _ := strings.Cut(filepath.Base(diag.Redact(source.File.URI)), ".")
	name := ast.Name{Pos: source.File.Pos, Text: stem}
	if s.body != nil || s.binder.names.Infer == nil {
		panic(diag.Errorf(name.Pos, "a file cannot be read here").WithHint("declare a table or a stream with SOURCE %s", diag.Quote(source.File.URI)))
	}
	if s.files[source] == nil {
		columns, err := s.binder.names.Infer(name, source.File)
		check(name.Pos, err)
		header := ast.Header{Span: ast.Span{Pos: name.Pos, End: name.Offset}, Name: name}
		s.files[source] = &ast.CreateTable{Header: header, Columns: columns, Inferred: true, Source: source.File}
		if source.Window != nil {
			s.files[source] = &ast.CreateStream{Header: header, Columns: columns, Inferred: true, Sources: []ast.Endpoint{*source.File}}
		}
	}
	if stream, ok := s.files[source].(*ast.CreateStream); ok {
		return s.scan(stream, name), name
	}
	declared := s.files[source].(*ast.CreateTable)
	table := s.table(declared, s.binder.names)
	table.IsFile = true
	return s.withDoubts(scanTable(table, name.Pos), declared), name
}

// keepTable makes a declared table last for later scripts, which may read any of its columns.
func (b *binder) keepTable(d *ast.CreateTable, table *plan.Table) {
	if !b.names.Once && b.fresh[d] {
		table.Used, table.Lasting = slices.Repeat([]bool{true}, len(table.Columns)), true
		b.names.Note(d, func(e *schema.Entry) { e.Table = table })
	}
}
