package sqlbeam

import (
	"context"
	"os"
	"strconv"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/streamsql/streamsql/beam/internal/counters"
	"github.com/streamsql/streamsql/beam/internal/message"
	"github.com/streamsql/streamsql/internal/app/distributed"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

func init() {
	register.DoFn3x0[string, []byte, func(string, []byte)](&pickFn{})
	register.Emitter2[string, []byte]()
	register.Emitter3[beam.EventTime, string, []byte]()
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
	Spec  []byte // a distributed.Spec
	Stage int

	job     *distributed.Job
	stage   *plan.Stage
	count   counters.Stage
	skipped int
}

func (h *hosted) setUp() error {
	spec, err := distributed.ReadSpec(h.Spec)
	if err != nil {
		return err
	}
	job, err := spec.Build(distributed.Host{Stdout: os.Stdout, Warn: func(text string) { message.Warn(context.Background(), text) }})
	if err == nil {
		h.job, h.stage, h.count = job, job.Stages[h.Stage], counters.Stage(h.Stage+1)
	}
	return err
}

func (h *hosted) call(ctx context.Context, tables func(*[]byte) bool, emit func(beam.EventTime, string, []byte)) distributed.Call {
	return distributed.Call{
		Tables: func() (all [][]byte) {
			for record := []byte(nil); tables(&record); {
				all = append(all, record)
			}
			return all
		},
		Send: func(stage *plan.Stage, group int, time int64, parcel []byte) {
			h.count.Add(ctx, counters.BytesSent, len(parcel))
			emit(beam.EventTime(time), addressOf(stage)+strconv.Itoa(group), parcel)
		},
		Skip: func(text string, late bool) {
			const mostLogged = 5
			if h.skipped++; h.skipped <= mostLogged {
				message.Warn(ctx, text)
			}
			if late {
				h.count.Add(ctx, counters.LateRows, 1)
			} else {
				h.count.Add(ctx, counters.BadRows, 1)
			}
		},
	}
}

// addressOf returns the start of the keys of a stage, which go on with a key group's number. With the stage
// in them, stages that have only one key do not all fall to the same worker. They are text because Beam
// puts a key's bytes into a timer's error, and loses an error that is not UTF-8.
func addressOf(stage *plan.Stage) string { return strconv.Itoa(stage.Number+1) + "/" }

// key returns the key group that an address stands for.
func (h *hosted) key(address string) distributed.Key {
	group, _ := strconv.Atoi(strings.TrimPrefix(address, addressOf(h.stage)))
	return distributed.Key{Job: h.job, Stage: h.stage, Group: group}
}

// pickFn keeps the parcels for one stage. Runners fuse it with the sender, so the others go nowhere.
type pickFn struct{ Prefix string }

func (fn *pickFn) ProcessElement(address string, parcel []byte, emit func(string, []byte)) {
	if strings.HasPrefix(address, fn.Prefix) {
		emit(address, parcel)
	}
}
