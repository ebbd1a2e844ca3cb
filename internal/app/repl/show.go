package repl

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/format/table"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/parser"
)

// lister is a command that gives a table of the shell's own, and so can be piped too.
type lister interface {
	list(context.Context, backend) (listing, error)
}

type listing struct {
	columns []table.Column
	rows    [][]string
	// These are only for a terminal. The first stands in for a table with no rows.
	none, footer string
}

func (s *session) list(c lister) error {
	l, err := ask(s, func(ctx context.Context) (listing, error) { return c.list(ctx, s.backend) })
	if err == nil {
		s.printListing(l)
	}
	return err
}

func (s *session) printListing(l listing) {
	if l.rows == nil && l.none != "" {
		s.say(l.none)
		return
	}
	if s.printTable(l.columns, l.rows); l.footer != "" {
		s.printText("\n" + diag.Redact(l.footer))
	}
}

// showEntries is SHOW for some kinds of declaration, or for all.
type showEntries struct {
	what  string
	kinds []catalog.Kind
}

func (c showEntries) run(s *session) error { return s.list(c) }

func (c showEntries) list(ctx context.Context, b backend) (listing, error) {
	l := listing{columns: []table.Column{{Name: "name"}, {Name: "kind"}, {Name: "columns"}}, none: "There are no " + c.what + "."}
	entries, err := b.entries(ctx)
	for _, entry := range entries {
		if c.kinds == nil || slices.Contains(c.kinds, entry.Kind) {
			var names []string
			for _, column := range entry.Columns {
				names = append(names, column.Name)
			}
			l.rows = append(l.rows, []string{entry.Name, string(entry.Kind), strings.Join(names, ", ")})
		}
	}
	return l, err
}

type showQueries struct{}

func (c showQueries) run(s *session) error { return s.list(c) }

func (showQueries) list(ctx context.Context, b backend) (listing, error) {
	rows, err := b.running(ctx)
	return listing{rows: rows, none: "No query is running.", columns: []table.Column{
		{Name: "query", Number: true}, {Name: "rows", Number: true}, {Name: "state", Number: true},
		{Name: "progress", Number: true}, {Name: "due", Number: true}, {Name: "text"},
	}}, err
}

// describe is DESCRIBE.
type describe struct{ subject }

func (c describe) run(s *session) error {
	if c.query == 0 {
		return s.list(c)
	}
	j, err := s.job(c.query)
	if err != nil {
		return err
	}
	columns := j.query.Columns()
	if q, ok := j.query.(localQuery); ok { // It has some even if it gives them to a stream.
		columns = q.Plan().Columns()
	}
	s.printListing(description(catalog.Entry{Columns: columns, Text: j.query.Text()}))
	return nil
}

func (c describe) list(ctx context.Context, b backend) (_ listing, err error) {
	var entry catalog.Entry
	if c.name != "" {
		entry, err = lookup(ctx, b, c.name)
	} else if err = c.checkIsQuery(); err == nil {
		entry.Columns, err = b.columns(ctx, c.text())
	}
	return description(entry), err
}

func description(entry catalog.Entry) listing {
	l := listing{columns: []table.Column{{Name: "column"}, {Name: "type"}}, footer: entry.Text}
	for _, column := range entry.Columns {
		kind := typeOf(column)
		if strings.EqualFold(column.Name, entry.Time) {
			kind += ", the time"
		}
		l.rows = append(l.rows, []string{column.Name, kind})
	}
	return l
}

func typeOf(column catalog.Column) string {
	if column.Type != catalog.Decimal || column.Precision == 0 {
		return string(column.Type)
	}
	return "DECIMAL(" + strconv.Itoa(column.Precision) + ", " + strconv.Itoa(column.Scale) + ")"
}

// lookup prefers a stream or a table to a function of the same name.
func lookup(ctx context.Context, b backend, name string) (found catalog.Entry, _ error) {
	entries, err := b.entries(ctx)
	var known []string
	for _, entry := range entries {
		if known = append(known, entry.Name); strings.EqualFold(entry.Name, name) && !slices.Contains(collections, found.Kind) {
			found = entry
		}
	}
	if err == nil && found.Name == "" {
		err = diag.Errorf(diag.Pos{}, "nothing is named %s", diag.Excerpt(name)).WithHint("%s", diag.DidYouMean(name, known))
	}
	return found, err
}

// quoteName spells a name as SQL needs it.
func quoteName(name string) string {
	plain := lengthWhile(name, inWord) == len(name) && strings.IndexFunc(name, unicode.IsDigit) != 0
	if _, keyword := slices.BinarySearch(parser.Keywords(), strings.ToUpper(name)); plain && keyword {
		_, err := parser.Parse(parser.Script{Text: "SELECT 1 AS " + name}, parser.Limits{})
		plain = err == nil // Only a few keywords are reserved.
	}
	if plain {
		return name
	}
	return ast.Quoted(name)
}
