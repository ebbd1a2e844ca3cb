//go:build unix

package repl_test

import (
	"bufio"
	"context"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/server"
	"github.com/streamsql/streamsql/internal/app/server/port"
	"github.com/streamsql/streamsql/internal/app/server/web"
)

const password = "hunter2/#"

var withPassword = []string{"STREAMSQL_PASSWORD=" + password}

// served is a server in the test's own process.
type served struct {
	urls map[string]string // by protocol
	stop func()
}

func serve(t *testing.T, adjust func(*server.Config)) served {
	t.Helper()
	log, logged := io.Pipe()
	config := server.Config{
		Options:  streamsql.Options{State: t.TempDir(), LiveInserts: true, RejectsFolder: ".", Warn: func(string) {}},
		Postgres: "127.0.0.1:0", HTTP: "127.0.0.1:0", Password: password, ReaderPassword: "peek", Limits: port.DefaultLimits, MaxBody: web.DefaultMaxBody, Log: logged,
	}
	if adjust != nil {
		adjust(&config)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { logged.CloseWithError(server.Run(ctx, config)) })
	s := served{map[string]string{}, func() { cancel(); running.Wait() }}
	t.Cleanup(s.stop)
	lines := bufio.NewScanner(log)
	for _, protocol := range []string{"postgres", "http"} {
		if !lines.Scan() {
			t.Fatal(lines.Err())
		}
		s.urls[protocol] = strings.TrimPrefix(lines.Text(), "listening on ")
	}
	return s
}

func onEachProtocol(t *testing.T, test func(t *testing.T, protocol string)) {
	for _, protocol := range []string{"postgres", "http"} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			test(t, protocol)
		})
	}
}

func (s served) home(protocol string) setup {
	return setup{args: []string{s.urls[protocol]}, env: withPassword, width: 120, height: 40}
}

func onEachBackend(t *testing.T, test func(*testing.T, setup)) {
	onEachProtocol(t, func(t *testing.T, protocol string) { test(t, serve(t, nil).home(protocol)) })
	t.Run("state", func(t *testing.T) {
		t.Parallel()
		test(t, setup{folder: t.TempDir(), args: []string{"--state", "kept"}, width: 120, height: 40})
	})
}

// steps types each line, and waits for a pattern before the prompt.
func (s *shell) steps(steps ...[2]string) {
	s.t.Helper()
	for _, step := range steps {
		s.enter(step[0])
		s.matches(step[1] + `\nsql>$`)
	}
}

func TestEveryBackendHasTheSameShell(t *testing.T) {
	test := func(t *testing.T, home setup) {
		home.files = map[string]string{"two.sql": "BEGIN;\nINSERT INTO sale VALUES (4, 'c', 1);\nCOMMIT;\n\nSELECT\n  nope"}
		s := home.start(t)
		s.enter("CREATE STREAM sale (at INT, item TEXT, price DECIMAL(5, 2)) ORDER BY at RETAIN 100;", createTotals, "INSERT INTO sale VALUES (1, 'a', 2);")
		s.steps(
			[2]string{"SELECT * FROM totals;", `\nitem  total\n----  -----\na      2.00\n\(1 row\)`},
			[2]string{"SELECT 'é', totl FROM totals;", `\nerror: unknown column totl\n  SELECT 'é', totl FROM totals;\n {14}\^\nhint: did you mean total\?`},
			[2]string{"SHOW VIEWS;", `-\ntotals  materialized view  item, total`},
			[2]string{"SHOW QUERIES;", `-\n +\d+ +1 .* CREATE MATERIALIZED VIEW totals.*`},
			[2]string{"DESCRIBE public.sale;", `\nat +INT, the time\nitem +TEXT\nprice +DECIMAL\(5, 2\)\n\nCREATE STREAM sale .* RETAIN 100`},
			[2]string{"DESCRIBE SELECT price, ARRAY[at] AS a FROM sale;", `-\nprice +DECIMAL\(5, 2\)\na +ARRAY<INT>`},
			[2]string{"DESCRIBE sys.rejects;", `\nraw +TEXT`},
			[2]string{"SUMMARIZE sale;", `\nprice .* 2.00 +2.00 +2\n\(1 row\)`},
			[2]string{"SUBSCRIBE totals;", `\] \+ +a +2.00`},
			[2]string{"BEGIN; INSERT INTO sale VALUES (2, 'a', 50); ROLLBACK; BEGIN; INSERT INTO sale VALUES (2, 'a', 1); SELECT total FROM totals;", `\n 2.00\n\(1 row\)`},
			[2]string{"COMMIT;", `\] - +a +2.00\n\[\d+\] \+ +a +3.00`},
		)
		s.send(ctrlC)
		s.matches(`\nQuery \d+ is stopped, after 3 rows.\nsql>$`)
		s.enter(`\watch totals`, "INSERT INTO sale VALUES (3, 'b', 9);")
		s.matches(`\] SELECT \* FROM totals ─+\n.*\n.*\na +3.00\nb +9.00\n── 2 rows.*\nsql>$`)
		s.send(ctrlC + "SELECT tot\t")
		s.endsWith("sql> SELECT total")
		s.send(ctrlC)
		s.steps(
			[2]string{"BEGIN; INSERT INTO sale VALUES (4, 'x', 1); DROP STREAM sale;", `error: this cannot be undone.*\n  DROP STREAM sale;?\n  \^\nhint: .*`},
			[2]string{"SELECT 1;", `error: the transaction has failed.*\nhint: .*`},
			[2]string{"COMMIT;", `The transaction had failed, so it has been rolled back.`},
			[2]string{`\i two.sql`, `error: two.sql:6:3: unknown column nope\n    nope\n    \^`},
			[2]string{"ALTER STREAM sale ADD COLUMN n INT; STOP ALL; SELECT count(*) AS c, max(item) AS i, max(n) AS n FROM sale;", `\n4  c  NULL\n\(1 row\)`},
			[2]string{"SELECT name, status FROM sys.queries WHERE name = 'totals';", `\ntotals  running\n\(1 row\)`},
			[2]string{"SELECT chr(27) || '[2J' AS \"a\tb\";", `\n\\x1b\[2J\n\(1 row\)`},
			[2]string{"DROP STREAM sale CASCADE; SHOW MATERIALIZED VIEWS;", `CASCADE; SHOW MATERIALIZED VIEWS;\nThere are no materialized views.`},
		)
	}
	onEachBackend(t, test)
	t.Run("memory", func(t *testing.T) { test(t, setup{width: 120, height: 40}) })
}

func TestPipedInput(t *testing.T) {
	const values = `SELECT true, TIMESTAMP '2026-01-01 10:00:00.5', DATE '2026-01-02', INTERVAL '-90' MINUTE, INTERVAL '14' MONTH, INTERVAL '3' DAY, 1e20, 1.50,
		'Infinity'::DOUBLE, NULL, '', 'a,"b"', ARRAY['a "b"', NULL, '1', 'NULL', '<'], ARRAY[1.5], ARRAY[true], ARRAY[TIMESTAMP '2026-01-01 10:00:00'], ARRAY[ARRAY[1]],
		'"a"'::JSON, '{"a": 1}'::JSON, 1 AS same, 2 AS same;`
	onEachBackend(t, func(t *testing.T, home setup) {
		if got, want := home.pipe(t, values), (setup{}).pipe(t, values); got != want || strings.Contains(got, "exit status") {
			t.Errorf("got\n%s\nand from run\n%s", got, want)
		}
		for _, c := range [][2]string{
			{createSale + createTotals + "\r\nINSERT INTO sale VALUES ('a\r\nb', 1); SELECT * FROM totals -- the end", "^item,total\n\"a\r\nb\",1\n$"},
			{"SHOW STREAMS;\n\\d totals\n\\q\nSELECT 1;", `^name,kind,columns\nsale,stream,"item, price"\ncolumn,type\nitem,TEXT\ntotal,INT\n$`},
			{"SELECT 1 AS n;\nSELECT\n nope;\nSELECT 2;", `^n\n1\nstdin:3:2: unknown column nope\n   nope;\n   \^\nexit status 1$`},
			{"SELECT * FROM sale", `never end(?s:.*)SUBSCRIBE.*\nexit status 1$`},
			{"COPY sale FROM STDIN;", `(?s:.*)exit status 1$`},
			{"SELECT 'stdin' AS a; SELECT 2 AS b", `^a\nstdin\n(?s:.*)b\n2\n$`},
			{"SELECT 'open", `^stdin:1:8: (?s:.*)exit status 1$`},
			{`\watch totals`, `only for the shell on a terminal(?s:.*)exit status 1$`},
			{"BEGIN; INSERT INTO sale VALUES ('c', 1);", `ends inside a transaction(?s:.*)exit status 1$`},
			{"SELECT '" + strings.Repeat("x\n", 9<<20), `larger than the limit of 16 MiB(?s:.*)exit status 1$`},
			{"SELECT count(*) AS n FROM totals", `^n\n1\n$`},
		} {
			wantMatch(t, home.pipe(t, c[0]), c[1])
		}

		command := home.command(t)
		command.Stdin = strings.NewReader("SUBSCRIBE SELECT sum(total) AS n FROM totals")
		output, _ := command.StdoutPipe()
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		const want = "_op,n\n+,1\n"
		got := make([]byte, len(want))
		_, _ = io.ReadFull(output, got)
		_ = command.Process.Signal(syscall.SIGTERM)
		if _ = command.Wait(); string(got) != want || command.ProcessState.ExitCode() != 130 {
			t.Errorf("a subscription gives %q and %v", got, command.ProcessState)
		}
	})
}

func TestInterruptCancelsOnTheServer(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, protocol string) {
		started := make(chan struct{})
		begin := sync.OnceFunc(func() { close(started) })
		server := serve(t, func(c *server.Config) {
			c.Options.Functions = []streamsql.Function{streamsql.Scalar("note", func(n int64) int64 { begin(); return n })}
		})
		s := server.home(protocol).start(t)
		// Until it ends, this keeps any other statement from the table.
		s.enter("TABLE t (n INT);", "INSERT INTO t SELECT max(note(n)) FROM generate_series(1, 1000000000000) AS g (n);")
		<-started
		s.send(ctrlC)
		s.endsWith("Interrupted.", "sql>")
		s.steps([2]string{"INSERT INTO t VALUES (5); SELECT n FROM t;", `-\n5\n\(1 row\)`})
	})
}

func TestLoggingIn(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, protocol string) {
		url := serve(t, nil).urls[protocol]
		as := func(user string) []string { return []string{strings.Replace(url, "//", "//"+user+"@", 1)} }
		for _, c := range []struct {
			setup
			want string
		}{
			{setup{args: as("streamsql:hunter2%2F%23"), env: []string{"STREAMSQL_PASSWORD=other"}}, `^n\n1\n$`},
			{setup{args: as("reader"), env: append([]string{"STREAMSQL_READER_PASSWORD=peek"}, withPassword...)}, `^n\n1\n.*can only read(?s:.*)status 1$`},
			{setup{args: as("reader"), env: withPassword}, `needs a password\nhint: set STREAMSQL_READER_PASSWORD\nexit status 1$`},
			{setup{args: as("streamsql:hunter2")}, `does not take this password for the user streamsql(?s:.*)status 1$`},
			{setup{args: as("streamsql:" + password)}, `cannot read the server's URL(?s:.*)status 2$`},
			{setup{args: append(as("streamsql:hunter2"), "--state", "kept")}, `only for a local shell(?s:.*)status 2$`},
		} {
			got := c.pipe(t, "SELECT 1 AS n; CREATE TABLE IF NOT EXISTS t (n INT);")
			if wantMatch(t, got, c.want); strings.Contains(got, "hunter2") {
				t.Errorf("the password is in %s", got)
			}
		}

		home := setup{folder: t.TempDir(), args: []string{url}, prompt: url + ":"}
		s := home.start(t)
		if s.send(ctrlC); s.exitStatus() != 1 {
			t.Errorf("Ctrl-C at the prompt gives\n%s", s.text())
		}
		s = home.start(t)
		s.enter(password)
		s.endsWith("sql>")
		s.steps([2]string{"EXPLAIN SELECT 1;", `only a local shell can EXPLAIN(?s:.*)`})
		s.enter(`\q`)
		s.exitStatus()
		if saved, err := os.ReadFile(filepath.Join(home.folder, ".streamsql_history")); err != nil || strings.Contains(s.raw+string(saved), "hunter2") {
			t.Errorf("got the screen %q, the history %q and %v", s.raw, saved, err)
		}
	})
}

func TestTLS(t *testing.T) {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "both.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(path, both, 0o600); err != nil {
		t.Fatal(err)
	}
	urls := serve(t, func(c *server.Config) { c.CertFile, c.KeyFile = path, path }).urls
	const works, isUntrusted = `^n\n1\n$`, `unknown authority\nhint: .*sslrootcert.*\nexit status 1$`
	for url, want := range map[string]string{
		urls["postgres"]: works, urls["postgres"] + "?sslrootcert=" + path: works, urls["postgres"] + "?sslmode=verify-full": isUntrusted,
		urls["http"]: isUntrusted, urls["http"] + "?sslrootcert=" + path: works,
	} {
		wantMatch(t, setup{args: []string{url}, env: withPassword}.pipe(t, "SELECT 1 AS n"), want)
	}
}

func TestAServerThatGoesAndComesBack(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, protocol string) {
		var config server.Config
		first := serve(t, func(c *server.Config) { config = *c })
		s := first.home(protocol).start(t)
		s.enter(createSale, createTotals, "INSERT INTO sale VALUES ('a', 1);")
		s.steps([2]string{"SUBSCRIBE totals;", `\+ +a +1`})
		first.stop()
		s.matches(`Query \d+ has failed, after 1 row.\nerror: .*server.*\nsql>$`)
		s.steps([2]string{"SELECT 1;", `SELECT 1;\nerror: (cannot connect|the connection to|the server is)(?s:.*)`})
		wantMatch(t, first.home(protocol).pipe(t, "SELECT 1"), `^cannot connect to .*refused\nhint: .*\nexit status 1$`)

		serve(t, func(c *server.Config) {
			_, address, _ := strings.Cut(first.urls[protocol], "//")
			if c.Options = config.Options; protocol == "http" {
				c.HTTP = address
			} else {
				c.Postgres = address
			}
		})
		s.steps([2]string{"SELECT item FROM totals;", `-\na\n\(1 row\)`})
	})
}

func TestRejectedRowsAreTold(t *testing.T) {
	onEachProtocol(t, func(t *testing.T, protocol string) {
		const script = "STREAM s (at INT) ORDER BY at LATENESS 1 RETAIN 9; INSERT INTO s VALUES (5), (1); BEGIN; INSERT INTO s VALUES (2); COMMIT;"
		wantMatch(t, serve(t, nil).home(protocol).pipe(t, script), `(?s)^warning: .*late: at = 1.*warning: .*late: at = 2`)
	})
}
