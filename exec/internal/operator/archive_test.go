package operator

import (
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/planner"
)

// unsynced is a disk that does not wait for anything.
type unsynced struct{ checkpoint.System }

type unsyncedFile struct{ checkpoint.OpenFile }

func (unsynced) SyncFolder(string) error { return nil }
func (unsyncedFile) Sync() error         { return nil }

func (d unsynced) Create(path string) (checkpoint.OpenFile, error) {
	file, err := d.System.Create(path)
	return unsyncedFile{file}, err
}

func (r *recorder) net() map[flow.Change]int64 {
	sums := map[flow.Change]int64{}
	for _, c := range r.changes {
		sums[flow.Change{Time: c.Time, Row: c.Row}] += c.Weight
	}
	maps.DeleteFunc(sums, func(_ flow.Change, weight int64) bool { return weight == 0 })
	return sums
}

// archivedRun is a query that keeps checkpoints in a folder, and to which all state is large.
type archivedRun struct {
	rig
	*testing.T
	random *rand.Rand
	plan   *plan.Query
	dir    string
	store  *checkpoint.Store
	got    *recorder

	taken, given int // the events and the changes at the last checkpoint
	reached      int64
}

func (a *archivedRun) must(work func()) {
	a.Helper()
	if err := diag.CatchAbort(work); err != nil {
		a.Fatal(err)
	}
}

// start goes on from the last checkpoint, with memory for all state or for none, or with no disk to spill to.
func (a *archivedRun) start() {
	a.must(func() {
		var err error
		a.store, err = checkpoint.Open(a.dir)
		diag.Must(err)
		saved, err := a.store.Load(func(warning string) { a.Error(warning) })
		diag.Must(err)
		room := spill.NewSpace(a.dir, 0).NewRoom()
		if room.Allow(1, []int64{-1 << 40, -1 << 40, 0}[a.random.IntN(3)]); a.random.IntN(8) == 0 {
			room = nil
		}
		a.got.changes, a.got.progress = a.got.changes[:a.given], plan.MinTime
		if a.rig = newRigIn(room, a.plan, 1+a.random.IntN(3), 1+a.random.IntN(64), a.got); saved != nil {
			a.Restore(checkpoint.Scope{Saved: saved}, false)
			a.Resume()
			a.input.Progress(a.reached)
		}
	})
}

func (a *archivedRun) checkpoint(taken int) {
	a.input.Drain()
	to := checkpoint.Scope{Snapshot: &checkpoint.Snapshot{Store: a.store}}
	switch a.random.IntN(12) {
	case 0:
		a.Save(to) // It is never stored.
		return
	case 1, 2, 3:
		to.Snapshot.Stream(func() { a.Save(to) })
	default:
		a.Save(to)
	}
	a.must(func() { diag.Must(a.store.Save(to.Snapshot)) })
	a.taken, a.given, a.reached = taken, len(a.got.changes), a.input.Reached()
}

func TestCheckpointsOfWhatHasChangedHoldAll(t *testing.T) {
	seeds := uint64(6)
	if testing.Short() {
		seeds = 1
	}
	for _, c := range []struct {
		query string
		final bool
	}{
		{query: "ISTREAM(SELECT * FROM s [RANGE 2000])"},
		{query: "ISTREAM(SELECT t, v FROM s [RANGE 900 SLIDE 300] UNION ALL SELECT k, v FROM s [NOW])"},
		{query: "ISTREAM(SELECT * FROM s [PARTITION BY k ROWS 2])"},
		{query: "SELECT * FROM s [PARTITION BY k ROWS 2]", final: true},
		{query: "ISTREAM(SELECT count(*), k, sum(v) FROM s [PARTITION BY k SESSION 150] GROUP BY k)"},
		{query: "ISTREAM(SELECT count(DISTINCT v), k, max(v) FROM s [RANGE 200] GROUP BY k)"},
		{query: "ISTREAM(SELECT DISTINCT nullif(k % 50, 1), 'v' || v FROM s [RANGE 300])"},
		{query: "SELECT count(*), k, sum(v) FROM s GROUP BY k", final: true},
		{query: "ISTREAM(SELECT count(*), k, sum(v) FROM s [TUMBLE 1500] GROUP BY k)"},
		{query: "ISTREAM(" + highest("s [RANGE 300]") + ")"},
		{query: "ISTREAM(" + highest("s") + ")"},
		{query: "ISTREAM(SELECT a.t, a.k, b.v FROM s [RANGE 150] a FULL JOIN s [RANGE 60] b ON a.k = b.k AND a.v < b.v)"},
		{query: "SELECT a.t, a.k, b.v FROM s a JOIN s b ON a.k = b.k AND b.t BETWEEN a.t - 100 AND a.t + 200"},
		{query: "ISTREAM(SELECT t, (SELECT max(v) FROM s b WHERE a.k = b.k AND b.t BETWEEN a.t AND a.t + 200) FROM s a)"},
		{query: "SELECT sum(v) OVER (PARTITION BY k ROWS 2 PRECEDING), lag(v) OVER (PARTITION BY k) FROM s"},
		{query: "ISTREAM(SELECT t, k, sum(v) OVER (PARTITION BY k) FROM s [RANGE 200])"},
		{query: "SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k MEASURES a.t AS t, count(*) AS n PATTERN (a b+) DEFINE b AS v >= a.v)"},
		{query: "SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k MEASURES a.t AS t, count(*) AS n PATTERN (a b+) WITHIN 500 DEFINE b AS v >= a.v)"},
		{query: "SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k MEASURES a.t AS t, count(*) AS n AFTER MATCH SKIP TO NEXT ROW PATTERN (a b*) WITHIN 700 DEFINE b AS t >= a.t)"},
		{query: "SELECT a.t, b.t FROM s a ASOF JOIN s b ON a.k = b.k AND a.t > b.t"},
		{query: "SELECT 0, k, running(v) FROM s GROUP BY k"},
		{query: "SELECT k, total(v) FROM s GROUP BY k"},
		{query: "SELECT k, total(v) FROM s GROUP BY k IDLE 300"},
	} {
		t.Run(c.query, func(t *testing.T) {
			q, segments := planOf(t, c.query, planner.Options{Final: c.final}), 0
			for seed := range seeds {
				random, want := rand.New(rand.NewPCG(seed, 7)), &recorder{t: t, progress: plan.MinTime}
				events, alone := randomEvents(random, 3000, 200, 6), newRigIn(nil, q, 1, 100, want)
				alone.push(batchOf(events))
				alone.end()

				a := &archivedRun{T: t, random: random, plan: q, dir: t.TempDir(), got: &recorder{t: t}}
				defer checkpoint.Mount(a.dir, unsynced{})()
				a.start()
				for at := 0; at < len(events); {
					batch := events[at:min(len(events), at+1+random.IntN(100))]
					a.must(func() { a.push(batchOf(batch)) })
					if at += len(batch); random.IntN(2) == 0 {
						a.checkpoint(at)
					}
					if random.IntN(14) == 0 {
						a.stop()
						a.store.Close()
						a.start()
						at = a.taken
					}
					files, _ := filepath.Glob(filepath.Join(a.dir, "segment-*"))
					segments += len(files)
				}
				a.end()
				a.store.Close()
				if got, want := a.got.net(), want.net(); !maps.Equal(got, want) {
					maps.DeleteFunc(want, func(c flow.Change, weight int64) bool { return got[c] == weight })
					t.Fatalf("seed %d gives %d changes, and lacks such as %v", seed, len(got), slices.Collect(maps.Keys(want))[:min(5, len(want))])
				}
			}
			if segments == 0 {
				t.Error("no checkpoint had a segment")
			}
		})
	}
}
