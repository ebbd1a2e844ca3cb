//go:build unix

package repl_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/streamsql/streamsql/internal/app/cli"
)

const (
	ctrlC, ctrlD, ctrlR = "\x03", "\x04", "\x12"
	up, left, deleteKey = "\x1b[A", "\x1b[D", "\x1b[3~"

	createSale  = "CREATE STREAM sale (item TEXT, price INT);"
	endlessBids = "STREAM bid (price INT) SOURCE 'nexmark:bid?events=100000000000';"
)

func start(t *testing.T) *shell {
	t.Helper()
	t.Parallel()
	return setup{}.start(t)
}

func TestLeaving(t *testing.T) {
	for name, keys := range map[string]string{"Ctrl-D": ctrlD, "q": "\\q\r", "exit": "exit\r", "in a body": "AGGREGATE a(x INT) : INT {\r\\q\r", "signal": ""} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.enter(createSale, "SELECT * FROM sale;")
			s.endsWith("STOP 1;", "sql>")
			want := 0
			if s.send(keys); keys == "" {
				want = 130
				if err := s.command.Process.Signal(syscall.SIGTERM); err != nil {
					t.Fatal(err)
				}
			}
			if got := s.exitStatus(); got != want || !strings.HasSuffix(s.raw, "\x1b[?2004l") {
				t.Errorf("got status %d, want %d and bracketed paste turned off:\n%q", got, want, s.raw)
			}
		})
	}
}

// This is the one test that runs a shell in its own process, so as to hold both ends of the terminal.
func TestTerminalIsLeftAsFound(t *testing.T) {
	t.Setenv("STREAMSQL_HISTORY", "")
	keyboard, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer keyboard.Close()
	defer terminal.Close()
	var stderr strings.Builder
	if status := cli.Main(t.Context(), nil, terminal, &stderr, &stderr); status != 2 || !strings.Contains(stderr.String(), "streamsql run") {
		t.Errorf("with output elsewhere, got status %d and %q", status, &stderr)
	}
	before, _ := term.GetState(int(terminal.Fd()))
	if _, err := keyboard.WriteString("\\q\n"); err != nil {
		t.Fatal(err)
	}
	status := cli.Main(t.Context(), nil, terminal, terminal, terminal)
	if after, _ := term.GetState(int(terminal.Fd())); status != 0 || *after != *before {
		t.Errorf("got status %d and the modes %v, want 0 and %v", status, after, before)
	}
}

func TestInterruptDropsTheStatement(t *testing.T) {
	s := start(t)
	s.send(deleteKey + "SELECT 'open\rstill")
	s.endsWith("sql> SELECT 'open", "..'> still")
	s.send(ctrlC + "SELECT 2 AS n;\r")
	s.endsWith("..'> still^C", "sql> SELECT 2 AS n;", "n", "-", "2", "(1 row)", "sql>")
}

func TestInterruptStopsOnlyTheForeground(t *testing.T) {
	s := start(t)
	s.enter(createSale, "SELECT item FROM sale;", endlessBids, `\rows 2`, "SELECT 7 AS n FROM bid; SELECT 'not run';", "SELECT 'typed ahead';")
	s.matches(`n\n-\n7\n7\n\d+ s: read [\d,]+ rows, gave [\d,]+ rows; Ctrl-C stops$`)
	s.send(ctrlC)
	s.matches(`7\n7\n\([\d,]+ rows so far, of which the first 2 are shown; \\rows N shows more\)\nInterrupted.\nsql>$`)
	s.enter("INSERT INTO sale VALUES ('lamp', 1);")
	s.endsWith("Interrupted.", "sql> INSERT INTO sale VALUES ('lamp', 1);", "[1] item", "[1] ----", "[1] lamp", "sql>")
}

const pastedScript = createSale + `
AGGREGATE record(price INT) : (old INT, new INT) {
	TABLE best(top INT) AS VALUES (price); -- it's the highest; so far }
	ITERATE: {
		INSERT INTO RETURN SELECT top, price FROM best WHERE price > top;
		UPDATE best SET top = price WHERE SQLCODE = 0;
	}
};
SELECT item, record(price) FROM sale GROUP BY item;
INSERT INTO sale VALUES ('a;	b', 20), ('desk', 150), ('a;	b', 25);
`

func TestPasting(t *testing.T) {
	for name, keys := range map[string]string{
		"bracketed": "\x1b[200~" + strings.ReplaceAll(pastedScript, "\n", "\r") + "\x1b[201~\r",
		"plain":     strings.ReplaceAll(pastedScript, "\n", "\r\n"),
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.send(keys)
			s.endsWith("[1] item   old  new", "[1] -----  ---  ---", `[1] a;\tb   20   25`, "sql>")
		})
	}
}

func TestEveryStatementPrintsItsRowsBeforeTheNextPrompt(t *testing.T) {
	s := start(t)
	s.enter(createSale, "SELECT price FROM sale;")
	var want []string
	for price := range 60 {
		insert := fmt.Sprintf("INSERT INTO sale VALUES ('', %d);", price)
		s.enter(insert)
		want = append(want, "sql> "+insert, "[1] price", "[1] -----", fmt.Sprintf("[1] %5d", price))
	}
	s.endsWith(append(want, "sql>")...)
	s.enter(`\rows 1`, "INSERT INTO sale VALUES ('', 1), ('', 2), ('', 3);")
	s.endsWith("[1]     1", `[1] … and 2 more rows; \watch 1 shows the latest`, "sql>")
}

func TestWaitingIsSaidOnce(t *testing.T) {
	s := start(t)
	s.enter("STREAM s (at TIMESTAMP) ORDER BY at;", "SELECT count(*) AS n FROM s [TUMBLE 1 HOUR];", "INSERT INTO s VALUES ('2026-01-01 10:05:00');")
	advance := s.matches(`\[1\] waits for a later row, or for (ADVANCE.*;)\nsql>$`)[0]
	s.enter("INSERT INTO s VALUES ('2026-01-01 10:06:00');", advance)
	s.endsWith("10:06:00');", "sql> ADVANCE s TO '2026-01-01T11:00:00Z';", "[1] n", "[1] -", "[1] 2", "sql>")
}

func TestTheExampleInTheHelpRuns(t *testing.T) {
	s := start(t)
	s.enter("help")
	s.enter(strings.Split(s.matches(`(?s)or these:\n(.*)\nsql>$`)[0], "\n")...)
	s.endsWith("[1] lamp          45", "sql>")
}

func TestLookingAtWhatRuns(t *testing.T) {
	s := start(t)
	s.enter("STREAM s (t INT, d DECIMAL(5, 2)) ORDER BY t;", "AGGREGATE same(x INT) : (y INT) { INITIALIZE: { INSERT INTO RETURN VALUES (x); } }",
		"SELECT count(*) n -- each ten", "FROM s [TUMBLE 10];", "INSERT INTO s VALUES (1, 1), (12, 2);")
	for _, step := range [][2]string{
		{"SHOW QUERIES;", `query +rows +state +progress +due +text\n.*\n +1 +1 +[\d.]+ \w+ +12 +20 +SELECT count\(\*\) n FROM s \[TUMBLE 10\]`},
		{"SHOW AGGREGATES;", `-\nsame +aggregate +y`},
		{"SHOW STREAMS;", `-\ns +stream +t, d`},
		{"SHOW TABLES;", `There are no tables.`},
		{"DESCRIBE SELECT d FROM s;", `\nd +DECIMAL\(5, 2\)`},
		{"EXPLAIN 1;", `\n +Scan s \(\)  -- shared with the one above`},
		{"EXPLAIN ANALYZE 1;", `\n +2 .* Scan s \(\)\n.*Ticks.*\n.*`},
		{"EXPLAIN ANALYZE (FORMAT JSON) 1;", `"rows": 2(?s:.*)\n}`},
		{"EXPLAIN ANALYZE SELECT t FROM s;", `then type EXPLAIN ANALYZE 2;`},
		{"STOP ALL; SHOW QUERIES;", `Query 1 is stopped, after 1 row.\nQuery 2 is stopped, after 0 rows.\nNo query is running.`},
	} {
		s.enter(step[0])
		s.matches(step[1] + `\nsql>$`)
	}
}

// listen starts a query on a TCP source of the shell's, and connects to it.
func (s *shell) listen(query string) net.Conn {
	s.t.Helper()
	s.enter("STREAM r (n INT) SOURCE 'tcp://127.0.0.1:0' WITH (header = false, delimiter = ',');", query)
	connection, err := net.Dial("tcp", s.matches(`(?s)\nlistening on tcp://(\S+).*\nsql>$`)[0])
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { connection.Close() })
	return connection
}

func TestLiveRowsLeaveTheTypedLineAlone(t *testing.T) {
	s := start(t)
	connection := s.listen("SELECT n FROM r;")
	long := "SELECT '日本語" + strings.Repeat("x", 70) + "' <> '' AS n;"
	s.send(long + strings.Repeat(left, 40))
	s.endsWith("xxxx' <> '' AS n;")
	fmt.Fprintln(connection, 1)
	s.matches(`\[1\] 1\nsql> SELECT`)
	fmt.Fprintln(connection, 2)
	s.matches(`STOP 1;\n\[1\] n\n\[1\] -\n\[1\] 1\n\[1\] 2\nsql> SELECT '日本語x+\nx+' <> '' AS n;$`)
	s.send("y\r")
	s.endsWith("[1] 2", "sql> "+long[:len(long)-40]+"y"+long[len(long)-40:], "n", "----", "true", "(1 row)", "sql>")
}

func TestFloodLeavesThePromptUsable(t *testing.T) {
	s := start(t)
	connection := s.listen("SELECT n FROM r;")
	go func() {
		rows := []byte(strings.Repeat("5\n", 1000))
		for err := error(nil); err == nil; {
			_, err = connection.Write(rows)
		}
	}()
	const counter = `\[1\] [\d,]+ more rows, too fast to show; try \\watch 1 or STOP 1;\nsql>$`
	s.matches(counter)
	s.enter("SELECT 42 AS n;")
	s.matches(`42\n\(1 row\)\n` + counter)
	s.enter(`\watch 1`)
	s.matches(`5\n── the last 12 of [\d,]+ rows; Ctrl-C closes ─+\nsql>$`)
	s.enter("STOP 1;")
	s.matches(`Query 1 is stopped, after [\d,]+ rows.\nsql>$`)
	if len(s.lines) > 500 {
		t.Errorf("the flood printed %d lines", len(s.lines))
	}
}

func TestWatchUpdatesInPlace(t *testing.T) {
	s := start(t)
	s.enter(createSale, `\watch SELECT item, sum(price) AS total FROM sale`, "GROUP BY item ORDER BY total DESC LIMIT 2;")
	s.enter("INSERT INTO sale VALUES ('a', 9), ('b', 10);")
	s.matches(`\nb +10\na +9\n── 2 rows; Ctrl-C closes ─+\nsql>$`)
	s.enter("INSERT INTO sale VALUES ('a', 2), ('c', 50);")
	s.matches(`\('b', 10\);\nsql> INSERT.*\n── \[1\] SELECT .*\nitem  total\n.*\nc +50\na +11\n── 2 rows.*\nsql>$`)

	s.enter(`\plot`)
	s.matches(`c  50  █{72}\na  11  █{15}▉\n── total, 2 bars.*\nsql>$`)
	s.width = 107
	if err := pty.Setsize(s.terminal, &pty.Winsize{Cols: 108, Rows: 24}); err != nil {
		t.Fatal(err)
	}
	s.matches(`plot\n── \[1\].*\nc  50  █{100}\na  11  █{22}\n── total, 2 bars.*\nsql>$`)
	s.send(ctrlC)
	s.matches(`plot\nc  50  █+\na  11  █+\n\(total, 2 bars\)\nQuery 1 is stopped, after \d+ rows.\nsql>$`)
}

func TestClosingThePanelOfAnEarlierQueryLeavesItRunning(t *testing.T) {
	s := start(t)
	s.enter(createSale, "SELECT price FROM sale;", "INSERT INTO sale VALUES ('a', 1);", `\watch`, "INSERT INTO sale VALUES ('a', 2);")
	s.matches(`\n +1\n +2\n── 2 rows.*\nsql>$`)
	s.send(ctrlC)
	s.enter("INSERT INTO sale VALUES ('a', 3);")
	s.endsWith("(2 rows)", "Query 1 runs in the background until STOP 1;", "sql> INSERT INTO sale VALUES ('a', 3);", "[1] price", "[1] -----", "[1]     3", "sql>")
}

func TestPanelSaysWhatItWaitsFor(t *testing.T) {
	s := start(t)
	s.enter("STREAM s (t INT) ORDER BY t;", `\watch SELECT count(*) FROM s;`, "INSERT INTO s VALUES (3);", "INSERT INTO s VALUES (8);")
	s.matches(`\(8\);\n── \[1\].*\n.*\n.*\n +1\n── 1 row; Ctrl-C closes; more when time passes 8 ─+\nsql>$`)
}

func TestCompletionAtThePrompt(t *testing.T) {
	s := start(t)
	s.enter("STREAM sale (price INT, prize TEXT);")
	for _, step := range [][2]string{{"sel", "select"}, {"p", "select pri"}, {"", "price  prize\nsql> select pri"}, {"z", "select prize"}, {" FR", "FROM"}, {"", "select prize FROM sale"}} {
		s.send(step[0] + "\t")
		s.endsWith(step[1])
	}
}

func TestHistory(t *testing.T) {
	t.Parallel()
	home := setup{folder: t.TempDir()}
	s := home.start(t)
	s.enter("SELECT 1 AS first; -- a comment", "SELECT -- another", "  2 AS n;", `\q`)
	s.exitStatus()
	if info, err := os.Stat(filepath.Join(home.folder, ".streamsql_history")); err != nil || info.Mode() != 0o600 {
		t.Fatalf("got %v and %v, want a file that only its owner can read", info, err)
	}
	s = home.start(t)
	s.send(up + up)
	s.endsWith("sql> SELECT -- another", "...>   2 AS n;")
	s.send("\r")
	s.endsWith("2", "(1 row)", "sql>")
	s.send(ctrlR + "FIRST")
	s.endsWith("(search 'FIRST') SELECT 1 AS first; -- a comment")
	s.send("\r")
	s.endsWith("    1", "(1 row)", "sql>")
}

func TestSecretsAreNeitherShownAgainNorSaved(t *testing.T) {
	t.Parallel()
	home := setup{folder: t.TempDir(), width: 200, height: 80}
	s := home.start(t)
	s.enter(
		"CREATE STREAM far (n INT) SOURCE 'ftp://ann:hunter2@127.0.0.1/a.csv' WITH (", "  password = 'hunter2');",
		"DESCRIBE far;", "SELECT * FROM far;", "CREATE STREAM near (url TEXT);",
		"SELECT * FROM near WHERE url <> 'ftp://ann:hunter2@h' AND url <> 'https://h/?page=2';", "SHOW QUERIES;", "DESCRIBE 1;", "EXPLAIN 1;", "SELECT 7 AS done;",
	)
	s.endsWith("   7", "(1 row)", "sql>")
	for line := range strings.Lines(s.text()) {
		if typed := strings.HasPrefix(line, "sql>") || strings.HasPrefix(line, "...>"); !typed && strings.Contains(line, "hunter2") {
			t.Errorf("the shell showed %s", line)
		}
	}
	if count := strings.Count(s.text(), "ftp://…@"); count < 6 {
		t.Errorf("a URI is shown %d times in\n%s", count, s.text())
	}
	s.enter(`\q`)
	s.exitStatus()
	saved, err := os.ReadFile(filepath.Join(home.folder, ".streamsql_history"))
	if text := string(saved); err != nil || strings.Contains(text, "hunter2") || !strings.Contains(text, "password = '…'") || !strings.Contains(text, "?page=2") {
		t.Errorf("the history is %s; %v", saved, err)
	}
}

func TestHistoryThatCannotBeSaved(t *testing.T) {
	t.Parallel()
	s := setup{env: []string{"STREAMSQL_HISTORY=missing/history"}}.start(t)
	s.send("SELECT 1;\r" + up)
	s.matches(`(?s)warning: the history will not be saved.*sql> SELECT 1;\n1\n-\n1\n\(1 row\)\nsql> SELECT 1;$`)
}

func TestPlainTerminals(t *testing.T) {
	for setting, forbidden := range map[string]string{"NO_COLOR=1": `\x1b\[[0-9;]*m`, "TERM=dumb": `\x1b|█`} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			s := setup{env: []string{setting}}.start(t)
			s.enter("SELEC;", createSale, `\plot SELECT * FROM sale;`, "INSERT INTO sale VALUES ('a', 9);")
			s.send("ac" + left + "b")
			s.matches(`a  9  (#+|█+)\n.*1 bar.*\nsql> abc$`)
			if found := regexp.MustCompile(forbidden).FindString(s.raw); found != "" {
				t.Errorf("the shell sent %q", found)
			}
		})
	}
}

func TestNarrowTerminal(t *testing.T) {
	t.Parallel()
	s := setup{width: 24, height: 6}.start(t)
	s.enter("SELECT '" + strings.Repeat("x", 50) + "' AS a, 12345 AS b, 1234567 AS c;")
	s.endsWith("a                   b …", "--------------  ----- …", "xxxxxxxxxxxxx…  12345 …", `(1 row; \x shows whole`, "values)", "sql>")
	s.enter("SELECT 1, 2, 3, 4, 5, 6, 7, 8, 9, oops, 10, 11;")
	s.endsWith("…, 6, 7, 8, 9, oops, 1…", "               ^", "sql>")
	tall := "SELECT 1" + strings.Repeat(" + 1", 60) + " AS n;"
	s.send(tall)
	s.endsWith("AS n;")
	s.send("\r")
	s.endsWith("^", "sql> "+tall, " n", "--", "61", "(1 row)", "sql>")
}

// The screen reports any control character that reaches it.
func TestTextStaysText(t *testing.T) {
	t.Parallel()
	const bell = "\a\x1b]0;x\u009b"
	s := setup{files: map[string]string{"odd.csv": "name,n\n" + bell + ",1\n", "f" + bell: "", "fg": ""}}.start(t)
	s.send("\x1b[200~TABLE \"t" + bell + "\" (\"c" + bell + "\" INT);\x1b[201~\r")
	s.enter("SHOW TABLES;", "SELECT * FROM 'odd.csv';", `\plot`, `\x`, "SELECT * FROM 'odd.csv';", "SELECT CAST(name AS INT) FROM 'odd.csv';")
	s.send(`\i f` + "\t")
	s.endsWith(`f\a\x1b]0;x\u009b  fg`, `sql> \i f`)
	if got := strings.Count(s.text(), `\a\x1b]0;x\u009b`); got != 10 {
		t.Errorf("the text is shown %d times, want 10:\n%s", got, s.text())
	}
}

func TestErrorsLeaveTheShellRunning(t *testing.T) {
	t.Parallel()
	s := setup{files: map[string]string{"bad.sql": "SELECT 1;\nSELECT nope;\n", "n.csv": "n\n1\nx\n"}, args: []string{"--max-nesting", "3"}}.start(t)
	for _, step := range [][2]string{
		{`\i bad.sql`, `error: bad.sql:2:8: unknown column nope\n  SELECT nope;\n {9}\^`},
		{`\i none.sql`, `error: cannot read the script 'none.sql'.*`},
		{`\watch`, `error: there is no query yet to show\nhint: .*`},
		{`\watch DROP t;`, `error: expected a query.*\n.*\n.*`},
		{`\plot SELECT 'a';`, `error: the query has no column of numbers to plot\nhint: .*`},
		{`STOP 9;`, `error: no query 9 is running\nhint: .*`},
		{`SELECT ((((1))));`, `error: (?s:.*)max-nesting`},
		{`STREAM n (n INT) SOURCE 'n.csv'; SELECT n FROM n;`, `1\n\(1 row so far\)\nerror: n.csv:3: (?s:.*)`},
		{`DESCRIBE m;`, `error: nothing is named m`},
		{`STREAM k (n INT) SOURCE '-'; SELECT n FROM k;`, `has failed.*\nerror: .*keyboard(?s:.*)`},
	} {
		s.enter(step[0])
		s.matches(step[1] + `\nsql>$`)
	}
}
