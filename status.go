package streamsql

import (
	"time"

	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Stats counts what a run has done. Read is the sum of Used, Late, Bad, Overlap and Unused.
type Stats struct {
	Read    int64 // rows, from all sources
	Used    int64
	Late    int64 // skipped because they came too late
	Bad     int64 // skipped because they could not be read, or made an expression fail
	Overlap int64 // dropped after a THEN because they had been read before it
	Unused  int64 // taken by no query: still waiting, or left over at an interrupt, a LIMIT or a failure

	Dropped int64 // rows that a query computed, such as a group's, and that were then skipped
	Written int64 // rows, to all sinks; at the end, without those that a sink which failed did not take

	StateBytes int64 // the most memory that windows, joins, groups and tables held at once
	DiskBytes  int64 // the most disk that state took at once, for want of memory

	Resumed      int64         // the part of Read that came from the checkpoint that the run resumed from
	Checkpoints  int64         // taken since the run started or resumed
	LongestPause time.Duration // for which one of them held the streams up
}

// Status is how a run is doing. It is the watcher's to keep.
type Status struct {
	Stats
	// Done is the share of the input that has been read, from 0 to 1, or -1 if its size is not known.
	Done         float64
	SpilledBytes int64          // of state, on disk now
	Streams      []StreamStatus // those that a query reads
	Queries      []QueryStatus  // the continuous ones, in the script's order
}

// StreamStatus is how one stream is doing.
type StreamStatus struct {
	Name string
	// Seconds is the time that no later row can be before, as a gauge: seconds since 1970, or a row's number.
	// It is minus infinity at first, and plus infinity when the stream has ended.
	Seconds float64
	// Lateness is how long it waits for rows that are out of order, as declared or as learned.
	Lateness time.Duration
	// HeldBy names the partition whose silence keeps the rows of others waiting, if one does.
	HeldBy string
}

// QueryStatus is how one continuous query is doing.
type QueryStatus struct {
	Place      string // as file:line:column
	Written    int64  // rows that it has given
	StateBytes int64  // held now
	WaitsFor   string // the input that is furthest behind; empty when all have ended
	// These are as for a stream, of the live sources whose progress it waits for.
	Lateness time.Duration
	HeldBy   string

	// The rest is known only for a query of an Engine.
	Ended        bool
	Stats        Stats
	SpilledBytes int64   // of its state, on disk now
	Progress     Instant // no later row of its inputs can be before this; zero before any, and after the end
	Due          Instant // it holds rows that wait for time to pass this; zero if none
}

// OperatorStatus is the work that one operator of a query has done.
type OperatorStatus struct {
	Rows int64         // rows that it has given, or taken back
	Time time.Duration // spent in it, without the operators that it gives to

	StateBytes   int64 // in memory now
	SpilledBytes int64 // on disk now
}

func statusOf(s job.Status) Status {
	return Status{
		Stats: Stats(s.Stats), Done: s.Done, SpilledBytes: s.SpilledBytes,
		Streams: plan.Map(s.Streams, func(stream job.StreamStatus) StreamStatus { return StreamStatus(stream) }),
		Queries: plan.Map(s.Queries, queryStatusOf),
	}
}

func queryStatusOf(s job.QueryStatus) QueryStatus {
	return QueryStatus{Place: s.Place, Written: s.Written, StateBytes: s.StateBytes, WaitsFor: s.WaitsFor, Lateness: s.Lateness, HeldBy: s.HeldBy}
}
