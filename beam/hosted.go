package sqlbeam

import (
	"context"
	"encoding/json"
	"os"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/streamsql/streamsql/beam/internal/counters"
	"github.com/streamsql/streamsql/internal/distributed"
	"github.com/streamsql/streamsql/internal/plan"
)

func init() {
	register.DoFn3x0[int, []byte, func(int, []byte)](&pickFn{})
	register.Emitter2[int, []byte]()
	register.Emitter3[beam.EventTime, int, []byte]()
	register.Iter1[[]byte]()
}

// calls is what a distributed.Worker does.
type calls interface {
	Accept(distributed.Key, distributed.State, []byte) error
	Fire(distributed.Key, distributed.State, distributed.Call) error
	Read(*distributed.Job, *plan.Stage, distributed.Mark, distributed.Call) (distributed.Mark, int64, error)
}

// worker is shared by all DoFns of a process, since a key group's next bundle may go to any of them.
var worker calls = new(distributed.Worker)

// hosted is the stage that a DoFn runs.
type hosted struct {
	Spec  string // a distributed.Spec, as JSON
	Stage int

	job     *distributed.Job
	stage   *plan.Stage
	count   counters.Stage
	skipped int
}

func (h *hosted) setUp() error {
	var spec distributed.Spec
	if err := json.Unmarshal([]byte(h.Spec), &spec); err != nil {
		return err
	}
	job, err := spec.Build(distributed.Host{Stdout: os.Stdout, Warn: func(message string) { log.Warn(context.Background(), message) }})
	if err == nil {
		h.job, h.stage, h.count = job, job.Stages[h.Stage], counters.Stage(h.Stage+1)
	}
	return err
}

func (h *hosted) call(ctx context.Context, tables func(*[]byte) bool, emit func(beam.EventTime, int, []byte)) distributed.Call {
	return distributed.Call{
		Tables: func() (all [][]byte) {
			for record := []byte(nil); tables(&record); {
				all = append(all, record)
			}
			return all
		},
		Send: func(stage *plan.Stage, group int, time int64, parcel []byte) {
			h.count.Add(ctx, counters.BytesSent, len(parcel))
			emit(beam.EventTime(time), stage.Number*distributed.MostKeyGroups+group, parcel)
		},
		Skip: func(message string, late bool) {
			const mostLogged = 5
			if h.skipped++; h.skipped <= mostLogged {
				log.Warn(ctx, message)
			}
			if late {
				h.count.Add(ctx, counters.LateRows, 1)
			} else {
				h.count.Add(ctx, counters.BadRows, 1)
			}
		},
	}
}

// key returns the key group that an address stands for. With the stage in it, stages that have only one
// key do not all fall to the same worker.
func (h *hosted) key(address int) distributed.Key {
	return distributed.Key{Job: h.job, Stage: h.stage, Group: address % distributed.MostKeyGroups}
}

// pickFn keeps the parcels for one stage. Runners fuse it with the sender, so the others go nowhere.
type pickFn struct{ Stage int }

func (fn *pickFn) ProcessElement(address int, parcel []byte, emit func(int, []byte)) {
	if address/distributed.MostKeyGroups == fn.Stage {
		emit(address, parcel)
	}
}
