//go:build unix

package test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
)

// confinement is an engine with a client, whose folder is files. The word sesame is only in what the client must not see.
type confinement struct {
	*testing.T
	dir     string
	options streamsql.Options
	rights  streamsql.Rights
	engine  *streamsql.Engine
	client  *streamsql.Session
	stdout  strings.Builder
}

func newConfinement(t *testing.T) *confinement {
	c := &confinement{T: t, dir: t.TempDir()}
	t.Chdir(c.dir)
	for path, text := range map[string]string{
		"files/a.csv": "word\na\n", "files/sub/b.csv": "word\nb\n", "files/lib.sql": "INCLUDE 'sub/more.sql';", "files/sub/more.sql": "CREATE TABLE more SOURCE 'b.csv';",
		"files/escape.sql": "INCLUDE '../outside/x.sql';", "files/reads.sql": "SELECT * FROM '../outside/x.csv';", "files/own.csv": "word\nsesame\n",
		"outside/x.csv": "word\nsesame\n", "outside/sesame.csv": "word\nsesame\n", "outside/x.sql": "sesame", "files-too/x.csv": "word\nsesame\n", "a.csv": "word\nsesame\n",
	} {
		noError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		mustWriteFile(t, path, text)
	}
	for link, target := range map[string]string{
		"out": "../outside", "out.csv": filepath.Join(c.dir, "outside/x.csv"), "dangling.csv": "../outside/new.csv", "loop.csv": "loop.csv",
		"kept": "state", "alias.csv": "own.csv", "sub/near.tsv": filepath.Join(c.dir, "files/a.csv"),
	} {
		noError(t, os.Symlink(target, filepath.Join("files", link)))
	}
	c.options = streamsql.Options{
		AllowFiles: true, AllowNetwork: true, State: "files/state", Private: []string{"files/own.csv"}, Stdin: strings.NewReader("word\nsesame\n"), Stdout: &c.stdout,
	}
	c.rights.Files = "files"
	c.open()
	mustWriteFile(t, "files/state/password", "word\nsesame\n")
	t.Cleanup(func() {
		if _ = c.engine.Close(); c.stdout.Len() > 0 {
			t.Errorf("the engine has printed %q", &c.stdout)
		}
	})
	return c
}

func (c *confinement) open() {
	var err error
	c.engine, err = streamsql.Open(c.options)
	noError(c.T, err)
	c.client = c.engine.LimitedSession(c.rights)
}

func (c *confinement) restart() {
	noError(c.T, c.engine.Close())
	c.open()
}

// run returns the client's rows, and fails the test if those or the error show the secret.
func (c *confinement) run(sql string) (string, error) {
	c.Helper()
	var rows []string
	result, err := c.client.Run(c.Context(), strings.ReplaceAll(sql, "$DIR", c.dir))
	if err == nil && result.Query != nil {
		err = result.Query.Each(func(row streamsql.Row) error {
			rows = append(rows, spellValues(row))
			return nil
		})
	}
	if shown := strings.ReplaceAll(fmt.Sprint(rows, err, result), c.dir, ""); strings.Contains(shown, "sesame") {
		c.Errorf("%s\nshows %s", sql, shown)
	}
	return strings.Join(rows, ","), err
}

func (c *confinement) want(sql, want string) {
	c.Helper()
	if got, err := c.run(sql); got != want || err != nil {
		c.Errorf("%s\ngave %q and %v, want %q", sql, got, err, want)
	}
}

func (c *confinement) wantDenied(sql string) {
	c.Helper()
	_, err := c.run(sql)
	if fault, ok := errors.AsType[*streamsql.Error](err); !ok || fault.Code != "42501" || fault.Line == 0 {
		c.Errorf("%s\ngave %v, want a denial with its place", sql, err)
	}
}

// await asks until a query gives some rows.
func (c *confinement) await(sql, want string) {
	c.Helper()
	for poll := time.Tick(time.Millisecond); ; <-poll {
		if got, err := c.run(sql); got == want {
			return
		} else if err != nil || c.Failed() {
			c.Fatalf("%s\ngave %q and %v, want %q", sql, got, err, want)
		}
	}
}

// guarded returns the files that the client must not change.
func (c *confinement) guarded() map[string]string {
	files := map[string]string{"own": readText(c.T, "files/own.csv"), "password": readText(c.T, "files/state/password")}
	noError(c.T, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if path == "files" {
			return fs.SkipDir
		} else if files[path] = ""; !entry.IsDir() {
			files[path] = readText(c.T, path)
		}
		return err
	}))
	return files
}

// waysOut has each statement that names a path, for its %[1]s. Its names have %[2]d in them.
var waysOut = []string{
	"SELECT * FROM '%[1]s' -- %[2]d",
	"CREATE TABLE t%[2]d SOURCE '%[1]s'",
	"CREATE TABLE t%[2]d (word TEXT) SOURCE '%[1]s'; SELECT * FROM t%[2]d",
	"CREATE TABLE t%[2]d (word TEXT); LOAD FROM '%[1]s' INTO t%[2]d",
	"CREATE STREAM s%[2]d SOURCE '%[1]s'",
	"CREATE STREAM s%[2]d (word TEXT) SOURCE '%[1]s'",
	"CREATE RELATION r%[2]d (at INT, word TEXT) ORDER BY at SOURCE '%[1]s'",
	"CREATE TABLE t%[2]d (word TEXT) SOURCE '%[1]s'",
	"CREATE STREAM s%[2]d (word TEXT) SOURCE '%[1]s'; SELECT * FROM s%[2]d",
	"CREATE STREAM s%[2]d (price INT) SOURCE 'nexmark:bid?events=1' THEN '%[1]s'; SELECT * FROM s%[2]d",
	"CREATE STREAM s%[2]d (word TEXT) SOURCE '%[1]s' WITH (follow = true); SUBSCRIBE s%[2]d",
	"CREATE STREAM s%[2]d (word TEXT) SOURCE '%[1]s' WITH (format = 'rejects'); SELECT * FROM s%[2]d",
	"CREATE VIEW v%[2]d AS SELECT * FROM '%[1]s'",
	"INCLUDE '%[1]s' -- %[2]d",
	"CREATE STREAM s%[2]d (n INT); CREATE MATERIALIZED VIEW v%[2]d AS SELECT n FROM s%[2]d TARGET '%[1]s'",
	"CREATE STREAM s%[2]d (n INT) TARGET '%[1]s'",
	"COPY (SELECT %[2]d) TO '%[1]s'",
	"BACKUP TO '%[1]s' -- %[2]d",
}

func TestAClientStaysInItsFolder(t *testing.T) {
	c, count := newConfinement(t), 0
	before := c.guarded()
	for _, path := range []string{
		"../outside/x.csv", "../outside/missing.csv", "../outside", "..", "sub/../../a.csv", "../files-too/x.csv", "$DIR/outside/x.csv", "$DIR/files/../a.csv",
		"../outside/*.csv", "../*/x.csv", "*/../../outside/x.csv",
		"out.csv", "out", "out/x.csv", "out/new.csv", "out/new/deeper.csv", "out/*.csv", "dangling.csv", "loop.csv",
		"state", "state/password", "state/new.csv", "state/*", "kept/password", "sub/../state/password", "own.csv", "alias.csv",
	} {
		for _, way := range waysOut {
			count++
			c.wantDenied(fmt.Sprintf(way, path, count))
		}
	}
	c.wantDenied("INCLUDE 'escape.sql'")
	c.wantDenied("INCLUDE 'reads.sql'")
	if after := c.guarded(); !maps.Equal(before, after) {
		t.Errorf("the files were %q, and are %q", before, after)
	}
}

func TestAClientWithNoFolderHasNoFiles(t *testing.T) {
	c := newConfinement(t)
	c.client = c.engine.LimitedSession(streamsql.Rights{Network: true})
	for i, way := range waysOut {
		c.wantDenied(fmt.Sprintf(way, "a.csv", 2*i))
		c.wantDenied(fmt.Sprintf(way, "$DIR/files/a.csv", 2*i+1))
	}
	c.want("CREATE STREAM bid (price INT) SOURCE 'nexmark:bid?events=50'; SELECT true FROM bid LIMIT 1", "true")
	c.want("CREATE STREAM s (n INT) TARGET 'discard:'", "")
}

func TestAClientUsesItsFolder(t *testing.T) {
	c := newConfinement(t)
	for path, want := range map[string]string{
		"a.csv": "a", "$DIR/files/a.csv": "a", "sub/../a.csv": "a", "sub/near.tsv": "a", "sub/*.csv": "b", "$DIR/files/s*/*.csv": "b",
		// What is out of reach matches no pattern.
		"*.csv": "a", "*/*.csv": "b",
	} {
		c.want("SELECT * FROM '"+path+"'", want)
	}
	for _, path := range []string{"*/password", "*/x.csv", "[o]ut/*", "[.][.]/a.csv", "ow.csv", "ou.csv", "stat"} {
		if _, err := c.run("SELECT * FROM '" + path + "'"); err == nil || strings.Contains(err.Error(), "did you mean") {
			t.Errorf("%s gave %v, want an error that names no other file", path, err)
		}
	}
	c.want("INCLUDE 'lib.sql'; SELECT * FROM more", "b")
	c.want("CREATE STREAM s (word TEXT) TARGET 'sub/written.csv'; INSERT INTO s VALUES ('one')", "")
	c.restart()
	c.want("INSERT INTO s VALUES ('two')", "")
	c.await("SELECT * FROM 'sub/written.csv'", "one,two")
}

func TestALinkThatAppearsLaterLeadsNowhere(t *testing.T) {
	c := newConfinement(t)
	noError(t, os.Mkdir("files/logs", 0o700))
	c.want(`CREATE STREAM logs (word TEXT) SOURCE 'logs/*.csv' WITH (follow = true); CREATE MATERIALIZED VIEW seen AS SELECT word FROM logs GROUP BY word;
		CREATE STREAM named (word TEXT) SOURCE 'named.csv' WITH (follow = true); CREATE MATERIALIZED VIEW waiting AS SELECT word FROM named GROUP BY word;
		CREATE STREAM later (word TEXT) SOURCE 'a.csv';
		CREATE STREAM s (word TEXT); CREATE MATERIALIZED VIEW written AS SELECT word FROM s TARGET 'written.csv'`, "")
	before := c.guarded()
	for i, words := range []string{"w0", "w0,w1"} { // The second round has the rights that were stored.
		noError(t, os.Symlink("../../outside/x.csv", fmt.Sprintf("files/logs/a%d.csv", i)))
		noError(t, os.Symlink("../state/password", fmt.Sprintf("files/logs/b%d.csv", i)))
		mustWriteFile(t, fmt.Sprintf("files/logs/c%d.csv", i), fmt.Sprintf("word\nw%d\n", i))
		c.await("SELECT * FROM seen ORDER BY word", words)
		c.restart()
	}
	for _, name := range []string{"named.csv", "a.csv", "written.csv"} {
		noError(t, os.Symlink("../outside/x.csv", "files/next"))
		noError(t, os.Rename("files/next", "files/"+name))
	}
	c.wantDenied("SELECT * FROM later")
	c.await("SELECT name FROM sys.queries WHERE name = 'waiting' AND error LIKE '%may not use%'", "waiting")
	c.want("INSERT INTO s VALUES ('more')", "")
	noError(t, c.engine.Sync(t.Context()))
	c.options.SkipBroken = true
	c.restart()
	_, _ = c.run("INSERT INTO s VALUES ('more')")
	noError(t, c.engine.Sync(t.Context()))
	if after := c.guarded(); !maps.Equal(before, after) {
		t.Errorf("the files were %q, and are %q", before, after)
	}
}

func TestAClientHasNoStandardStreams(t *testing.T) {
	c := newConfinement(t)
	c.client = c.engine.LimitedSession(streamsql.Rights{Files: "files", Network: true})
	for i, way := range waysOut {
		if !strings.HasPrefix(way, "INCLUDE") && !strings.HasPrefix(way, "BACKUP") {
			c.wantDenied(fmt.Sprintf(way, "-", i))
		}
	}
	const prints = "CREATE AGGREGATE IF NOT EXISTS noisy(n INT): INT { INITIALIZE: ITERATE: { INSERT INTO stdout VALUES (n); INSERT INTO RETURN VALUES (n); } };"
	c.wantDenied(prints + "SELECT noisy(1)")
	c.wantDenied(prints + "CREATE STREAM loud (n INT); CREATE MATERIALIZED VIEW v AS SELECT noisy(n) AS n FROM loud")
}

func TestAClientNeedsTheRightToTheNetwork(t *testing.T) {
	c := newConfinement(t)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	noError(t, err)
	defer listener.Close()
	uri := "tcp://" + listener.Addr().String()
	for i, way := range waysOut {
		if !strings.HasPrefix(way, "INCLUDE") && !strings.HasPrefix(way, "BACKUP") {
			c.wantDenied(fmt.Sprintf(way, uri, i))
		}
	}
	c.client = c.engine.LimitedSession(streamsql.Rights{Network: true})
	c.want("COPY (SELECT 7 AS allowed) TO '"+uri+"'", "")
	if t.Failed() {
		return
	}
	first, err := listener.Accept()
	noError(t, err)
	defer first.Close()
	var header string
	if _, err := fmt.Fscanln(first, &header); header != "allowed" {
		t.Errorf("the first connection has %q and %v", header, err)
	}
}

func TestAClientReadsWhatTheHostHasDeclared(t *testing.T) {
	c := newConfinement(t)
	mustWriteFile(t, "outside/shared.csv", "word\nshared\n")
	noError(t, c.engine.Apply(t.Context(), streamsql.Text("host.sql", `
		CREATE STREAM shared (word TEXT) SOURCE 'outside/shared.csv';
		CREATE VIEW named AS SELECT * FROM 'outside/shared.csv';
		CREATE STREAM lost (word TEXT) SOURCE 'missing?token=sesame';
		CREATE STREAM s (word TEXT) TARGET 'outside/written?token=sesame' WITH (format = 'csv');`)))
	for range 2 {
		c.want("SELECT * FROM shared", "shared")
		c.want("SELECT * FROM named", "shared")
		c.want("INSERT INTO s VALUES ('x')", "")
		if _, err := c.run("SELECT * FROM 'outside/shared.csv'"); err == nil {
			t.Error("the host's path works for the client")
		}
		if _, err := c.run("SELECT * FROM lost"); err == nil {
			t.Error("a missing file has been read")
		}
		for _, table := range []string{"queries", "streams", "partitions", "rejects", "declarations"} {
			_, err := c.run("SELECT * FROM sys." + table)
			noError(t, err)
		}
		c.restart()
	}
	c.want("BACKUP TO 'copies/first'", "")
	entries, err := os.ReadDir("files/copies/first")
	if noError(t, err); len(entries) == 0 {
		t.Fatal("the backup is empty")
	}
	for _, entry := range entries {
		c.wantDenied("SELECT * FROM 'copies/first/" + entry.Name() + "'")
		c.wantDenied("COPY (SELECT 1) TO 'copies/first/" + entry.Name() + "'")
	}
}
