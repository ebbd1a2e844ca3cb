package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/durable"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/host/govalue"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/history"
)

// This file writes the parts of records and checkpoints, and load.go reads them. Every later release must too.

// format is the version of those parts that this release writes, and the newest that it reads.
const format = 1

// save returns the parts of a commit's record, but for its insertions.
func (x extras) save(outcome job.Outcome, now time.Time) []byte {
	if x.tables == nil && x.rejected == nil && x.key == "" && x.applied == "" {
		return nil
	}
	to := new(checkpoint.Snapshot)
	w := to.Part("changed tables")
	for _, table := range x.tables {
		w.Text(table.Name).End()
		x.machine.SaveChanges(table, to.Part("changes/"+table.Name))
	}
	w = to.Part("rejected")
	for _, r := range x.rejected {
		w.Text(r.Source).Int(r.Line).Text(r.Reason).Bool(r.Late).Text(r.Raw).Text(r.Stream).Text(r.Format).Text(r.Delimiter).Text(r.Header).End()
	}
	if x.key != "" {
		answer{digestOf(x.key), now.UnixMicro(), outcome.Rows, outcome.Rejected}.save(to.Part("keys"))
	}
	if x.applied != "" {
		to.Part("applied").Text(x.applied).End()
	}
	return to.Bytes()
}

// log writes the record of a script's change, if it has one that must last. The setup may be nil.
func (s *startup) log(setup *setup) {
	var added []ast.Statement
	stored, _ := plan.Split(s.opened, (*query).isStored)
	if s.names != nil {
		added = missingFrom(s.call.before, s.names)
	}
	for _, q := range stored {
		if !q.isDeclared() && s.storedAt(q.key) == nil {
			added = append(added, q.source)
		}
	}
	for _, statement := range added {
		s.pin(statement)
	}
	// A query that goes on is known by its statement.
	key := ""
	if setup != nil && setup.feeds == nil && setup.extras.applied == "" && !slices.ContainsFunc(stored, (*query).Live) {
		key = s.call.Key
	}
	if s.folder != nil && (s.names != nil || stored != nil || s.claimed != nil || s.retired != nil || key != "") {
		s.writeRecord(added, stored, key)
	}
	s.keys.add("", key, job.Outcome{}, time.Time{})
}

// pin has a statement mean the same when it is planned again, whatever becomes of its files and its arguments.
func (s *startup) pin(statement ast.Statement) {
	if _, isView := statement.(*ast.CreateView); !isView {
		s.call.Settings.Inferred.Pin(statement)
	}
	if file := statement.Position().File; len(file.Args) > 0 && !govalue.IsStored(file.Args[0]) {
		file.Args = plan.Map(file.Args, func(arg any) any {
			t, value, _ := govalue.Constant(arg) // The parser has done the same.
			return govalue.Stored{Type: t, Value: value}
		})
	}
}

func (s *startup) writeRecord(added []ast.Statement, stored []*query, key string) {
	to := checkpoint.Scope{Snapshot: new(checkpoint.Snapshot)}
	to.Write("change").Bool(s.script.IsWhole).End()
	if s.names != nil {
		w := to.Write("gone")
		for _, statement := range s.gone() {
			w.Int(statement.Position().Serial()).End()
		}
	}
	saveStatements(to.Write("statements"), s.call.Script.Names, added)
	s.saveHubs(to, stored)
	w := to.Write("left")
	for _, q := range s.leaving {
		if q.isStored() {
			w.Text(q.key.String()).End()
		}
	}
	w = to.Write("rekeyed")
	for q, p := range s.rekeyed {
		w.Text(q.key.String()).Text(keyOf(p).String()).End()
	}
	if key != "" {
		to.Write("applied").Text(key).End()
	}
	s.shown(stored)
	fresh, _ := plan.Split(s.script.Tables, func(table *plan.Table) bool { return table.Lasting })
	s.saveTables(s.ctx, to, fresh, stored)
	pending := saveJobs(to, stored)
	for _, p := range pending {
		diag.Must(p.Secure())
	}
	diag.Must(s.folder.log.Append(source.Record(to.Snapshot.Bytes())...))
	s.folder.noteStarted(stored, pending)
}

// saveHubs lists those that a change makes, needs or alters.
func (s *startup) saveHubs(to checkpoint.Scope, stored []*query) {
	used := slices.Concat(s.created, s.claimed, slices.Collect(maps.Keys(s.reshaped)))
	for _, q := range stored {
		used = append(slices.AppendSeq(used, maps.Values(q.hubs)), q.target)
	}
	w := to.Write("hubs")
	for _, stream := range s.script.Streams {
		if hub := s.settled[stream]; hub != nil && slices.Contains(used, hub) {
			hub.SaveOrder(w.Text(stream.Name)).Bool(slices.Contains(s.created, hub)).Bool(s.reshaped[hub] != nil).Bool(slices.Contains(s.claimed, hub)).End()
			if rows := s.contents[hub]; rows != nil {
				to.Write("contents").Text(stream.Name).End()
				flow.WriteBatch(to.In("hub").In(stream.Name).Write("contents"), rows, 0)
			}
		}
	}
}

func saveStatements(w *checkpoint.Writer, names *schema.Catalog, statements []ast.Statement) {
	for _, statement := range statements {
		start := statement.Position()
		line, column := start.LineColumn()
		w.Int(start.Serial()).Text(start.File.Name).Text(absolute(start.File.Dir)).Int(int64(line)).Int(int64(column)).Text(statement.Text())
		rights := cmp.Or(start.File.Rights, new(diag.Rights))
		w.Bool(start.File.Rights != nil).Text(rights.Files).Bool(rights.Network).Int(int64(len(start.File.Args)))
		for _, arg := range start.File.Args {
			stored := arg.(govalue.Stored)
			w.Type(stored.Type).Value(stored.Type.Kind, stored.Value)
		}
		start.File.Inferred.Range(func(offset, columns any) bool {
			if ast.Holds(statement, diag.Pos{File: start.File, Offset: offset.(int)}) {
				w.Int(int64(offset.(int) - start.Offset)).Text(columns.(string))
			}
			return true
		})
		w.Int(-1)
		switch d := statement.(type) {
		case *ast.CreateTable:
			w.Columns(names.Entry(d).Columns)
		case *ast.CreateStream:
			w.Bool(!names.Entry(d).Marked && (d.As != nil || names.Entry(d).Feeders != nil))
		}
		w.End()
	}
}

// absolute keeps a statement's paths from depending on where the next process starts.
func absolute(dir string) string {
	if whole, err := filepath.Abs(dir); err == nil {
		return whole
	}
	return dir
}

// filesOf returns the tables that stand for the files which a query names.
func filesOf(q *query) []*plan.Table {
	_, files := plan.Split(q.tables, func(table *plan.Table) bool { return table.Lasting })
	return files
}

func jobScope(all checkpoint.Scope, k key) checkpoint.Scope { return all.In("job").In(k.String()) }

// saveTables writes some that are declared, and those of some running queries' own.
func (e *engine) saveTables(ctx context.Context, to checkpoint.Scope, declared []*plan.Table, queries []*query) {
	if declared == nil && !slices.ContainsFunc(queries, func(q *query) bool { return filesOf(q) != nil }) {
		return
	}
	diag.Must(e.graph.WithTables(ctx, func(machine tables.Machine) {
		for _, table := range declared {
			machine.SaveTable(table, to.In("table").In(table.Name))
		}
		for _, q := range queries {
			for i, table := range filesOf(q) {
				machine.SaveTable(table, jobScope(to, q.key).In(fmt.Sprint("file#", i+1)))
			}
		}
	}))
}

// saveJobs writes some queries, of which those that run are at rest.
func saveJobs(to checkpoint.Scope, queries []*query) (pending []*durable.Pending) {
	jobs, rules := to.Write("jobs"), to.Write("rules")
	for _, q := range queries {
		status, failure := q.status()
		if status == "running" {
			pending = append(pending, q.member.Save(jobScope(to, q.key), true))
		}
		if status == "running" && q.target != nil && q.job.Outputs.Complete() { // It only waits for this checkpoint.
			status = "ended"
		}
		jobs.Text(q.key.String()).Int(int64(q.id)).Text(status).Text(failure).Bool(status == "running" && q.job.IsToRecall())
		for _, name := range slices.Sorted(slices.Values(plan.Map(slices.Collect(maps.Keys(q.hubs)), func(s *plan.Stream) string { return s.Name }))) {
			jobs.Text(name)
		}
		jobs.End()
		for _, serial := range slices.Sorted(maps.Keys(q.rules)) {
			rules.Int(serial)
			for _, rule := range q.rules[serial] {
				rules.Text(rule)
			}
			rules.End()
		}
	}
	return pending
}

func saveEnd(k key, q *query) []byte {
	to, failure := new(checkpoint.Snapshot), ""
	if q.err != nil {
		failure = q.err.Error()
	}
	to.Part("ended").Text(k.String()).Text(failure).End()
	return to.Bytes()
}

// draft is a checkpoint that has been taken, and not stored.
type draft struct {
	checkpoint.Scope
	log       int64 // the first file that follows it
	histories map[string]*history.Mark
	pending   []*durable.Pending
}

// draft saves everything. It needs the turn, and a hold on all hubs and stored jobs.
func (e *engine) draft(ctx context.Context) *draft {
	d := &draft{Scope: checkpoint.Scope{Snapshot: &checkpoint.Snapshot{Store: e.folder.store}}, histories: map[string]*history.Mark{}}
	var err error
	d.log, err = e.folder.log.Rotate()
	diag.Must(err)
	names, stored := e.withStanding(), e.storedQueries()
	e.saveOwn(d)
	d.Write("change").Bool(true).End()
	d.WriteLater("statements", func(w *checkpoint.Writer) { saveStatements(w, names, names.Statements()) })
	w := d.Write("hubs")
	for _, hub := range e.allHubs() {
		name := hub.Bound().Name
		hub.SaveOrder(w.Text(name)).Bool(true).Bool(false).Bool(false).End()
		if mark := hub.Save(d.In("hub").In(name)); mark != nil {
			d.histories[name] = mark
		}
	}
	running, _ := plan.Split(stored, func(q *query) bool { return !q.hasEnded() })
	e.saveTables(ctx, d.Scope, slices.SortedFunc(maps.Values(e.lasting), byName), running)
	d.pending = saveJobs(d.Scope, stored)
	return d
}

// saveOwn writes what belongs to no declaration.
func (e *engine) saveOwn(d *draft) {
	e.keys.save(d.Snapshot)
	e.graph.Env().SaveOrigins(d.Write("origins"))
	recent, kinds := e.recent.all(), rejectKinds()
	d.WriteLater("recent", func(w *checkpoint.Writer) {
		for _, row := range recent {
			w.Values(kinds, row).End()
		}
	})
	if file := e.settings.RejectsFile; file != nil {
		end, err := file.Mark()
		diag.Must(err)
		d.Write("rejects").Int(end.Size).Int(int64(end.Sum)).End()
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	d.Write("engine").Int(format).Int(d.log).Int(int64(e.lastID)).End()
	w := d.Write("failures")
	for _, q := range e.failures {
		if q.isStored() {
			name, written := describe(q, q.source)
			w.Int(int64(q.id)).Text(name).Text(written).Text(q.err.Error()).End()
		}
	}
}

func rejectKinds() []types.Kind {
	return plan.Map(schema.System["rejects"], func(c types.Column) types.Kind { return c.Type.Kind })
}
