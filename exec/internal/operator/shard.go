package operator

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// shard is one instance of an exchange's operator. It has an environment of its own, and shares with
// the rest of the run only the rounds that it reads and the messages that it sends.
type shard struct {
	number int
	rounds chan *round
	output chan message
	free   chan *vector.Batch
	gaps   [2]memory.Gap // around its operator

	// These belong to its goroutine, or to the exchange's while that is drained.
	query  *query
	inputs []*flow.Outlet
	out    *flow.Outlet
	last   int64
	picked []int32

	// These belong to the exchange.
	head       message
	from, next int // rows of the head
	latest     summary
}

// message has one of its fields set.
type message struct {
	rows    *vector.Batch
	bad     *flow.BadRow
	summary *summary // ends the output of a round
	failure error    // ends the run
}

type summary struct {
	progress, last          int64
	ended                   bool
	bytes, excused, buffers int64
	due                     int64
	spent                   time.Duration
}

// errHalted ends a shard after a bad row that is not skipped.
var errHalted = errors.New("halted")

func (q *query) newShard(n *plan.Node, how *split, number int) *shard {
	const batchesAhead = 64
	s := &shard{
		number: number, rounds: make(chan *round, 2), output: make(chan message, batchesAhead), free: make(chan *vector.Batch, batchesAhead+3),
		latest: summary{due: plan.Forever},
	}
	if number == 0 {
		s.gaps[0] = memory.NewGap()
	}
	alone, host := *q.Query, q.Host
	alone.Twins, host.Workers, host.Env = nil, 1, q.Env.Fork(func(bad *flow.BadRow) {
		s.out.Flush()
		if s.send(message{bad: bad}); q.Env.Skip == nil {
			panic(flow.Abort{Err: errHalted})
		}
	})
	host.Limits.Poll = host.Env.Poll
	s.query = newQuery(host, &alone)
	s.query.tagged, s.query.share = how.ordered, share{split: how, number: number}
	s.query.archivers, s.query.rooms = q.archivers, q.rooms
	for _, input := range n.Inputs {
		s.inputs = append(s.inputs, flow.NewOutlet(host.Env, input.Columns.Kinds(), q.size))
		s.query.built[input] = s.inputs[len(s.inputs)-1]
	}
	s.out = s.query.build(n)
	s.out.Connect(s)
	q.shards, s.gaps[1] = append(q.shards, s), memory.NewGap()
	return s
}

func (s *shard) work(ctx context.Context) {
	s.out.Context = ctx
	if err := s.takeRounds(); err != nil && !errors.Is(err, errHalted) {
		select {
		case s.output <- message{failure: err}:
		case <-ctx.Done():
		}
	}
}

func (s *shard) takeRounds() (err error) {
	defer diag.Contain(&err)
	return diag.CatchAbort(func() {
		for !s.out.Ended() {
			select {
			case r := <-s.rounds:
				s.take(r)
			case <-s.out.Context.Done():
				return
			}
		}
	})
}

func (s *shard) take(r *round) {
	s.out.Ceiling = r.ceiling
	for i, input := range s.inputs {
		part := &r.inputs[i]
		s.pick(part.owners)
		for rows := s.picked; len(rows) > 0; rows = rows[min(len(rows), input.Size()):] {
			input.Batch.AppendRows(part.rows, rows[:min(len(rows), input.Size())])
			input.Flush()
		}
		// Idle groups end before any row of their instant, whichever shard has that.
		if s.query.invoke != nil && part.rows.Len() > 0 {
			s.out.Complete(part.rows.Times[part.rows.Len()-1])
		}
		if input.Progress(part.progress); part.ends {
			input.End(part.last)
		}
	}
	s.out.Flush()
	s.send(message{summary: &summary{s.out.Reached(), s.last, s.out.Ended(), s.out.StateBytes(), s.out.Excused(), s.out.Buffers, s.out.Due(), s.out.Spent}})
	s.out.Spent = 0
}

// pick lists the shard's own rows. It does so with no branch, since none could be predicted.
func (s *shard) pick(owners []uint8) {
	picked, count, own := slices.Grow(s.picked[:0], len(owners))[:len(owners)], uint32(0), uint8(s.number)
	for row, owner := range owners {
		picked[count] = int32(row)
		count += (uint32(owner^own) - 1) >> 31
	}
	s.picked = picked[:count]
}

func (s *shard) send(m message) {
	defer s.out.Profile.Charge(s.out.Profile.Charge(nil))
	select {
	case s.output <- m:
	case <-s.out.Context.Done():
		panic(flow.Abort{Err: errHalted})
	}
}

// Push takes the operator's output.
func (s *shard) Push(b *vector.Batch) {
	const mostRows = 1 << (shardShift - 1)
	for start := 0; start < b.Len(); start += mostRows {
		var rows *vector.Batch
		select {
		case rows = <-s.free:
		default:
			rows = vector.NewBatch(plan.Map(b.Columns, func(v vector.Vector) types.Kind { return v.Kind }))
		}
		rows.AppendRange(b, start, min(b.Len(), start+mostRows))
		s.send(message{rows: rows})
	}
}

func (*shard) Progress(int64)   {}
func (s *shard) End(last int64) { s.last = last }

func (s *shard) recycle(rows *vector.Batch) {
	if rows != nil {
		rows.Clear()
		s.free <- rows
	}
}
