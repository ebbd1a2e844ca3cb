package engine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// setup is one job that loads a script's tables, and runs its statements on tables.
type setup struct {
	*call
	script     *plan.Script
	keepsFiles bool // the tables that it loads outlast it
	// provided has the rows of the tables that stand for a transaction's, and insertions what that gives streams. It then
	// takes effect as a whole, or not at all.
	provided   map[*plan.Table][]*vector.Batch
	insertions *source.Commit
	extras     extras

	feeds   []*feed
	changed int64
	outcome job.Outcome
}

// feed is what one INSERT … VALUES or ADVANCE gives a stream.
type feed struct {
	statement *plan.Statement
	rows      *vector.Batch
	promised  int64
}

func (c *call) newSetup(statements []*plan.Statement, fresh []*plan.Table) *setup {
	script := &plan.Script{Code: c.Code, Tables: fresh, Prints: c.Prints, Setup: statements}
	if len(c.Earlier) > 0 {
		script.Earlier, _ = plan.Split(tablesOf(script), func(table *plan.Table) bool { return slices.Contains(c.Earlier, table) })
	}
	return &setup{call: c, script: script}
}

// written returns the tables of earlier scripts that the statements change.
func (s *setup) written() (written []*plan.Table) {
	for _, table := range s.script.Earlier {
		if slices.ContainsFunc(s.script.Setup, func(statement *plan.Statement) bool { return slices.Contains(statement.Written, table) }) {
			written = append(written, table)
		}
	}
	return written
}

// run returns a query for each result.
func (s *setup) run() []*query {
	if len(s.script.Tables)+len(s.script.Setup) == 0 {
		return nil
	}
	p := &present{setup: s}
	defer p.close()
	for {
		results, err := s.attempt(p)
		if !errors.Is(err, errSlow) {
			diag.Must(err)
			return results
		}
	}
}

func (s *setup) attempt(p *present) (results []*query, err error) {
	settings := settingsFor(s.script, *s.Settings)
	settings.State, settings.Stdout, settings.Recent, settings.MaxQueryMemory = "", s.settings.Stdout, s.settings.Recent, 0
	written := s.written()
	s.checkUnpinned(written)
	gate, hold := s.holdUsers(p, written)
	defer gate.Open()
	defer hold.Release()

	j, counts, captured := s.graph.NewJob(s.jobs, s.script, settings), map[*plan.Node]*int64{}, map[*plan.Statement]connector.Output{}
	j.SharesTables = len(s.script.Earlier) > 0 && !p.isCopied || s.keepsFiles && len(s.script.Tables) > 0
	j.Give, j.Counted, j.Provide, j.Env.OnPoll, s.feeds = s.give, counts, p.provide, func() { p.checkPatience(j) }, nil
	j.Capture = func(_ *plan.Query, statement *plan.Statement) connector.Output { return captured[statement] }
	j.Ended = func(cause, closing error) { err = cmp.Or(cause, closing) }
	if s.folder != nil || s.insertions != nil {
		j.Keeps = written
	}
	for _, statement := range s.script.Setup {
		if statement.Action == plan.Print {
			result := &query{plan: statement.AsQuery(), results: newResults(statement.Query.Columns.Kinds(), nil, s.engine), engine: s.engine, done: make(chan struct{})}
			if results = append(results, result); result.plan.Sink == plan.Stdout {
				captured[statement] = result.results
			}
			statement.Query.Walk(func(n *plan.Node) { counts[n] = nil })
		}
	}
	j.End(j.Do(s.ctx, func() {
		s.checkTables()
		j.Present = p.take(j, hold)
		j.Check()
		failure := diag.CatchAbort(j.Open)
		if p.unlock(); j.Machine != nil {
			j.Machine.Abandon()
			s.conclude(j, failure)
		}
		diag.Must(failure)
	}))
	p.unlock()
	for _, result := range results {
		result.conclude(j.Counts(), counts)
	}
	s.changed = j.Changed
	return results, err
}

// holdUsers stops the queries for which the statements must come between two rows: all that use a table which they change, or
// else those that change one which they read. With them go those that feed what they read of the engine's.
func (s *setup) holdUsers(p *present, written []*plan.Table) (*source.Gate, *dataflow.Hold) {
	if p.isCopied {
		return nil, nil
	}
	scope := dataflow.Scope{Hubs: p.find()}
	if s.givesStreams() { // A reader's cut of these streams must not lack rows whose transaction it finds in a table.
		scope.Hubs = append(scope.Hubs, plan.Map(s.insertions.Insertions, func(i source.Insertion) *source.Hub { return i.Hub })...)
		scope.Alone = true
	}
	if len(s.script.Earlier) > 0 {
		scope.Jobs = s.jobsOf(func(q *query) bool { return overlap(q.tables, written) || overlap(q.written, s.script.Earlier) })
	}
	switch {
	case s.folder != nil && written != nil && s.folder.isShared(written): // Only a writer has the turn.
		return s.folder.checkpointAndHold(s.ctx)
	case s.folder != nil && written != nil && scope.Jobs != nil:
		gate := s.graph.Intake.Shut(s.graph.Upstream(scope))
		var hold *dataflow.Hold
		if err := diag.CatchAbort(func() { hold = s.hold(s.ctx, scope) }); err != nil {
			gate.Open()
			diag.Must(err)
		}
		return gate, hold
	}
	return nil, s.hold(s.ctx, scope)
}

// givesStreams reports whether the statements are part of a transaction that has rows for streams too.
func (s *setup) givesStreams() bool { return s.insertions != nil && s.insertions.Insertions != nil }

// checkUnpinned aborts if a change to some tables would leave a query with rows that it could never take back.
func (s *setup) checkUnpinned(written []*plan.Table) {
	for _, table := range written {
		if s.jobsOf(func(q *query) bool { return slices.Contains(q.pinned, table) }) != nil {
			diag.Must(diag.InUse.Errorf(s.script.Setup[0].Source.Position(), "%s cannot change while a running query tests the pairs of a join against it", table.Name).
				WithHint("join the table to one side first, in a subquery, and test its columns"))
		}
	}
}

func overlap(a, b []*plan.Table) bool {
	return slices.ContainsFunc(a, func(table *plan.Table) bool { return slices.Contains(b, table) })
}

// checkTables aborts if one has been dropped since the script was planned.
func (s *setup) checkTables() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if slices.ContainsFunc(s.script.Earlier, func(table *plan.Table) bool { return s.lasting[table.Pos] != table }) {
		diag.Must(errStale)
	}
}

// conclude logs what the statements have done to earlier tables, while no one else can see that, or else takes it back.
func (s *setup) conclude(j *dataflow.Job, failure error) {
	if j.Keeps == nil {
		return
	} else if failure != nil && s.insertions != nil {
		j.Machine.UndoChanges()
		return
	}
	if s.extras.tables, s.extras.machine = j.Keeps, j.Machine; failure == nil && s.feeds == nil && s.insertions == nil {
		s.extras.applied = s.Key
	}
	s.extras.rows = j.Changed
	var err error
	if s.outcome, err = s.apply(s.ctx, cmp.Or(s.insertions, &source.Commit{HasTurn: true}), s.extras); err != nil {
		j.Machine.UndoChanges()
		diag.Must(err)
	}
}

// conclude completes a result on tables.
func (q *query) conclude(stats job.Stats, counts map[*plan.Node]*int64) {
	q.report = job.Report{Stats: stats}
	q.report.Place, q.report.Written = q.plan.Source.Position().Place(), int64(q.results.rows.Len())
	if rows := counts[q.plan.Root]; q.plan.Sink != plan.Stdout && rows != nil {
		q.report.Written = *rows
	}
	q.report.Stats.Written = q.report.Written
	q.plan.Root.Walk(func(n *plan.Node) {
		if rows := counts[n]; rows != nil {
			q.report.Operators = append(q.report.Operators, job.OperatorStatus{Node: n, Rows: *rows})
		}
	})
	q.asEnded("", "")
}

func (s *setup) give(statement *plan.Statement, row []types.Value) {
	if len(s.feeds) == 0 || s.feeds[len(s.feeds)-1].statement != statement {
		s.feeds = append(s.feeds, &feed{statement, newBatch(statement.Stream.Record()), plan.MinTime})
	}
	if f := s.feeds[len(s.feeds)-1]; statement.Action == plan.Feed {
		f.rows.Append(row, 0, 1, 0)
	} else {
		f.promised = plan.After(row[0].N)
	}
}

func newBatch(columns []types.Column) *vector.Batch { return vector.NewBatch(kindsOf(columns)) }

func kindsOf(columns []types.Column) []types.Kind {
	return plan.Map(columns, func(c types.Column) types.Kind { return c.Type.Kind })
}
