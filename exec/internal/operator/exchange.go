package operator

import (
	"context"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// exchange stands in for an operator that runs as several shards, each on a goroutine of its own with
// its share of the keys. It gathers input into rounds, and while the shards work on one round, it
// merges their output of the one before. So output lags, by an amount that depends only on the input,
// until the run drains it.
type exchange struct {
	*flow.Outlet
	split  *split
	shards []*shard

	filling  *round
	out      []*round // those that the shards have, oldest first
	spare    []*round
	progress int // the calls of Progress in this round
	open     int // the inputs that have not ended
	sequence vector.Origin
	started  bool

	staged *vector.Batch
	view   vector.Batch
	order  []int32
}

// round is some input, which all shards read.
type round struct {
	inputs  []roundInput
	used    bool
	ceiling int64

	// Where the order of arrival matters, origins give way to tags, and these are the real ones.
	firstTag vector.Origin
	origins  []vector.Origin
}

type roundInput struct {
	rows     *vector.Batch
	owners   []uint8 // each row's shard
	progress int64
	ends     bool
	last     int64
}

// A tag orders the output of one instant: it is twice the number of the row that caused it, or that
// began the group which ends. Its low bit is set if the output has no origin.
const tagStep, noOrigin = 2, 1

func (q *query) connectExchange(n *plan.Node, how *split, out *flow.Outlet) {
	x := &exchange{Outlet: out, split: how, open: len(n.Inputs), staged: vector.NewBatch(n.Columns.Kinds()), sequence: tagStep}
	x.filling = x.newRound()
	for number := range how.shards {
		x.shards = append(x.shards, q.newShard(n, how, number))
	}
	for i, input := range n.Inputs {
		q.build(input).Connect(out.Guard(exchangeInput{x, i}))
	}
	q.trackYielding(n, x.bytes, x.excused)
	q.states[n] = []saver{x}
	q.Env.TrackWait(x.waitsUntil)
	q.Env.TrackLag(func() (lagged bool) {
		out.Guarded(func() { lagged = x.drain() })
		return lagged
	})
}

func (x *exchange) newRound() *round {
	if last := len(x.spare) - 1; last >= 0 {
		r := x.spare[last]
		x.spare = x.spare[:last]
		return r
	}
	return &round{inputs: plan.Map(x.split.inputs, func(input splitInput) roundInput {
		return roundInput{rows: vector.NewBatch(input.kinds), progress: plan.MinTime}
	})}
}

type exchangeInput struct {
	*exchange
	index int
}

func (in exchangeInput) Push(b *vector.Batch) {
	const batchesInRound = 8
	r := in.filling
	part := &r.inputs[in.index]
	part.owners = in.split.assign(part.owners, in.index, b)
	part.rows.AppendRange(b, 0, b.Len())
	part.progress, r.used = b.Times[b.Len()-1], true
	if part.rows.Len() >= batchesInRound*in.Size() {
		in.turn()
	}
}

// Progress also ends a round now and then, so that an input with few rows holds nothing back for long.
func (in exchangeInput) Progress(t int64) {
	const callsInRound = 32
	part := &in.filling.inputs[in.index]
	if t > in.split.inputs[in.index].progress {
		part.progress, in.split.inputs[in.index].progress, in.filling.used = max(part.progress, t), t, true
	}
	if in.progress++; in.progress >= callsInRound {
		in.turn()
	} else { // Otherwise the next exchange would count only this one's rounds, and lags would multiply.
		in.Outlet.Progress(in.Reached())
	}
}

// End has a round of its own, since what it gives comes after all other rows of its instant.
func (in exchangeInput) End(last int64) {
	in.turn()
	part := &in.filling.inputs[in.index]
	part.ends, part.last, in.filling.used = true, last, true
	if in.open--; in.open == 0 {
		in.drain()
	}
}

// turn hands out the round that has been gathered, and passes on the output of those before it.
func (x *exchange) turn() {
	keep := 0
	if x.progress = 0; x.filling.used {
		x.handOut(x.filling)
		x.filling, keep = x.newRound(), 1
	}
	for len(x.out) > keep {
		x.collect()
	}
}

func (x *exchange) drain() (lagged bool) {
	lagged = x.filling.used || len(x.out) > 0
	x.turn()
	x.turn()
	return lagged
}

func (x *exchange) handOut(r *round) {
	r.ceiling = x.Ceiling
	if rows := r.inputs[0].rows; x.split.ordered {
		r.firstTag, r.origins, rows.Origins = x.sequence, rows.Origins, r.origins[:0]
		for i := range rows.Len() {
			tag := x.sequence
			if len(r.origins) == 0 || r.origins[i] == 0 {
				tag |= noOrigin
			}
			rows.Origins, x.sequence = append(rows.Origins, tag), x.sequence+tagStep
		}
	}
	for _, s := range x.shards {
		if !x.started {
			x.Spawn(s.work)
		}
		s.rounds <- r
	}
	x.out, x.started = append(x.out, r), true
}

func (x *exchange) bytes() (total int64) {
	for _, s := range x.shards {
		total += s.latest.bytes
	}
	return total
}

func (x *exchange) excused(int64) (total int64) {
	for _, s := range x.shards {
		total += s.latest.excused
	}
	return total
}

func (x *exchange) waitsUntil() int64 {
	due := int64(plan.Forever)
	for _, s := range x.shards {
		due = min(due, s.latest.due)
	}
	return due
}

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
	x.countBuffers(r)
	for i := range r.inputs {
		part := &r.inputs[i]
		part.rows.Clear()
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

// countBuffers takes one round as typical of all.
func (x *exchange) countBuffers(r *round) {
	var total int64
	for _, part := range r.inputs {
		total += flow.BatchBytes(part.rows) * int64(1+len(x.out)+len(x.spare))
	}
	for _, s := range x.shards {
		total += s.latest.buffers
	}
	x.KeepRoom(total)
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

func (x *exchange) pass(r *round, shards []*shard) {
	if len(x.order) == 0 {
		return
	} else if s := shards[x.order[0]>>shardShift]; !x.split.ordered && s.next-s.from == len(x.order) && len(x.order) >= x.Size()/2 {
		x.Push(x.view.View(s.head.rows, s.from, s.next))
		return
	}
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

func (x *exchange) save(to stateScope) {
	for _, s := range x.shards {
		to.query = s.query
		to.saveAll()
	}
}

func (x *exchange) restore(from stateScope) {
	for _, s := range x.shards {
		from.query = s.query
		from.restoreAll()
		if s.latest.bytes, s.latest.excused = s.out.StateBytes(), s.out.Excused(); s.query.invoke != nil {
			x.sequence = vector.Origin(s.query.invoke.born+1) * tagStep
		}
	}
}
