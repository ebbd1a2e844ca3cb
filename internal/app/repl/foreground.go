package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/repl/internal/render"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/parser"
)

// patience is how long something may take before the shell shows how it is getting on.
const patience = time.Second

// execute is a statement for the engine.
type execute struct{ sql string }

func (e execute) run(s *session) error {
	before := s.backend.transaction()
	err := s.conclude(s.start(e.sql))
	switch after := s.backend.transaction(); {
	case before == streamsql.Idle && after == streamsql.InTransaction:
		s.say("Inserts wait for COMMIT; ROLLBACK discards them.")
	case before == streamsql.Aborted && after == streamsql.Idle:
		s.say("The transaction had failed, so it has been rolled back.")
	}
	return err
}

// include is \i. A script runs as a whole, unless it is for a server or has to do with a transaction.
type include struct{ path string }

func (i include) run(s *session) error {
	path := expandHome(i.path)
	text, err := ask(s, func(context.Context) (string, error) { return readScript(path) })
	if err != nil {
		return err
	}
	statements, _ := parser.Split(text)
	if s.local != nil && s.local.transaction() == streamsql.Idle && !slices.ContainsFunc(statements, controlsTransaction) {
		return s.conclude(s.launch(func(ctx context.Context) ([]query, error) { return s.local.startScript(ctx, streamsql.File(path)) }))
	} else if len(text) > longestStatement {
		return diag.Errorf(diag.Pos{}, "the script is larger than the limit of %s", memory.Size(longestStatement)).WithHint("pipe it to streamsql instead")
	}
	return eachCommand(strings.NewReader(text), path, longestStatement, func(c command) error {
		if _, isSQL := c.(execute); !isSQL {
			return diag.Errorf(diag.Pos{}, "the script %s can hold only SQL", diag.Quote(path))
		}
		return c.run(s)
	})
}

// readScript stops just past the limit.
func readScript(path string) (string, error) {
	var text []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, longestStatement+1))
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return "", diag.Errorf(diag.Pos{}, "cannot read the script %s: %v", diag.Quote(path), cause.Err)
	}
	return string(text), err
}

func expandHome(path string) string {
	rest, found := strings.CutPrefix(path, "~/")
	if home, err := os.UserHomeDir(); found && err == nil {
		return filepath.Join(home, rest)
	}
	return path
}

// conclude puts the live queries that have been started in the background, and waits for the others.
func (s *session) conclude(queries []query, err error) error {
	var results []*result
	for _, query := range queries {
		if query.Live() {
			s.announce(s.addJob(query))
		} else {
			results = append(results, newResult(query, s.rowLimit))
		}
	}
	if len(results) > 0 {
		err = cmp.Or(err, s.runForeground(results))
	}
	if errors.Is(err, context.Canceled) {
		return err
	}
	return cmp.Or(err, s.settle())
}

func (s *session) start(sql string) ([]query, error) {
	return s.launch(func(ctx context.Context) ([]query, error) { return s.backend.start(ctx, sql) })
}

// launch returns both queries and an error after a bad row in an INSERT.
func (s *session) launch(start func(context.Context) ([]query, error)) ([]query, error) {
	defer s.printNotices()
	return ask(s, start)
}

// startOne starts a query for the shell's own use, and puts any that feed it in the background.
func (s *session) startOne(sql string) (query, error) {
	queries, err := s.start(sql)
	if err != nil {
		return nil, err
	} else if queries == nil {
		return nil, errStrange
	}
	for _, feeder := range queries[:len(queries)-1] {
		s.announce(s.addJob(feeder))
	}
	return queries[len(queries)-1], nil
}

func (s *session) working(elapsed time.Duration) []string {
	if elapsed < patience {
		return nil
	}
	return s.statusRow(fmt.Sprintf("%.0f s; Ctrl-C stops", elapsed.Seconds()))
}

func (s *session) statusRow(text string) []string {
	return []string{s.style().Paint(render.Faint, render.Cut(text, s.style().Width))}
}

// readAll returns work that reads results to their ends. It reads all at once, as one query may
// wait for the rows of another to be taken.
func readAll(results ...*result) func(context.Context) error {
	return func(ctx context.Context) error {
		var group sync.WaitGroup
		faults := make([]error, len(results))
		for i, r := range results {
			group.Go(func() {
				faults[i] = follow(ctx, r.query, r.take, noPause)
			})
		}
		group.Wait()
		for _, fault := range append(faults, ctx.Err()) {
			if fault != nil {
				return fault
			}
		}
		return nil
	}
}

func (s *session) runForeground(results []*result) error {
	first := results[0]
	err := s.await(readAll(results...), func(elapsed time.Duration) []string {
		if elapsed < patience {
			return nil
		}
		s.printPending(first, "")
		return s.progressRow(first, elapsed)
	})
	s.printNotices()
	for _, r := range results {
		s.printPending(r, "")
		s.summarize(r, err == nil)
	}
	return err
}

func (s *session) progressRow(r *result, elapsed time.Duration) []string {
	status := r.query.Status()
	counts := "gave " + render.Count(status.Written, "row")
	if s.local != nil {
		counts = "read " + render.Count(status.Stats.Read, "row") + ", " + counts
	}
	return s.statusRow(fmt.Sprintf("%.0f s: %s; Ctrl-C stops", elapsed.Seconds(), counts))
}

// summarize ends a result with its count, and says what was left out of it.
func (s *session) summarize(r *result, whole bool) {
	r.mutex.Lock()
	total, hidden := r.total, r.hidden
	r.mutex.Unlock()
	status := r.query.Status()
	summary := render.Count(total, "row")
	switch {
	case r.query.Columns() == nil:
		summary = render.Count(status.Written, "row") + " written"
	case total == 0 && !whole:
		return
	case total == 0:
		s.print(s.layOut(r.table, s.style(), nil)...)
	case r.query.Changes():
		summary = render.Count(total, "change")
	}
	if !whole {
		summary += " so far"
	}
	if hidden > 0 {
		summary += fmt.Sprintf(`, of which the first %d are shown; \rows N shows more`, total-hidden)
	}
	if r.table.Cropped() {
		summary += `; \x shows whole values`
	}
	if r.query.Changes() && total > 0 {
		summary += `; \watch shows the final rows`
	}
	s.say("(" + summary + skipped(status.Stats) + ")")
	if r.query.Columns() != nil {
		s.lastQuery = subject{sql: r.query.Text()}
	}
}

func skipped(stats streamsql.Stats) string {
	if n := stats.Late + stats.Bad + stats.Dropped; n > 0 {
		return "; " + render.Count(n, "late or bad row") + " skipped"
	}
	return ""
}
