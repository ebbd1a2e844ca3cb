package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/durable"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/history"
	"github.com/streamsql/streamsql/internal/storage/wal"
)

// folder is an engine's state folder, and the goroutine that takes its checkpoints.
type folder struct {
	*engine
	store     *checkpoint.Store
	histories *history.Files
	log       *wal.Log
	isOpen    atomic.Bool // it has been replayed
	requests  chan struct{}
	worker    sync.WaitGroup

	// shared has the tables that queries may have changed since the last checkpoint, and belongs to the turn. No record can follow
	// such a change, since it tells rows by their OIDs.
	shared []*plan.Table

	storing  chan struct{} // holds a token from when a checkpoint is taken until it is stored; it comes after the turn
	needs    needs         // of the newest; it belongs to that token
	activity atomic.Int64  // of the stored queries, at the newest
}

// needs is the other files that a checkpoint depends on.
type needs struct {
	log       int64
	histories []int64
}

const (
	// mostUnsaved is the bytes of log, or of history in memory, at which a checkpoint does not wait for its time.
	mostUnsaved = 64 << 20
	// A checkpoint keeps inserts waiting for so long at first, while queries take the earlier ones.
	firstPatience, mostPatience = 500 * time.Millisecond, time.Minute
)

// recover opens the state folder, and brings the engine to where it was.
func (e *engine) recover(restorer job.Restorer) (err error) {
	store, err := checkpoint.Open(e.settings.State)
	if err != nil {
		return err
	}
	f := &folder{engine: e, store: store, requests: make(chan struct{}, 1), storing: make(chan struct{}, 1)}
	e.folder, e.settings.Store = f, store
	defer diag.Contain(&err)
	return diag.CatchAbort(func() {
		f.histories, err = history.OpenFiles(store)
		diag.Must(err)
		e.graph.Intake.Files = f.histories
		saved, err := store.Load(e.settings.Warn)
		if diag.Must(err); saved == nil {
			f.log, err = wal.Start(store)
			diag.Must(err)
			f.checkpoint(e.ctx, mostPatience)
		} else {
			f.replay(&loader{e, restorer}, saved)
		}
		e.graph.Proceed(f.log.Append)
		f.isOpen.Store(true)
		f.worker.Go(f.work)
	})
}

func (f *folder) replay(l *loader, saved *checkpoint.Saved) {
	f.graph.Replay()
	diag.Must(checkpoint.Catch(func() { f.needs.log = l.loadCheckpoint(saved) }))
	numbers, err := f.histories.Numbers()
	diag.Must(err)
	f.needs.histories = numbers
	f.log, err = wal.Replay(f.store, f.needs.log, func(record []byte) error {
		return checkpoint.Catch(func() { l.load(source.ReadRecord(record)) })
	})
	diag.Must(err)
	f.noteWriters(f.storedQueries())
}

// request asks for a checkpoint soon. Any goroutine may call it.
func (f *folder) request() {
	select {
	case f.requests <- struct{}{}:
	default:
	}
}

// work takes checkpoints until the engine closes. While one cannot be taken the log goes on, so nothing is lost.
func (f *folder) work() {
	const lookEvery = 250 * time.Millisecond
	ticker := time.NewTicker(min(lookEvery, f.settings.CheckpointEvery))
	defer ticker.Stop()
	due, patience, isWanted, told := f.settings.Now().Add(f.settings.CheckpointEvery), firstPatience, false, ""
	var pace durable.Pace
	var retry time.Time
	for {
		select {
		case <-f.ctx.Done():
			return
		case <-f.requests:
			if isWanted = true; told != "" {
				continue
			}
		case <-ticker.C:
		}
		isDue := func() bool { return !f.settings.Now().Before(due) && f.hasChanged() || f.unsaved() > mostUnsaved }
		isRested := told == "" && (isWanted || pace.IsRested(true)) || told != "" && !time.Now().Before(retry)
		if !isRested || !isWanted && !isDue() || !f.graph.KeepsUp(f.jobsOf((*query).isStored), patience) {
			continue
		}
		start, onArchives := time.Now(), time.Duration(0)
		err := f.call(f.ctx, func(ctx context.Context) {
			f.checkpoint(ctx, patience, func() { onArchives = f.store.TimeOnArchives() })
		})
		due, pace = f.settings.Now().Add(f.settings.CheckpointEvery), durable.NewPace(start, onArchives)
		switch {
		case err == nil:
			patience, isWanted, told = firstPatience, false, ""
		case errors.Is(err, context.DeadlineExceeded):
			patience = min(2*patience, mostPatience)
		case f.ctx.Err() == nil:
			if retry = time.Now().Add(time.Second); told != err.Error() {
				told = err.Error()
				f.settings.Warn("no checkpoint could be taken, so the log goes on growing: " + firstLine(err))
			}
		}
	}
}

func (f *folder) countActivity() (rows int64) {
	for _, q := range f.storedQueries() {
		stats := q.Report().Stats
		rows += stats.Read + stats.Written
	}
	return rows
}

func (f *folder) hasChanged() bool {
	return f.log.Length() > 0 || f.countActivity() != f.activity.Load()
}

func (f *folder) unsaved() int64 {
	bytes := int64(0)
	for _, hub := range f.allHubs() {
		bytes += hub.Unsaved()
	}
	return max(bytes, f.log.Length())
}

// holdAll stops all that a checkpoint holds. It needs the turn, and takes the token storing. It may abort.
func (f *folder) holdAll(ctx context.Context, patience time.Duration) (gate *source.Gate, hold *dataflow.Hold) {
	select {
	case f.storing <- struct{}{}:
	case <-ctx.Done():
		diag.Must(context.Cause(ctx))
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	gate = f.graph.Intake.ShutAll()
	if err := diag.CatchAbort(func() { hold = f.hold(ctx, dataflow.Scope{Jobs: f.jobsOf((*query).isStored), Hubs: f.allHubs()}) }); err != nil {
		gate.Open()
		<-f.storing
		diag.Must(err)
	}
	return gate, hold
}

// checkpoint takes one, and lets all go on while it is stored. It then does any more work, before another can be.
func (f *folder) checkpoint(ctx context.Context, patience time.Duration, then ...func()) {
	yield := f.takeTurn(ctx)
	defer yield()
	gate, hold := f.holdAll(ctx, patience)
	defer func() { <-f.storing }()
	defer gate.Open()
	defer hold.Release()
	d := f.take(ctx)
	hold.Release()
	gate.Open()
	yield()
	f.keep(d)
	for _, work := range then {
		work()
	}
}

// checkpointAndHold is for a caller that has the turn, and whose record must be the first after a checkpoint.
func (f *folder) checkpointAndHold(ctx context.Context) (*source.Gate, *dataflow.Hold) {
	gate, hold := f.holdAll(ctx, mostPatience)
	defer func() { <-f.storing }()
	if err := diag.CatchAbort(func() { f.keep(f.take(ctx)) }); err != nil {
		hold.Release()
		gate.Open()
		diag.Must(err)
	}
	f.shared = nil
	f.noteWriters(f.all())
	return gate, hold
}

func (f *folder) take(ctx context.Context) *draft {
	f.activity.Store(f.countActivity())
	return f.draft(ctx)
}

// keep stores a checkpoint, and removes the files that neither it nor the one before needs.
func (f *folder) keep(d *draft) {
	now := needs{log: d.log}
	for name, mark := range d.histories {
		diag.Must(mark.Store())
		mark.Save(d.In("hub").In(name).Write("history"))
		now.histories = append(now.histories, mark.Files()...)
	}
	if f.settings.RejectsFile != nil {
		diag.Must(f.settings.RejectsFile.Secure())
	}
	for _, p := range d.pending {
		diag.Must(p.Secure())
	}
	diag.Must(f.store.Save(d.Snapshot))
	for _, p := range d.pending {
		p.Commit()
	}
	f.log.Prune(f.needs.log)
	f.histories.Prune(func(number int64) bool {
		return slices.Contains(now.histories, number) || slices.Contains(f.needs.histories, number)
	})
	f.needs = now
}

// isShared reports whether a query has changed any of some tables. See folder.shared.
func (f *folder) isShared(changed []*plan.Table) bool { return overlap(changed, f.shared) }

func (f *folder) noteWriters(queries []*query) {
	for _, q := range queries {
		f.shared = append(f.shared, q.written...)
	}
}

// noteStarted follows the record of some new queries.
func (f *folder) noteStarted(queries []*query, pending []*durable.Pending) {
	if f.noteWriters(queries); slices.ContainsFunc(pending, (*durable.Pending).HasSinks) && f.log.Sync() == nil {
		for _, p := range pending {
			p.Commit()
		}
	}
	if slices.ContainsFunc(queries, func(q *query) bool { return q.hasSources }) {
		time.AfterFunc(time.Second, f.request) // That fixes where a source starts, if that is at its end.
	}
}

// noteEnd follows the end of a stored query. If that has run to its end, a checkpoint has said so.
func (f *folder) noteEnd(k key, q *query) {
	if !f.isOpen.Load() || q.err == nil && !q.wasStopped {
		return
	}
	if err := f.log.Append(source.Record(saveEnd(k, q))...); err != nil {
		f.request()
	}
}

func (e *engine) Backup(ctx context.Context, to string) error {
	f := e.folder
	if f == nil {
		return diag.Errorf(diag.Pos{}, "the engine has no state folder to back up").WithHint("start it with --state")
	}
	return e.call(ctx, func(ctx context.Context) {
		f.checkpoint(ctx, mostPatience, func() {
			name, head := wal.Empty(f.store, f.needs.log)
			diag.Must(f.store.CopyTo(to, plan.Map(f.needs.histories, f.histories.Name), map[string][]byte{name: head}))
		})
	})
}

// suspend takes a last checkpoint, and stops the jobs where that has them. If they are slow to get there, the log has it all.
func (f *folder) suspend() (err error) {
	const patience = 5 * time.Second
	if !f.isOpen.Load() {
		return nil
	}
	defer diag.Contain(&err)
	err = diag.CatchAbort(func() {
		ctx := context.Background()
		gate, hold := f.holdAll(ctx, patience)
		defer gate.Open()
		defer hold.Release()
		defer f.stopJobs(errStopped)
		defer f.log.Refuse(job.ErrClosed)
		f.keep(f.take(ctx))
	})
	if errors.Is(err, context.DeadlineExceeded) {
		f.log.Refuse(job.ErrClosed)
		return nil
	}
	return err
}

func (f *folder) release() (err error) {
	if f.log != nil {
		err = f.log.Close()
	}
	return cmp.Or(err, f.store.Close())
}
