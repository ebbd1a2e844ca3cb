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
	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// skipper counts and warns of the rows that a job skips, and gives them to whatever keeps them.
type skipper struct {
	*Job
	sink       *Sink // may be nil
	skipped    int64 // since the job was opened
	unreported []*flow.BadRow
	// counted has the rows that were counted lately, newest first, and for each whether its record has been kept.
	counted [2]map[vector.Origin]bool
}

func (p *Endpoints) canKeepRejects() bool {
	return p.Rejects != "" || p.RejectsFile != nil || p.OnReject != nil
}

// keepsRejects is known after Check.
func (p *Endpoints) keepsRejects() bool { return p.Skip && (p.canKeepRejects() || p.Recent != nil) }

// start has bad rows counted, warned of and kept as the settings ask, if they are to be skipped.
func (r *skipper) start() {
	if !r.Skip {
		return
	}
	if r.Rejects != "" {
		r.sink = &Sink{
			Endpoint: connector.Endpoint{URI: r.Rejects, Options: []connector.Option{{Name: "format", Value: "jsonl"}}},
			Names:    []string{"the rejected rows"}, Schemas: [][]types.Column{rejects.Columns}, clocks: []plan.Clock{{}},
		}
	}
	r.Env.KeepsRejects = r.keepsRejects()
	r.Env.Skip = func(bad *flow.BadRow) {
		const mostUnreported = 1 << 14
		if r.trial.isOn { // The row may be bad only because a sample misled.
			diag.Must(bad)
		}
		r.skipped, r.unreported = r.skipped+1, append(r.unreported, bad)
		if len(r.unreported) == mostUnreported {
			r.report()
		}
	}
}

// report reports the rows skipped since the last call. Different steps found them, so they are
// first put back in the order of their lines.
func (r *skipper) report() {
	skipped := r.unreported
	r.unreported = nil
	slices.SortStableFunc(skipped, flow.Compare)
	var records []rejects.Record
	for _, bad := range skipped {
		if repeat := r.count(bad); r.Env.KeepsRejects {
			records = append(records, r.recordOf(bad, repeat || r.isOthersToo(bad)))
		}
	}
	if len(records) == 0 {
		return
	}
	if r.sink != nil {
		lines := vector.NewBatch(plan.Map(rejects.Columns, func(c types.Column) types.Kind { return c.Type.Kind }))
		for _, record := range records {
			lines.Append(record.Row(), 0, 1, 0)
		}
		diag.Must(r.sink.Write(0, lines))
	}
	diag.Must(r.KeepRejects(records))
}

func (r *skipper) recordOf(bad *flow.BadRow, repeat bool) rejects.Record {
	record := rejects.Record{
		Source: bad.Source, Line: bad.Line, Reason: strings.Join(append([]string{bad.Err.Cause}, bad.Context...), "; "),
		Query: r.queryOf(bad), Late: bad.Late, Repeat: repeat, Raw: strings.Clone(bad.Raw), Values: bad.Values, // Raw is part of a whole block.
	}
	if dialect := bad.Dialect; bad.Raw != "" {
		record.Stream, record.Format, record.Delimiter, record.Header = diag.Redact(dialect.Name), dialect.Format, dialect.Delimiter, dialect.Header
	}
	return record
}

// queryOf returns the place of the query that has skipped a row, if it got as far as one.
func (r *skipper) queryOf(bad *flow.BadRow) string {
	if bad.Query != nil {
		return bad.Query.Position().Place()
	}
	for _, query := range r.Script.Queries {
		if ast.Holds(query.Source, bad.Err.Pos) {
			return query.Source.Position().Place()
		}
	}
	return ""
}

// lately reports whether a row has been counted lately, and whether its record was kept then.
func (r *skipper) lately(origin vector.Origin) (counted, kept bool) {
	if kept, counted = r.counted[0][origin]; !counted {
		kept, counted = r.counted[1][origin]
	}
	return counted, kept
}

// count counts a row, unless it has failed in another query or for another of its results. It reports whether
// its record has been kept already.
func (r *skipper) count(bad *flow.BadRow) (repeat bool) {
	const mostWarnings, remembered = 5, 1 << 16
	counted, repeat := r.lately(bad.Origin)
	// Only a row that got as far as a query can fail twice.
	if bad.Origin != 0 && (bad.Err.Pos.File != nil || bad.Late) {
		if r.counted[0] == nil || len(r.counted[0]) == remembered {
			r.counted = [2]map[vector.Origin]bool{{}, r.counted[0]}
		}
		r.counted[0][bad.Origin] = repeat || bad.Raw != ""
	}
	switch {
	case counted:
		return repeat && bad.Raw != ""
	case bad.Origin == 0:
		r.Stats.Dropped++
	case bad.Late:
		r.Stats.Late++
	default:
		r.Stats.Bad++
	}
	switch skipped := r.Stats.Late + r.Stats.Bad + r.Stats.Dropped; {
	case skipped <= mostWarnings:
		r.Warn(bad.Error())
	case skipped > mostWarnings+1 || r.sink != nil:
	case r.canKeepRejects():
		r.Warn("more rows are being skipped")
	default:
		r.Warn("more rows are being skipped; --rejects FILE lists them all")
	}
	return false
}

// SaveSkipped writes the origins of the rows that were counted as bad lately.
func (j *Job) SaveSkipped(w *checkpoint.Writer) {
	for age, origins := range j.rejects.counted {
		for _, origin := range slices.Sorted(maps.Keys(origins)) {
			w.Int(int64(age)).Int(int64(origin)).Bool(origins[origin]).End()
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
		origin := vector.Origin(saved.Int())
		counted[age][origin] = saved.More() && saved.Bool()
	}
}
