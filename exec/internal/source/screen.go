package source

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// screen finds the rows of a commit that one hub cannot take, and changes nothing of that hub.
type screen struct {
	hub     *Hub
	commit  *Commit
	time    timeline // only how far it has come
	wildRun int
}

func (h *Hub) newScreen(c *Commit) *screen {
	s := &screen{hub: h, commit: c, wildRun: h.wildRun}
	if h.timeline != nil {
		s.time.Stream, s.time.largest, s.time.progress = h.shape, h.timeline.largest, h.timeline.progress
		h.shape.forget(h.intake.stamp)
	}
	return s
}

// pass leaves an insertion with complete rows that the hub can take, and returns the bad one that stopped it, if one did.
func (s *screen) pass(insertion *Insertion) (stopped *flow.BadRow) {
	given, line := insertion.Records, int64(0)
	insertion.Records = nil
	for i := 0; i < len(given) && stopped == nil; i++ {
		b := given[i]
		if fields := s.hub.Record(); len(b.Columns) != len(fields) {
			b = newFitting(insertion.Bound.Record(), s.hub.Stream, len(fields)).apply(b)
		}
		if b, stopped = s.passBatch(insertion, b, line); b != given[i] {
			insertion.packed = nil
		}
		if line += int64(given[i].Len()); b.Len() > 0 {
			insertion.Records = append(insertion.Records, b)
		}
	}
	s.commit.Accepted += countRows(insertion.Records)
	s.time.progress = max(s.time.progress, insertion.Promised)
	return stopped
}

func countRows(batches []*vector.Batch) (rows int64) {
	for _, b := range batches {
		rows += int64(b.Len())
	}
	return rows
}

func (s *screen) passBatch(insertion *Insertion, b *vector.Batch, linesBefore int64) (*vector.Batch, *flow.BadRow) {
	h, t := s.hub, &s.time
	if b.Len() == 0 || h.completer == nil && (h.Timing != plan.ByField || s.passesWhole(&b.Columns[t.timeColumn()])) {
		return b, nil
	}
	kinds := h.shape.Kinds[:len(b.Columns)]
	if h.completer != nil {
		kinds = h.shape.Kinds[:len(h.completer.row)]
	}
	good, row := vector.NewBatch(kinds), make([]types.Value, len(kinds))
	for i := range b.Len() {
		bad, isLate := (*flow.BadRow)(nil), false
		if h.completer == nil {
			b.Load(i, row)
		} else if bad = h.completer.completeRow(b, i); bad == nil {
			copy(row, h.completer.row)
		}
		if bad == nil && h.Timing == plan.ByField {
			bad, isLate = s.checkTime(row[h.TimeField], b, i)
		}
		if bad == nil {
			good.Append(row, 0, 1, 0)
			continue
		}
		if bad.Source, bad.Line = h.Name, linesBefore+int64(i)+1; insertion.Source != "" {
			bad.Source, bad.Line = insertion.Source, b.Origin(i).Line()
		}
		if bad.Fatal || insertion.OnBad != Skip && (!isLate || !h.IsLive || insertion.OnBad != Fail) {
			return good, bad
		}
		b.Load(i, row[:len(b.Columns)])
		s.commit.Rejected = append(s.commit.Rejected, rejects.Record{
			Source: bad.Source, Line: bad.Line, Reason: bad.Err.Cause, Late: bad.Late,
			Raw: string(rejects.NewObject(h.Record()).Append(nil, row)), Stream: h.Name, Format: "jsonl",
		})
	}
	return good, nil
}

// passesWhole is checkTime for a batch, if it is quick to see that no row fails.
func (s *screen) passesWhole(times *vector.Vector) bool {
	t := &s.time
	if slices.Contains(times.Nulls, true) {
		return false
	}
	earliest, latest := slices.Min(times.Ints), slices.Max(times.Ints)
	inOrder := t.Unordered || earliest >= t.progress && (earliest >= t.progressAt(latest) || slices.IsSorted(times.Ints))
	if !inOrder || earliest < -t.furthest() || latest > t.furthest() || s.isWild(latest) {
		return false
	}
	s.note(latest)
	return true
}

// checkTime judges the time of a row of a batch, and says whether any fault lies in when the row has come.
func (s *screen) checkTime(time types.Value, b *vector.Batch, i int) (_ *flow.BadRow, isLate bool) {
	t := &s.time
	if bad := t.checkRange(time); bad != nil {
		return bad, false
	}
	if time.N < t.progress && !t.Unordered {
		return &flow.BadRow{Late: true, Err: t.lateError(time.N)}, true
	}
	if s.isWild(time.N) && !s.believes(b, i) {
		return t.wildRow(time.N), true
	}
	s.note(time.N)
	return nil, false
}

func (s *screen) note(time int64) {
	t := &s.time
	if t.largest, s.wildRun = max(t.largest, time), 0; !t.Unordered {
		t.progress = max(t.progress, t.progressAt(t.largest))
	}
}
