package exec

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/tee"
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
	results []*query // of the statements on tables
	opened  []*query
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
			q.job.Failed = nil // What it was to feed is as it was.
			q.job.End(err)
		}
		for pos, hub := range e.hubs {
			if !hub.InUse() && e.fed[pos] == nil {
				e.dropHub(pos)
			}
		}
		return nil, err
	}
	s.commit()
	commit()
	for _, q := range slices.Concat(s.results, s.opened) {
		if e.number(q); !q.isIngest {
			queries = append(queries, q)
		}
	}
	e.launch(s.opened)
	return queries, diag.CatchAbort(s.pushRows)
}

func (s *startup) prepare() {
	onlyReads := func(statement *plan.Statement) bool {
		return statement.Action == plan.Print && !statement.Query.RunsBody
	}
	if reads, _ := plan.Split(s.script.Setup, onlyReads); len(reads) < len(s.script.Source) || len(reads) < len(s.script.Setup) {
		diag.Must(s.settings.Inferred.Confirm()) // Nothing else could be taken back.
	}
	for _, statement := range s.script.Setup {
		if statement.Stream != nil && !definesRows(statement) {
			s.direct(statement.Stream, statement.Source.Position())
		}
	}
	// Each query opens its own sink, so all are checked before the first file is emptied.
	whole := &dataflow.Endpoints{Settings: s.settingsFor(s.script), Script: s.script}
	for _, p := range slices.Concat(s.script.Queries, plan.Map(s.script.Prints, (*plan.Statement).AsQuery)) {
		if p.Sink != "" {
			whole.CheckSink(p.Sink)
		}
	}
	leaving := s.checkDrops()
	s.setUp()
	for _, q := range leaving {
		q.Stop(nil)
		if stream := q.plan.Stream; stream != nil {
			delete(s.fed, stream.Pos)
		}
	}
	for _, p := range s.starters() {
		s.add(p, false)
	}
	for _, ingest := range s.ingests(s.opened) {
		s.add(ingest, true)
	}
	tees := s.tees()
	for _, q := range s.opened {
		q.job.Tees = tees
		diag.Must(q.job.Do(s.ctx, q.open))
		if q.live {
			q.results.cuts = &s.cuts
		}
	}
}

// tees returns one for each source of the streams that several of the new jobs read for themselves.
func (s *startup) tees() map[*plan.Stream][]tee.Tee {
	tees, isRead := map[*plan.Stream][]tee.Tee{}, map[*plan.Stream]bool{}
	for _, q := range s.opened {
		for _, stream := range q.job.Script.Streams {
			if q.hubs[stream] != nil {
				continue
			}
			if isRead[stream] && tees[stream] == nil {
				tees[stream] = make([]tee.Tee, len(s.endpoints(stream)))
			}
			isRead[stream] = true
		}
	}
	return tees
}

// checkDrops refuses to drop what a running query needs, and returns the queries that go with a
// dropped stream because they only feed it, or write it to its TARGET.
func (s *startup) checkDrops() (leaving []*query) {
	isDropped := func(pos diag.Pos) bool { return slices.Contains(s.script.Dropped, pos) }
	for _, q := range s.all() {
		declaration, _ := q.plan.Source.(ast.Declaration)
		if q.plan.Stream != nil && isDropped(q.plan.Stream.Pos) || declaration != nil && isDropped(declaration.Declared().Pos) {
			leaving = append(leaving, q)
			continue
		}
		refuse := func(name string, pos diag.Pos) {
			if isDropped(pos) {
				diag.Must(diag.Errorf(diag.Pos{}, "%s is in use by query %d", name, q.id).WithHint("stop that query first"))
			}
		}
		for _, hub := range q.hubs {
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
	q := s.newQuery(script, nil)
	given := map[*plan.Node]*int64{}
	j, captured := q.job, map[*plan.Statement]connector.Output{}
	j.Give, j.Counted = s.give, given
	j.Capture = func(_ *plan.Query, statement *plan.Statement) connector.Output { return captured[statement] }
	for _, statement := range script.Setup {
		if statement.Action == plan.Print {
			result := &query{plan: statement.AsQuery(), results: newResults(statement.Query.Columns.Kinds(), nil), done: q.done, cancel: q.cancel}
			if s.results = append(s.results, result); result.plan.Sink == plan.Stdout {
				captured[statement] = result.results
			}
			statement.Query.Walk(func(n *plan.Node) { given[n] = nil })
		}
	}
	s.loaded = append(s.loaded, script.Tables...)
	var err error
	if len(script.Earlier) > 0 && len(script.Setup) > 0 {
		err = s.cut(s.ctx, j) // A change to a table is seen by later rows only.
	}
	if err == nil {
		err = j.Do(s.ctx, func() {
			j.Check()
			j.Open()
		})
	}
	j.End(err)
	diag.Must(cmp.Or(q.err, context.Cause(s.engine.ctx)))
	for _, result := range s.results {
		result.report = job.Report{Ended: true, Progress: plan.MinTime, Due: plan.Forever, Stats: q.report.Stats}
		result.report.Place, result.report.Written = result.plan.Source.Position().Place(), int64(result.results.rows.Len())
		if rows := given[result.plan.Root]; result.plan.Sink != plan.Stdout && rows != nil {
			result.report.Written = *rows
		}
		result.report.Stats.Written = result.report.Written
		result.plan.Root.Walk(func(n *plan.Node) {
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

func (s *startup) add(p *plan.Query, isIngest bool) {
	script, hubs := s.part(p, isIngest)
	var target *source.Hub
	if p.Stream != nil {
		target = s.hub(p.Stream)
	}
	q := s.newQuery(script, p)
	q.isIngest, q.target, q.hubs = isIngest, target, hubs
	s.opened = append(s.opened, q)
}

func (s *startup) commit() {
	for _, pos := range s.script.Dropped {
		s.dropHub(pos)
		delete(s.lasting, pos)
	}
	for _, table := range s.script.Tables {
		if table.Lasting {
			s.lasting[table.Pos] = table
		}
	}
	for _, q := range s.opened {
		if stream := q.plan.Stream; stream != nil {
			s.fed[stream.Pos] = append(s.fed[stream.Pos], q.plan.Source.Position())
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
		if diag.Must(err); !hub.HasReaders() {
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
	s.graph.ForgetTables(s.ctx, func() (unused []*plan.Table) {
		queries := s.all()
		s.loaded, unused = plan.Split(s.loaded, func(table *plan.Table) bool {
			return s.lasting[table.Pos] == table || slices.ContainsFunc(queries, func(q *query) bool { return slices.Contains(q.tables, table) })
		})
		return unused
	})
}
