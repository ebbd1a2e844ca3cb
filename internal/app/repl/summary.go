package repl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/app/repl/internal/render"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/format/table"
	"github.com/streamsql/streamsql/planner"
)

// summary is SUMMARIZE.
type summary struct{ subject }

// figures are the columns of a summary that the engine computes, with the types that each is for, or nil for all.
var figures = []struct {
	name, sql string
	types     []catalog.Type
}{
	{"nulls", "count(*) - count(?)", nil},
	{"distinct", "approx_count_distinct(?)", nil},
	{"min", "min(?)", ordered},
	{"max", "max(?)", ordered},
	{"mean", "round(avg(CAST(? AS DOUBLE)), 4)", ordered[:3]},
}

// ordered starts with the three types of number.
var ordered = []catalog.Type{
	catalog.Int, catalog.Decimal, catalog.Double, catalog.Text, catalog.Bool, catalog.Timestamp, catalog.Date, catalog.Interval, catalog.Months,
}

func (c summary) run(s *session) error {
	cannot := diag.Errorf(diag.Pos{}, "SUMMARIZE needs rows that come to an end, and are never taken back").
		WithHint(`give it a table, a 'file' or a query on files, or use \watch`)
	if c.query != 0 {
		return cannot
	}
	planned, err := s.planResult(c.subject)
	if err != nil {
		return err
	}
	if planned.Changes() {
		return cannot
	}
	queries, err := s.start(streamsql.Text(typed, summarySQL(c.text(), planned)))
	if err != nil {
		return err
	}
	query := queries[len(queries)-1]
	for _, feeder := range queries[:len(queries)-1] {
		s.announce(s.addJob(feeder))
	}
	if query.Live() {
		query.Stop()
		return cannot
	}
	var last []any
	err = s.await(func(ctx context.Context) error {
		defer context.AfterFunc(ctx, query.Stop)()
		if err := query.Each(func(row streamsql.Row) error { last = row.Values(); return nil }); err != nil {
			return err
		}
		return ctx.Err()
	}, s.working)
	if s.printNotices(); err == nil {
		s.printSummary(planned.Columns(), last)
	}
	return err
}

// summarySQL returns a query whose last row has the number of rows that another gives, and then each figure of each column.
func summarySQL(text string, planned *planner.Query) string {
	end := tokenAt(text, 0)
	for end.text != "" && end.text != ";" {
		end = tokenAt(text, end.end())
	}
	items, names := []string{"count(*)"}, []string(nil)
	for i, column := range planned.Columns() {
		names = append(names, fmt.Sprint("c", i))
		for _, figure := range figures {
			item := "NULL"
			if figure.types == nil || slices.Contains(figure.types, column.Type) {
				item = strings.ReplaceAll(figure.sql, "?", names[i])
			}
			items = append(items, "CAST("+item+" AS TEXT)")
		}
	}
	form := "SELECT %s FROM (%s\n) AS summarized (%s)"
	if readsStream(planned.Root()) {
		form = "ISTREAM(" + form + " [ROWS UNBOUNDED])"
	}
	return fmt.Sprintf(form, strings.Join(items, ", "), text[:end.offset], strings.Join(names, ", "))
}

func readsStream(n planner.Node) bool {
	return n.Kind() == "Scan" || slices.ContainsFunc(n.Inputs(), readsStream)
}

// printSummary shows a row of summarySQL, of which a stream with no rows gives none.
func (s *session) printSummary(columns []catalog.Column, values []any) {
	if values == nil {
		s.say("(0 rows)")
		return
	}
	header := []table.Column{{Name: "column"}, {Name: "type"}}
	for _, figure := range figures {
		header = append(header, table.Column{Name: figure.name, Number: !slices.Contains(figure.types, catalog.Text)})
	}
	var rows [][]string
	for i, column := range columns {
		row := []string{column.Name, typeOf(column)}
		for _, value := range values[1+i*len(figures):][:len(figures)] {
			text, _ := value.(string)
			row = append(row, text)
		}
		rows = append(rows, row)
	}
	s.printTable(header, rows)
	s.say("(" + render.Count(values[0].(int64), "row") + ")")
}
