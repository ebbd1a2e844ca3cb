package sqlbeam

import (
	"context"
	"reflect"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/streamsql/streamsql/beam/internal/counters"
	"github.com/streamsql/streamsql/beam/internal/message"
)

func init() {
	register.DoFn6x2[context.Context, *sdf.ManualWatermarkEstimator, *sdf.LockRTracker, int, func(*[]byte) bool, func(beam.EventTime, string, []byte),
		sdf.ProcessContinuation, error](&readFn{})
	beam.RegisterType(reflect.TypeFor[unread]())
}

// readFn is the splittable DoFn that runs a stage with a source. An element is the number of a file or a
// partition, since a runner may keep all restrictions of one element on one worker. Each call reads a
// round, and leaves the rest for the runner to keep and hand out again.
type readFn struct {
	Hosted hosted
	Start  [][]byte // a distributed.Mark for each element
	Live   bool
}

// unread is the restriction: all from a mark on, or nothing if that is empty.
type unread struct{ Mark []byte }

func (fn *readFn) Setup() error { return fn.Hosted.setUp() }

func (fn *readFn) CreateInitialRestriction(piece int) unread { return unread{fn.Start[piece]} }
func (*readFn) SplitRestriction(_ int, all unread) []unread  { return []unread{all} }
func (*readFn) RestrictionSize(_ int, rest unread) float64   { return rest.size() }

func (u unread) size() float64 { return float64(min(1, len(u.Mark))) }

func (fn *readFn) CreateTracker(rest unread) *sdf.LockRTracker {
	return sdf.NewLockRTracker(&roundTracker{rest: rest, live: fn.Live})
}

func (*readFn) InitialWatermarkEstimatorState(t beam.EventTime, _ unread, _ int) int64 {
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
func (fn *readFn) ProcessElement(ctx context.Context, watermark *sdf.ManualWatermarkEstimator, tracker *sdf.LockRTracker, _ int,
	tables func(*[]byte) bool, emit func(beam.EventTime, string, []byte),
) (sdf.ProcessContinuation, error) {
	if tracker.IsDone() {
		return sdf.StopProcessing(), nil
	}
	defer fn.Hosted.count.AddTime(ctx, time.Now())
	fn.Hosted.count.Add(ctx, counters.Rounds, 1)
	next, millis, err := worker.Read(fn.Hosted.job, fn.Hosted.stage, tracker.GetRestriction().(unread).Mark, fn.Hosted.call(ctx, tables, emit))
	if err != nil {
		return sdf.StopProcessing(), message.Mark(err)
	}
	watermark.UpdateWatermark(time.UnixMilli(millis))
	if tracker.TryClaim(unread{next}); next == nil {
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

func (t *roundTracker) GetProgress() (done, remaining float64) { return 0, t.rest.size() }
func (t *roundTracker) GetRestriction() any                    { return t.rest }
func (t *roundTracker) GetError() error                        { return nil }
func (t *roundTracker) IsDone() bool                           { return len(t.rest.Mark) == 0 }
func (t *roundTracker) IsBounded() bool                        { return !t.live }
