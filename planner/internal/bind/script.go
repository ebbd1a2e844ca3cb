// Package bind resolves a script's names and types, and builds operators that follow its text.
// It reports a fault in the script by panicking with a *diag.Error.
package bind

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// Options is described at planner.Options.
type Options struct {
	Final            bool
	Sinks            []string
	MaxWindowsPerRow int64
	// TimesAsBefore gives DATE literals and casts to TIMESTAMP(p) the meaning of plain timestamps, which a checkpoint may need.
	TimesAsBefore bool
	Allows        func(rule string) bool // for the statements that are not stored
}

// binder binds each declaration when it is first needed, so declarations may come in any order.
type binder struct {
	Options
	script *plan.Script
	names  *schema.Catalog

	streams  map[*ast.CreateStream]*plan.Stream
	tables   map[*ast.CreateTable]*plan.Table
	routines map[*ast.CreateRoutine]*plan.Routine
	bodies   map[*schema.Catalog]*plan.Routine // the routine whose declarations a catalog holds
	open     map[ast.Declaration]bool          // being bound; meeting one again is a cycle

	windowTimes map[*plan.Column]*plan.Expr // how each window_time follows from its window_end

	lineages map[*plan.Stream]lineage
	doubts   map[ast.Declaration][]*diag.Error // of each column

	feeders map[string][]*ast.Insert    // by the name of their target
	feeds   map[ast.Statement]insertion // those that were bound along with their stream
	fills   map[*plan.Table]*plan.Statement
	rebinds map[*plan.Query]func(*plan.Rules) *plan.Query

	undeclared map[plan.Declared]string // see plan.Register

	files map[*ast.Source]ast.Declaration // what stands for each file that FROM names
	fresh map[ast.Statement]bool          // those of this script, as opposed to earlier ones
	texts map[*diag.File]bool             // that they were read from
	freed []ast.Name                      // by DROP and OR REPLACE

	place, waiting int // of the statement being bound, and of the first after the first that has read what an engine stores

	work, length int // the steps so far, and the bytes of the script
}

// insertion is a bound INSERT: either a statement on tables or a continuous query.
type insertion struct {
	statement *plan.Statement
	query     *plan.Query
}

func (i insertion) source() ast.Statement {
	if i.query != nil {
		return i.query.Source
	}
	return i.statement.Source
}

func newBinder(names *schema.Catalog, options Options) *binder {
	return &binder{
		Options: options, names: names, script: &plan.Script{Code: newCode()}, doubts: map[ast.Declaration][]*diag.Error{},
		streams: map[*ast.CreateStream]*plan.Stream{}, tables: map[*ast.CreateTable]*plan.Table{},
		routines: map[*ast.CreateRoutine]*plan.Routine{}, bodies: map[*schema.Catalog]*plan.Routine{},
		open: map[ast.Declaration]bool{}, feeders: map[string][]*ast.Insert{},
		feeds: map[ast.Statement]insertion{}, fills: map[*plan.Table]*plan.Statement{}, rebinds: map[*plan.Query]func(*plan.Rules) *plan.Query{},
		windowTimes: map[*plan.Column]*plan.Expr{},
		undeclared:  map[plan.Declared]string{}, lineages: map[*plan.Stream]lineage{}, files: map[*ast.Source]ast.Declaration{}, fresh: map[ast.Statement]bool{}, texts: map[*diag.File]bool{},
	}
}

// Script binds a whole script, and records in names what it declares. With it come the queries of
// earlier scripts that feed the streams which it uses.
func Script(names *schema.Catalog, statements []ast.Statement, options Options) *plan.Script {
	b := newBinder(names, options)
	b.length, b.script.IsWhole = names.Length(), names.Rebinds
	written := statements
	statements = b.declare(statements)
	b.script.Source = statements
	for _, statement := range statements {
		b.length += len(statement.Text())
		b.fresh[statement], b.texts[statement.Position().File] = true, true
		if insert, ok := statement.(*ast.Insert); ok {
			b.feeders[insert.Target.Key()] = append(b.feeders[insert.Target.Key()], insert)
		}
	}
	for _, name := range options.Sinks {
		if declared, _ := names.Lookup(schema.Relations, name); !is[*ast.CreateStream](declared) {
			panic(diag.UnknownRelation.Errorf(diag.Pos{}, "there is no stream %s to write to a sink", diag.Excerpt(name)).
				WithHint("%s", diag.DidYouMean(name, append(names.Names(schema.Relations), plan.Stdout))))
		}
	}
	for i, statement := range statements {
		b.place = i
		if fault := diag.Catch(func() { b.topLevel(statement) }); fault != nil {
			panic(b.faultsOf(statements[i+1:], diag.Faults{fault}).First())
		}
	}
	if b.waiting > 0 {
		b.script.Waits = max(0, slices.Index(written, statements[b.waiting]))
	}
	if b.script.IsWhole {
		b.bindEarlier()
	}
	markActingRoutines(b.script)
	spreadUnits(b.script)
	b.checkTableSharing()
	if names.Register != nil {
		b.identify(names.Register)
	} else if names.Now != nil && len(b.script.Queries) > 0 {
		b.fingerprintRoutines()
	}
	for _, query := range b.script.Queries {
		if names.Register == nil || query.IsCopy() {
			b.settle(query, b.rulesOf(query))
		}
		if names.Now != nil {
			rows, output := query.Meaning()
			query.Signature = plan.Digest(rows, fmt.Sprint(output))
		}
	}
	writes := func(q *plan.Query) bool { return q.Sink != "" || len(q.Prints) > 0 }
	if queries := b.script.Queries; names.Once && len(queries) > 0 && len(b.script.Prints) == 0 && !slices.ContainsFunc(queries, writes) {
		b.warn(diag.Errorf(queries[len(queries)-1].Source.Position(), "the script has no output").
			WithHint("add a bare SELECT, a TARGET, or --sink NAME=FILE"))
	}
	return b.script
}

// rulesOf returns the rules that may shape a query which is in no Register.
func (b *binder) rulesOf(query *plan.Query) func(rule string) bool {
	if rules, isStored := b.names.Restored[query.Source.Position().Serial()]; isStored {
		return plan.Only(rules...)
	}
	return b.Allows
}

// faultsOf adds those of some more statements. A fault may leave a declaration half bound, so a new binder goes on after each.
// They share the limit on work, and that is all that they cost.
func (b *binder) faultsOf(statements []ast.Statement, faults diag.Faults) diag.Faults {
	const mostFailures = 100
	for failures := 0; failures < mostFailures && !faults.IsFull() && !b.isSpent(0); failures++ {
		next := newBinder(b.names, b.Options)
		next.feeders, next.fresh, next.texts, next.files, next.work, next.length = b.feeders, b.fresh, b.texts, b.files, b.work, b.length
		b = next
		fault := diag.Catch(func() {
			for len(statements) > 0 {
				statement := statements[0]
				statements = statements[1:]
				b.topLevel(statement)
			}
		})
		if fault == nil || b.isSpent(0) {
			break
		}
		faults = faults.With(fault)
	}
	return faults
}

func newCode() *plan.Column { return &plan.Column{Name: "SQLCODE", Type: types.Int} }

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

func check(pos diag.Pos, err error) {
	if err != nil {
		panic(diag.At(pos, err))
	}
}

func (b *binder) topLevel(statement ast.Statement) {
	switch s := statement.(type) {
	case *ast.CreateStream:
		stream := b.stream(s)
		if b.fresh[s] { // Otherwise that came with the stream.
			b.add(b.feeds[s])
		}
		if stream.Target != nil || slices.ContainsFunc(b.Sinks, func(name string) bool { return sameName(name, s.Name.Text) }) {
			b.add(insertion{query: b.scopeOf(b.names).copyOut(s)})
		}
	case *ast.CreateTable:
		b.fill(b.table(s, b.names))
	case ast.Declaration:
		b.declaration(s, b.names)
	case *ast.Advance:
		b.advance(s)
	case *ast.Command:
		panic(diag.Errorf(s.Pos, "%s is for the shell, the server and the Go API", s.Verb).WithHint("remove it from the script"))
	case *ast.Include:
		panic(diag.Errorf(s.Pos, "INCLUDE is not available here").WithHint("give the included text as part of the script"))
	default:
		bind := func(in *scope) insertion { return in.statement(s) }
		own, bound := b.atOnceOrLive(s, bind)
		b.add(own.revisable(bound, bind))
	}
}

// declaration checks a declaration, which perhaps nothing uses.
func (b *binder) declaration(declaration ast.Declaration, owner *schema.Catalog) {
	switch d := declaration.(type) {
	case *ast.CreateStream:
		b.stream(d)
	case *ast.CreateTable:
		b.table(d, owner)
	case *ast.CreateRoutine:
		b.describe(d, b.routine(d, owner).Results)
	case *ast.CreateView:
		b.describe(d, b.scopeOf(owner).view(d, owner, d.Name.Pos).header())
	case *ast.CreateFunction:
		params := b.params(d.Params)
		b.scopeOf(owner).inline(d, owner, plan.Map(params, (*plan.Column).Ref))
		b.describe(d, []types.Column{{Name: d.Name.Text, Type: d.Returns}})
	}
}

func (b *binder) add(bound insertion) {
	if bound.query != nil {
		b.script.Queries = append(b.script.Queries, bound.query)
	}
	if bound.statement != nil {
		touched := effectsOf(bound.statement)
		bound.statement.Written = touched.written
		for _, table := range touched.used {
			b.fill(table)
		}
		for _, printing := range touched.prints {
			b.script.Prints = appendNew(b.script.Prints, printing)
		}
		b.script.Setup = append(b.script.Setup, bound.statement)
	}
}

// fill adds the statement of a table's AS, unless an earlier use of the table has done so.
func (b *binder) fill(table *plan.Table) {
	statement := b.fills[table]
	delete(b.fills, table)
	b.add(insertion{statement: statement})
}

// enter notes that a declaration is being bound, until the returned function is called.
func (b *binder) enter(declaration ast.Declaration, use diag.Pos) (leave func()) {
	const deepest = 2000
	name := diag.Excerpt(declaration.Declared().Text)
	switch {
	case b.open[declaration] && is[*ast.CreateStream](declaration):
		panic(diag.Errorf(use, "a cycle of streams: %s depends on itself", name).
			WithHint("keep the history in an aggregate's table instead"))
	case b.open[declaration]:
		panic(diag.Errorf(use, "%s is defined in terms of itself", name).
			WithHint("only aggregates and table functions may be recursive"))
	case len(b.open) > deepest:
		panic(diag.OverLimit.Errorf(use, "declarations depend on each other more than %d deep", deepest))
	}
	b.open[declaration] = true
	return func() { delete(b.open, declaration) }
}

// spend counts a step of binding, and checks the size of what it built. Views and functions are
// expanded at each use, so a short script can stand for an enormous one.
func (b *binder) spend(pos diag.Pos, size int) {
	if b.work++; b.isSpent(size) {
		panic(diag.OverLimit.Errorf(pos, "this is too large once its views, functions and subqueries are expanded").
			WithHint("compute a part of it once, with CREATE STREAM … AS"))
	}
}

func (b *binder) isSpent(size int) bool {
	largest := 200_000 + b.length
	return size > largest || b.work > 10*largest
}
