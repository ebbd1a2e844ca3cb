package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/durable"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/host/govalue"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// loader brings an engine back from its checkpoint and its log. Its methods abort, and read under checkpoint.Catch.
type loader struct {
	*engine
	job.Restorer
}

// loadCheckpoint returns the first file of the log that follows it.
func (l *loader) loadCheckpoint(from *checkpoint.Saved) (log int64) {
	r := from.Part("engine")
	if !r.Next() {
		diag.Must(diag.Errorf(diag.Pos{}, "%s is the state folder of a run, not of an engine", diag.Quote(l.settings.State)).
			WithHint("resume it with streamsql run, and give the engine a folder of its own"))
	} else if version := r.Int(); version > format {
		diag.Must(diag.Errorf(diag.Pos{}, "%s has an engine of format %d, and this release of streamsql reads only up to %d", diag.Quote(l.settings.State), version, format).
			WithHint("use the release that wrote it, or a later one"))
	}
	log, l.lastID = r.Int(), int(r.Int())
	l.graph.Env().RestoreOrigins(from.Part("origins"))
	for r, kinds := from.Part("recent"), rejectKinds(); r.Next(); {
		l.recent.rows = append(l.recent.rows, make([]types.Value, len(kinds)))
		r.Values(kinds, l.recent.rows[len(l.recent.rows)-1])
	}
	for r := from.Part("failures"); r.Next(); {
		q := &query{id: int(r.Int()), obituary: [2]string{r.Text(), r.Text()}, plan: new(plan.Query), results: newResults(nil, nil, l.engine), done: make(chan struct{})}
		l.failures = append(l.failures, q.asEnded("failed", r.Text()))
	}
	l.load(from, "")
	l.rewindRejects(from.Part("rejects"))
	return log
}

// rewindRejects takes from their file the rows since the checkpoint, which the log will reject again. Those of a source such as a
// socket stay, since the file is all that is left of them.
func (l *loader) rewindRejects(mark *checkpoint.Reader) {
	if l.settings.RejectsFile == nil || !mark.Next() {
		return
	}
	isLost := map[string]bool{}
	for _, entry := range l.Names().Entries() {
		if d, ok := entry.Declaration.(*ast.CreateStream); ok {
			isLost[d.Name.Text] = slices.ContainsFunc(connector.Rebound(d.Sources, "", nil), func(e connector.Endpoint) bool { return !l.settings.Schemes.Source(e).IsResumable() })
		}
	}
	diag.Must(l.settings.RejectsFile.Rewind(rejects.Mark{Size: mark.Int(), Sum: uint32(mark.Int())}, func(stream string) bool { return !isLost[stream] }))
}

// load applies a record, or the part of a checkpoint that is like one.
func (l *loader) load(from *checkpoint.Saved, rows string) {
	l.keys.restore(from)
	if r := from.Part("change"); r.Next() {
		l.loadChange(checkpoint.Scope{Saved: from}, r.Bool())
	}
	for r := from.Part("ended"); r.Next(); {
		l.loadEnd(r.Text(), r.Text())
	}
	l.redoTables(from)
	l.graph.Intake.Redo(from, rows, l.hubNamed)
	var rejected []rejects.Record
	for r := from.Part("rejected"); r.Next(); {
		rejected = append(rejected, rejects.Record{
			Source: r.Text(), Line: r.Int(), Reason: r.Text(), Late: r.Bool(), Raw: r.Text(), Stream: r.Text(), Format: r.Text(), Delimiter: r.Text(), Header: r.Text(),
		})
	}
	if rejected != nil {
		diag.Must(l.settings.KeepRejects(rejected))
	}
}

func (l *loader) placeOf(name string) diag.Pos {
	declared, _ := l.Names().Lookup(schema.Relations, name)
	return declared.Declared().Pos
}

func (l *loader) hubNamed(name string) *source.Hub { return l.hubAt(l.placeOf(name)) }

func (l *loader) queryOf(k string) *query {
	serial, part, _ := strings.Cut(k, ":")
	number, _ := strconv.ParseInt(serial, 10, 64)
	return l.storedAt(key{number, role(part)})
}

func (l *loader) loadEnd(k, failure string) {
	const patience = time.Second // for a query that was stopped because it was stuck
	q := l.queryOf(k)
	if q == nil {
		return
	}
	ctx, cancel := context.WithTimeout(l.ctx, patience)
	defer cancel()
	if j := l.jobOf(q); j != nil {
		hold, _ := l.graph.Hold(ctx, dataflow.Scope{Jobs: []*dataflow.Job{j}})
		hold.Release()
	}
	if failure == "" {
		q.Stop(nil)
	} else {
		q.Stop(errors.New(failure))
	}
}

func (l *loader) redoTables(from *checkpoint.Saved) {
	var changed []*plan.Table
	for r := from.Part("changed tables"); r.Next(); {
		changed = append(changed, l.lasting[l.placeOf(r.Text())])
	}
	if changed == nil {
		return
	}
	uses := func(q *query) bool { return overlap(q.tables, changed) }
	defer l.hold(l.ctx, dataflow.Scope{Jobs: l.jobsOf(uses)}).Release()
	diag.Must(l.graph.WithTables(l.ctx, func(machine tables.Machine) {
		for _, table := range changed {
			machine.RedoChanges(table, from.Part("changes/"+table.Name))
		}
	}))
}

// loadChange plans the statements that are new, along with the streams whose hubs are needed.
func (l *loader) loadChange(from checkpoint.Scope, isWhole bool) {
	names, dropped := l.withStanding(), []diag.Pos(nil)
	if from.Read("gone").Next() {
		dropped = removeGone(names, from.Read("gone"))
	}
	names.Restored, names.Rebinds = map[int64][]string{}, isWhole
	for r := from.Read("rules"); r.Next(); {
		serial := r.Int()
		for names.Restored[serial] = nil; r.More(); {
			names.Restored[serial] = append(names.Restored[serial], r.Text())
		}
	}
	statements := l.readStatements(from.Read("statements"))
	for r := from.Read("hubs"); r.Next() && !isWhole; {
		statement, err := l.Parse("", "", "SUBSCRIBE "+ast.Quoted(r.Text()), nil)
		diag.Must(err)
		statements = append(statements, statement)
	}
	diag.Must(l.Plan(statements)(names, func(script *job.Script) error {
		script.Dropped = dropped
		c := &loading{change: newChange(l.newRoutes(script.Script), script.Names), loader: l, from: from}
		c.call = &call{engine: l.engine, Script: script}
		defer c.release()
		if err := diag.CatchAbort(c.prepare); err != nil {
			c.abandon(err)
			return err
		}
		c.commit()
		for _, hub := range c.created {
			hub.Resume()
		}
		c.forgetTables(l.ctx)
		return nil
	}))
}

func removeGone(names *schema.Catalog, r *checkpoint.Reader) (places []diag.Pos) {
	all := names.Statements()
	for r.Next() {
		serial := r.Int()
		if at := slices.IndexFunc(all, func(s ast.Statement) bool { return s.Position().Serial() == serial }); at >= 0 {
			names.Remove(all[at])
			places = append(places, ast.PlaceOf(all[at]))
		}
	}
	return places
}

func (l *loader) readStatements(r *checkpoint.Reader) (statements []ast.Statement) {
	for r.Next() {
		serial, name, dir, line, indent, written := r.Int(), r.Text(), r.Text(), int(r.Int()), int(r.Int())-1, r.Text()
		isConfined, rights := r.Bool(), &diag.Rights{Files: r.Text(), Network: r.Bool(), Private: l.settings.Private}
		var args []any
		for range r.Int() {
			t := r.Type()
			args = append(args, govalue.Stored{Type: t, Value: r.Value(t.Kind)})
		}
		statement, err := l.Parse(name, dir, strings.Repeat(" ", indent)+written, args)
		diag.Must(err)
		file := statement.Position().File
		if file.Above, file.Serial = line-1, serial-int64(indent); isConfined {
			file.Rights = rights
		}
		for offset := r.Int(); offset >= 0; offset = r.Int() {
			file.Inferred.Store(indent+int(offset), r.Text())
		}
		switch d := statement.(type) {
		case *ast.CreateTable:
			d.Settle(r.Columns())
		case *ast.CreateStream:
			d.Unmarked = r.Bool()
		}
		l.Reserve(serial + int64(len(written)))
		statements = append(statements, statement)
	}
	slices.SortStableFunc(statements, func(a, b ast.Statement) int { return cmp.Compare(a.Position().Serial(), b.Position().Serial()) })
	return statements
}

// loading is a change that has been stored.
type loading struct {
	*change
	loader *loader
	call   *call
	from   checkpoint.Scope
}

func (c *loading) prepare() {
	streams, plans := map[string]*plan.Stream{}, map[string]*plan.Query{}
	for _, stream := range c.script.Streams {
		if d, ok := declarationOf(c.names, stream.Name); ok && d.Name.Pos == stream.Pos {
			if streams[stream.Name] = stream; c.endpoints(stream) != nil {
				plans[key{stream.Pos.Serial(), ingests}.String()] = ingestOf(stream)
			}
		}
	}
	for _, p := range c.script.Queries {
		if p.Sink != plan.Stdout {
			plans[keyOf(p).String()] = p
		}
	}
	scope := dataflow.Scope{Hubs: c.loadHubs(streams)}
	for r := c.from.Read("left"); r.Next(); {
		if q := c.loader.queryOf(r.Text()); q != nil {
			c.leaving = append(c.leaving, q)
		}
	}
	for r := c.from.Read("rekeyed"); r.Next(); {
		q := c.loader.queryOf(r.Text())
		c.rekeyed[q] = plans[r.Text()]
	}
	scope.Jobs = c.jobsOf(func(q *query) bool {
		return slices.Contains(c.leaving, q) && (q.target == nil || !slices.Contains(c.retired, q.target))
	})
	c.quiesce(c.ctx, scope)
	c.withTables(func(machine tables.Machine) {
		for _, table := range c.script.Tables {
			if table.Lasting {
				machine.RestoreTable(table, c.from.In("table").In(table.Name))
				c.loaded = append(c.loaded, table)
			}
		}
	})
	for r := c.from.Read("jobs"); r.Next(); {
		c.loadJob(r, plans[r.Text()])
	}
}

func (c *loading) withTables(work func(tables.Machine)) { diag.Must(c.graph.WithTables(c.ctx, work)) }

// loadHubs returns the older ones among those that are listed.
func (c *loading) loadHubs(streams map[string]*plan.Stream) (older []*source.Hub) {
	for r := c.from.Read("hubs"); r.Next(); {
		name := r.Text()
		stream, order, isNew, isReshaped := streams[name], source.ReadOrder(r), r.Bool(), r.Bool()
		if isReshaped {
			c.settled[stream] = c.loader.hubNamed(name)
			c.reshaped[c.settled[stream]] = stream
		}
		// One that a query has made for the host's sake is in no record of its own.
		if hub := c.settled[stream]; isNew || hub == nil || !isReshaped && !hasShape(hub, stream) {
			c.retire(stream)
			c.create(stream, order).Restore(c.from.In("hub").In(name))
		} else {
			older = append(older, hub)
		}
		if r.Bool() {
			c.claimed = append(c.claimed, c.settled[stream])
		}
	}
	for _, pos := range c.script.Dropped {
		if hub := c.hubAt(pos); hub != nil && c.reshaped[hub] == nil {
			c.retired = append(c.retired, hub)
		}
	}
	for r := c.from.Read("contents"); r.Next(); {
		stream := streams[r.Text()]
		c.contents[c.settled[stream]] = flow.ReadBatch(c.from.In("hub").In(stream.Name).Read("contents"), kindsOf(stream.Fields))
	}
	return older
}

func (c *loading) loadJob(r *checkpoint.Reader, p *plan.Query) {
	id, status, failure, recalls := int(r.Int()), r.Text(), r.Text(), r.Bool()
	var pushed []string
	for r.More() {
		pushed = append(pushed, r.Text())
	}
	c.isKnownPushed = func(stream *plan.Stream) bool {
		return slices.Contains(pushed, stream.Name) && c.settled[stream] != nil
	}
	t := c.task(p)
	q, scope := t.query(c.engine), jobScope(c.from, keyOf(p))
	if status == "running" {
		if files := filesOf(q); files != nil {
			c.withTables(func(machine tables.Machine) {
				for i, table := range files {
					machine.RestoreTable(table, scope.In(fmt.Sprint("file#", i+1)))
				}
			})
			c.loaded = append(c.loaded, files...)
		}
		opened := c.newQuery(t, c.call.jobSettings(t.script))
		opened.id, opened.job.Recalls, opened.job.Inherits = id, recalls, c.leaving != nil
		err := opened.open(c.ctx, durable.Origin{From: scope, KeepsSinks: true}, func() {})
		if err == nil {
			c.opened = append(c.opened, opened)
			return
		}
		status, failure = "failed", c.skipBroken(t, err)
	}
	q.id, c.ended = id, append(c.ended, q.asEnded(status, failure))
}

// skipBroken aborts with why a query cannot go on, unless the engine is to do without it.
func (c *loading) skipBroken(t *task, err error) (failure string) {
	if !c.settings.SkipBroken {
		fault := *diag.At(t.plan.Source.Position(), err)
		fault.Hint = "mend that and open the folder again; or let this query fail, and lose its state, with --skip-broken"
		diag.Must(&fault)
	}
	if c.settings.Warn(err.Error()); t.target != nil && (t.target.View != nil || t.plan.Stream.Timing == plan.ByFeeders) {
		t.target.Fail(err)
	}
	return err.Error()
}
