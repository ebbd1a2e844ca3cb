package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// stream implements job.Stream.
type stream struct {
	*engine
	hub   *source.Hub
	bound *plan.Stream
}

func (e *engine) Stream(ctx context.Context, planning job.Planning) (found job.Stream, err error) {
	err = e.planned(ctx, false, planning, func(c *call) {
		found = c.streams(c.Script.Queries[len(c.Script.Queries)-1].Inputs[:1], diag.Pos{})[0]
	})
	return found, err
}

// streams returns the ways into some of the script's. Only the first use of one needs the turn.
func (c *call) streams(all []*plan.Stream, pos diag.Pos) []job.Stream {
	streams := plan.Map(all, func(bound *plan.Stream) job.Stream {
		if hub := c.hubAt(bound.Pos); hub != nil && hub.IsClaimed() && hasShape(hub, bound) {
			return &stream{c.engine, hub, bound}
		}
		return nil
	})
	if !slices.Contains(streams, nil) {
		return streams
	}
	c.needTurn()
	defer c.turn.end()
	s := c.newStartup()
	if err := diag.CatchAbort(func() {
		streams = plan.Map(all, func(bound *plan.Stream) job.Stream { return &stream{c.engine, s.claim(bound, pos), bound} })
		s.log(nil)
	}); err != nil {
		s.abandon(err)
		diag.Must(err)
	}
	s.commit()
	return streams
}

func (s *stream) Bound() *plan.Stream { return s.bound }

func (s *stream) Insert(ctx context.Context, records *vector.Batch) error {
	return s.give(ctx, source.Insertion{Records: []*vector.Batch{records}, Promised: plan.MinTime})
}

func (s *stream) InsertRow(ctx context.Context, record []types.Value) error {
	if s.hub.InsertNext(s.bound, record) {
		return nil
	}
	b := newBatch(s.bound.Record())
	b.Append(record, 0, 1, 0)
	return s.Insert(ctx, b)
}

func (s *stream) Advance(ctx context.Context, promised int64) error {
	if hasEnded, err := s.hub.Failure(); hasEnded {
		return cmp.Or(err, s.hub.Ended())
	}
	return s.give(ctx, source.Insertion{Promised: promised})
}

func (s *stream) Close() error {
	if hasEnded, _ := s.hub.Failure(); hasEnded {
		return nil
	}
	return s.give(context.Background(), source.Insertion{Promised: plan.MinTime, Closes: true})
}

func (s *stream) give(ctx context.Context, insertion source.Insertion) error {
	insertion.Hub, insertion.Bound = s.hub, s.bound
	_, err := s.apply(ctx, &source.Commit{Insertions: []source.Insertion{insertion}}, extras{})
	return cmp.Or(s.sync(), err)
}

// extras is what a commit has beside rows for streams.
type extras struct {
	tables   []*plan.Table // that the machine has changed
	machine  tables.Machine
	rejected []rejects.Record
	key      string // see keys
	applied  string // likewise
	rows     int64  // that it has given tables
}

// errRepeated stops a commit whose key has been seen.
var errRepeated = errors.New("repeated")

// apply applies a commit, which is not durable before sync.
func (e *engine) apply(ctx context.Context, c *source.Commit, extra extras) (outcome job.Outcome, _ error) {
	const mostReasons = 5
	isApplied := false
	c.Screened = func() ([]byte, error) {
		if earlier, isRepeat := e.keys.find(extra.key); isRepeat {
			outcome = earlier
			return nil, errRepeated
		}
		extra.rejected = append(extra.rejected, c.Rejected...)
		outcome = job.Outcome{Rows: c.Accepted + extra.rows, Rejected: int64(len(extra.rejected))}
		if e.folder == nil {
			return nil, nil
		}
		return extra.save(outcome, e.settings.Now()), nil
	}
	c.Applied = func() {
		isApplied = true
		e.keys.add(extra.key, extra.applied, outcome, e.settings.Now())
	}
	err := e.graph.Intake.Commit(ctx, c)
	if !isApplied || extra.rejected == nil {
		return outcome, err
	}
	slices.SortStableFunc(extra.rejected, func(a, b rejects.Record) int { return cmp.Compare(a.Line, b.Line) })
	for _, record := range extra.rejected[:min(len(extra.rejected), mostReasons)] {
		outcome.Reasons = append(outcome.Reasons, fmt.Sprintf("%s:%d: %s", record.Source, record.Line, record.Reason))
	}
	if err := e.settings.KeepRejects(extra.rejected); err != nil { // The other rows are in, so the commit must not seem to have failed.
		e.settings.Warn(err.Error())
	}
	return outcome, err
}

// sync returns when all that has been applied will survive a crash.
func (e *engine) sync() error {
	if e.folder == nil || !e.folder.isOpen.Load() {
		return nil
	}
	return e.folder.log.Sync()
}
