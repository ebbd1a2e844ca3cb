package test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/scripttest"
)

// Every secret below starts or ends with this, so that a piece of one shows too.
const secretMark = "Xyzzy"

func wantNoSecret(t *testing.T, doing any, seen string) {
	t.Helper()
	if seen == "" || strings.Contains(strings.ToLower(seen), strings.ToLower(secretMark)) {
		t.Errorf("%q shows\n%s", doing, seen)
	}
}

// None of these is ever connected to: each is refused for its form, or taken for a file.
var secretURIs = []string{
	"ftp://ann:Xyzzy@127.0.0.1/a.csv", "ftp://ann:Xyzzy@localhost", "sftp://Xyzzy@127.0.0.1/a.csv", "https://127.0.0.1/a.csv?k=Xyzzy",
	"https://127.0.0.1/a?k=a/Xyzzy", "ftp://ann:Xyzzy/ ?#=@Xyzzy@127.0.0.1/a", "ftp://ann:Xyzzy" + strings.Repeat("x", 200) + "Xyzzy@127.0.0.1/a",
	"tcp://ann:Xyzzy@localhost", "tcp://Xyzzy@127.0.0.1:1", "tcp://127.0.0.1:1?k=Xyzzy",
	"kafka://ann:Xyzzy@127.0.0.1/t", "kafka://127.0.0.1/t?k=Xyzzy", "KAFKA://ann:Xyzzy@127.0.0.1/t",
	"queue:none/jobs?k=Xyzzy", "db:ann:Xyzzy@none/a", "nexmark:bid?events=1&token=Xyzzy", "discard:?k=Xyzzy",
}

func TestTheCommandShowsNoSecret(t *testing.T) {
	t.Chdir(t.TempDir())
	mustWriteFile(t, "a.csv", "v\n1\n")
	const reads = "STREAM s (v INT) SOURCE 'a.csv'; SELECT * FROM s"
	var commands [][]string
	scripts := []string{
		"STREAM s (v INT) SOURCE 'a.csv' WITH (password 'Xyzzy')", "STREAM s (v INT) SOURCE 'a.csv' WITH (password Xyzzy)",
		"STREAM s (v INT) SOURCE 'a.csv' WITH (token = 12Xyzzy)", "STREAM s (v INT) SOURCE 'a.csv' WITH (token = 'it'Xyzzy')",
		"STREAM s (v INT) SOURCE 'a.csv' WITH (token = Xyzzy Xyzzy)", "STREAM s (v INT) SOURCE 'a.csv' WITH (token = 'Xyzzy",
		"STREAM s (v INT) SOURCE 'a.csv' WITH (token = 'Xyzzy\xff')", "STREAM s (v INT) SOURCE 'ftp://ann:it'Xyzzy@127.0.0.1/a'",
		"STREAM s (v INT) SOURCE ftp://ann:Xyzzy@127.0.0.1/a", "STREAM s (v INT) TARGET 'o.csv' WITH (api_key = 'Xyzzy'); INSERT INTO s VALUES (1)",
		"STREAM s (v INT) SOURCE 'kafka://127.0.0.1/t' WITH (sasl = 'plain', 'sasl.password' = 'Xyzzy'); SELECT * FROM s",
	}
	for _, uri := range secretURIs {
		for _, script := range []string{
			"STREAM s (v INT) SOURCE '%s'; SELECT * FROM s", "STREAM s SOURCE '%s'; SELECT * FROM s", "TABLE x (v INT) SOURCE '%s'; SELECT * FROM x",
			"SELECT * FROM '%s'", "INCLUDE '%s'", "STREAM s (v INT) SOURCE 'a.csv' THEN '%s'; SELECT * FROM s",
			"CREATE STREAM o TARGET '%s' AS SELECT 1 AS v FROM s; STREAM s (v INT) SOURCE 'a.csv'",
			"STREAM s (v INT) SOURCE '%s' oops", "STREAM s (v INT) SORCE '%s'", "STREAM s (v INT) '%s'", "STREAM s (v INT) SOURCE '%s",
			"STREAM s (v INT) SOURCE \"%s\"", "STREAM s (v INT) SOURCE '%s'; SELECT w FROM s",
			"STREAM unused (v INT); SELECT * FROM unused; -- '%s'",
		} {
			scripts = append(scripts, fmt.Sprintf(script, uri))
		}
		for _, flags := range [][]string{
			{"--source", "s=" + uri}, {"--source", uri}, {"--source", "other=" + uri}, {"--sink", "stdout=" + uri}, {"--sink", uri},
			{"--sink", "s=o.csv", "--sink", "s=" + uri}, {"--rejects", uri}, {"--format", uri}, {uri},
		} {
			commands = append(commands, append([]string{"run", "-e", reads}, flags...))
		}
		commands = append(commands, []string{uri}, []string{"state", uri}, []string{"test", uri})
	}
	for _, script := range scripts {
		for _, command := range []string{"run", "explain", "explain --as json", "explain --as mermaid", "explain --distributed"} {
			commands = append(commands, append(strings.Fields(command), "-e", script))
		}
	}
	for _, args := range commands {
		got := scripttest.Command(t.Context(), "", args...)
		wantNoSecret(t, args, got.Stdout+got.Stderr)
	}
}

func TestAFailedQueryTestShowsNoSecret(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.sqltest")
	mustWriteFile(t, path, `=== the script is beside the difference
STREAM s (v INT) SOURCE 'ftp://ann:Xyzzy@127.0.0.1/a'; SELECT * FROM s;
<<< run --sink stdout=https://127.0.0.1/?k=Xyzzy
>>> error
cannot read 'ftp://ann:Xyzzy@127.0.0.1/a'

=== a flag is malformed
STREAM s (v INT); SELECT * FROM s;
<<< run --source ftp://ann:Xyzzy@127.0.0.1/a
<<< insert s
1
>>> nothing

=== rows are compared as they are
SELECT 'https://h/?page=1' AS url;
>>> stdout
url
https://h/?page=2
`)
	got := scripttest.Command(t.Context(), "", "test", path)
	if wantNoSecret(t, "test", got.Stdout); !strings.Contains(got.Stderr, "3 failed") || !strings.Contains(got.Stdout, "-https://h/?page=2\n+https://h/?page=1") {
		t.Error(got)
	}
}

func TestAConnectorsSecretsStayOutOfAllThatARunLeaves(t *testing.T) {
	const script = `STREAM s (t INT) ORDER BY t SOURCE 'go:ann:Xyzzy%21@in?session=XyzzyXyzzy' WITH (key = '2Xyzzy', other = 'Xyzzy3');
		CREATE STREAM o TARGET 'go://out/x?sig=Xyzzy4' AS SELECT 1 / t AS v FROM s;`
	blab := func(e streamsql.Endpoint) string {
		decoded, _ := url.PathUnescape(strings.NewReplacer("go:ann:", "", "@in?session=", " and ", "go://out/x?sig=", "").Replace(e.URI))
		return fmt.Sprintf("%s refused %s and %q", e.URI, decoded, e.Options["key"])
	}
	for _, failsIn := range []string{"", "source", "sink", "panic"} {
		options, seen := inFolder(t, nil), ""
		p := &probe{read: emitting([]any{2}, []any{"x"}, []any{1})}
		open := func(role string, e streamsql.Endpoint) error {
			switch failsIn {
			case "panic":
				panic(blab(e))
			case role:
				return errors.New(blab(e))
			}
			return nil
		}
		options.Connectors = []streamsql.Connector{streamsql.NewConnector(streamsql.Scheme{
			Name:       "go",
			OpenSource: func(_ context.Context, e streamsql.Endpoint) (streamsql.Source, error) { return p, open("source", e) },
			OpenSink:   func(_ context.Context, e streamsql.Endpoint) (streamsql.Sink, error) { return p, open("sink", e) },
		})}
		named := streamsql.Text("https://ann:Xyzzy@host/job.sql", script)

		options.State = ""
		_, err := streamsql.Run(t.Context(), options, named)
		if bad, ok := errors.AsType[*streamsql.RowError](err); ok != (failsIn == "") || err == nil {
			t.Fatalf("failing in %q: got %v", failsIn, err)
		} else if ok {
			seen += bad.Source
		}
		if fault, ok := errors.AsType[*streamsql.Error](err); ok {
			seen += fmt.Sprintf("%#v", *fault)
		}
		seen += err.Error()

		options.State, options.Rejects = "state", "rejects.jsonl"
		options.Warn, options.Watch = func(message string) { seen += message }, func(s streamsql.Status) { seen += fmt.Sprintf("%+v", s) }
		if _, err = streamsql.Run(t.Context(), options, named); failsIn == "" {
			noError(t, err)
			description, err := streamsql.DescribeState("state")
			noError(t, err)
			files, _ := filepath.Glob("state/checkpoint*")
			for _, file := range append(files, "rejects.jsonl") {
				seen += readText(t, file)
			}
			if seen += description; len(files) == 0 || !strings.Contains(seen, `"source":"go:…@in?…"`) {
				t.Errorf("there are %d checkpoints, and\n%s", len(files), seen)
			}
		}
		wantNoSecret(t, failsIn, seen)
	}
}
