package repl

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/app/repl/internal/render"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
)

// local is the backend of an engine in this process.
type local struct {
	*streamsql.Engine
	warn func(string)

	mutex   sync.Mutex // A statement that has been left to itself may still be in the session.
	session *streamsql.Session
	state   atomic.Uint32 // the session's, after its last statement

	// needsEnd refuses a SELECT that would never end, as a server does. At a terminal, that goes to the background instead.
	needsEnd bool
}

func openLocal(options streamsql.Options) (*local, error) {
	engine, err := streamsql.Open(options)
	if err != nil {
		return nil, err
	}
	return &local{Engine: engine, session: engine.Session(), warn: options.Warn}, nil
}

func (l *local) start(ctx context.Context, sql string) ([]query, error) {
	if !l.needsEnd && l.transaction() == streamsql.Idle && !controlsTransaction(sql) {
		return l.startScript(ctx, streamsql.Text(typed, sql))
	}
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx)) // A session's query ends with its context.
	defer context.AfterFunc(ctx, cancel)()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	result, err := l.session.Run(lasting, sql)
	if l.state.Store(uint32(l.session.State())); err != nil {
		return nil, moved(err, ofSession, typed, 0)
	}
	if tell(l.warn, result.Warnings, result.Rejected); result.Query == nil {
		return nil, nil
	}
	return []query{localQuery{result.Query}}, nil
}

func (l *local) startScript(ctx context.Context, script streamsql.Script) ([]query, error) {
	started, err := l.Start(ctx, script)
	return localQueries(started), err
}

// following leaves a query on other streams as it is, since a subscription does not wait for an instant to end.
func (l *local) following(sql string) string {
	names, seen := l.Catalog(), map[string]bool{}
	for tokens := tokensOf(sql); len(tokens) > 0; tokens = tokens[1:] {
		if tokens[0].is("MATERIALIZED") || tokens[0].is("RETAIN") {
			return subscription(sql)
		} else if entry, found := names.Lookup(tokens[0].name()); found && !seen[entry.Name] {
			tokens, seen[entry.Name] = append(tokens, tokensOf(entry.Text)...), true
		}
	}
	return sql
}

func (l *local) columns(ctx context.Context, sql string) ([]catalog.Column, error) {
	plan, err := l.Plan(ctx, streamsql.Text(typed, sql))
	if err != nil {
		return nil, err
	}
	queries := plan.Queries()
	return queries[len(queries)-1].Columns(), nil
}

func (l *local) entries(context.Context) ([]catalog.Entry, error) { return l.Catalog().Entries(), nil }

func (l *local) running(context.Context) (rows [][]string, _ error) {
	for _, q := range l.Queries() {
		status := q.Status()
		rows = append(rows, []string{
			strconv.Itoa(q.ID()), strconv.FormatInt(status.Written, 10), memory.Size(status.StateBytes).String(),
			plainTime(status.Progress), plainTime(status.Due), oneLine(q.Text()),
		})
	}
	return rows, nil
}

func (l *local) sync(ctx context.Context) error { return l.Sync(ctx) }

func (l *local) transaction() streamsql.TransactionState {
	return streamsql.TransactionState(l.state.Load())
}

// inventory says in a line what a state folder has brought back.
func (l *local) inventory(ctx context.Context, folder string) string {
	entries := l.Catalog().Entries()
	if len(entries) == 0 {
		return diag.Quote(folder) + " has nothing yet, and will keep what you declare and insert."
	}
	var kinds []catalog.Kind
	counts := map[catalog.Kind]int{}
	for _, entry := range entries {
		if counts[entry.Kind]++; !slices.Contains(kinds, entry.Kind) {
			kinds = append(kinds, entry.Kind)
		}
	}
	var parts []string
	for _, kind := range kinds {
		parts = append(parts, render.Count(counts[kind], string(kind)))
	}
	line := fmt.Sprintf("%s has %s; queries running: %d", diag.Quote(folder), strings.Join(parts, ", "), len(l.Queries()))
	if failed, _ := fetch(ctx, l, "SELECT id FROM sys.queries WHERE status = 'failed'"); failed != nil {
		line += fmt.Sprintf(", failed: %d (see sys.queries)", len(failed))
	}
	return line + "."
}

type localQuery struct{ *streamsql.Query }

func localQueries(started []*streamsql.Query) (queries []query) {
	for _, q := range started {
		queries = append(queries, localQuery{q})
	}
	return queries
}

func (q localQuery) ready() iter.Seq[row] {
	return func(yield func(row) bool) {
		r := &localRow{width: len(q.Columns())}
		for r.Row = range q.Ready() {
			if !yield(r) {
				return
			}
		}
	}
}

type localRow struct {
	streamsql.Row
	width int
}

func (r *localRow) texts() ([]*string, error) {
	values, targets := make([]*string, r.width), make([]any, r.width)
	for c := range values {
		targets[c] = &values[c]
	}
	return values, r.Scan(targets...)
}
