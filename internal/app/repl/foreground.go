package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/repl/internal/render"
)

// patience is how long something may take before the shell shows how it is getting on.
const patience = time.Second

// execute is a statement for the engine.
type execute struct{ sql string }

func (e execute) run(s *session) error { return s.runScript(streamsql.Text(typed, e.sql)) }

// include is \i.
type include struct{ path string }

func (i include) run(s *session) error { return s.runScript(streamsql.File(expandHome(i.path))) }

func expandHome(path string) string {
	rest, found := strings.CutPrefix(path, "~/")
	if home, err := os.UserHomeDir(); found && err == nil {
		return filepath.Join(home, rest)
	}
	return path
}

// runScript puts a script's live queries in the background, and waits for the others.
func (s *session) runScript(script streamsql.Script) error {
	queries, err := s.start(script)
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

func (s *session) start(script streamsql.Script) ([]*streamsql.Query, error) {
	started := make(chan []*streamsql.Query, 1)
	err := s.await(func(ctx context.Context) error {
		queries, err := s.engine.Start(ctx, script)
		started <- queries
		return err
	}, s.working)
	s.printNotices()
	select {
	case queries := <-started:
		return queries, err // After a bad row in an INSERT, there are both.
	default:
		return nil, err
	}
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
				defer context.AfterFunc(ctx, r.query.Stop)()
				if r.query.Columns() == nil {
					faults[i] = r.query.Wait()
				} else {
					faults[i] = r.query.Each(r.take)
				}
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
	return s.statusRow(fmt.Sprintf("%.0f s: read %s, gave %s; Ctrl-C stops",
		elapsed.Seconds(), render.Count(status.Stats.Read, "row"), render.Count(status.Written, "row")))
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
