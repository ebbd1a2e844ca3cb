package repl

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/format/table"
	"github.com/streamsql/streamsql/parser"
)

// showEntries is SHOW for some kinds of declaration, or for all.
type showEntries struct {
	what  string
	kinds []catalog.Kind
}

func (c showEntries) run(s *session) error {
	var rows [][]string
	for _, entry := range s.engine.Catalog().Entries() {
		if c.kinds == nil || slices.Contains(c.kinds, entry.Kind) {
			var names []string
			for _, column := range entry.Columns {
				names = append(names, column.Name)
			}
			rows = append(rows, []string{entry.Name, string(entry.Kind), strings.Join(names, ", ")})
		}
	}
	if rows == nil {
		s.say("There are no " + c.what + ".")
		return nil
	}
	s.printTable([]table.Column{{Name: "name"}, {Name: "kind"}, {Name: "columns"}}, rows)
	return nil
}

type showQueries struct{}

func (showQueries) run(s *session) error {
	var rows [][]string
	for _, j := range s.jobs {
		status := j.query.Status()
		rows = append(rows, []string{
			strconv.Itoa(j.number), strconv.FormatInt(status.Written, 10), memory.Size(status.StateBytes).String(),
			plainTime(status.Progress), plainTime(status.Due), oneLine(j.query.Text()),
		})
	}
	if rows == nil {
		s.say("No query is running.")
		return nil
	}
	s.printTable([]table.Column{
		{Name: "query", Number: true}, {Name: "rows", Number: true}, {Name: "state", Number: true},
		{Name: "progress", Number: true}, {Name: "due", Number: true}, {Name: "text"},
	}, rows)
	return nil
}

// describe is DESCRIBE.
type describe struct{ subject }

func (c describe) run(s *session) error {
	var columns []catalog.Column
	var text, time string
	switch {
	case c.name != "":
		entry, err := s.lookup(c.name)
		if err != nil {
			return err
		}
		columns, text, time = entry.Columns, entry.Text, entry.Time
	case c.query != 0:
		j, err := s.job(c.query)
		if err != nil {
			return err
		}
		columns, text = j.query.Plan().Columns(), j.query.Text()
	default:
		planned, err := s.planResult(c.subject)
		if err != nil {
			return err
		}
		columns = planned.Columns()
	}
	var rows [][]string
	for _, column := range columns {
		kind := typeOf(column)
		if strings.EqualFold(column.Name, time) {
			kind += ", the time"
		}
		rows = append(rows, []string{column.Name, kind})
	}
	s.printTable([]table.Column{{Name: "column"}, {Name: "type"}}, rows)
	if text != "" {
		s.printText("\n" + diag.Redact(text))
	}
	return nil
}

func typeOf(column catalog.Column) string {
	if column.Type != catalog.Decimal || column.Precision == 0 {
		return string(column.Type)
	}
	return "DECIMAL(" + strconv.Itoa(column.Precision) + ", " + strconv.Itoa(column.Scale) + ")"
}

func (s *session) lookup(name string) (catalog.Entry, error) {
	names := s.engine.Catalog()
	entry, found := names.Lookup(name)
	if found {
		return entry, nil
	}
	var known []string
	for _, entry := range names.Entries() {
		known = append(known, entry.Name)
	}
	return entry, diag.Errorf(diag.Pos{}, "nothing is named %s", diag.Excerpt(name)).WithHint("%s", diag.DidYouMean(name, known))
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
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}
