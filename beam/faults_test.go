package sqlbeam_test

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/streamsql/streamsql"
	sqlbeam "github.com/streamsql/streamsql/beam"
	"github.com/streamsql/streamsql/internal/app/distributed"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// forgetful gives each call to a new worker.
type forgetful struct{ rebuilt atomic.Int64 }

func (f *forgetful) Accept(key distributed.Key, state distributed.State, parcel []byte) error {
	return new(distributed.Worker).Accept(key, state, parcel)
}

func (f *forgetful) Fire(key distributed.Key, state distributed.State, call distributed.Call) error {
	var w distributed.Worker
	defer w.Forget()
	f.rebuilt.Add(1)
	return w.Fire(key, state, call)
}

func (f *forgetful) Read(job *distributed.Job, stage *plan.Stage, mark distributed.Mark, call distributed.Call) (distributed.Mark, int64, error) {
	var w distributed.Worker
	defer w.Forget()
	return w.Read(job, stage, mark, call)
}

// retrying stands in for a runner that tries bundles again, which Prism never does. Every third call is
// made twice. The runner sees nothing of the first attempt, but the worker's memory and the sinks do.
type retrying struct {
	distributed.Worker
	calls, retried atomic.Int64
}

func (r *retrying) fails() bool { return r.calls.Add(1)%3 == 1 }

func (r *retrying) Accept(key distributed.Key, state distributed.State, parcel []byte) error {
	if r.fails() {
		if err := r.Worker.Accept(key, &uncommitted{State: state}, parcel); err != nil {
			return err
		}
	}
	return r.Worker.Accept(key, state, parcel)
}

func (r *retrying) Fire(key distributed.Key, state distributed.State, call distributed.Call) error {
	if call = withTablesRead(call); r.retried.Load() == 0 || r.fails() {
		r.retried.Add(1)
		if err := r.Worker.Fire(key, &uncommitted{State: state}, unheard(call)); err != nil {
			return err
		}
	}
	return r.Worker.Fire(key, state, call)
}

func (r *retrying) Read(job *distributed.Job, stage *plan.Stage, mark distributed.Mark, call distributed.Call) (distributed.Mark, int64, error) {
	if call = withTablesRead(call); r.fails() {
		if _, _, err := r.Worker.Read(job, stage, mark, unheard(call)); err != nil {
			return nil, 0, err
		}
	}
	return r.Worker.Read(job, stage, mark, call)
}

// withTablesRead lets two attempts use a side input, which can be read only once.
func withTablesRead(call distributed.Call) distributed.Call {
	tables := call.Tables()
	call.Tables = func() [][]byte { return slices.Clone(tables) }
	return call
}

func unheard(call distributed.Call) distributed.Call {
	call.Send, call.Skip = func(*plan.Stage, int, int64, []byte) {}, func(string, bool) {}
	return call
}

// uncommitted reads a state, and drops what is written. No call reads what it has written itself.
type uncommitted struct{ distributed.State }

func (*uncommitted) SetCursor([]byte) error { return nil }
func (*uncommitted) Append([]byte) error    { return nil }
func (*uncommitted) ClearJournal() error    { return nil }
func (*uncommitted) SetTimer(_, _ int64)    {}

func TestWorkersLoseTheirCaches(t *testing.T) {
	eachQuery(t, func(t *testing.T, script streamsql.Script) {
		worker := new(forgetful)
		sqlbeam.UseWorker(t, worker)
		want := locally(t, script)
		for _, fromSnapshots := range []bool{false, true} {
			wantText(t, onPrism(t, sqlbeam.InSmallRounds(sqlbeam.Options{KeyGroups: 3}, fromSnapshots), script), want)
		}
		if worker.rebuilt.Load() == 0 {
			t.Error("no key group was rebuilt")
		}
	})
}

func TestBundlesAreRetried(t *testing.T) {
	eachQuery(t, func(t *testing.T, script streamsql.Script) {
		worker := new(retrying)
		defer worker.Forget()
		sqlbeam.UseWorker(t, worker)
		wantText(t, onPrism(t, sqlbeam.InSmallRounds(sqlbeam.Options{KeyGroups: 3}, true), script), locally(t, script))
		if worker.retried.Load() == 0 {
			t.Error("no timer's call was retried")
		}
	})
}
