package engine

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/durable"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/tee"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// startup is a script that changes an engine. As in a run, statements on tables come first, and the
// rows that the script inserts into streams wait until its queries are there to take them.
type startup struct {
	*change
	call    *call
	ctx     context.Context
	tasks   []*task
	olds    map[*task]*query // whose place each takes, if any
	outcome job.Outcome
}

func (c *call) newStartup() *startup {
	s := &startup{change: newChange(c.newRoutes(c.Script.Script), nil), call: c, ctx: c.ctx, olds: map[*task]*query{}}
	if c.Script.Names.IsChanged() {
		s.names = c.Script.Names
	}
	return s
}

func (s *startup) start() {
	defer s.forgetTables(s.ctx)
	defer s.release()
	var setup *setup
	var results []*query
	if err := diag.CatchAbort(func() {
		s.decide()
		setup = s.newSetup()
		results = setup.run()
		s.open()
		s.log(setup)
	}); err != nil {
		s.abandon(err)
		diag.Must(err)
	}
	s.outcome.Queries, s.outcome.Rows = s.shown(slices.Concat(results, s.opened)), setup.changed
	s.commit()
	s.release()
	s.push(setup.feeds)
}

// decide works out what is to leave and to start, and refuses what cannot be.
func (s *startup) decide() {
	for _, statement := range s.script.Setup {
		if hub := s.settled[statement.Stream]; statement.Action == plan.Feed && hub != nil && !s.script.IsWhole {
			if room := hub.Room(); room != nil {
				diag.Must(roomError{room})
			}
		}
	}
	s.call.confirm()
	predecessors := s.succeed()
	for _, statement := range s.script.Setup {
		if statement.Stream != nil && !definesRows(statement) {
			s.claim(statement.Stream, statement.Source.Position())
		}
	}
	// Each query opens its own sink, so all are checked before the first file is emptied.
	whole := &dataflow.Endpoints{Settings: s.call.jobSettings(s.script), Script: s.script}
	for _, p := range slices.Concat(s.script.Queries, plan.Map(s.script.Prints, (*plan.Statement).AsQuery)) {
		if p.Sink != "" {
			whole.CheckSink(p.Sink)
		}
	}
	for _, p := range s.script.Queries {
		if p.Stream == nil || s.isPushed(p.Stream) {
			s.consider(p, predecessors)
		}
	}
	for _, stream := range s.script.Streams {
		isRead := func(t *task) bool { return t.hubs[stream] != nil }
		if stream.IsStored() {
			s.hub(stream)
		}
		if s.endpoints(stream) != nil && (stream.IsStored() || slices.ContainsFunc(s.tasks, isRead) || s.storedAt(key{stream.Pos.Serial(), ingests}) != nil) {
			s.consider(ingestOf(stream), predecessors)
		}
	}
	s.findLeaving()
}

// claim has a stream take rows from the statement at pos, or else from the host.
func (s *startup) claim(stream *plan.Stream, pos diag.Pos) *source.Hub {
	s.checkDirect(stream, pos)
	hub := s.hub(stream)
	if !hub.IsClaimed() && !slices.Contains(s.claimed, hub) {
		s.claimed = append(s.claimed, hub)
	}
	return hub
}

// checkEnds refuses a bare query that its caller would wait for in vain.
func (s *startup) checkEnds(t *task) {
	if p := t.plan; !s.call.NeedsEnd || p.Sink != plan.Stdout || p.Subscribes || p.ReadsOnce {
		return
	}
	isLive := func(e connector.Endpoint) bool { return s.settings.Schemes.Source(e).Live }
	endless, _ := plan.Split(t.script.Streams, func(stream *plan.Stream) bool {
		return t.hubs[stream] != nil || slices.ContainsFunc(s.endpoints(stream), isLive)
	})
	if endless != nil {
		name := endless[max(0, slices.IndexFunc(endless, func(stream *plan.Stream) bool { return !stream.IsStored() }))].Name
		diag.Must(diag.Unending.Errorf(t.plan.Source.Position(), "this query would never end, since %s does not", name).
			WithHint("write SUBSCRIBE before it to follow its results, keep them in a MATERIALIZED VIEW and select from that, or give the stream a RETAIN"))
	}
}

func (s *startup) newSetup() *setup {
	statements, _ := plan.Split(s.script.Setup, func(statement *plan.Statement) bool {
		return !definesRows(statement) || s.isPushed(statement.Stream) && slices.Contains(s.created, s.settled[statement.Stream])
	})
	used := tablesOf(&plan.Script{Setup: statements})
	for _, t := range s.tasks {
		used = append(used, t.script.Earlier...)
	}
	fresh, _ := plan.Split(s.script.Tables, func(table *plan.Table) bool { return table.Lasting || slices.Contains(used, table) })
	s.loaded = append(s.loaded, fresh...)
	setup := s.call.newSetup(statements, fresh)
	setup.keepsFiles = true
	return setup
}

// open opens the job of each task.
func (s *startup) open() {
	if len(s.tasks) > 0 { // These may have a file or a port that a new one needs.
		for _, q := range s.leaving {
			if (q.key.role == ingests || q.plan.Sink != "") && !slices.Contains(slices.Collect(maps.Values(s.olds)), q) {
				q.Stop(nil)
			}
		}
	}
	s.holdWhatChanges()
	tees := s.tees()
	for _, t := range s.tasks {
		if old := s.olds[t]; old != nil {
			s.replace(t, old)
			continue
		}
		q := s.newQuery(t, s.call.jobSettings(t.script))
		q.job.Tees, q.job.Recalls = tees, true
		diag.Must(q.open(s.ctx, durable.Origin{}, func() {}))
		s.opened = append(s.opened, q)
	}
}

// holdWhatChanges stops all that the new jobs must start at a cut of: so that they take over from others, so that they would start
// there again after a crash, or because they read what is stored only once.
func (s *startup) holdWhatChanges() {
	scope, isExact := dataflow.Scope{Hubs: slices.Collect(maps.Keys(s.reshaped))}, len(s.reshaped) > 0
	olds := slices.Collect(maps.Values(s.olds))
	for _, t := range s.tasks {
		if isStored := t.plan.Sink != plan.Stdout; t.plan.ReadsOnce || isStored && s.folder != nil || olds != nil {
			scope.Hubs, isExact = slices.AppendSeq(scope.Hubs, maps.Values(t.hubs)), isExact || isStored
			if t.target != nil {
				scope.Hubs = append(scope.Hubs, t.target)
			}
		}
		for _, hub := range t.hubs {
			if t.plan.ReadsOnce {
				defer hub.KeepCuts()()
			}
		}
	}
	scope.Jobs = s.jobsOf(func(q *query) bool { return slices.Contains(olds, q) })
	switch {
	case s.folder != nil && scope.Jobs != nil && s.isBeyondLog(scope):
		s.gate, s.hold = s.folder.checkpointAndHold(s.ctx)
	case isExact:
		s.quiesce(s.ctx, scope)
	default:
		s.hold = s.engine.hold(s.ctx, scope)
	}
}

// isBeyondLog reports whether the log alone would not bring some jobs back to where they are, or their sinks.
func (e *engine) isBeyondLog(scope dataflow.Scope) bool {
	hubs := e.graph.Upstream(scope)
	return e.jobsOf(func(q *query) bool {
		return slices.Contains(scope.Jobs, q.job) && (q.hasSources || q.plan.Sink != "" || q.written != nil) || q.hasSources && slices.Contains(hubs, q.target)
	}) != nil
}

// tees returns one for each source of the streams that several of the new jobs read for themselves.
func (s *startup) tees() map[*plan.Stream][]tee.Tee {
	tees, isRead := map[*plan.Stream][]tee.Tee{}, map[*plan.Stream]bool{}
	for _, t := range s.tasks {
		for _, stream := range t.script.Streams {
			if t.hubs[stream] != nil || s.olds[t] != nil {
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

// push gives streams the rows of the script's statements.
func (s *startup) push(feeds []*feed) {
	for i, f := range feeds {
		stream := f.statement.Stream
		hub := s.settled[stream]
		c := &source.Commit{HasTurn: true, Insertions: []source.Insertion{{
			Hub: hub, Bound: stream, Promised: f.promised, Closes: definesRows(f.statement) && s.feeders[stream] == nil,
		}}}
		if f.rows.Len() > 0 {
			c.Insertions[0].Records = []*vector.Batch{f.rows}
		}
		if s.call.Skips {
			c.Insertions[0].OnBad = source.Fail
		}
		extra := extras{}
		if i == len(feeds)-1 {
			extra.applied = s.call.Key
		}
		outcome, err := s.apply(s.ctx, c, extra)
		s.outcome.Rows, s.outcome.Rejected, s.outcome.Reasons = s.outcome.Rows+outcome.Rows, s.outcome.Rejected+outcome.Rejected, append(s.outcome.Reasons, outcome.Reasons...)
		if bad, ok := errors.AsType[*flow.BadRow](err); ok {
			file, line, _ := f.statement.Source.Location()
			bad.Source, bad.Line = diag.Redact(file), int64(line)
		}
		if diag.Must(err); f.statement.Action == plan.Feed {
			s.call.warnIfUnread(hub, f.statement)
		}
	}
}

func (c *call) warnIfUnread(hub *source.Hub, statement *plan.Statement) {
	if !statement.Stream.IsStored() && !hub.HasReaders() {
		c.Settings.Warn(diag.Errorf(statement.Source.Position(), "no query reads %s, and a stream keeps no rows", statement.Stream.Name).
			WithHint("start the query first, give the stream a RETAIN, or use a TABLE").Error())
	}
}
