package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/uda"
)

// system is what the tables of the schema sys show.
type system struct {
	*engine
	queries []*query
	sources map[*query]ast.Statement
}

// newSystem first lets the queries take what has been inserted, unless that takes long: a stuck one is what the user is looking for.
func (e *engine) newSystem(ctx context.Context) *system {
	const patience = 200 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if e.graph.KeepsUp(e.jobsOf(func(*query) bool { return true }), patience) {
		_ = e.graph.Sync(ctx)
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	s := &system{engine: e, sources: map[*query]ast.Statement{}}
	for _, q := range slices.Concat(slices.Collect(maps.Keys(e.running)), slices.Collect(maps.Values(e.stored)), e.failures) {
		s.sources[q] = q.source
	}
	s.queries = slices.SortedFunc(maps.Keys(s.sources), func(a, b *query) int { return cmp.Compare(a.id, b.id) })
	return s
}

func (s *system) table(table *plan.Table) tables.Rows {
	rows := uda.NewRows(nil, table.Columns)
	map[string]func(add func(...types.Value)){
		"declarations": s.listDeclarations, "queries": s.listQueries, "streams": s.listStreams, "partitions": s.listPartitions, "rejects": s.recent.list,
	}[table.Name](func(row ...types.Value) { rows.Add(row) })
	return rows
}

func text(s string) types.Value { return types.Value{S: s, Null: s == ""} }

func number[T ~int | ~int64](n T) types.Value { return types.Value{N: int64(n)} }

func interval(d time.Duration) types.Value { return number(d.Microseconds()) }

func instant(clock plan.Clock, time int64) types.Value {
	if time == plan.MinTime || time == plan.Forever {
		return types.Null()
	}
	return text(string(convert.Append(nil, clock.Type, types.Value{N: time})))
}

// describe returns the name of what a query feeds or writes out, and its text.
func describe(q *query, source ast.Statement) (name, written string) {
	switch {
	case source == nil:
		return q.obituary[0], q.obituary[1]
	case q.plan.Stream != nil:
		name = q.plan.Stream.Name
	case q.plan.Table != nil:
		name = q.plan.Table.Name
	case q.plan.IsCopy():
		name = q.plan.Inputs[0].Name
	}
	start := source.Position()
	return name, start.Shown(start.Offset + len(source.Text()))
}

func (s *system) listQueries(add func(...types.Value)) {
	for _, q := range s.queries {
		if status, failure := q.status(); q.id > 0 || failure != "" {
			report := q.Report()
			name, written := describe(q, s.sources[q])
			add(types.Value{N: int64(q.id), Null: q.id == 0}, text(name), text(status), text(failure),
				number(report.Stats.Read), number(report.Written), number(report.Stats.Late), number(report.Stats.Bad+report.Stats.Dropped),
				number(report.StateBytes), instant(q.plan.Clock, report.Progress), text(report.WaitsFor), text(report.HeldBy), text(written), number(report.SpilledBytes))
		}
	}
}

func (s *system) listDeclarations(add func(...types.Value)) {
	type column struct {
		Name      string       `json:"name"`
		Type      catalog.Type `json:"type"`
		Precision int          `json:"precision,omitempty"`
		Scale     int          `json:"scale,omitempty"`
	}
	for _, entry := range s.Names().Entries() {
		described := plan.Map(types.Describe[catalog.Column](entry.Columns), func(c catalog.Column) column { return column(c) })
		spelled, err := json.Marshal(append([]column{}, described...))
		diag.Must(err)
		columns, err := convert.Parse(types.JSON, string(spelled))
		diag.Must(err)
		add(text(entry.Declared().Text), text(strings.ToLower(ast.KindOf(entry.Declaration))), columns, text(entry.Time), text(diag.Redact(entry.Text())))
	}
}

func (s *system) listStreams(add func(...types.Value)) {
	for _, entry := range s.Names().Entries() {
		d, ok := entry.Declaration.(*ast.CreateStream)
		if !ok {
			continue
		}
		name, kind, none := text(d.Name.Text), text(strings.ToLower(ast.KindOf(d))), types.Null()
		switch hub := s.hubAt(d.Name.Pos); {
		case hub == nil && d.Sources == nil && d.As == nil:
			add(name, kind, number(0), none, none, number(0), number(0), number(0), number(0))
		case hub == nil: // Each query reads it for itself.
			add(name, kind, none, none, none, none, none, none, none)
		default:
			h := hub.Status()
			add(name, kind, number(h.Rows), instant(h.Stream.Clock, h.Progress), interval(h.Lateness), number(h.Readers), number(h.Backlog),
				number(h.StoredRows), number(h.StoredBytes))
		}
	}
}

func (s *system) listPartitions(add func(...types.Value)) {
	list := func(p job.Partition, id int) {
		status := "active"
		if p.HoldsBack {
			status = "awaited"
		} else if p.IsQuiet {
			status = "quiet"
		}
		add(text(p.Stream.Name), text(p.Name), types.Value{N: int64(id), Null: id == 0}, instant(p.Stream.Clock, p.Newest), instant(p.Stream.Clock, p.Progress),
			text(status), interval(p.Silence))
	}
	for _, hub := range s.allHubs() {
		if inserts := hub.Status().Inserts; inserts != nil {
			list(*inserts, 0)
		}
	}
	for _, q := range s.queries {
		for _, p := range q.Report().Partitions {
			list(p, q.id)
		}
	}
}

// recentRejects is the rows that have been skipped lately, with the start of each. Any goroutine may use it.
type recentRejects struct {
	mutex sync.Mutex
	rows  [][]types.Value // as sys.rejects has them; only ever appended to
}

func (r *recentRejects) add(records []rejects.Record, now time.Time) {
	const most, longest = 10_000, 4 << 10
	start := func(s string) types.Value {
		return text(strings.Clone(strings.ToValidUTF8(s[:min(len(s), longest)], "\uFFFD")))
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, record := range records[max(0, len(records)-most):] {
		r.rows = append(r.rows, []types.Value{
			number(now.UnixMicro()), text(record.Stream), text(record.Query), text(record.Source), {N: record.Line, Null: record.Line == 0},
			types.FromBool(record.Late), start(record.Reason), start(cmp.Or(record.Raw, record.Values)),
		})
	}
	r.rows = r.rows[max(0, len(r.rows)-most):]
}

func (r *recentRejects) all() [][]types.Value {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.rows
}

func (r *recentRejects) list(add func(...types.Value)) {
	for _, row := range r.all() {
		add(row...)
	}
}
