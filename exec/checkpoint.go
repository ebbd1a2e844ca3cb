package exec

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// checkpointer is the part of a run that takes checkpoints. It is zero for one that takes none.
type checkpointer struct {
	store   *checkpoint.Store
	meaning meaning
	from    checkpoint.Scope // what the run resumes from, until it has; empty for a fresh run
	resumes bool

	reverted map[*plan.Query]bool // those that go on under the first edition of the language

	// interrupt is the caller's context. The run's own outlasts it, for a last checkpoint.
	interrupt context.Context

	due      time.Time   // by the run's clock
	rested   time.Time   // by the real one: from then on, a checkpoint keeps them within their share
	storing  chan stored // not nil while one is being stored
	activity [2]int64    // the rows that had been read and written at the last one
}

type stored struct {
	err    error
	rested time.Time
}

const (
	// Checkpoints are being taken or stored for at most one part in this many of a run's time.
	checkpointShare = 10
	// An interrupted run has this long to reach the end of its round, before it is stopped where it is.
	grace = 5 * time.Second
)

// outlasting returns a context that ends a while after ctx, or when it is cancelled.
func outlasting(ctx context.Context) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		timer := time.NewTimer(grace)
		defer timer.Stop()
		select {
		case <-timer.C:
			cancel(context.Cause(ctx))
		case <-later.Done():
		}
	})
	return later, func() {
		stop()
		cancel(nil)
	}
}

// loadCheckpoint opens the store, and loads the newest checkpoint and its inferred columns.
func (r *run) loadCheckpoint() {
	store, err := checkpoint.Open(r.State)
	must(err)
	r.store, r.meaning = store, newMeaning(r.script)
	saved, err := store.Load(r.Warn)
	must(err)
	r.from.Saved, r.resumes = cmp.Or(saved, new(checkpoint.Saved)), saved != nil
	r.restoring(r.restoreInferred)
}

// openStore checks the newest checkpoint, and reports whether that is of a run which has finished.
func (r *run) openStore() (finished bool) {
	r.checkSaveable()
	r.loadCheckpoint()
	r.restoring(func() {
		r.checkMeaning(r.from)
		finished = r.restoreCounts()
	})
	if finished {
		r.Warn("the run in " + diag.Quote(r.State) + " has finished, so there is nothing to do")
		return true
	}
	r.restoring(r.restoreEditions)
	r.warnOfInexactEnds()
	return false
}

// restoring does work that reads the checkpoint, if there is one.
func (r *run) restoring(work func()) {
	if r.resumes {
		must(checkpoint.Catch(work))
	}
}

// checkSaveable aborts if the script has state that cannot be saved.
func (r *run) checkSaveable() {
	r.script.Walk(func(n *plan.Node) {
		for _, call := range n.Unsaveable() {
			must(diag.Errorf(call.Pos, "the state of %s cannot be kept in a checkpoint", call.Func.Name).
				WithHint("give its accumulator the methods MarshalBinary and UnmarshalBinary"))
		}
	})
}

// isExact reports whether an endpoint loses and repeats nothing across a crash.
func (r *run) isExact(e connector.Endpoint, builtIn func(connector.Endpoint) bool) bool {
	if scheme := r.schemeOf(e); scheme != nil {
		resumable, ok := scheme.(interface{ Resumable() bool })
		return ok && resumable.Resumable()
	}
	return builtIn(e)
}

func (r *run) warnOfInexactEnds() {
	for _, stream := range r.script.Streams {
		read := r.streamReading(stream)
		for _, e := range read.endpoints {
			if read.used != nil && !r.isExact(e, connector.Resumable) {
				r.Warn("the source " + diag.Quote(e.URI) + " of " + diag.Excerpt(stream.Name) +
					" cannot be read again: after a crash, its rows since the last checkpoint are lost unless they are sent again")
			}
		}
	}
}

func (r *run) warnOfInexactSink(e connector.Endpoint) {
	if !r.isExact(e, connector.ExactSink) {
		r.Warn("the sink " + diag.Quote(e.URI) + " cannot take rows back: after a crash it loses none, but those since the last checkpoint come again")
	}
}

// betweenRounds takes a checkpoint if one is due, and ends the run with one if it has been interrupted.
func (r *run) betweenRounds() {
	now := r.Now()
	if r.interrupt.Err() != nil {
		r.lastCheckpoint()
		must(context.Cause(r.interrupt))
	}
	select {
	case outcome := <-r.storing:
		r.noteStored(outcome)
	default:
	}
	full := slices.ContainsFunc(r.outputs.sinks, (*sink).isFull)
	if full {
		r.awaitStored() // Only a checkpoint empties the sink, so the run can go no faster than they do.
	}
	due := r.storing == nil && !now.Before(r.due) && !time.Now().Before(r.rested) && r.hasChanged()
	if (full || due) && r.takeCheckpoint(false) {
		r.due = now.Add(r.CheckpointEvery)
	}
}

func (s *sink) isFull() bool {
	holder, ok := s.Output.(connector.Holder)
	return ok && holder.IsFull()
}

// scheduleFirst has a live run take its first checkpoint soon, since that fixes where its sources start.
func (r *run) scheduleFirst() {
	if r.store == nil {
		return
	}
	wait := r.CheckpointEvery
	if r.live {
		wait = min(wait, time.Second)
	}
	r.due, r.activity = r.Now().Add(wait), [2]int64{-1, -1}
}

// hasChanged looks at positions too, since one can move without a row, as when a log is rotated.
func (r *run) hasChanged() bool {
	for _, in := range r.inputs {
		if slices.ContainsFunc(in.marks, (*source.Marks).HaveMoved) {
			return true
		}
	}
	return r.activity != [2]int64{r.stats.Read, r.stats.Written}
}

func (r *run) lastCheckpoint() {
	r.awaitStored()
	if !r.takeCheckpoint(false) {
		r.Warn("a bad row is pending, so no checkpoint could be taken; the run will resume from the one before")
	}
	r.awaitStored()
}

// finishStore notes that the run has finished, which needs none of its state. A run that has finished
// opens no sink, so one whose rows a crash could keep from their commit gets a checkpoint before that.
func (r *run) finishStore() {
	r.awaitStored()
	if slices.ContainsFunc(r.outputs.sinks, func(s *sink) bool { return r.schemeOf(s.endpoint) != nil }) {
		r.takeCheckpoint(false)
		r.awaitStored()
	}
	r.takeCheckpoint(true)
	r.awaitStored()
}

// takeCheckpoint starts to store the run's state, unless a bad row is on its way to stop the run.
func (r *run) takeCheckpoint(finished bool) (taken bool) {
	r.flush()
	if !r.outputs.complete() && !r.settled() {
		return false
	}
	start, to := time.Now(), checkpoint.Scope{Snapshot: new(checkpoint.Snapshot)}
	r.saveCounts(to, finished)
	r.saveMeaning(to)
	sinks := r.markSinks(to)
	if !finished {
		r.saveState(to)
	}
	r.stats.Checkpoints++
	r.stats.LongestPause = max(r.stats.LongestPause, time.Since(start))
	r.activity, r.storing = [2]int64{r.stats.Read, r.stats.Written}, make(chan stored, 1)
	go func(store *checkpoint.Store, done chan<- stored) {
		err := storeAll(store, to.Snapshot, sinks)
		done <- stored{err, start.Add(checkpointShare * time.Since(start))}
	}(r.store, r.storing)
	return true
}

func storeAll(store *checkpoint.Store, snapshot *checkpoint.Snapshot, sinks []connector.Durable) (err error) {
	defer diag.Contain(&err)
	for _, sink := range sinks {
		if err := sink.Secure(); err != nil {
			return err
		}
	}
	if err := store.Save(snapshot); err != nil {
		return err
	}
	for _, sink := range sinks {
		err = cmp.Or(err, sink.Commit())
	}
	return err
}

func (r *run) awaitStored() {
	if r.storing != nil {
		r.noteStored(<-r.storing)
	}
}

func (r *run) noteStored(outcome stored) {
	r.storing, r.rested = nil, outcome.rested
	must(outcome.err)
}
