package exec

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// startup is one call of an engine's Start. As in a run, statements on tables come first, and the
// rows that the script inserts into streams wait until its queries are there to take them.
type startup struct {
	*routes
	ctx     context.Context
	results []*running // of the statements on tables
	opened  []*running
	feeds   []*feed
}

// feed is what one INSERT … VALUES or ADVANCE gives a stream.
type feed struct {
	statement *plan.Statement
	rows      *vector.Batch
	promised  int64
}

func (e *engine) Start(ctx context.Context, script *plan.Script, commit func()) (queries []job.Query, err error) {
	s := &startup{routes: e.newRoutes(script), ctx: ctx}
	defer s.forgetTables()
	if err := diag.CatchAbort(s.prepare); err != nil {
		for _, q := range s.opened {
			q.finish(err)
		}
		maps.DeleteFunc(e.hubs, func(pos diag.Pos, hub *source.Hub) bool { return !hub.InUse() && e.fed[pos] == nil })
		return nil, err
	}
	s.commit()
	commit()
	for _, q := range slices.Concat(s.results, s.opened) {
		if e.number(q); !q.isIngest {
			queries = append(queries, q)
		}
	}
	for _, q := range s.opened {
		e.launch(q)
	}
	return queries, diag.CatchAbort(s.pushRows)
}

func (s *startup) prepare() {
	onlyReads := func(statement *plan.Statement) bool {
		return statement.Action == plan.Print && !statement.Query.RunsBody
	}
	if reads, _ := plan.Split(s.script.Setup, onlyReads); len(reads) < len(s.script.Source) || len(reads) < len(s.script.Setup) {
		must(s.settings.Inferred.Confirm()) // Nothing else could be taken back.
	}
	for _, statement := range s.script.Setup {
		if statement.Stream != nil && !definesRows(statement) {
			s.direct(statement.Stream, statement.Source.Position())
		}
	}
	// Each query opens its own sink, so all are checked before the first file is emptied.
	whole := &run{Settings: s.settingsFor(s.script), script: s.script}
	for _, query := range s.script.Queries {
		if query.Sink != "" {
			whole.checkSink(query.Sink)
		}
	}
	leaving := s.checkDrops()
	if len(s.script.Earlier) > 0 && len(s.script.Setup) > 0 {
		must(s.Sync(s.ctx)) // A change to a table is seen by later rows only.
	}
	s.setUp()
	for _, q := range leaving {
		q.Stop(nil)
		if stream := q.query.Stream; stream != nil {
			delete(s.fed, stream.Pos)
		}
	}
	for _, query := range s.starters() {
		s.open(query, false)
	}
	for _, ingest := range s.ingests(s.opened) {
		s.open(ingest, true)
	}
}

// checkDrops refuses to drop what a running query needs, and returns the queries that go with a
// dropped stream because they only feed it, or write it to its TARGET.
func (s *startup) checkDrops() (leaving []*running) {
	isDropped := func(pos diag.Pos) bool { return slices.Contains(s.script.Dropped, pos) }
	for _, q := range s.all() {
		declaration, _ := q.query.Source.(ast.Declaration)
		if q.query.Stream != nil && isDropped(q.query.Stream.Pos) || declaration != nil && isDropped(declaration.Declared().Pos) {
			leaving = append(leaving, q)
			continue
		}
		refuse := func(name string, pos diag.Pos) {
			if isDropped(pos) {
				must(diag.Errorf(diag.Pos{}, "%s is in use by query %d", name, q.id).WithHint("stop that query first"))
			}
		}
		for _, hub := range q.reads {
			refuse(hub.Name, hub.Pos)
		}
		for _, table := range q.tables {
			refuse(table.Name, table.Pos)
		}
	}
	return leaving
}

// setUp loads the script's tables, and runs its statements on tables.
func (s *startup) setUp() {
	script := &plan.Script{Code: s.script.Code, Tables: s.script.Tables, Earlier: s.script.Earlier, Prints: s.script.Prints}
	script.Setup, _ = plan.Split(s.script.Setup, func(statement *plan.Statement) bool {
		return !definesRows(statement) || s.isPushed(statement.Stream)
	})
	if len(script.Tables)+len(script.Setup) == 0 {
		return
	}
	q := s.newRunning(script, nil)
	given := map[*plan.Node]*int64{}
	q.run.give, q.run.captured, q.run.given = s.give, map[writerKey]*results{}, given
	for _, statement := range script.Setup {
		if statement.Action == plan.Print {
			result := &running{query: statement.AsQuery(), results: newResults(statement.Query.Columns.Kinds(), nil), done: q.done, cancel: q.cancel}
			q.run.captured[writerKey{nil, statement}], s.results = result.results, append(s.results, result)
			statement.Query.Walk(func(n *plan.Node) { given[n] = nil })
		}
	}
	q.finish(q.attend(s.ctx, func() {
		if q.hasTurn {
			s.loaded = append(s.loaded, script.Tables...)
		}
		q.run.check()
		q.run.beginTrial()
		q.run.open()
	}))
	must(cmp.Or(q.err, context.Cause(s.engine.ctx)))
	for _, result := range s.results {
		result.report = job.Report{Ended: true, Progress: plan.MinTime, Due: plan.Forever, Stats: q.report.Stats}
		result.report.Place, result.report.Written = result.query.Source.Position().Place(), int64(result.results.rows.Len())
		result.report.Stats.Written = result.report.Written
		result.query.Root.Walk(func(n *plan.Node) {
			if rows := given[n]; rows != nil {
				result.report.Operators = append(result.report.Operators, job.OperatorStatus{Node: n, Rows: *rows})
			}
		})
		result.results.end()
	}
}

func (s *startup) give(statement *plan.Statement, row []types.Value) {
	if len(s.feeds) == 0 || s.feeds[len(s.feeds)-1].statement != statement {
		kinds := plan.Map(statement.Stream.Record(), func(c types.Column) types.Kind { return c.Type.Kind })
		s.feeds = append(s.feeds, &feed{statement, vector.NewBatch(kinds), plan.MinTime})
	}
	if f := s.feeds[len(s.feeds)-1]; statement.Action == plan.Feed {
		f.rows.Append(row, 0, 1, 0)
	} else {
		f.promised = plan.After(row[0].N)
	}
}

func (s *startup) open(query *plan.Query, isIngest bool) {
	script, hubs := s.part(query, isIngest)
	var target *source.Hub
	if query.Stream != nil {
		target = s.hub(query.Stream)
	}
	q := s.newRunning(script, query)
	q.isIngest, q.target, q.hubs, q.run.hubs = isIngest, target, hubs, hubs
	for _, hub := range hubs {
		q.reads = append(q.reads, hub)
	}
	s.opened = append(s.opened, q)
	must(q.attend(s.ctx, q.open))
}

func (s *startup) commit() {
	for _, pos := range s.script.Dropped {
		if hub := s.hubs[pos]; hub != nil {
			hub.Fail(diag.Errorf(diag.Pos{}, "the stream %s has been dropped or replaced", hub.Name).WithHint("ask the engine for it again"))
		}
		delete(s.hubs, pos)
		delete(s.fed, pos)
		delete(s.lasting, pos)
	}
	for _, table := range s.script.Tables {
		if table.Lasting {
			s.lasting[table.Pos] = table
		}
	}
	for _, q := range s.opened {
		if stream := q.query.Stream; stream != nil {
			s.fed[stream.Pos] = append(s.fed[stream.Pos], q.query.Source.Position())
		}
	}
}

func (s *startup) pushRows() {
	for _, f := range s.feeds {
		hub := s.hub(f.statement.Stream)
		err := hub.Add(f.rows, f.promised)
		if bad, ok := errors.AsType[*flow.BadRow](err); ok {
			file, line, _ := f.statement.Source.Location()
			bad.Source, bad.Line = diag.Redact(file), int64(line)
		}
		if f.statement.Action == plan.Advance {
			continue // It can fail only on a stream that has ended, which is as far as time goes.
		}
		if must(err); !hub.HasReaders() {
			s.settings.Warn(diag.Errorf(f.statement.Source.Position(), "no query reads %s, and a stream keeps no rows", hub.Name).
				WithHint("start the query first, or use a TABLE").Error())
		}
	}
}

// forgetTables frees those that are not declared, and that no query uses.
func (s *startup) forgetTables() {
	if len(s.script.Tables)+len(s.script.Dropped) == 0 {
		return
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-s.ctx.Done():
		return
	}
	queries := s.all()
	s.loaded = slices.DeleteFunc(s.loaded, func(table *plan.Table) bool {
		unused := s.lasting[table.Pos] != table && !slices.ContainsFunc(queries, func(q *running) bool { return slices.Contains(q.tables, table) })
		if unused {
			s.tables.Forget(table)
		}
		return unused
	})
}
