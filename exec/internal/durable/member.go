package durable

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Member is the dataflow.Recovery of one job of an engine, which saves its jobs together while it holds them. The state of a job is as
// that of a run, except that its streams go by their names, and its queries by what they feed.
type Member struct {
	*Checkpointer
	Origin
	isComplete atomic.Bool               // in a checkpoint that has been stored
	positions  map[*dataflow.Sink]string // at the last Save that marked them

	mutex    sync.Mutex // keeps the sinks from being closed under a Pending
	isClosed bool
}

// Origin says what a job of an engine starts from.
type Origin struct {
	// From has what Save wrote, of this job or of one that it replaces. It is zero for a fresh start.
	From checkpoint.Scope
	// KeepsSinks has its sinks go on from there too.
	KeepsSinks bool
	// Adopts says that only the lower part of its query is as it was. See operator.Running.Adopt.
	Adopts bool
	// Request asks for a checkpoint soon. It is nil if the engine takes none.
	Request func()
}

// Enlist has a job that has been checked, and not opened, be saved by its engine. Its own query is the given one.
func Enlist(j *dataflow.Job, own *plan.Query, origin Origin) *Member {
	c := &Checkpointer{Job: j, from: origin.From, resumes: origin.From.Saved != nil, gates: map[gateKey]*gate{}, wasRead: map[*plan.Stream]bool{}}
	c.from.Saved = cmp.Or(c.from.Saved, new(checkpoint.Saved))
	if c.ids = idsByName(j.Script, own, c.resumes); origin.Adopts {
		c.adopting = own
	}
	m := &Member{Checkpointer: c, Origin: origin}
	m.From, j.Recovery = checkpoint.Scope{}, m
	c.restoring(func() { c.restoreCounts() })
	if origin.Request != nil {
		c.checkSaveable()
	}
	if origin.Request != nil && !c.resumes {
		c.warnOfInexactEnds()
	}
	return m
}

func idsByName(script *plan.Script, own *plan.Query, resumes bool) ids {
	all, entry, counts := ids{map[ast.Statement]*plan.Entry{}, map[diag.Pos]relation{}, map[*plan.Query]string{}}, new(plan.Entry), map[string]int{}
	if resumes {
		entry.Stored = new(plan.Entry)
	}
	numbered := func(name string) string {
		counts[name]++
		return fmt.Sprint(name, "#", counts[name])
	}
	for _, stream := range script.Streams {
		all.relations[stream.Pos] = relation{numbered(strings.ToLower(stream.Name)), entry}
	}
	for _, statement := range script.Setup {
		all.entries[statement.Source] = entry
	}
	for _, query := range script.Queries {
		if all.entries[query.Source], all.names[query] = entry, "own"; query != own {
			all.names[query] = numbered("into " + strings.ToLower(query.Stream.Name))
		}
	}
	return all
}

// Opening implements dataflow.Recovery.
func (m *Member) Opening(s *dataflow.Sink, settings *connector.SinkSettings) {
	if m.Request != nil {
		m.Checkpointer.Opening(s, settings)
	}
}

// Marks implements dataflow.Recovery.
func (m *Member) Marks(stream *plan.Stream, endpoints []connector.Endpoint) []*source.Marks {
	if m.Hubs[stream] != nil {
		return nil
	}
	return m.Checkpointer.Marks(stream, endpoints)
}

// RestoreSinks implements dataflow.Recovery.
func (m *Member) RestoreSinks() {
	if m.KeepsSinks {
		m.Checkpointer.RestoreSinks()
	}
}

// RestoreState implements dataflow.Recovery.
func (m *Member) RestoreState() {
	m.restoring(func() {
		if m.Fed != nil {
			m.Fed.Restore(m.from.In("fed"))
		}
		for i, query := range m.Script.Queries {
			if was, known := m.WasByArrival(query); known && was != (m.Queries[i].Arrivals != nil) {
				diag.Must(diag.Errorf(query.Source.Position(), "the query takes its rows in another order than it did"))
			}
		}
		m.restoreState()
	})
}

// Resume implements dataflow.Recovery.
func (m *Member) Resume() {
	m.restoring(m.resume)
	for i := 0; m.Fed != nil && i < len(m.Fed.Restored); i++ {
		m.Fed.Restored[i].Resume()
	}
	m.from.Saved = new(checkpoint.Saved)
}

// AtRest implements dataflow.Recovery.
func (m *Member) AtRest(bool) {
	if m.Request != nil && slices.ContainsFunc(m.Outputs.Sinks, isFull) {
		m.Request()
	}
}

// MayEnd keeps a job that has given its last row until a checkpoint has that, since no log does.
func (m *Member) MayEnd() bool {
	if m.Request == nil || m.isComplete.Load() {
		return true
	}
	m.Flush()
	m.Request()
	return false
}

// Suspend implements dataflow.Recovery.
func (*Member) Suspend() bool { return false }

// Pause implements dataflow.Recovery.
func (*Member) Pause() {}

// Finish implements dataflow.Recovery.
func (*Member) Finish() {}

// Pending is what is left to do for a job that has been saved.
type Pending struct {
	member     *Member
	sinks      []connector.Durable
	notices    []func() error
	isComplete bool
}

// Save writes the state of a job that is at rest. Without marks, its sinks must be where they last were. It aborts if that cannot be done now.
func (m *Member) Save(to checkpoint.Scope, marks bool) *Pending {
	if !m.Outputs.Complete() && !m.settled() {
		diag.Must(diag.Errorf(diag.Pos{}, "a bad row of the query at %s awaits the end of its instant", m.Script.Queries[0].Source.Position().Place()))
	}
	m.checkSaveable()
	d, p := &draft{Scope: to, positions: map[*dataflow.Sink]string{}}, &Pending{member: m, isComplete: m.Outputs.Complete()}
	m.saveCounts(to, false)
	if !marks {
		d.positions = m.positions
	}
	if m.saveMarks(d, false); d.positions != nil {
		p.sinks, p.notices, m.positions = m.saveSinks(d), d.notices, d.positions
	}
	if m.saveState(to); m.Fed != nil {
		m.Fed.Save(to.In("fed"))
	}
	return p
}

// Close implements dataflow.Recovery.
func (m *Member) Close(closeSinks func() error) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.isClosed = true
	return closeSinks()
}

// HasSinks reports whether Commit has any to tell.
func (p *Pending) HasSinks() bool { return p.sinks != nil }

// each does some work for each sink, unless the job has ended. A failure ends it.
func (p *Pending) each(work func(connector.Durable) error, more ...func() error) (err error) {
	m := p.member
	m.mutex.Lock()
	defer m.mutex.Unlock()
	for i := 0; i < len(p.sinks) && !m.isClosed; i++ {
		err = cmp.Or(err, work(p.sinks[i]))
	}
	for i := 0; i < len(more) && !m.isClosed; i++ {
		err = cmp.Or(err, more[i]())
	}
	if err != nil {
		m.Cancel(err)
	}
	return err
}

// Secure comes before the state is stored.
func (p *Pending) Secure() error { return p.each(connector.Durable.Secure) }

// Commit follows that.
func (p *Pending) Commit() {
	if p.each(connector.Durable.Commit, p.notices...) == nil && p.isComplete {
		p.member.isComplete.Store(true)
		p.member.Wake()
	}
}
