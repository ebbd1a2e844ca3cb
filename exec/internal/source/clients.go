package source

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// clients is what makes the host of a live hub one partition of a live source: its lateness is learned, it may be quiet, and
// its wild times move no time. Unlike a Tracker it keeps no row in doubt, since each must be answered for at once.
type clients struct {
	lastHeard time.Time
	heard     Condition
	timer     *time.Timer
	isPacing  bool // the timer is due soon
	wildRun   int  // the rows in a row that have been refused as wild
	isDoubted bool // the stream's only row is far ahead, and has moved no time
}

// listenEvery is how often the watermark of a hub that has paused moves on.
const listenEvery = 50 * time.Millisecond

// hear ends a silence.
func (h *Hub) hear() {
	h.lastHeard, h.heard = h.intake.now(), Condition{Lateness: h.shape.Delay()}
	if h.timer == nil {
		h.timer = time.AfterFunc(listenEvery, h.listen)
	} else if !h.isPacing {
		h.timer.Reset(listenEvery)
	}
	h.isPacing = true
}

// listen follows a silence, until that has no more to change.
func (h *Hub) listen() {
	defer h.lock()()
	if h.done != nil {
		return
	} else if h.intake.isReplaying {
		h.isPacing = false
		h.hear()
		return
	}
	silence, t, wait := h.intake.now().Sub(h.lastHeard), h.timeline, patience
	if t == nil || t.largest == plan.MinTime {
		wait = briefPatience
	}
	isBehind := t != nil && h.shape.Unordered && !h.isDoubted && t.progress < t.largest
	if isBehind {
		t.progress = max(t.progress, h.shape.watermark(t.largest, silence))
		h.noteWaiting(0)
	}
	if heard := (Condition{Lateness: h.shape.Delay(), IsQuiet: silence >= wait, HasPaused: silence >= briefPatience}); heard != h.heard {
		h.heard = heard
		h.wake()
	}
	if h.isPacing = isBehind || !h.heard.HasPaused; h.isPacing {
		h.timer.Reset(listenEvery)
	} else if !h.heard.IsQuiet {
		h.timer.Reset(briefPatience)
	}
}

// pace moves the watermark, once all rows of an insertion have taught their lateness. It comes as early among the chunks of
// those as leaves none of them behind, so that no reader has to hold them all.
func (h *Hub) pace(added []*chunk) {
	t := h.timeline
	if !h.shape.Unordered || h.isDoubted {
		return
	}
	t.progress = max(t.progress, t.progressAt(t.largest))
	floor := t.progress
	for _, c := range slices.Backward(added) {
		floor = min(floor, slices.Min(c.rows.Times))
		c.before = max(c.before, floor)
	}
}

// weighDoubt comes before some rows are taken. A first row that is ahead of every zone's clock counts only once another agrees.
func (h *Hub) weighDoubt(records []*vector.Batch) {
	t := h.timeline
	if !h.shape.Unordered || len(records) == 0 || t.largest != plan.MinTime && !h.isDoubted {
		return
	}
	first := records[0].Columns[t.timeColumn()].Ints[0]
	clock, _ := t.farFrom(h.intake.stamp.Add(widestZone), first)
	if h.isDoubted && first <= clock {
		t.largest, h.shape.newest = plan.MinTime, plan.MinTime
	}
	h.isDoubted = !h.isDoubted && first > clock && countRows(records) == 1
}

// discountStrays comes after some rows are taken, which found the stream at a time. A few of them move no time if
// they are further ahead of the rest than those are spread, and the last row is among the rest.
func (h *Hub) discountStrays(records []*vector.Batch, before int64) {
	t := h.timeline
	if !h.shape.Unordered || t.Timing != plan.ByField {
		return
	}
	column, last := t.timeColumn(), records[len(records)-1]
	final := last.Columns[column].Ints[last.Len()-1]
	_, far := t.farFrom(h.intake.stamp, final)
	if t.largest <= plan.Later(max(before, final), far) {
		return
	}
	var times []int64
	for _, b := range records {
		times = append(times, b.Columns[column].Ints...)
	}
	slices.Sort(times)
	for i := max(len(times)-fewRows, len(times)/2+1); i < len(times); i++ {
		rest := max(before, times[i-1])
		if final <= rest && times[i] > plan.Later(rest, max(far, plan.Later(times[i-1], -times[0]))) {
			t.largest, h.shape.newest = rest, rest
			return
		}
	}
}

// isWild reports whether a time is far ahead of both the clock and a live stream that has kept to the clock.
func (s *screen) isWild(time int64) bool {
	newest := max(s.time.largest, s.time.progress)
	if !s.hub.IsLive || newest == plan.MinTime {
		return false
	}
	clock, far := s.time.farFrom(s.hub.intake.stamp, newest)
	return newest <= clock+far && time > plan.Later(max(newest, clock), far)
}

// believes reports whether a wild row is one of so many in a row that the stream must have moved.
func (s *screen) believes(b *vector.Batch, i int) bool {
	s.wildRun++
	run := s.wildRun
	for i++; s.hub.TimeField < len(b.Columns) && i < b.Len() && run <= fewRows && s.isWild(b.Columns[s.hub.TimeField].Ints[i]); i++ {
		run++
	}
	return run > fewRows
}
