package source

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Commit is what the host gives some hubs at once. Its rows are screened, then logged, and only then taken, which cannot fail.
type Commit struct {
	Insertions []Insertion
	// HasTurn says that the caller has waited for room, and that any gate is its own.
	HasTurn bool
	// Screened, if it is set, is called after the screening. It returns what else the log's record is to hold, as from
	// checkpoint.Snapshot.Bytes; or an error, which stops the commit. Applied is then called, unless that is stopped.
	// No other commit comes between the two, and neither may use a hub.
	Screened func() ([]byte, error)
	Applied  func()

	// These are set by the screening.
	Accepted int64
	Rejected []rejects.Record
}

// Insertion is what a Commit has for one hub.
type Insertion struct {
	Hub      *Hub
	Bound    *plan.Stream    // whose Record the rows are
	Records  []*vector.Batch // their times mean nothing, and their origins, if any, are lines
	Source   string          // that those are lines of; if it is empty, the stream
	Promised int64           // follows them
	Closes   bool            // no more will come
	OnBad    Policy

	packed [][]byte // each of the Records, for the log
}

// Policy says what becomes of a row that its stream cannot take.
type Policy uint8

// The policies. Under any but the first, a live hub skips rows that are late, or wild.
const (
	Stop Policy = iota // it fails the commit, in which the rows before it stay
	Fail               // it fails the whole commit
	Skip               // it is left out
)

// Commit waits until no reader of its hubs is far behind, and applies a commit. A bad row that is not skipped comes back
// as a *flow.BadRow.
func (in *Intake) Commit(ctx context.Context, c *Commit) error {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	if in.log != nil {
		in.mutex.Unlock()
		c.pack() // That takes longest, and seldom has to be done again.
		in.mutex.Lock()
	}
	for i := 0; i < len(c.Insertions) && !c.HasTurn; i++ {
		if barrier := c.Insertions[i].Hub.barrier(c.Insertions[i].Records != nil); barrier != nil {
			if err := in.await(ctx, barrier); err != nil {
				return err
			}
			i = -1
		}
	}
	return in.apply(c)
}

// await lets go of the mutex while it waits.
func (in *Intake) await(ctx context.Context, signal <-chan struct{}) error {
	in.mutex.Unlock()
	defer in.mutex.Lock()
	select {
	case <-signal:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

func (in *Intake) apply(c *Commit) (stopped error) {
	in.stamp = time.UnixMicro(in.Now().UnixMicro()) // as the log has it
	defer func() { in.stamp = time.Time{} }()
	var screens []*screen
	for i := 0; i < len(c.Insertions) && stopped == nil; i++ {
		insertion := &c.Insertions[i]
		if err := insertion.Hub.openDirect(); err != nil && len(insertion.Records) > 0 {
			return err
		} else if err := insertion.Hub.checkHistory(); err != nil {
			return err
		}
		at := slices.IndexFunc(screens, func(s *screen) bool { return s.hub == insertion.Hub })
		if at < 0 {
			at, screens = len(screens), append(screens, insertion.Hub.newScreen(c))
		}
		if bad := screens[at].pass(insertion); bad != nil && insertion.OnBad != Stop {
			return bad
		} else if bad != nil {
			c.Insertions, insertion.Promised, stopped = c.Insertions[:i+1], plan.MinTime, bad
		}
	}
	var more []byte
	var err error
	if c.Screened != nil {
		more, err = c.Screened()
	}
	if err == nil && in.log != nil {
		err = in.log(in.recordOf(c, more)...)
	}
	if err != nil {
		return err
	}
	for _, s := range screens {
		s.hub.wildRun = s.wildRun
	}
	for i := range c.Insertions {
		c.Insertions[i].Hub.take(&c.Insertions[i])
	}
	if c.Applied != nil {
		c.Applied()
	}
	return stopped
}

// checkHistory refuses more rows if too many are stored in memory.
func (h *Hub) checkHistory() error {
	if h.history == nil {
		return nil
	} else if share, fits := h.account.Fits(h.history.Unsaved()); !fits {
		return diag.OutOfMemory.Errorf(h.Pos, "the history of %s that is in memory has passed its limit of %s", h.Name, memory.Size(share)).
			WithHint("keep it on disk with --state, give it a shorter RETAIN, or raise --max-memory")
	}
	return nil
}

// take adds rows that have been screened.
func (h *Hub) take(insertion *Insertion) {
	if h.done != nil || h.closing { // A promise means nothing then.
		return
	}
	t, first := h.timeline, max(0, len(h.waiting)-1)
	h.weighDoubt(insertion.Records)
	largest := t.largest
	for _, b := range insertion.Records {
		ready, _ := t.add(b, plan.MinTime)
		if h.keep(ready); h.arrived.isRead() && t.Timing == plan.ByField {
			h.lastOf(&h.fresh, false).rows.AppendRange(&vector.Batch{Columns: b.Columns, Times: b.Columns[t.timeColumn()].Ints}, 0, b.Len())
		} else if h.arrived.isRead() {
			h.lastOf(&h.fresh, false).rows.AppendRange(&vector.Batch{Columns: ready.Columns, Times: ready.Times}, 0, ready.Len())
		}
	}
	if insertion.Promised != plan.MinTime {
		t.ready.Truncate(0)
		t.release(insertion.Promised)
		h.keep(t.ready)
	}
	if insertion.Closes {
		ready, _ := t.finish(math.MaxInt)
		h.closing = true
		h.keep(ready)
	}
	if h.IsLive && len(insertion.Records) > 0 {
		h.hear()
		h.discountStrays(insertion.Records, largest)
		h.pace(h.waiting[min(first+1, len(h.waiting)):])
	}
	h.noteWaiting(0)
}

// keep has timed rows wait to be admitted. One that is behind the watermark is to meet just that, however rounds fall.
func (h *Hub) keep(b *vector.Batch) {
	if b.Len() == 0 {
		return
	}
	straggles := h.shape.Unordered && slices.Min(b.Times) < h.timeline.progress
	c := h.lastOf(&h.waiting, straggles && len(h.waiting) > 0 && h.waiting[len(h.waiting)-1].before < h.timeline.progress)
	if h.shape.Unordered && c.rows.Len() == 0 {
		c.before = h.timeline.progress
	}
	c.rows.AppendRange(&vector.Batch{Columns: b.Columns, Times: b.Times}, 0, b.Len())
	h.rows += b.Len()
}

// InsertNext takes one record without the cost of a Commit, if it can pass at once, as it is. Otherwise it does nothing.
func (h *Hub) InsertNext(bound *plan.Stream, record []types.Value) bool {
	h.intake.mutex.Lock()
	defer h.intake.mutex.Unlock()
	if h.intake.log != nil || h.IsLive || h.arrived.isRead() || len(bound.Fields) != len(h.Fields) || h.barrier(true) != nil || h.openDirect() != nil {
		return false
	}
	time, isNext := h.timeline.addNext(record)
	if isNext {
		h.lastOf(&h.waiting, false).rows.Append(record, time, 1, 0)
		h.noteWaiting(1)
	}
	return isNext
}
