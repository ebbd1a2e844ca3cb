package dataflow

import (
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// rejects counts, warns of and keeps the rows that a job skips.
type rejects struct {
	*Job
	sink       *Sink // may be nil
	unreported []*flow.BadRow
	line       *vector.Batch
	counted    [2]map[vector.Origin]bool // lately, newest first
}

// start has bad rows counted, warned of and kept as the settings ask, if they are to be skipped.
func (r *rejects) start() {
	if !r.Skip {
		return
	}
	columns := []types.Column{{Name: "source", Type: types.Text}, {Name: "line", Type: types.Int}, {Name: "reason", Type: types.Text}, {Name: "raw", Type: types.Text}}
	if r.Rejects != "" {
		r.sink = &Sink{
			Endpoint: connector.Endpoint{URI: r.Rejects, Options: []connector.Option{{Name: "format", Value: "jsonl"}}},
			Names:    []string{"the rejected rows"}, Schemas: [][]types.Column{columns}, clocks: []plan.Clock{{}},
		}
	}
	r.line = vector.NewBatch(plan.Map(columns, func(c types.Column) types.Kind { return c.Type.Kind }))
	r.Env.Skip = func(bad *flow.BadRow) {
		const mostUnreported = 1 << 14
		if r.trial.isOn { // The row may be bad only because a sample misled.
			diag.Must(bad)
		}
		r.unreported = append(r.unreported, bad)
		if len(r.unreported) == mostUnreported {
			r.report()
		}
	}
}

// report reports the rows skipped since the last call. Different steps found them, so they are
// first put back in the order of their lines.
func (r *rejects) report() {
	skipped := r.unreported
	r.unreported = nil
	slices.SortStableFunc(skipped, flow.Compare)
	for _, bad := range skipped {
		r.count(bad)
		if r.sink == nil {
			continue
		}
		r.line.Truncate(0)
		r.line.Append([]types.Value{
			{S: bad.Source, Null: bad.Source == ""}, {N: bad.Line, Null: bad.Source == ""},
			{S: strings.Join(append([]string{bad.Err.Cause}, bad.Context...), "; ")}, {S: bad.Raw, Null: bad.Raw == ""},
		}, 0, 1, 0)
		diag.Must(r.sink.Write(0, r.line))
	}
}

func (r *rejects) count(bad *flow.BadRow) {
	const mostWarnings, remembered = 5, 1 << 16
	switch {
	case bad.Origin == 0:
		r.Stats.Dropped++
	case r.counted[0][bad.Origin] || r.counted[1][bad.Origin]:
		return // The row has failed in another query, or for another of its results.
	case bad.Late:
		r.Stats.Late++
	default:
		r.Stats.Bad++
	}
	// Only a row that got as far as a query can fail twice.
	if bad.Err.Pos.File != nil || bad.Late {
		if r.counted[0] == nil || len(r.counted[0]) == remembered {
			r.counted = [2]map[vector.Origin]bool{{}, r.counted[0]}
		}
		r.counted[0][bad.Origin] = true
	}
	switch skipped := r.Stats.Late + r.Stats.Bad + r.Stats.Dropped; {
	case skipped <= mostWarnings:
		r.Warn(bad.Error())
	case skipped == mostWarnings+1 && r.sink == nil:
		r.Warn("more rows are being skipped; --rejects FILE lists them all")
	}
}

// SaveSkipped writes the origins of the rows that were counted as bad lately.
func (j *Job) SaveSkipped(w *checkpoint.Writer) {
	for age, origins := range j.rejects.counted {
		for _, origin := range slices.Sorted(maps.Keys(origins)) {
			w.Int(int64(age)).Int(int64(origin)).End()
		}
	}
}

// RestoreSkipped undoes SaveSkipped.
func (j *Job) RestoreSkipped(saved *checkpoint.Reader) {
	for counted := &j.rejects.counted; saved.Next(); {
		age := saved.Int()
		if counted[age] == nil {
			counted[age] = map[vector.Origin]bool{}
		}
		counted[age][vector.Origin(saved.Int())] = true
	}
}
