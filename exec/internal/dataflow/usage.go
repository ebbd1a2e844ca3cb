package dataflow

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Counts returns the job's counts of rows so far.
func (j *Job) Counts() job.Stats {
	stats := j.Stats
	rest := max(0, stats.Read-stats.Late-stats.Bad-stats.Overlap)
	for _, in := range j.Inputs {
		if in.sorter != nil && !in.readUnsorted {
			stats.Unused += int64(in.sorter.Held())
		}
	}
	// A checkpoint of format 1 does not count the rows that it holds, so passing those on can leave less than none.
	stats.Unused = min(rest, max(0, stats.Unused)+int64(len(j.rejects.unreported)))
	stats.Used, stats.StateBytes = rest-stats.Unused, j.Env.PeakState
	_, stats.DiskBytes = j.Env.Room.Stored()
	return stats
}

// next reads a feed. The rows that it reads and does not drop are unused, until the caller has passed them on.
func (j *Job) next(feed source.Feed) (*vector.Batch, int64, error) {
	remaining := func() int64 { return j.Stats.Read - j.Stats.Overlap - j.rejects.skipped }
	before := remaining()
	defer func() { j.Stats.Unused += remaining() - before }()
	return feed.Next()
}

// letGo forgets the rows that a driver has passed on. Those after the one at which a LIMIT or a failure had ended all the
// queries that read them are unused after all.
func (s *scheduler) letGo(d *driver) {
	rows, failure := d.rows, s.Env.Failure
	if d.rows = nil; rows == nil {
		return
	}
	last, ended := s.lastTaken(d.stream.Stream)
	for i := d.next - 1; ended && i >= 0 && rows.Times[i] >= last; i-- {
		origin := rows.Origin(i)
		failed := failure != nil && failure.Time == last && origin.File() == failure.Origin.File() && origin >= failure.Origin
		if counted, _ := s.rejects.lately(origin); !counted && (rows.Times[i] > last || failed) {
			s.Stats.Unused++
		}
	}
}

// lastTaken returns the last instant of a stream that any query has taken, if they have all ended.
func (s *scheduler) lastTaken(stream *plan.Stream) (last int64, ended bool) {
	last = plan.MinTime
	for i, query := range s.Script.Queries {
		switch root, failure := s.Queries[i].Root, s.Env.Failure; {
		case !slices.Contains(query.Inputs, stream):
		case root.Ended():
			last = max(last, root.Reached())
		case failure != nil && failure.Query == query.Source:
			last = max(last, failure.Time)
		default:
			return 0, false
		}
	}
	return last, true
}
