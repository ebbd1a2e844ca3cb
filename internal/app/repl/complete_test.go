package repl

import (
	"os"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/catalog"
)

func TestChoices(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("data/old", 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile("data/it's.csv", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	c := completer{queries: []string{"4"}, entries: []catalog.Entry{
		{Name: "sale", Kind: catalog.Stream, Columns: []catalog.Column{{Name: "Price"}, {Name: "unit cost"}, {Name: "from"}}},
		{Name: "shop", Kind: catalog.Table, Columns: []catalog.Column{{Name: "prize"}}},
		{Name: "spread", Kind: catalog.Aggregate},
		{Name: "totals", Kind: catalog.MaterializedView, Columns: []catalog.Column{{Name: "total"}}},
	}}
	for text, want := range map[string]string{
		"sel|":                            "select ",
		"SELECT 1; SHOW T|":               "TABLES ",
		"SUBSCRIBE t|":                    "totals",
		"SELECT | FROM totals":            "total",
		"DROP MATERIALIZED VIEW |":        "totals",
		"ALTER STREAM |":                  "sale",
		"SELECT * FROM sys.q|":            "queries",
		"SELECT sil| FROM sys.partitions": "silence",
		"STOP |":                          "4,ALL ",
		`\w|`:                             `\watch `,
		`\watch sa|`:                      "sale",
		"SELECT * FROM\ns|":               "sale,shop",
		"DESCRIBE s|":                     "sale,shop,spread",
		"ADVANCE |":                       "TO ,sale",
		"SELECT spr|":                     "spread",
		"SELECT pric|":                    "Price",
		"SELECT | FROM shop":              "prize",
		"SELECT shop.| FROM sale":         "prize",
		"SELECT s.| FROM sale s":          `"from","unit cost",Price`,
		`SELECT "un| FROM sale`:           `"unit cost"`,
		"SELECT * FROM sale [tum|":        "tumble ",
		"EXPLAIN (FORMAT m|":              "mermaid ",
		"SELECT * FROM 'data/|":           "it''s.csv',old/",
		`\i data/i|`:                      "it's.csv",
		"SELECT * FROM 'none/at/all|":     "",
	} {
		before, after, _ := strings.Cut(text, "|")
		if _, got := c.choices(before, after); strings.Join(got, ",") != want {
			t.Errorf("%s gives %q, want %s", text, got, want)
		}
	}
}
