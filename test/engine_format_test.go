package test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
)

// The folder has a session in three parts. Beside them is a state folder for each format, as a release of that format left it
// with the first part in its checkpoint and the second in its log. Those never change.
const engineFixtures = "../testdata/engine"

var newEngineFormat = flag.String("new-engine-format", "", "add the fixture of a new format of an engine's folder, under this `name`")

func TestEveryEngineFormatOpens(t *testing.T) {
	dir, _ := filepath.Abs(engineFixtures)
	newPlayer := func(t *testing.T) *player {
		return &player{T: t, options: streamsql.Options{
			State: t.TempDir(), CheckpointEvery: time.Hour, LiveInserts: true, RejectsFolder: ".", Now: func() time.Time { return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC) },
		}}
	}
	// Makes a folder as this release does.
	leave := func(t *testing.T, to string) {
		t.Chdir(string(filepath.Separator)) // A statement is stored with its folder.
		p := newPlayer(t)
		for _, part := range []string{"checkpointed.txt", "logged.txt"} {
			p.open()
			if p.expect(filepath.Join(dir, part)); part == "logged.txt" {
				noError(t, os.CopyFS(to, os.DirFS(p.options.State)))
			}
			noError(t, p.engine.Close())
		}
	}
	if *newEngineFormat != "" {
		leave(t, filepath.Join(dir, *newEngineFormat))
		logs, _ := filepath.Glob(filepath.Join(dir, *newEngineFormat, "log-*"))
		for _, log := range logs { // A few of its zeros are enough.
			mustWriteFile(t, log, strings.TrimRight(readText(t, log), "\x00")+strings.Repeat("\x00", 64))
		}
	}
	formats, _ := filepath.Glob(filepath.Join(dir, "format*"))
	if len(formats) == 0 {
		t.Fatal("found no format")
	}
	today := filepath.Join(t.TempDir(), "today")
	leave(t, today)
	for _, format := range append(formats, today) {
		t.Run(filepath.Base(format), func(t *testing.T) {
			p := newPlayer(t)
			noError(t, os.CopyFS(p.options.State, os.DirFS(format)))
			p.open()
			defer p.engine.Close()
			p.expect(filepath.Join(dir, "after.txt"))
		})
	}
}

// expect plays a file of steps.
func (p *player) expect(path string) {
	var steps []string
	want := readText(p.T, path)
	for step := range strings.SplitSeq(strings.TrimSpace(want), "\n\n") {
		statement, _, _ := strings.Cut(step, "\n----")
		steps = append(steps, statement+"\n----"+p.play(statement))
	}
	if got := strings.Join(steps, "\n\n") + "\n"; *rewrite {
		mustWriteFile(p.T, path, got)
	} else if got != want {
		p.Error(firstDifference(got, want))
	}
}
