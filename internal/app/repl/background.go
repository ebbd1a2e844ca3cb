package repl

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/repl/internal/render"
	"github.com/streamsql/streamsql/internal/base/diag"
)

// job is a query in the background. It prints no more than the limit of rows in a round, which
// is a statement or a second. One that exceeds it by itself is a flood, and is only counted until it ebbs.
type job struct {
	*result
	number int
	isView bool  // it keeps a materialized view, and so goes without saying unless it fails
	fault  error // in taking its rows

	roundStart time.Time
	roundFirst int64 // the total when the round began
	flooding   bool

	quietSince time.Time
	toldDue    string // the last time that it was said to wait for, or that went without saying
}

func (j *job) tag() string { return fmt.Sprintf("[%d] ", j.number) }

func (s *session) addJob(query query) *job {
	j := &job{result: newResult(query, s.rowLimit), number: query.ID(), roundStart: time.Now(), quietSince: time.Now()}
	j.isView = tokenAt(query.Text(), 0).is("CREATE") && kindOf(query.Text()) == "CREATE MATERIALIZED VIEW"
	if query.Columns() != nil {
		j.board = newBoard(query)
		s.lastQuery = subject{query: j.number}
	}
	// After OR REPLACE, a query takes over the number of the old one, whose end is no news.
	s.jobs = append(slices.DeleteFunc(s.jobs, func(old *job) bool { return old.number == j.number && old.board == nil }), j)
	return j
}

func (s *session) announce(j *job) {
	if !j.isView {
		s.say(fmt.Sprintf("Query %d runs in the background until STOP %[1]d;", j.number))
	}
}

func (s *session) job(number int) (*job, error) {
	at := slices.IndexFunc(s.jobs, func(j *job) bool { return j.number == number })
	if at < 0 && s.local == nil {
		return nil, diag.Errorf(diag.Pos{}, "query %d is none of this shell's subscriptions", number).WithHint("name the view, or give the query")
	} else if at < 0 {
		return nil, diag.Errorf(diag.Pos{}, "no query %d is running", number).WithHint("SHOW QUERIES; lists those that are")
	}
	return s.jobs[at], nil
}

func (s *session) latestSubscription() *job {
	for _, j := range slices.Backward(s.jobs) {
		if tokenAt(j.query.Text(), 0).is("SUBSCRIBE") {
			return j
		}
	}
	return nil
}

// collect takes the rows that are ready, so that no query is held up. It prints nothing.
func (s *session) collect() {
	s.busy = false
	for _, j := range s.jobs {
		before := j.total
		j.collect()
		if j.total > before {
			s.busy, j.quietSince = true, time.Now()
		}
	}
}

func (j *job) collect() {
	for row := range j.query.ready() {
		if err := j.take(row); err != nil {
			j.fault = err
		}
	}
}

// settle waits for the effects of a statement, and prints them. So they come before the next prompt.
func (s *session) settle() error {
	if len(s.jobs) == 0 {
		return nil
	}
	err := s.await(s.backend.sync, s.working)
	s.collect()
	s.printNotices()
	for _, j := range slices.Clone(s.jobs) {
		quiet := j.total == j.roundFirst
		s.printPending(j.result, j.tag())
		if !j.flooding {
			s.endRound(j, time.Now())
		}
		if status := j.query.Status(); status.Ended {
			s.finish(j, hasEnded)
		} else if j.toldDue == "" || quiet && !s.watches(j) {
			s.tellDue(j, status)
		} else {
			j.toldDue = cmp.Or(status.Due.String(), j.toldDue)
		}
	}
	s.panel.refresh()
	return err
}

// pace prints what has come while the prompt is shown.
func (s *session) pace(now time.Time) {
	s.printNotices()
	for _, j := range slices.Clone(s.jobs) {
		s.printPending(j.result, j.tag())
		if j.hidden > 0 && !s.watches(j) {
			j.flooding = true
		}
		if now.Sub(j.roundStart) >= time.Second {
			j.flooding = j.flooding && j.total-j.roundFirst > int64(s.rowLimit)
			s.endRound(j, now)
		}
		if status := j.query.Status(); status.Ended {
			s.finish(j, hasEnded)
		} else if j.total == 0 && j.toldDue == "" && now.Sub(j.quietSince) > 2*patience {
			s.tellDue(j, status)
		}
	}
}

func (s *session) endRound(j *job, now time.Time) {
	j.roundStart, j.roundFirst, j.room = now, j.total, 0
	if j.flooding {
		return
	}
	if !s.watches(j) {
		if j.room = s.rowLimit; j.hidden > 0 {
			s.say(fmt.Sprintf(`%s… and %s; \watch %d shows the latest`, j.tag(), render.Count(j.hidden, "more row"), j.number))
		}
	}
	j.hidden = 0
}

func (s *session) floodRows() (rows []string) {
	for _, j := range s.jobs {
		if j.flooding {
			rows = append(rows, s.statusRow(fmt.Sprintf(`%s%s, too fast to show; try \watch %d or STOP %[3]d;`,
				j.tag(), render.Count(j.hidden, "more row"), j.number))...)
		}
	}
	return rows
}

// isPushed is only for a local shell.
func (s *session) isPushed(stream string) bool {
	_, err := s.local.Stream(s.ctx, stream)
	return err == nil
}

// tellDue says what time a query's next rows wait for, unless it has said so already. Where the
// user can do nothing but wait, it says so only before the first row.
func (s *session) tellDue(j *job, status streamsql.QueryStatus) {
	due := status.Due.String()
	if j.isView || status.Due.IsZero() || status.WaitsFor == "" || due == j.toldDue {
		return
	}
	first := j.toldDue == "" && j.total == 0
	j.toldDue = due
	if stream := quoteName(status.WaitsFor); s.isPushed(status.WaitsFor) {
		s.say(fmt.Sprintf("%swaits for a later row, or for ADVANCE %s TO %s;", j.tag(), stream, due))
	} else if first {
		s.say(fmt.Sprintf("%swaits for the time of %s to pass %s", j.tag(), stream, due))
	}
}

const hasEnded, isStopped = "has ended", "is stopped"

// finish prints the last of a query that has ended, and forgets it.
func (s *session) finish(j *job, how string) {
	j.collect()
	s.printNotices()
	s.printPending(j.result, j.tag())
	j.flooding = false
	s.endRound(j, time.Now())
	s.jobs = slices.DeleteFunc(s.jobs, func(other *job) bool { return other == j })
	if s.watches(j) {
		s.dropPanel()
	}
	if s.lastQuery.query == j.number {
		s.lastQuery = subject{sql: j.query.Text()}
	}
	err := j.query.Wait()
	if err == nil {
		err = j.fault
	}
	if err != nil {
		how = "has failed"
	} else if j.isView && how == hasEnded {
		return
	}
	status := j.query.Status()
	s.say(fmt.Sprintf("Query %d %s, after %s%s.", j.number, how, render.Count(status.Written, "row"), skipped(status.Stats)))
	if err != nil {
		s.report(err)
	}
}

// stop is STOP, of one query or, with zero, of all that are stoppable.
type stop struct{ query int }

func (c stop) sql() string { return fmt.Sprint("STOP QUERY ", c.query) }

// stoppable leaves out the queries of materialized views, which lose their rows by stopping.
func (s *session) stoppable() []*job {
	return slices.DeleteFunc(slices.Clone(s.jobs), func(j *job) bool { return j.isView })
}

func (c stop) run(s *session) error {
	jobs := s.stoppable()
	if j, err := s.job(c.query); err == nil {
		jobs = []*job{j}
	} else if c.query != 0 && s.local != nil {
		return err
	} else if c.query != 0 {
		if _, err = s.start(c.sql()); err == nil {
			s.say(fmt.Sprintf("Query %d %s.", c.query, isStopped))
		}
		return err
	}
	for _, j := range jobs {
		if err := s.await(func(context.Context) error { j.query.Stop(); return nil }, s.working); err != nil {
			return err
		}
		s.finish(j, isStopped)
	}
	return nil
}
