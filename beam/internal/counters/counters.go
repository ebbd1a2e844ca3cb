// Package counters is what each stage of a job reports to its runner, and the summary made of that.
package counters

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/streamsql/streamsql/internal/base/memory"
)

// Name is a counter, as a runner shows it.
type Name string

// The counters. A round is a reading of a source or a firing of a key group's timer.
const (
	LateRows     Name = "late rows"
	BadRows      Name = "bad rows"
	Rounds       Name = "rounds"
	Microseconds Name = "microseconds"
	BytesSent    Name = "bytes sent"
	StateWritten Name = "state bytes written"
	StateRead    Name = "state bytes read"
)

// The stage is in the namespace, since runners name steps as they like.
const namespace = "streamsql stage "

// Stage counts for the stage with this number in the job's explanation.
type Stage int

// Add must be given the context of a DoFn's call.
func (s Stage) Add(ctx context.Context, name Name, amount int) {
	beam.NewCounter(namespace+strconv.Itoa(int(s)), string(name)).Inc(ctx, int64(amount))
}

// AddTime counts the time since start.
func (s Stage) AddTime(ctx context.Context, start time.Time) {
	s.Add(ctx, Microseconds, int(time.Since(start).Microseconds()))
}

// Totals is the counters of a job.
type Totals map[Stage]map[Name]int64

// Of returns those of a job that has ended.
func Of(result beam.PipelineResult) Totals {
	totals := Totals{}
	for _, counter := range result.Metrics().AllMetrics().Counters() {
		digits, isOurs := strings.CutPrefix(counter.Namespace(), namespace)
		number, err := strconv.Atoi(digits)
		if !isOurs || err != nil {
			continue
		}
		stage := Stage(number)
		if totals[stage] == nil {
			totals[stage] = map[Name]int64{}
		}
		totals[stage][Name(counter.Name())] += counter.Result()
	}
	return totals
}

// Sum adds up a counter of all stages.
func (t Totals) Sum(name Name) (sum int64) {
	for _, own := range t {
		sum += own[name]
	}
	return sum
}

// Print writes a table with a line for each stage.
func (t Totals) Print(to io.Writer) error {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "stage\trounds\ttime\tsent\tstate written\tstate read")
	for _, stage := range slices.Sorted(maps.Keys(t)) {
		own := t[stage]
		fmt.Fprintf(table, "%d\t%d\t%.3f s\t%s\t%s\t%s\n", stage, own[Rounds], float64(own[Microseconds])/1e6,
			memory.Size(own[BytesSent]), memory.Size(own[StateWritten]), memory.Size(own[StateRead]))
	}
	return table.Flush()
}
