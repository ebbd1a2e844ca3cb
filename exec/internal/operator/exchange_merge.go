package operator

import (
	"context"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// collect merges the shards' output of the oldest round: by time, and then by tag or else by shard.
func (x *exchange) collect() {
	r, active := x.out[0], slices.Clone(x.shards)
	for len(active) > 0 {
		active = slices.DeleteFunc(active, func(s *shard) bool { return !x.await(s) })
		switch s := x.mergeHeads(r, active); {
		case s == nil:
		case x.Skip == nil && !x.split.ordered:
			x.DropAll(x.failuresAt(s.head.bad.Time, active))
		default:
			bad := s.head.bad
			s.head.bad, bad.Origin = nil, r.originOf(bad.Origin, x.split.ordered)
			x.Drop(bad)
		}
	}
	for i := range r.inputs {
		part := &r.inputs[i]
		part.rows.Truncate(0)
		*part = roundInput{rows: part.rows, owners: part.owners[:0], progress: plan.MinTime}
	}
	r.used = false
	x.Measure() // Only now is it known what the shards hold, and the next round may free it.
	x.out, x.spare = slices.Delete(x.out, 0, 1), append(x.spare, r)
	progress, ended := int64(plan.Forever), true
	for _, s := range x.shards {
		progress, ended, x.Spent = min(progress, s.latest.progress), ended && s.latest.ended, x.Spent+s.latest.spent
	}
	if x.Progress(progress); ended {
		x.End(x.shards[0].latest.last)
	}
}

// failuresAt returns the bad rows that stop the shards in one instant, and drops their output before those.
func (x *exchange) failuresAt(time int64, shards []*shard) (all []*flow.BadRow) {
	for _, s := range shards {
		for x.await(s) && s.head.bad == nil && s.front(false).time <= time {
			s.next = s.head.rows.Len()
		}
		if bad := s.head.bad; bad != nil && bad.Time == time {
			all = append(all, bad)
		}
	}
	return all
}

// await gives a shard a head, and reports whether it has one before the end of the round.
func (x *exchange) await(s *shard) bool {
	for s.head.bad == nil && (s.head.rows == nil || s.next == s.head.rows.Len()) {
		s.recycle(s.head.rows)
		outer := x.Profile.Charge(nil)
		select {
		case s.head = <-s.output:
		case <-x.Context.Done():
			panic(flow.Abort{Err: context.Cause(x.Context)})
		}
		x.Profile.Charge(outer)
		switch s.next = 0; {
		case s.head.failure != nil:
			panic(flow.Abort{Err: s.head.failure})
		case s.head.summary != nil:
			s.latest = *s.head.summary
			return false
		}
	}
	return true
}

// mergeHeads passes rows on until some shard's head is used up. If it is a bad row's turn, it returns that row's shard.
func (x *exchange) mergeHeads(r *round, shards []*shard) (failed *shard) {
	var fronts [mostShards]place
	for i, s := range shards {
		s.from, fronts[i] = s.next, s.front(x.split.ordered)
	}
	x.order = x.order[:0]
	for more := len(shards) > 0; more; {
		first, limit := 0, place{time: plan.Forever, tag: ^vector.Origin(0)}
		for i := 1; i < len(shards); i++ {
			if fronts[i].before(fronts[first]) {
				first, limit = i, fronts[first]
			} else if fronts[i].before(limit) {
				limit = fronts[i]
			}
		}
		s := shards[first]
		if s.head.bad != nil {
			failed = s
			break
		}
		for end := s.runEnd(limit, x.split.ordered); s.next < end; s.next++ {
			x.order = append(x.order, int32(first<<shardShift|(s.next-s.from)))
		}
		if more = s.next < s.head.rows.Len(); more {
			fronts[first] = s.front(x.split.ordered)
		}
	}
	x.pass(r, shards)
	return failed
}

// A pick has a shard's place in its high bits, and in its low ones a row of that shard's head.
const shardShift = 24

func (x *exchange) pass(r *round, shards []*shard) {
	x.staged.Truncate(0)
	var starts [mostShards]int32
	for i, s := range shards {
		if starts[i] = int32(x.staged.Len()); s.head.rows != nil {
			x.staged.AppendRange(s.head.rows, s.from, s.next)
		}
	}
	for i, pick := range x.order {
		x.order[i] = starts[pick>>shardShift] + pick&(1<<shardShift-1)
	}
	for i, tag := range x.staged.Origins {
		x.staged.Origins[i] = r.originOf(tag, x.split.ordered)
	}
	x.Batch.AppendRows(x.staged, x.order)
	x.Spill()
}

func (r *round) originOf(tag vector.Origin, tagged bool) vector.Origin {
	switch {
	case !tagged:
		return tag
	case tag&noOrigin != 0:
		return 0
	}
	return r.origins[(tag-r.firstTag)/tagStep]
}

// place is where a row or a bad row comes in the merged output.
type place struct {
	time  int64
	tag   vector.Origin
	shard int
}

func (p place) before(other place) bool {
	return p.time < other.time || p.time == other.time && (p.tag < other.tag || p.tag == other.tag && p.shard < other.shard)
}

// front returns the place of what comes next from the shard's head.
func (s *shard) front(ordered bool) place {
	switch {
	case s.head.bad != nil:
		return place{s.head.bad.Time, s.head.bad.Origin, s.number}
	case ordered:
		return place{s.head.rows.Times[s.next], s.head.rows.Origins[s.next], s.number}
	}
	return place{s.head.rows.Times[s.next], 0, s.number}
}

// runEnd returns the end of the head's rows that come before a place, as the next one does.
func (s *shard) runEnd(limit place, ordered bool) int {
	rows, end := s.head.rows, s.next+1
	for end < rows.Len() && rows.Times[end] < limit.time {
		end++
	}
	for end < rows.Len() && rows.Times[end] == limit.time && (ordered && rows.Origins[end] < limit.tag || !ordered && s.number < limit.shard) {
		end++
	}
	return end
}
