//go:build unix

package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	readingRows = 200_000
	readings    = "CREATE STREAM reading (t INT, k INT, v INT) ORDER BY t SOURCE 'in.csv';\n"
	sums        = "CREATE STREAM sums TARGET 'out.csv' AS SELECT k, sum(v) AS total FROM reading [RANGE 100 SLIDE 10] GROUP BY k;\n"
)

func (j job) write(name string, data []byte) { must(0, os.WriteFile(j.path(name), data, 0o600)) }

// summing returns a job that keeps checkpoints, and the files that it writes if it is left alone.
// Every thousandth row of its input is bad.
func summing(t *testing.T) (j job, want map[string][]byte) {
	t.Parallel()
	j = newJob(t, "run", "job.sql", "--rejects", "rejects.jsonl")
	var input []byte
	for row := range readingRows {
		if input = fmt.Appendf(input, "%d,%d,%d", row/10, row%7, row*7919%1000); row%1000 == 999 {
			input = append(input, '?')
		}
		input = append(input, '\n')
	}
	j.write("in.csv", input)
	j.write("job.sql", []byte(readings+sums))
	j.run(0)
	return j.with("--state", "state"), map[string][]byte{"out.csv": j.read("out.csv"), "rejects.jsonl": j.read("rejects.jsonl")}
}

// stopMidRun sends a signal to a new run. It tries later and later moments, until one leaves a checkpoint
// well inside the input, and before it another unless the signal kills.
func (j job) stopMidRun(signal syscall.Signal, status int) *process {
	j.t.Helper()
	for attempt := range 200 {
		must(0, errors.Join(os.RemoveAll(j.path("state")), os.RemoveAll(j.path("out.csv"))))
		delay := 2 * time.Millisecond << (attempt % 8)
		p := j.with("--checkpoint-every", (delay / 2).String()).start()
		p.until(func() bool { return exists(j.path("out.csv")) })
		due := time.Now().Add(delay)
		p.until(func() bool { return time.Now().After(due) && (status != statusKilled || j.newest() > 0) })
		got := p.signal(signal)
		if read, _ := j.progress(); read > 2000 && read < readingRows*3/4 && (status == statusKilled || j.newest() > 1) {
			if got != status {
				j.t.Fatalf("got the status %d, want %d\n%s", got, status, &p.stderr)
			}
			return p
		}
	}
	j.t.Fatal("no run could be stopped before its end")
	return nil
}

// finish resumes the job, which must write the wanted files and count each row once.
func (j job) finish(want map[string][]byte) *process {
	j.t.Helper()
	p := j.run(0)
	for name, data := range want {
		wantSameBytes(j.t, name, j.read(name), data)
	}
	p.wantMessage(j.t, "read 200000 rows: 199800 used, 0 late, 200 bad")
	return p
}

func (p *process) wantMessage(t *testing.T, words string) {
	t.Helper()
	if !strings.Contains(p.stderr.String(), words) {
		t.Errorf("want %q in the messages\n%s", words, &p.stderr)
	}
}

// runUntouching runs the job, which must not change a file, nor the time of one.
func (j job) runUntouching(status int) *process {
	j.t.Helper()
	survey := func() map[string]string {
		files := map[string]string{}
		must(0, fs.WalkDir(os.DirFS(j.dir), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[name] = fmt.Sprint(crc32.ChecksumIEEE(j.read(name)), " at ", must(entry.Info()).ModTime())
			}
			return err
		}))
		return files
	}
	before := survey()
	p := j.run(status)
	if after := survey(); !maps.Equal(before, after) {
		j.t.Errorf("the files were\n%q\nand are\n%q\n%s", before, after, &p.stderr)
	}
	return p
}

func (j job) checkpointName(number int) string { return fmt.Sprintf("state/checkpoint-%010d", number) }

func TestSignalTakesACheckpoint(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			j, want := summing(t)
			p := j.stopMidRun(signal, 130)
			read, _ := j.progress()
			p.wantMessage(t, fmt.Sprintf("read %d rows", read)) // No work is lost.
			j.finish(want).wantMessage(t, fmt.Sprintf("after %d rows", read))
		})
	}
}

func TestRejectsAreWrittenOnce(t *testing.T) {
	j, want := summing(t)
	j.stopMidRun(syscall.SIGKILL, statusKilled)
	for name := range want {
		j.write(name, append(j.read(name), "written after the checkpoint\nand to"...))
	}
	j.finish(want)
}

func TestFinishedRunChangesNothing(t *testing.T) {
	j, want := summing(t)
	j.finish(want)
	j.runUntouching(0).wantMessage(t, "finished")
	j.write("in.csv", append(j.read("in.csv"), "99999,1,1\n"...))
	j.with("--workers", "3").runUntouching(1).wantMessage(t, "has rows that it did not read")
}

func TestCommentsAndSpacingDoNotCount(t *testing.T) {
	j, want := summing(t)
	j.stopMidRun(syscall.SIGKILL, statusKilled)
	j.write("job.sql", []byte(readings+"-- A remark.\n"+strings.NewReplacer(" FROM", "\n  /* all */ from", "(v)", "( v )").Replace(sums)))
	j.finish(want)
}

func TestAddedQueryStartsAtTheCheckpoint(t *testing.T) {
	j, want := summing(t)
	j.stopMidRun(syscall.SIGINT, 130)
	read, _ := j.progress()
	j.write("job.sql", []byte(readings+"CREATE STREAM copy TARGET 'copy.csv' AS SELECT * FROM reading;\n"+sums))
	j.finish(want)

	copied := []byte("t,k,v\n")
	firstOfNextInstant := (read + 9) / 10 * 10
	for _, line := range bytes.SplitAfter(j.read("in.csv"), []byte("\n"))[firstOfNextInstant:] {
		if !bytes.Contains(line, []byte("?")) {
			copied = append(copied, line...)
		}
	}
	wantSameBytes(t, "copy.csv", j.read("copy.csv"), copied)
}

func TestRefusalsTouchNoData(t *testing.T) {
	j, want := summing(t)
	j.stopMidRun(syscall.SIGKILL, statusKilled)
	j.write("out.csv", append(j.read("out.csv"), "to be cut off"...))
	j.write("rejects.jsonl", append(j.read("rejects.jsonl"), "to be cut off"...))
	replacing := func(from, to string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.Replace(data, []byte(from), []byte(to), 1) }
	}
	cut := func(data []byte) []byte { return data[:5] }
	newer := func(data []byte) []byte {
		start := binary.LittleEndian.AppendUint32(data[:16], 4)
		return binary.LittleEndian.AppendUint32(start, crc32.Checksum(start, crc32.MakeTable(crc32.Castagnoli)))
	}
	for _, c := range []struct {
		name, files string
		change      func([]byte) []byte
		flags       []string
		message     string
	}{
		{"aggregate", "job.sql", replacing("sum(v)", "max(v)"), nil, "changed"},
		{"window", "job.sql", replacing("RANGE 100", "RANGE 200"), nil, "changed"},
		{"column", "job.sql", replacing("v INT", "v DOUBLE"), nil, "changed"},
		{"flag", "job.sql", bytes.Clone, []string{"--timestamps"}, "timestamps"},
		{"input replaced", "in.csv", replacing("0,1,919", "0,1,918"), nil, "replaced"},
		{"input cut", "in.csv", cut, nil, "shorter"},
		{"output cut", "out.csv", cut, nil, "shorter"},
		{"rejects cut", "rejects.jsonl", cut, nil, "shorter"},
		{"newer format", j.checkpointName(j.newest()), newer, nil, "it has format 4"},
		{"all damaged", "state/checkpoint-*", cut, nil, "no good checkpoint"},
		{"not a state folder", "job.sql", bytes.Clone, []string{"--state", "."}, "holds other things"},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := j.with(c.flags...)
			j.t = t
			for _, name := range must(fs.Glob(os.DirFS(j.dir), c.files)) {
				defer j.write(name, j.read(name))
				j.write(name, c.change(j.read(name)))
			}
			p := j.runUntouching(1)
			p.wantMessage(t, c.message)
			p.wantMessage(t, "hint: ")
		})
	}
	j.finish(want)
}

func TestFolderInUse(t *testing.T) {
	j, want := summing(t)
	must(0, syscall.Mkfifo(j.path("pipe"), 0o600))
	holder := j.with("--source", "reading=pipe", "--checkpoint-every", "1h", "--sink", "sums=discard:", "--rejects", os.DevNull).start()
	var pipe *os.File
	if !holder.until(func() bool { // A run has its folder before it opens a source.
		pipe, _ = os.OpenFile(j.path("pipe"), os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return pipe != nil
	}) {
		t.Fatal(&holder.stderr)
	}
	defer pipe.Close()
	must(0, os.Remove(j.path("pipe")))
	j.runUntouching(1).wantMessage(t, "in use by another run")

	looking := j
	looking.args = []string{"state", "state"}
	if shown := looking.runUntouching(0).stdout.String(); shown != "state has no checkpoint\n" {
		t.Errorf("the folder is shown as %q", shown)
	}
	holder.signal(syscall.SIGKILL)
	j.finish(want)
}

func TestDamagedCheckpointFallsBack(t *testing.T) {
	j, want := summing(t)
	j.stopMidRun(syscall.SIGINT, 130)
	name := j.checkpointName(j.newest())
	data := j.read(name)
	data[len(data)/2] ^= 4
	j.write(name, data)
	j.finish(want).wantMessage(t, "warning: "+filepath.FromSlash(name)+" is damaged")
}

// A limit on the size of files fails a write half done, as a full disk does, and needs no privilege.
func TestFullDisk(t *testing.T) {
	for _, c := range []struct {
		name, script string
		limit        func(j job, output []byte) int
		message      string
	}{
		{
			"output", "CREATE STREAM copy TARGET 'out.csv' AS SELECT * FROM reading",
			func(_ job, output []byte) int { return len(output) - 3 }, "out.csv",
		},
		{
			"checkpoint", "CREATE TABLE kept (t INT, k INT, v INT); INSERT INTO kept SELECT * FROM reading;" + strings.Replace(sums, "RANGE 100 SLIDE 10", "TUMBLE 1000", 1),
			func(j job, _ []byte) int { return len(j.read(j.checkpointName(j.newest()))) / 2 }, "cannot write a checkpoint",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			j, want := summing(t)
			j.write("job.sql", []byte(readings+c.script))
			j.with("--state", "elsewhere").run(0)
			want["out.csv"] = j.read("out.csv")
			j.stopMidRun(syscall.SIGINT, 130)
			committed, _ := j.progress()

			full := j.with("--checkpoint-every", "1ns")
			full.fileLimit = c.limit(j, want["out.csv"])
			for range 2 {
				full.run(1).wantMessage(t, c.message)
				if read, finished := j.progress(); read < committed || finished || j.draft() != nil {
					t.Fatalf("after %d rows were committed, the checkpoint has %d; finished is %v; the draft is %v", committed, read, finished, j.draft())
				}
			}
			j.finish(want)
		})
	}
}

func TestInterruptDoesNotHideAFailedCheckpoint(t *testing.T) {
	j := newJob(t, "run", "--state", "state", "--checkpoint-every", "1h", "--sink", "stdout=out.csv",
		"-e", "STREAM bid (price INT) SOURCE 'nexmark:bid?events=1000000000000'; SELECT price FROM bid WHERE price < 0")
	j.fileLimit = 100
	p := j.start()
	p.until(func() bool { return exists(j.path("out.csv")) })
	if status := p.signal(syscall.SIGTERM); status != 1 {
		t.Errorf("got the status %d, want 1", status)
	}
	p.wantMessage(t, "cannot write a checkpoint")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
