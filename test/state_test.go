package test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/scripttest"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// stateFolder returns a folder with the snapshots, which stays locked as under a run.
func stateFolder(t *testing.T, snapshots ...*checkpoint.Snapshot) string {
	dir := t.TempDir()
	store, err := checkpoint.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	for _, snapshot := range snapshots {
		if err := store.Save(snapshot); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestDescribeState(t *testing.T) {
	s := new(checkpoint.Snapshot)
	s.Part("run").Bool(false).Int(100).Int(2).Int(3).Int(0).Int(0).Int(40).End()
	s.Part("flags").Text("--final").Text("true").End()
	s.Part("flags").Text("--format").Text("csv").End()
	s.Part("flags").Text("--timestamps").Text("false").End()
	s.Part("statements").Text("k1").Text("a.sql:2:1").Text("SELECT '\x1b[2J'\n  FROM bid").End()
	s.Part("streams").Text("bid").Text("17").Bool(false).End()
	s.Part("streams").Text("new\nline").Text("").Bool(false).End()
	s.Part("streams").Text("person").Text("9").Bool(true).End()
	s.Part("sinks").Text("out.csv").Text(connector.Position("written", func(w *checkpoint.Writer) { w.Int(512).Int(1).Int(2) })).End()
	s.Part("query/k1/Join#1/left").Int(1).End()
	s.Part("table/k1:file.1/rows").Text("tea").End()
	s.Part("query/k1/inputs").Int(0).End()
	s.Part("query/k1:sink/Window#1/rows").Int(0).End()
	s.Part("query/k1/Join#1/right").Int(2).End()
	dir := stateFolder(t, s, s)
	if err := os.Truncate(filepath.Join(dir, "checkpoint-0000000002"), 100); err != nil {
		t.Fatal(err)
	}

	got, err := streamsql.DescribeState(dir)
	got = regexp.MustCompile(`taken 2[-0-9]+T[0-9:]+Z; \d+`).ReplaceAllString(got, "taken TIME; N")
	want := `checkpoint-0000000002: damaged: it is cut short

checkpoint-0000000001: good; taken TIME; N bytes in format 3
  not finished; read 100 rows (2 late, 3 bad) and wrote 40
  flags: --final --format csv
  stream bid: at 17
  stream new\nline: at its start
  stream person: ended
  sink out.csv: 512 bytes written
  a.sql:2:1: SELECT '\x1b[2J' FROM bid
    Join#1: 6 bytes saved; rows: 2
    table: 7 bytes saved; rows: 1
    Window#1: 2 bytes saved; rows: 1
`
	if got != want || err != nil {
		t.Errorf("got the error %v\n%s", err, scripttest.Diff(want, got))
	}
}

func TestDescribeStateFaults(t *testing.T) {
	odd := new(checkpoint.Snapshot)
	odd.Part("run").Bool(true).End()
	damaged := stateFolder(t, odd)
	if err := os.Truncate(filepath.Join(damaged, "checkpoint-0000000001"), 0); err != nil {
		t.Fatal(err)
	}
	absent := filepath.Join(t.TempDir(), "absent")
	for dir, want := range map[string]string{
		stateFolder(t, odd): "rows that no release", damaged: "no good checkpoint",
		absent: "cannot read the state folder", "../docs": "is not a state folder",
	} {
		if _, err := streamsql.DescribeState(dir); !errors.As(err, new(*streamsql.Error)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := os.Stat(absent); err == nil {
		t.Error("looking at a folder made it")
	}
	if got, err := streamsql.DescribeState(stateFolder(t)); !strings.HasSuffix(got, " has no checkpoint\n") || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
