// Package durable lets a job survive a crash. Open loads the newest checkpoint before the script is planned, so that
// the planner can give each statement that it finds there its stored id and rules. The Checkpointer is then the job's
// dataflow.Recovery: it checks what has been edited, restores sources, operators and sinks by those ids while the job
// opens, and takes new checkpoints between the job's steps. docs/checkpoint-format.md describes what they hold.
package durable

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Checkpointer takes the checkpoints of a job, and resumes it from one. It implements dataflow.Recovery.
type Checkpointer struct {
	*dataflow.Job
	ids
	from     checkpoint.Scope // what the run resumes from, until it has; empty for a fresh run
	resumes  bool
	adopting *plan.Query // that has only some of the state that was saved; may be nil

	gates     map[gateKey]*gate
	wasRead   map[*plan.Stream]bool // by the run that this one resumes
	unwritten []unwritten           // restored, until the sinks are open

	due      time.Time // by the run's clock
	pace     Pace
	storing  chan stored          // not nil while one is being stored
	snapshot *checkpoint.Snapshot // that one
	activity [2]int64             // the rows that had been read and written at the last one
	spared   int64                // the bytes of state that it did not have to copy

	tablesSum   int64  // as the run began
	awaitsMarks bool   // for its first checkpoint
	hasPaused   bool   // at the end of the input, after which there is no other checkpoint
	unfinished  *draft // taken then, if it waits for the tail
}

type stored struct {
	err  error
	pace Pace
}

// Attach has a job that has been checked, and not opened, keep its state in the store that Open gave its settings.
// It checks the checkpoint that came with that, and reports whether that is of a run which has finished.
func Attach(j *dataflow.Job) (finished bool) {
	c := &Checkpointer{Job: j, ids: newIDs(j.Script), resumes: j.Saved != nil, gates: map[gateKey]*gate{}, wasRead: map[*plan.Stream]bool{}}
	j.Recovery = c
	c.checkSaveable()
	c.from.Saved = cmp.Or(j.Saved, new(checkpoint.Saved))
	c.restoring(func() {
		c.checkEdits()
		finished = c.restoreCounts()
		c.Env.RestoreOrigins(c.from.Read("origins"))
	})
	if c.tablesSum = c.sumOfTables(); finished {
		c.restoring(c.checkFinished)
		c.Warn("the run in " + diag.Quote(c.State) + " has finished, so there is nothing to do")
		return true
	}
	c.warnOfMeanings()
	c.warnOfInexactEnds()
	return false
}

// restoring does work that reads the checkpoint, if there is one.
func (c *Checkpointer) restoring(work func()) {
	if c.resumes {
		diag.Must(checkpoint.Catch(work))
	}
}

// checkSaveable aborts if the script has state that cannot be saved.
func (c *Checkpointer) checkSaveable() {
	c.Script.Walk(func(n *plan.Node) {
		for _, call := range n.Unsaveable() {
			diag.Must(diag.Errorf(call.Pos, "the state of %s cannot be kept in a checkpoint", call.Func.Name).
				WithHint("give its accumulator the methods MarshalBinary and UnmarshalBinary"))
		}
	})
}

func (c *Checkpointer) warnOfInexactEnds() {
	for _, stream := range c.Script.Streams {
		read := c.StreamReading(stream)
		for _, e := range read.Endpoints {
			if read.Used != nil && !c.Schemes.Source(e).IsResumable() {
				c.Warn("the source " + diag.Quote(e.URI) + " of " + diag.Excerpt(stream.Name) +
					" cannot be read again: after a crash, its rows since the last checkpoint are lost unless they are sent again")
			}
		}
	}
}

// Opening implements dataflow.Recovery.
func (c *Checkpointer) Opening(s *dataflow.Sink, settings *connector.SinkSettings) {
	settings.Durable, settings.RunID = true, c.Store.ID()
	if e := s.Endpoint; !c.Schemes.Sink(e).IsExact() {
		c.Warn("the sink " + diag.Quote(e.URI) + " cannot take rows back: after a crash it loses none, but those since the last checkpoint come again")
	}
}

// AtRest takes a checkpoint if one is due.
func (c *Checkpointer) AtRest(waits bool) {
	if c.pace.note(waits); c.hasPaused {
		return
	}
	if c.awaitsMarks && c.hasAllMarks() {
		c.checkpointNow()
	}
	now := c.Now()
	select {
	case outcome := <-c.storing:
		c.noteStored(outcome)
	default:
	}
	full := slices.ContainsFunc(c.Outputs.Sinks, isFull)
	// Only a checkpoint empties a full sink, so the run can go no faster than they do. And one that is being stored takes memory.
	if full || c.storing != nil && c.Env.Account.IsTight(c.spared) {
		c.awaitStored()
	}
	due := c.storing == nil && !now.Before(c.due) && c.pace.IsRested(c.pace.hasTimeToSpare()) && c.hasChanged()
	if (full || due) && c.takeCheckpoint(false) {
		c.due = now.Add(c.CheckpointEvery)
	}
}

func holdsRows(s *dataflow.Sink) bool {
	_, holds := s.Output.(connector.Holder)
	return holds
}

func isFull(s *dataflow.Sink) bool {
	holder, ok := s.Output.(connector.Holder)
	return ok && holder.IsFull()
}

// scheduleFirst has a live run take its first checkpoint soon, since that fixes where its sources start.
func (c *Checkpointer) scheduleFirst() {
	wait := c.CheckpointEvery
	if c.Live {
		wait = min(wait, time.Second)
	}
	c.awaitsMarks = !c.resumes && c.Live && !c.hasAllMarks()
	c.due, c.activity = c.Now().Add(wait), [2]int64{-1, -1}
}

// hasAllMarks reports whether each source that starts at its end has said where that is.
func (c *Checkpointer) hasAllMarks() bool {
	for stream, in := range c.Inputs {
		for i, e := range c.StreamReading(stream).Endpoints {
			if c.Schemes.Source(e).Supply(false) == connector.Fleeting && len(in.Marks[i].List()) == 0 {
				return false
			}
		}
	}
	return true
}

// hasChanged looks at positions too, since one can move without a row, as when a log is rotated.
func (c *Checkpointer) hasChanged() bool {
	for _, in := range c.Inputs {
		if slices.ContainsFunc(in.Marks, (*source.Marks).HaveMoved) {
			return true
		}
	}
	return c.activity != [2]int64{c.Stats.Read, c.Stats.Written}
}

// Suspend takes a last checkpoint.
func (c *Checkpointer) Suspend() (kept bool) {
	if !c.hasPaused {
		c.checkpointNow()
	}
	return true
}

// checkpointNow returns when the checkpoint has been stored.
func (c *Checkpointer) checkpointNow() {
	c.awaitStored()
	if !c.takeCheckpoint(false) {
		c.Warn("a bad row is pending, so no checkpoint could be taken; the run will resume from the one before")
	}
	c.awaitStored()
}

// takeCheckpoint starts to store the run's state, unless a bad row is on its way to stop the run.
func (c *Checkpointer) takeCheckpoint(finished bool) (taken bool) {
	c.Flush()
	c.spared = 0
	for _, q := range c.Queries {
		c.spared += q.Spared()
	}
	streams := !finished && c.Env.Account.IsTight(c.spared) // There is no room for a copy of the state.
	d := c.draft(finished, streams, func(*dataflow.Sink) bool { return true })
	if d == nil {
		return false
	}
	if c.store(d); streams {
		c.awaitStored()
	}
	c.Stats.LongestPause = max(c.Stats.LongestPause, time.Since(d.start))
	return true
}

// draft is a checkpoint that has not been stored, and may lack the positions of some sinks.
type draft struct {
	checkpoint.Scope
	start     time.Time
	positions map[*dataflow.Sink]string
	notices   []func() error // for the sources, once it has been
}

// draft returns nil if a bad row is on its way to stop the run. With streams, the state is read only while it is stored.
func (c *Checkpointer) draft(finished, streams bool, marksNow func(*dataflow.Sink) bool) *draft {
	c.Flush()
	if !c.Outputs.Complete() && !c.settled() {
		return nil
	}
	d := &draft{Scope: checkpoint.Scope{Snapshot: &checkpoint.Snapshot{Store: c.Store}}, start: time.Now(), positions: map[*dataflow.Sink]string{}}
	c.saveCounts(d.Scope, finished)
	saveFlags(&c.Settings, d.Write("flags"))
	c.Inferred.Save(d.Write("inferred"))
	saveRegister(c.Script.Register, d.Snapshot)
	for _, s := range c.Outputs.Sinks {
		if marksNow(s) {
			d.mark(s)
		}
	}
	c.markRejects(d.Scope)
	if c.saveMarks(d, finished); finished {
		d.Write("files").Int(c.tablesSum).End()
	}
	saveState := func() {
		c.Env.SaveOrigins(d.Write("origins"))
		c.saveState(d.Scope)
	}
	if streams {
		d.Snapshot.Stream(saveState)
	} else if !finished {
		saveState()
	}
	return d
}

// store completes a draft, and has another goroutine store it.
func (c *Checkpointer) store(d *draft) {
	sinks := c.saveSinks(d)
	c.activity, c.storing = [2]int64{c.Stats.Read, c.Stats.Written}, make(chan stored, 1)
	c.Stats.Checkpoints, c.snapshot = c.Stats.Checkpoints+1, d.Snapshot
	c.awaitsMarks = false
	go func(store *checkpoint.Store, done chan<- stored) {
		err := storeAll(store, d, sinks, c.RejectsFile)
		done <- stored{err, NewPace(d.start, store.TimeOnArchives())}
	}(c.Store, c.storing)
}

func storeAll(store *checkpoint.Store, d *draft, sinks []connector.Durable, skipped *rejects.File) (err error) {
	defer diag.Contain(&err)
	if skipped != nil {
		if err := skipped.Secure(); err != nil {
			return err
		}
	}
	for _, sink := range sinks {
		if err := sink.Secure(); err != nil {
			return err
		}
	}
	if err := diag.CatchAbort(func() { diag.Must(store.Save(d.Snapshot)) }); err != nil {
		return err
	}
	for _, sink := range sinks {
		err = cmp.Or(err, sink.Commit())
	}
	for _, notice := range d.notices {
		err = cmp.Or(err, notice())
	}
	return err
}

func (c *Checkpointer) awaitStored() {
	if c.storing != nil {
		c.noteStored(<-c.storing)
	}
}

func (c *Checkpointer) noteStored(outcome stored) {
	if c.storing, c.snapshot, c.pace = nil, nil, outcome.pace; !errors.Is(outcome.err, checkpoint.ErrAbandoned) {
		diag.Must(outcome.err)
	}
}

// Close implements dataflow.Recovery.
func (c *Checkpointer) Close(closeSinks func() error) error {
	return cmp.Or(diag.CatchAbort(c.awaitStored), closeSinks())
}
