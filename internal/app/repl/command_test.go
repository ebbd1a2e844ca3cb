package repl

import (
	"reflect"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/app/planview"
	"github.com/streamsql/streamsql/parser"
)

var goodCommands = map[string]command{
	"SELECT 1;":                           execute{"SELECT 1;"},
	"show /* all */ Tables ;":             showEntries{"tables", []catalog.Kind{catalog.Table}},
	`DESC "a ""b""";`:                     describe{subject{name: `a "b"`}},
	"DESCRIBE 'a.csv';":                   describe{subject{file: "'a.csv'"}},
	"STOP QUERY 12;":                      stop{12},
	"SUMMARIZE 'a.csv';":                  summary{subject{file: "'a.csv'"}},
	"STOP ALL;":                           stop{},
	"EXPLAIN ANALYZE 2;":                  explain{subject{query: 2}, true, planview.Text},
	"EXPLAIN (SELECT 1);":                 explain{subject{sql: "(SELECT 1);"}, false, planview.Text},
	"EXPLAIN (analyze, format json) x y;": explain{subject{sql: "x y;"}, true, planview.JSON},
	`\i  my file#1.sql;`:                  include{"my file#1.sql"},
	`\i 'it''s '`:                         include{"it's "},
	`\rows 7`:                             setRows{7},
	`\plot bar 3`:                         watch{asBars, subject{query: 3}},
	`\watch`:                              watch{},
}

var badCommands = map[string]string{
	"SHOW QUERYS;":                    "did you mean QUERIES?",
	"SHOW TABLES now;":                "1:13: expected nothing more",
	"STOP;":                           "expected the number of a query",
	"STOP 0;":                         "expected the number of a query",
	"STOP 99999999999999999999;":      "expected the number of a query",
	"DESCRIBE;":                       "expected a name or a query",
	"EXPLAIN (FORMAT XML) SELECT 1;":  "expected TEXT, MERMAID or JSON",
	"EXPLAIN (FORMAT JSON SELECT 1;":  "expected ')'",
	"EXPLAIN FORMAT JSON SELECT 1;":   "the format goes in parentheses",
	`\i`:                              "expected the path of a script",
	`\rows -1`:                        "expected the number of rows",
	`\dt`:                             `did you mean \d?`,
	`\l`:                              `\help lists the commands`,
	`\plt`:                            `did you mean \plot?`,
	`\` + "\x1b[2J" + `is no command`: `there is no command \\x1b`,
}

func TestCommands(t *testing.T) {
	for text, want := range goodCommands {
		if got, err := parseCommand(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %#v and %v, want %#v", text, got, err, want)
		}
	}
	for text, want := range badCommands {
		if _, err := parseCommand(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives the error %v, want %s", text, err, want)
		}
	}
}

// FuzzInput checks that nothing typed makes the shell's own parsing panic, and that it divides
// a valid script where the parser does.
func FuzzInput(f *testing.F) {
	for text := range goodCommands {
		f.Add(text)
	}
	for text := range badCommands {
		f.Add(text)
	}
	f.Add("AGGREGATE a(x INT) : INT { ITERATE: { INSERT INTO RETURN VALUES (x); } } /* ; */ SELECT ';'\n# ;\nORDER BY 1 DESC, a")
	f.Fuzz(func(t *testing.T, text string) {
		columns := []catalog.Column{{Name: "a"}}
		orderOf(text, columns)
		if typed, _ := (completer{entries: []catalog.Entry{{Name: "s", Kind: catalog.Stream, Columns: columns}}}).choices(strings.ReplaceAll(text, "/", ""), ""); len(typed) > len(text) {
			t.Errorf("completion would replace %q", typed)
		}
		finished, _ := gather(text + "\n;")
		for _, each := range append(finished, text) {
			parsed, err := parseCommand(each)
			if (parsed == nil) == (err == nil) || err != nil && strings.Contains(err.Error(), "\x1b") {
				t.Errorf("%q gives %#v and %v", each, parsed, err)
			}
		}
		if statements, err := parser.Parse(parser.Script{Text: text}, parser.Limits{}); err == nil && len(statements) != len(finished) {
			t.Errorf("the parser finds %d statements, and the shell %q", len(statements), finished)
		}
	})
}
