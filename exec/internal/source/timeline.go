package source

import (
	"errors"
	"io"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// timeline gives the rows of one partition their instants. It holds them until progress, which is the
// largest time less the lateness, has reached them. In an unordered stream it holds none, and only promises move its progress.
type timeline struct {
	*Stream
	largest, progress int64
	file              fileTime
	disorder          *disorder // of the rows from a bad one on, which the timeline does not take

	held   heldRows
	jumped *vector.Batch // a row that is too far ahead, until the next shows whether time really jumped

	view    vector.Batch
	times   []int64
	columns []vector.Vector
	ready   *vector.Batch
}

func (s *Stream) newTimeline() *timeline {
	return &timeline{Stream: s, largest: plan.MinTime, progress: plan.MinTime, ready: vector.NewBatch(s.Kinds), jumped: vector.NewBatch(s.Kinds)}
}

func (t *timeline) bytes() int64 { return t.held.Bytes() }

func (t *timeline) track() {
	t.held.claim = t.Room.NewClaim()
	t.trackHeld("the LATENESS of the stream ", t.bytes, t.held.claim.Excuse(t.bytes))
}

// add takes rows, and a promise that follows them. It returns the rows that are ready, and the bad row
// that stopped it, if one did.
func (t *timeline) add(b *vector.Batch, promised int64) (*vector.Batch, *flow.BadRow) {
	if t.Timing != plan.ByField {
		return t.number(b), nil
	}
	if times := &b.Columns[t.timeColumn()]; t.inOrder(times) {
		t.view = *b
		t.view.Times, t.largest = times.Ints, times.Ints[b.Len()-1]
		if t.newest = max(t.newest, t.largest); !t.Unordered {
			t.progress = t.largest
		}
		t.progress = max(t.progress, promised)
		t.file.note(b.Origin(b.Len()-1), t.largest)
		return &t.view, nil
	} else if t.inAnyOrder(times) {
		for i, time := range times.Ints {
			t.note(b.Origin(i), time)
		}
		t.view = *b
		t.view.Times, t.progress = times.Ints, max(t.progress, promised)
		return &t.view, nil
	}
	if t.ready.Truncate(0); t.followsLog() {
		t.view, t.columns = *b, append(t.columns[:0], b.Columns...)
		t.times = append(t.times[:0], b.Columns[t.timeColumn()].Ints...)
		t.view.Columns, t.columns[t.timeColumn()].Ints, b = t.columns, t.times, &t.view
	}
	for i := range b.Len() {
		if bad := t.addRow(b, i); bad != nil {
			t.measure(b, i)
			return t.ready, bad
		}
	}
	t.release(promised)
	return t.ready, nil
}

// addNext is add for a record with all fields that is ready at once, as it is, and returns its instant.
// For any other it does nothing, and reports false.
func (t *timeline) addNext(record []types.Value) (time int64, ok bool) {
	switch {
	case t.Completion != nil:
		return 0, false
	case t.Timing == plan.ByField:
		field := record[t.TimeField]
		if field.Null || !t.passes(field.N, field.N) {
			return 0, false
		}
		t.largest, t.progress = field.N, field.N
	case t.TimeField >= 0:
		return 0, false
	default:
		step := t.startNumbering()
		t.largest, t.progress = t.progress, t.progress+step
	}
	return t.largest, true
}

// startNumbering brings progress to the next row's instant, and returns the step to the one after.
func (t *timeline) startNumbering() (step int64) {
	if t.Timing == plan.ByWallClock {
		t.progress = max(t.progress, 1, t.Now().UnixMicro())
		return 0
	}
	t.progress = max(t.progress, 1)
	return 1
}

// number times rows by their count or by the clock.
func (t *timeline) number(b *vector.Batch) *vector.Batch {
	t.times, t.view = t.times[:0], *b
	step := t.startNumbering()
	for range b.Len() {
		t.times, t.largest = append(t.times, t.progress), t.progress
		t.progress += step
	}
	t.view.Times = t.times
	if t.TimeField >= 0 {
		t.columns = append(append(t.columns[:0], b.Columns...), vector.Vector{Kind: types.KindTimestamp, Ints: t.times})
		t.view.Columns = t.columns
	}
	return &t.view
}

// inOrder reports whether some times can pass as they are.
func (t *timeline) inOrder(times *vector.Vector) bool {
	ticks := times.Ints
	return len(ticks) > 0 && t.passes(ticks[0], ticks[len(ticks)-1]) && !slices.Contains(times.Nulls, true) && slices.IsSorted(ticks)
}

// inAnyOrder is inOrder for an unordered stream.
func (t *timeline) inAnyOrder(times *vector.Vector) bool {
	ticks := times.Ints
	return t.Unordered && t.MaxJump == 0 && !t.followsLog() && len(ticks) > 0 && !slices.Contains(times.Nulls, true) &&
		slices.Min(ticks) >= -t.furthest() && slices.Max(ticks) <= t.furthest()
}

// passes reports whether rows in order, from one time to another, are neither held nor bad.
func (t *timeline) passes(first, last int64) bool {
	return t.Lateness == 0 && t.MaxJump == 0 && first >= max(t.largest, t.progress, -t.furthest()) && last <= t.furthest()
}

// followsLog reports whether some changes are to be applied in the order that they come in, whatever their times.
// Dropping one would leave the relation wrong for good.
func (s *Stream) followsLog() bool { return s.Debezium || s.Changelog && s.Endless && !s.HasLateness }

// checkRange returns what is wrong with a row's time by itself, if anything.
func (t *timeline) checkRange(time types.Value) *flow.BadRow {
	switch name := t.Stream.Stream.Fields[t.TimeField].Name; {
	case time.Null:
		return &flow.BadRow{Err: diag.Errorf(diag.Pos{}, "the time %s is NULL", name).WithHint("every row of a stream needs its time")}
	case t.countsSeconds() && (time.N > lastSecond || time.N < -lastSecond):
		// Among rows that do count seconds, it is one bad row. Otherwise skipping it would skip them all.
		return &flow.BadRow{Fatal: max(t.largest, t.progress) < firstLikelySecond, Err: t.finerUnit(time.N)}
	case time.N > plan.MaxInstant || time.N < -plan.MaxInstant:
		return &flow.BadRow{Err: diag.Errorf(diag.Pos{}, "the time %s = %d is too far from zero", name, time.N).WithHint("a time lies within ±2^62; use a coarser unit")}
	}
	return nil
}

func (t *timeline) addRow(b *vector.Batch, i int) *flow.BadRow {
	time := b.Columns[t.timeColumn()].At(i)
	if bad := t.checkRange(time); bad != nil {
		return t.reject(b, i, bad)
	}
	known := max(t.largest, t.progress)
	if time.N < known && t.followsLog() && (t.Endless && !t.HasLateness || decode.IsEvent(b.Columns[t.FirstShown-1].Texts[i])) {
		time.N, b.Columns[t.timeColumn()].Ints[i] = known, known
	}
	jumps := t.MaxJump > 0 && known != plan.MinTime && time.N > plan.Later(known, t.MaxJump) && !t.jumpedLast
	if t.jumped.Len() > 0 {
		if jumps && t.jumped.Columns[t.timeColumn()].Ints[0] >= t.progress {
			t.hold(t.jumped, 0)
			t.jumped.Truncate(0)
			return t.addRow(b, i)
		}
		if bad := t.rejectJumped(); bad != nil {
			return bad
		}
	}
	switch {
	case jumps:
		t.jumped.AppendRange(b, i, i+1)
	case time.N < t.progress && !t.Unordered:
		return t.reject(b, i, &flow.BadRow{Late: true, Err: t.lateError(time.N)})
	default:
		t.hold(b, i)
	}
	return nil
}

func (t *timeline) lateError(time int64) *diag.Error {
	name := t.Stream.Stream.Fields[t.TimeField].Name
	if t.progressAt(t.largest) <= time {
		return diag.Errorf(diag.Pos{}, "the row is late: %s = %s, and time has moved on to %s", name, t.Spell(time), t.Spell(t.progress)).
			WithHint("time is moved by ADVANCE, by other partitions, and by the clock after an idle_timeout")
	}
	return diag.Errorf(diag.Pos{}, "the row is late: %s = %s comes after %s", name, t.Spell(time), t.Spell(t.largest)).
		WithHint("declare %s with LATENESS %s to let it in", t.Name, t.Clock.Spell(plan.Later(t.largest, -time)))
}

func (t *timeline) rejectJumped() *flow.BadRow {
	defer t.jumped.Truncate(0)
	time := t.jumped.Columns[t.timeColumn()].Ints[0]
	return t.reject(t.jumped, 0, &flow.BadRow{Err: diag.Errorf(diag.Pos{}, "the time %s is more than max_jump = %s ahead of %s",
		t.Spell(time), t.Clock.Spell(t.MaxJump), t.Spell(max(t.largest, t.progress))).WithHint("mend the row, or raise max_jump")})
}

// reject returns nil if the row is skipped.
func (t *timeline) reject(b *vector.Batch, i int, bad *flow.BadRow) *flow.BadRow {
	bad.Time, bad.Origin, bad.Raw = t.progress, b.Origin(i), b.RawAt(i)
	t.NoteFields(bad, t.Stream.Stream, t.Shape.Fields, b, i)
	if bad.Origin == 0 {
		bad.Err.Pos = t.Pos
	}
	if t.Reject(bad) {
		return nil
	}
	return bad
}

func (t *timeline) hold(b *vector.Batch, i int) {
	time := b.Columns[t.timeColumn()].Ints[i]
	if t.note(b.Origin(i), time); !t.Unordered {
		t.held.put(b, i, time)
		t.release(t.progressAt(t.largest))
		return
	}
	t.ready.AppendRange(b, i, i+1)
	t.ready.Times[t.ready.Len()-1] = time
}

// note is told the time of each row that is taken. An unordered stream learns its lateness from that.
func (t *timeline) note(origin vector.Origin, time int64) {
	t.largest, t.newest, t.jumpedLast = max(t.largest, time), max(t.newest, time), false
	if t.file.note(origin, time); !t.Unordered {
		return
	}
	if time < t.progress { // Its partition is behind the others, too.
		t.learn(plan.Later(max(t.newest, t.progress), -time))
	}
	t.learn(plan.Later(t.largest, -time))
}

func (t *timeline) release(progress int64) {
	for t.progress = max(t.progress, progress); t.held.Due(t.progress); {
		t.releaseFirst()
	}
}

func (t *timeline) releaseFirst() { t.progress = max(t.progress, t.held.moveFirst(t.ready)) }

// finish is add for the end of the input. It returns no more than most rows, so that all that were held
// need not be in memory twice, and is to be called again while some still are.
func (t *timeline) finish(most int) (*vector.Batch, *flow.BadRow) {
	t.ready.Truncate(0)
	if bad := t.giveUpJump(); bad != nil {
		return t.ready, bad
	}
	for t.held.Len() > 0 && t.ready.Len() < most {
		t.releaseFirst()
	}
	return t.ready, nil
}

// giveUpJump rejects a row that jumped and that no other row will follow.
func (t *timeline) giveUpJump() *flow.BadRow {
	if t.jumped.Len() == 0 {
		return nil
	}
	return t.rejectJumped()
}

// timed is the Feed that passes another's rows through a timeline.
type timed struct {
	*timeline
	input Feed
	done  error
}

// Timed gives the rows of a feed their instants, in order.
func (s *Stream) Timed(input Feed) Feed {
	t := &timed{timeline: s.newTimeline(), input: input}
	t.track()
	s.AddState("timeline", t.timeline)
	return t
}

func (t *timed) Next() (*vector.Batch, int64, error) {
	if t.done != nil {
		return nil, 0, t.done
	}
	var bad *flow.BadRow
	b, promised, err := t.input.Next()
	switch {
	case errors.Is(err, ErrPaused) && t.Timing != plan.ByField:
		t.progress = max(t.progress, promised)
	case goesOn(err):
		b, bad = t.add(b, promised)
	case errors.Is(err, io.EOF):
		if b, bad = t.finish(t.BatchSize); t.held.Len() == 0 {
			t.done = err
		}
		err = nil
	default:
		return nil, 0, err
	}
	if bad != nil {
		t.done, err = bad, nil
	}
	return b, t.progress, err
}
