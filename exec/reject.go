package exec

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// startSkipping has bad rows counted, warned of and kept as the settings ask, if they are to be skipped.
// It returns the sink that keeps them, or nil.
func (r *run) startSkipping() (rejects *sink) {
	if !r.Skip {
		return nil
	}
	columns := []types.Column{{Name: "source", Type: types.Text}, {Name: "line", Type: types.Int}, {Name: "reason", Type: types.Text}, {Name: "raw", Type: types.Text}}
	if r.Rejects != "" {
		rejects = &sink{
			endpoint: connector.Endpoint{URI: r.Rejects, Options: []connector.Option{{Name: "format", Value: "jsonl"}}},
			names:    []string{"the rejected rows"}, schemas: [][]types.Column{columns}, clocks: []plan.Clock{{}},
		}
	}
	r.rejected = vector.NewBatch(plan.Map(columns, func(c types.Column) types.Kind { return c.Type.Kind }))
	r.env.Skip = func(bad *flow.BadRow) {
		const mostUnreported = 1 << 14
		if r.onTrial { // The row may be bad only because a sample misled.
			must(bad)
		}
		r.unreported = append(r.unreported, bad)
		if len(r.unreported) == mostUnreported {
			r.reportSkipped()
		}
	}
	return rejects
}

// reportSkipped reports the rows skipped since the last call. Different steps found them, so they are
// first put back in the order of their lines.
func (r *run) reportSkipped() {
	skipped := r.unreported
	r.unreported = nil
	slices.SortStableFunc(skipped, flow.Compare)
	for _, bad := range skipped {
		r.count(bad)
		if r.outputs.rejects == nil {
			continue
		}
		r.rejected.Truncate(0)
		r.rejected.Append([]types.Value{
			{S: bad.Source, Null: bad.Source == ""}, {N: bad.Line, Null: bad.Source == ""},
			{S: strings.Join(append([]string{bad.Err.Cause}, bad.Context...), "; ")}, {S: bad.Raw, Null: bad.Raw == ""},
		}, 0, 1, 0)
		must(r.outputs.rejects.Write(0, r.rejected))
	}
}

func (r *run) count(bad *flow.BadRow) {
	const mostWarnings, remembered = 5, 1 << 16
	switch {
	case bad.Origin == 0:
		r.stats.Dropped++
	case r.skipped[0][bad.Origin] || r.skipped[1][bad.Origin]:
		return // The row has failed in another query, or for another of its results.
	case bad.Late:
		r.stats.Late++
	default:
		r.stats.Bad++
	}
	// Only a row that got as far as a query can fail twice.
	if bad.Err.Pos.File != nil || bad.Late {
		if r.skipped[0] == nil || len(r.skipped[0]) == remembered {
			r.skipped = [2]map[vector.Origin]bool{{}, r.skipped[0]}
		}
		r.skipped[0][bad.Origin] = true
	}
	switch skipped := r.stats.Late + r.stats.Bad + r.stats.Dropped; {
	case skipped <= mostWarnings:
		r.Warn(bad.Error())
	case skipped == mostWarnings+1 && r.outputs.rejects == nil:
		r.Warn("more rows are being skipped; --rejects FILE lists them all")
	}
}
