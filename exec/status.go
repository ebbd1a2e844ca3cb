package exec

import (
	"math"
	"time"

	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

const watchEvery = 100 * time.Millisecond

func (r *run) startWatching() {
	if r.Watch == nil {
		return
	}
	r.env.OnPoll = func() {
		if now := time.Now(); now.Sub(r.watched) >= watchEvery {
			r.watched = now
			r.Watch(r.status())
		}
	}
	r.env.OnPoll()
}

func (r *run) counts() job.Stats {
	stats := r.stats
	stats.Used, stats.StateBytes = stats.Read-stats.Late-stats.Bad-stats.Overlap, r.env.PeakState
	return stats
}

func (r *run) status() job.Status {
	status := job.Status{Stats: r.counts(), Done: r.shareDone()}
	for _, stream := range r.script.Streams {
		if in := r.inputs[stream]; in != nil {
			status.Streams = append(status.Streams, job.StreamStatus{Name: stream.Name, Seconds: in.seconds()})
		}
	}
	sizes := r.env.StateByQuery()
	for i, query := range r.script.Queries {
		status.Queries = append(status.Queries, r.queryStatus(i, sizes[query]))
	}
	return status
}

func (r *run) queryStatus(i int, stateBytes int64) job.QueryStatus {
	query := r.script.Queries[i]
	status := job.QueryStatus{Place: query.Source.Position().Place(), Written: r.roots[i].Sent, StateBytes: stateBytes}
	var behind *input
	for _, stream := range query.Inputs {
		if in := r.inputs[stream]; !in.Ended() && (behind == nil || in.Reached() < behind.Reached()) {
			behind, status.WaitsFor = in, stream.Name
		}
	}
	return status
}

// seconds returns a stream's progress in seconds, or as a row's number.
func (in *input) seconds() float64 {
	switch tick := in.stream.Clock.Tick; {
	case in.Ended():
		return math.Inf(1)
	case in.Reached() == plan.MinTime:
		return math.Inf(-1)
	case tick == 0:
		return float64(in.Reached())
	default:
		return float64(in.Reached()) * float64(tick) / 1e6
	}
}

// shareDone returns how much of the input has been read, or -1.
func (r *run) shareDone() float64 {
	var done, total float64
	for _, reader := range r.positions {
		if reader == nil {
			return -1
		}
		part, whole := reader.Position()
		done, total = done+float64(part), total+float64(whole)
	}
	if total == 0 {
		return -1
	}
	return min(done/total, 1)
}
