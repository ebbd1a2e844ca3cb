package sqlbeam

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/streamsql/streamsql/beam/internal/counters"
	"github.com/streamsql/streamsql/beam/internal/message"
)

func init() {
	register.DoFn6x2[context.Context, *sdf.ManualWatermarkEstimator, *sdf.LockRTracker, []byte, func(*[]byte) bool, func(beam.EventTime, string, []byte),
		sdf.ProcessContinuation, error](&readFn{})
	beam.RegisterType(reflect.TypeFor[unread]())
}

// readFn is the splittable DoFn that runs a stage with a source. Its work is split into the source's files
// or partitions. Each call reads a round of one, and leaves the rest for the runner to keep and hand out again.
type readFn struct {
	Hosted hosted
	Start  [][]byte // a distributed.Mark for each piece
	Live   bool
}

// unread is the restriction: the pieces that are left, each from its mark on.
type unread struct{ Marks [][]byte }

func (fn *readFn) Setup() error { return fn.Hosted.setUp() }

func (fn *readFn) CreateInitialRestriction([]byte) unread { return unread{fn.Start} }

func (*readFn) SplitRestriction(_ []byte, all unread) (pieces []unread) {
	for i := range all.Marks {
		pieces = append(pieces, unread{all.Marks[i : i+1]})
	}
	return pieces
}

func (*readFn) RestrictionSize(_ []byte, rest unread) float64 { return float64(len(rest.Marks)) }

func (fn *readFn) CreateTracker(rest unread) *sdf.LockRTracker {
	return sdf.NewLockRTracker(&roundTracker{rest: rest, live: fn.Live})
}

func (*readFn) InitialWatermarkEstimatorState(t beam.EventTime, _ unread, _ []byte) int64 {
	return t.Milliseconds()
}

func (*readFn) CreateWatermarkEstimator(millis int64) *sdf.ManualWatermarkEstimator {
	return &sdf.ManualWatermarkEstimator{State: time.UnixMilli(millis)}
}

func (*readFn) WatermarkEstimatorState(e *sdf.ManualWatermarkEstimator) int64 {
	return e.State.UnixMilli()
}

// ProcessElement asks for no delay, since a silent source has been waited for already. That also keeps a
// source's pieces in one bundle on Prism, which takes a stage's watermark from its latest bundle alone.
func (fn *readFn) ProcessElement(ctx context.Context, watermark *sdf.ManualWatermarkEstimator, tracker *sdf.LockRTracker, _ []byte,
	tables func(*[]byte) bool, emit func(beam.EventTime, string, []byte),
) (sdf.ProcessContinuation, error) {
	marks := tracker.GetRestriction().(unread).Marks
	if len(marks) == 0 {
		return sdf.StopProcessing(), nil
	}
	defer fn.Hosted.count.AddTime(ctx, time.Now())
	fn.Hosted.count.Add(ctx, counters.Rounds, 1)
	next, millis, err := worker.Read(fn.Hosted.job, fn.Hosted.stage, marks[0], fn.Hosted.call(ctx, tables, emit))
	if err != nil {
		return sdf.StopProcessing(), message.Mark(err)
	}
	rest := unread{marks[1:]}
	if next != nil {
		rest.Marks = append(slices.Clip(rest.Marks), next)
	}
	if len(marks) == 1 { // Otherwise the runner has not split the pieces, and the others may be further behind.
		watermark.UpdateWatermark(time.UnixMilli(millis))
	}
	if tracker.TryClaim(rest); len(rest.Marks) == 0 {
		return sdf.StopProcessing(), nil
	}
	return sdf.ResumeProcessingIn(0), nil
}

// roundTracker lets work be split only between rounds, since only there does a mark say what has been read.
// A round is claimed after it has been sent, with what is then left.
type roundTracker struct {
	rest          unread
	live, claimed bool
}

func (t *roundTracker) TryClaim(rest any) bool {
	t.rest, t.claimed = rest.(unread), true
	return true
}

func (t *roundTracker) TrySplit(float64) (primary, residual any, _ error) {
	if !t.claimed || t.IsDone() {
		return t.rest, nil, nil
	}
	residual, t.rest = t.rest, unread{}
	return t.rest, residual, nil
}

func (t *roundTracker) GetProgress() (done, remaining float64) { return 0, float64(len(t.rest.Marks)) }
func (t *roundTracker) GetRestriction() any                    { return t.rest }
func (t *roundTracker) GetError() error                        { return nil }
func (t *roundTracker) IsDone() bool                           { return len(t.rest.Marks) == 0 }
func (t *roundTracker) IsBounded() bool                        { return !t.live }
