package dataflow

import (
	"math"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Status returns how the whole job is doing.
func (j *Job) Status() job.Status {
	status := job.Status{Stats: j.Counts(), Done: j.shareDone()}
	status.SpilledBytes, _ = j.Env.Room.Stored()
	for _, stream := range j.Script.Streams {
		if in := j.Inputs[stream]; in != nil {
			own, _ := plan.Split(j.scheduler.drivers, func(d *driver) bool { return d.stream == in.Stream })
			status.Streams = append(status.Streams, job.StreamStatus{Name: stream.Name, Seconds: in.seconds(), Lateness: in.Stream.Delay(), HeldBy: conditionOf(own).HeldBy})
		}
	}
	sizes := j.Env.StateByQuery()
	for i, query := range j.Script.Queries {
		status.Queries = append(status.Queries, j.queryStatus(i, sizes[query]))
	}
	return status
}

func (j *Job) queryStatus(i int, stateBytes int64) job.QueryStatus {
	query := j.Script.Queries[i]
	status := job.QueryStatus{Place: query.Source.Position().Place(), Written: j.Queries[i].Root.Sent, StateBytes: stateBytes}
	if j.Queries[i].order == byTime {
		condition := conditionOf(j.Queries[i].drivers)
		status.Lateness, status.HeldBy = condition.Lateness, condition.HeldBy
	}
	var behind *Input
	for _, stream := range query.Inputs {
		if in := j.Inputs[stream]; !in.Ended() && (behind == nil || in.Reached() < behind.Reached()) {
			behind, status.WaitsFor = in, stream.Name
		}
	}
	return status
}

// ReportOn returns how one query is doing, with the state of those that feed it inside the job.
func (j *Job) ReportOn(query *plan.Query) job.Report {
	report, at := job.Report{Stats: j.Counts(), Progress: plan.Forever, Due: j.Env.Due()}, slices.Index(j.Script.Queries, query)
	if len(j.Queries) < len(j.Script.Queries) || at < 0 {
		return report
	}
	report.QueryStatus = j.queryStatus(at, 0)
	report.SpilledBytes, _ = j.Env.Room.Stored()
	for _, size := range j.Env.StateByQuery() {
		report.StateBytes += size
	}
	for _, stream := range query.Inputs {
		if in := j.Inputs[stream]; !in.Ended() {
			report.Progress = min(report.Progress, in.Reached())
		}
	}
	for _, d := range j.scheduler.drivers {
		if subscription, ok := d.feed.(*source.Subscription); ok {
			report.Due = min(report.Due, subscription.Due())
		}
		report.Partitions = append(report.Partitions, d.chain.Tracker().Partitions()...)
	}
	for node, out := range j.Queries[at].Outlets {
		status := job.OperatorStatus{Node: node, Rows: out.Sent, Time: out.Spent}
		status.StateBytes, status.SpilledBytes = j.Queries[at].Size(node)
		for _, d := range j.scheduler.drivers {
			if scan, ok := node.Op.(*plan.Scan); ok && scan.Stream == d.stream.Stream {
				status.Time += d.out.Spent
			}
		}
		report.Operators = append(report.Operators, status)
	}
	return report
}

// seconds returns a stream's progress in seconds, or as a row's number.
func (in *Input) seconds() float64 {
	switch tick := in.Stream.Clock.Tick; {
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
func (j *Job) shareDone() float64 {
	var done, total float64
	for _, reader := range j.positions {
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
