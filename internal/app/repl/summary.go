package repl

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/app/repl/internal/render"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/format/table"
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
	if err := c.checkIsQuery(); err != nil {
		return err
	}
	columns, err := ask(s, func(ctx context.Context) ([]catalog.Column, error) { return s.backend.columns(ctx, c.text()) })
	if err != nil {
		return err
	} else if areChanges(columns) {
		return cannot
	}
	query, err := s.startOne(summarySQL(c.text(), columns))
	switch {
	case isUnending(err):
		return cannot
	case err != nil:
		return err
	case query.Live():
		query.Stop()
		return cannot
	}
	last, err := ask(s, func(ctx context.Context) (last []string, _ error) {
		err := follow(ctx, query, func(r row) (err error) {
			last, err = spell(r, "")
			return err
		}, noPause)
		return last, err
	})
	if s.printNotices(); err == nil {
		s.printSummary(columns, last)
	}
	return err
}

// summarySQL returns a query whose last row has the number of rows that another gives, and then each figure of each column.
func summarySQL(text string, columns []catalog.Column) string {
	end := tokenAt(text, 0)
	for end.text != "" && end.text != ";" {
		end = tokenAt(text, end.end())
	}
	items, names := []string{"count(*)"}, []string(nil)
	for i, column := range columns {
		names = append(names, fmt.Sprint("c", i))
		for _, figure := range figures {
			item := "NULL"
			if figure.types == nil || slices.Contains(figure.types, column.Type) {
				item = strings.ReplaceAll(figure.sql, "?", names[i])
			}
			items = append(items, "CAST("+item+" AS TEXT)")
		}
	}
	return fmt.Sprintf("SELECT %s FROM (%s\n) AS summarized (%s)", strings.Join(items, ", "), text[:end.offset], strings.Join(names, ", "))
}

// printSummary shows a row of summarySQL, of which a stream with no rows gives none.
func (s *session) printSummary(columns []catalog.Column, values []string) {
	width := 1 + len(columns)*len(figures)
	if len(values) < width {
		s.say("(0 rows)")
		return
	}
	values = values[len(values)-width:] // On a stream it is a change.
	header := []table.Column{{Name: "column"}, {Name: "type"}}
	for _, figure := range figures {
		header = append(header, table.Column{Name: figure.name, Number: !slices.Contains(figure.types, catalog.Text)})
	}
	var rows [][]string
	for i, column := range columns {
		rows = append(rows, append([]string{column.Name, typeOf(column)}, values[1+i*len(figures):][:len(figures)]...))
	}
	count, _ := strconv.ParseInt(values[0], 10, 64)
	s.printTable(header, rows)
	s.say("(" + render.Count(count, "row") + ")")
}
