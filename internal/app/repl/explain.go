package repl

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/planview"
	"github.com/streamsql/streamsql/internal/app/repl/internal/render"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/format/table"
	"github.com/streamsql/streamsql/planner"
)

// explain is EXPLAIN.
type explain struct {
	subject
	analyze bool
	form    planview.Form
}

func (e explain) run(s *session) error {
	switch {
	case s.local == nil:
		return diag.Errorf(diag.Pos{}, "only a local shell can EXPLAIN, since a server does not give its plans").
			WithHint("run streamsql explain on a script with the declarations and the query")
	case e.query != 0:
		j, err := s.job(e.query)
		if err == nil {
			e.print(s, j.query)
		}
		return err
	case e.analyze:
		return e.measure(s)
	}
	plan, err := s.plan(e.text())
	if err != nil {
		return err
	}
	for _, warning := range plan.Warnings() {
		s.warn(warning)
	}
	if text := e.form.Plan(plan); text != "" {
		s.printText(text)
	} else {
		s.say("This statement has no plan.")
	}
	return nil
}

// measure runs a query for its counts alone. A live one runs until Ctrl-C.
func (e explain) measure(s *session) error {
	plan, err := s.plan(e.text())
	if err != nil {
		return err
	}
	if len(plan.Queries()) == 0 {
		return diag.Errorf(diag.Pos{}, "this statement has no query to measure")
	}
	start := time.Now()
	queries, err := s.start(e.text())
	if err != nil {
		return err
	}
	if len(queries) == 0 {
		s.say("This query runs only as part of those that read its stream. Measure one of them.")
	}
	for _, query := range queries {
		if query.Live() && s.isPushed(query.Status().WaitsFor) {
			j := s.addJob(query)
			s.announce(j)
			s.say(fmt.Sprintf("It has had no rows yet. Insert some, and then type EXPLAIN ANALYZE %d;", j.number))
			continue
		}
		r := newResult(query, 0)
		err = s.await(readAll(r), func(elapsed time.Duration) []string { return s.progressRow(r, elapsed) })
		s.printNotices()
		if e.print(s, query); e.form == planview.Text {
			s.say(fmt.Sprintf("(%s in %.3f s)", render.Count(query.Status().Written, "row"), time.Since(start).Seconds()))
		}
		if query.Live() && errors.Is(err, context.Canceled) {
			err = nil
		}
	}
	return err
}

func (e explain) print(s *session, q query) {
	query := q.(localQuery)
	view := planview.Query{Plan: query.Plan()}
	if e.analyze {
		view.Measured = query.Operators()
	}
	if e.form != planview.Text {
		s.printText(e.form.Queries(view))
		return
	}
	lines := view.Tree()
	if !e.analyze {
		for _, line := range lines {
			s.printText(line.Text)
		}
		return
	}
	columns := []table.Column{{Name: "rows", Number: true}, {Name: "time", Number: true}, {Name: "memory", Number: true}, {Name: "disk", Number: true}, {Name: "operator"}}
	var rows [][]string
	for _, line := range lines {
		rows = append(rows, []string{line.Rows, line.Time, line.Memory, line.Disk, line.Text})
	}
	s.printTable(columns, rows)
}

// plan may have to read a file, to learn its columns.
func (s *session) plan(sql string) (*planner.Plan, error) {
	return ask(s, func(ctx context.Context) (*planner.Plan, error) { return s.local.Plan(ctx, streamsql.Text(typed, sql)) })
}
