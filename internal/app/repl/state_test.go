//go:build unix

package repl_test

import (
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
)

const createTotals = "CREATE MATERIALIZED VIEW totals AS SELECT item, sum(price) AS total FROM sale GROUP BY item;"

func wantMatch(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("got\n%s\nwant\n%s", got, pattern)
	}
}

func TestAStateFolderOutlastsEveryWayOfLeaving(t *testing.T) {
	t.Parallel()
	home := setup{folder: t.TempDir(), args: []string{"--state", "kept"}}
	s := home.start(t)
	s.enter(createSale, createTotals, "TABLE seen (price INT);", "INSERT INTO seen SELECT price FROM sale;", "SELECT item FROM sale;")
	for _, signal := range []os.Signal{nil, syscall.SIGTERM, syscall.SIGKILL} {
		s.enter("INSERT INTO sale VALUES ('lamp', 1);", "BEGIN;", "INSERT INTO sale VALUES ('lamp', 100);", "SELECT 7 AS n;")
		s.endsWith("7", "(1 row)", "sql>")
		wantMatch(t, home.pipe(t, "SELECT 1"), `kept.* in use(?s:.*)exit status 1$`)
		if signal == nil {
			s.enter(`\q`)
			s.matches("warning: the open transaction has been rolled back")
		} else if err := s.command.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		s.exitStatus()
		s = home.start(t)
		s.endsWith("'kept' has 1 stream, 1 materialized view, 1 table; queries running: 2.", "sql>")
	}
	s.enter("STOP ALL;", `\q`)
	s.matches(`STOP ALL;\nQuery 2 is stopped, after \d rows?.\nsql> \\q`)
	s.exitStatus()
	wantMatch(t, home.pipe(t, "INSERT INTO sale VALUES ('lamp', 1); SELECT total FROM totals; SELECT count(*) AS n FROM seen"), `^total\n4\nn\n3\n$`)
}

func TestAQueryThatCannotGoOn(t *testing.T) {
	t.Parallel()
	home := setup{folder: t.TempDir(), args: []string{"--state", "kept"}}
	if err := os.Mkdir(filepath.Join(home.folder, "out"), 0o700); err != nil {
		t.Fatal(err)
	}
	wantMatch(t, home.pipe(t, createSale+"STREAM copied TARGET 'out/a.csv' AS SELECT * FROM sale; INSERT INTO sale VALUES ('a', 1);"), `^$`)
	if err := os.RemoveAll(filepath.Join(home.folder, "out")); err != nil {
		t.Fatal(err)
	}
	wantMatch(t, home.pipe(t, ""), `a.csv(?s:.*)--skip-broken\nexit status 1$`)
	home.args = append(home.args, "--skip-broken")
	home.start(t).matches(`(?s)warning: .*a.csv.*'kept' has 2 streams; queries running: \d, failed: 1 \(see sys.queries\).\nsql>$`)
	wantMatch(t, setup{args: home.args[2:]}.pipe(t, ""), `add --state DIR(?s:.*)exit status 2$`)
}

func TestReplacingAndBackingUp(t *testing.T) {
	t.Parallel()
	home := setup{folder: t.TempDir(), args: []string{"--state", "kept"}, width: 100, height: 24}
	s := home.start(t)
	s.enter(createSale, createTotals, "STREAM dear AS SELECT * FROM sale WHERE price > 9;", "CREATE OR REPLACE STREAM dear AS SELECT * FROM sale;",
		"INSERT INTO sale VALUES ('a', 1);", "BACKUP TO 'copy';")
	s.endsWith("FROM sale;", "Query 2 runs in the background until STOP 2;", "sql> INSERT INTO sale VALUES ('a', 1);", "sql> BACKUP TO 'copy';", "sql>")
	s.enter("SELECT 7 AS n;")
	s.endsWith("(1 row)", "sql>")
	home.args[1] = "copy"
	wantMatch(t, home.pipe(t, "SELECT * FROM totals"), `^item,total\na,1\n$`)
}
