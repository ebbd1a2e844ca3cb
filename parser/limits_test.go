package parser

import (
	"strings"
	"testing"
)

func wantError(t *testing.T, script string, limits Limits, phrases ...string) {
	t.Helper()
	_, err := Parse(Script{Name: "q.sql", Text: script}, limits)
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%.60s: got %v, want an error with %q", script, err, phrase)
		}
	}
}

func TestScriptSizeLimit(t *testing.T) {
	wantError(t, strings.Repeat(" ", 16<<20+1), Limits{}, "q.sql", "16 MiB", "--max-script-size")
	wantError(t, "SELECT 12", Limits{ScriptBytes: 8}, "8 bytes", "--max-script-size")
	if _, err := Parse(Script{Text: "SELECT 1"}, Limits{ScriptBytes: 8}); err != nil {
		t.Error(err)
	}
}

func TestNestingLimit(t *testing.T) {
	for _, c := range []struct{ start, open, middle, close string }{
		{"SELECT ", "(", "1", ")"},
		{"SELECT ", "NOT ", "a", ""},
		{"SELECT ", "- ", "a", ""},
		{"SELECT ", "f(", "1", ")"},
		{"SELECT ", "a IN (", "1", ")"},
		{"SELECT ", "CASE WHEN ", "a", " THEN 1 END"},
		{"SELECT ", "(SELECT ", "1", ")"},
		{"SELECT * FROM ", "(", "SELECT 1", ")"},
		{"DELETE FROM t WHERE ", "(", "a", ")"},
		{"", "(", "SELECT 1", ") UNION b"},
		{"", "WITH a AS (", "SELECT 1", ") SELECT 1"},
		{"", "AGGREGATE f() : INT {", "", "}"},
	} {
		script := func(depth int) string {
			return c.start + strings.Repeat(c.open, depth) + c.middle + strings.Repeat(c.close, depth)
		}
		mustParse(t, script(200))
		wantError(t, script(201), Limits{}, "limit of 200", "--max-nesting")
		wantError(t, script(300_000), Limits{}, "limit of 200")
		if _, err := Parse(Script{Text: script(300)}, Limits{Nesting: 300}); err != nil {
			t.Error(err)
		}
	}
	wantError(t, strings.Repeat("(", 30_000), Limits{Nesting: 1 << 30}, "more than 20000 deep")
}

func TestChains(t *testing.T) {
	for _, c := range []struct {
		start, link, end string
		deepens          bool
	}{
		{"SELECT a", " OR a = 1", "", false},
		{"DELETE FROM t WHERE a", " AND NOT a", "", false},
		{"SELECT a IN (1", ", -1", ")", false},
		{"INSERT INTO t VALUES (1)", ", (1, 'a', 2.5, NULL)", "", false},
		{"SELECT 1", " UNION ALL SELECT 1", "", false},
		{"SELECT 1", " + 1", "", true},
		{"SELECT a", "::INT", "", true},
		{"SELECT a", "->b", "", true},
		{"UPDATE t SET a", "->b", " = 1", true},
		{"SELECT * FROM t", " CROSS JOIN t", "", true},
		{"a", " UNION a EXCEPT a", "", true},
	} {
		mustParse(t, c.start+strings.Repeat(c.link, 9_900)+c.end)
		if long := c.start + strings.Repeat(c.link, 30_000) + c.end; c.deepens {
			wantError(t, long, Limits{}, "more than 20000 deep")
		} else {
			mustParse(t, long)
		}
	}
}

func TestHeightAddsUpAlongAPath(t *testing.T) {
	sum := strings.Repeat(" + 1", 12_000)
	mustParse(t, "SELECT (1"+sum+") * (1"+sum+"), 1"+sum+"; SELECT 1"+sum)
	wantError(t, "SELECT (1"+sum+")"+sum, Limits{}, "more than 20000 deep")
	wantError(t, "SELECT f((SELECT * FROM (SELECT 1"+sum+")))"+sum, Limits{}, "more than 20000 deep")
}

func TestLongLists(t *testing.T) {
	wantError(t, "SELECT 1"+strings.Repeat(",1", maxListItems), Limits{}, "limit of 100000 items")
	wantError(t, "STREAM s SOURCE 'a'"+strings.Repeat(" THEN 'a'", maxListItems), Limits{}, "limit of 100000 items")
	mustParse(t, "UPDATE t SET a = a IN (1"+strings.Repeat(",1", 2*maxListItems)+") WHERE b")
}
