package operator

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/parser"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/uda"
)

const declarations = `
STREAM s (t INT, k INT, v INT) ORDER BY t SOURCE 's.csv';
AGGREGATE running (x INT) : INT {
  TABLE total (n INT);
  INITIALIZE: { INSERT INTO total VALUES (x); INSERT INTO RETURN VALUES (x); }
  ITERATE: { UPDATE total SET n = n + x; INSERT INTO RETURN SELECT n FROM total; }
};
AGGREGATE total (x INT) : INT {
  TABLE total (n INT) AS VALUES (x);
  ITERATE: { UPDATE total SET n = n + x; }
  TERMINATE: { INSERT INTO RETURN SELECT n FROM total; }
};
`

var eventKinds = []types.Kind{types.KindInt, types.KindInt, types.KindInt}

// event is a row of the stream s.
type event struct{ t, k, v int64 }

// randomEvents returns events with ties in time, and gaps.
func randomEvents(random *rand.Rand, count int, keys, values int64) []event {
	events, now := make([]event, count), int64(0)
	for i := range events {
		now += []int64{0, 0, 0, 1, 1, 2, 7}[random.IntN(7)]
		events[i] = event{now, random.Int64N(keys), random.Int64N(values)}
	}
	return events
}

func batchOf(events []event) *vector.Batch {
	b := vector.NewBatch(eventKinds)
	for _, e := range events {
		b.Append([]types.Value{{N: e.t}, {N: e.k}, {N: e.v}}, e.t, 1, 0)
	}
	return b
}

// planOf plans a query. One that is ISTREAM(…) as a whole stands for the relation inside.
func planOf(tb testing.TB, query string, options planner.Options) *plan.Query {
	statements, err := parser.Parse(parser.Script{Text: declarations + query}, parser.Limits{})
	if err != nil {
		tb.Fatal(err)
	}
	planned, err := planner.Build(nil, statements, options)
	if err != nil {
		tb.Fatal(err)
	}
	q := opaque.Open(*planned).Queries[0]
	if strings.HasPrefix(query, "ISTREAM") {
		q.Root = q.Root.Input().Select(q.Root.Columns)
	}
	return q
}

// rig is the operators of one query, with no run around them.
type rig struct {
	Running
	input *flow.Outlet
	stop  func()
}

func newRig(q *plan.Query, workers, batchSize int, consumers ...flow.Operator) rig {
	var room *spill.Room
	if spill.Eager {
		room = spill.NewSpace("", 0).NewRoom()
	}
	return newRigIn(room, q, workers, batchSize, consumers...)
}

func newRigIn(room *spill.Room, q *plan.Query, workers, batchSize int, consumers ...flow.Operator) rig {
	ctx, cancel := context.WithCancel(context.Background())
	var shards sync.WaitGroup
	env := &flow.Env{
		Context: ctx, Room: room, BatchSize: batchSize, Ceiling: plan.Forever, Aside: func(wait func()) { wait() },
		Spawn: func(work func(context.Context)) { shards.Go(func() { work(ctx) }) },
	}
	input, limits := flow.NewOutlet(env, eventKinds, batchSize), tables.Host{Poll: env.Poll, MaxRecursion: 10}
	running := Build(Host{
		Env: env, Workers: workers, Tables: uda.New(limits), Limits: limits,
		Input: func(*plan.Stream) Input { return Input{Outlet: input, Fields: []int{0, 1, 2}} },
	}, q)
	for _, consumer := range consumers {
		running.Root.Connect(consumer)
	}
	return rig{running, input, func() { cancel(); shards.Wait(); env.Room.Close() }}
}

func (r rig) push(b *vector.Batch) {
	r.input.Push(b)
	r.input.Progress(b.Times[b.Len()-1])
}

func (r rig) end() {
	r.input.End(plan.Forever)
	r.input.Drain()
	r.stop()
}

// handOver stops r, and has next go on from a checkpoint of it.
func (r rig) handOver(t *testing.T, next rig) rig {
	r.input.Drain()
	to, saved := checkpoint.Scope{Snapshot: new(checkpoint.Snapshot)}, new(checkpoint.Saved)
	r.Save(to)
	saved.AddBytes(to.Snapshot.Bytes())
	r.stop()
	if err := diag.CatchAbort(func() { next.Restore(checkpoint.Scope{Saved: saved}, false) }); err != nil {
		t.Fatal(err)
	}
	next.Resume()
	next.input.Progress(r.input.Reached()) // A run restores its inputs too.
	return next
}

// has reports whether one of the operators with state is of the named type.
func (r rig) has(name string) bool {
	for _, savers := range r.query.states {
		if slices.ContainsFunc(savers, func(s saver) bool {
			if wrapper, ok := s.(*atEnd); ok {
				s = wrapper.withholder
			}
			switch wrapper := s.(type) {
			case *tiered:
				s = wrapper.op
			case *tieredJoin:
				s = wrapper.op
			}
			return fmt.Sprintf("%T", s) == "*operator."+name
		}) {
			return true
		}
	}
	return false
}

// recorder keeps the changes that it is given, and holds their giver to the contract of flow.Operator.
type recorder struct {
	t        *testing.T
	changes  []flow.Change
	progress int64
}

func (r *recorder) Push(b *vector.Batch) {
	for i, time := range b.Times {
		if time < r.progress {
			r.t.Errorf("a row at %d follows progress to %d", time, r.progress)
		}
		values := plan.Map(b.Columns, func(v vector.Vector) int64 { return v.At(i).N })
		r.changes, r.progress = append(r.changes, flow.Change{Time: time, Weight: b.Weight(i), Row: fmt.Sprint(values)}), time
	}
}

func (r *recorder) Progress(t int64) { r.progress = max(r.progress, t) }
func (r *recorder) End(int64)        {}

// at returns the sum of the changes through an instant.
func (r *recorder) at(now int64) map[string]int64 {
	bag := map[string]int64{}
	for _, c := range r.changes {
		if c.Time > now {
			break
		}
		if bag[c.Row] += c.Weight; bag[c.Row] == 0 {
			delete(bag, c.Row)
		} else if bag[c.Row] < 0 {
			r.t.Fatalf("%s is deleted at %d, before it is inserted", c.Row, c.Time)
		}
	}
	return bag
}
