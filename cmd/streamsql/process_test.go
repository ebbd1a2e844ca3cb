//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// These variables make the test binary act as the command, and limit the size of the files that it writes.
const commandVariable, fileLimitVariable = "STREAMSQL_TEST_COMMAND", "STREAMSQL_TEST_FILE_LIMIT"

func TestMain(m *testing.M) {
	if os.Getenv(commandVariable) == "" {
		os.Exit(m.Run())
	}
	if text := os.Getenv(fileLimitVariable); text != "" {
		var limit syscall.Rlimit
		must(fmt.Sscan(text+" "+text, &limit.Cur, &limit.Max))
		must(0, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	}
	main()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// job is a command line, and the folder that it runs in. Its state is kept in "state" there.
type job struct {
	t         *testing.T
	dir       string
	args      []string
	fileLimit int // bytes; 0 for none
}

func newJob(t *testing.T, args ...string) job { return job{t: t, dir: t.TempDir(), args: args} }

func (j job) with(args ...string) job {
	j.args = append(j.args[:len(j.args):len(j.args)], args...)
	return j
}

func (j job) path(name string) string { return filepath.Join(j.dir, name) }

func (j job) read(name string) []byte { return must(os.ReadFile(j.path(name))) }

// process is a job that has been started. Its other fields are for when it has ended.
type process struct {
	command        *exec.Cmd
	ended          chan struct{}
	stdout, stderr bytes.Buffer
}

func (j job) start() *process {
	p := &process{command: exec.CommandContext(j.t.Context(), must(os.Executable()), j.args...), ended: make(chan struct{})}
	p.command.Dir, p.command.Stdout, p.command.Stderr = j.dir, &p.stdout, &p.stderr
	p.command.Env = append(os.Environ(), commandVariable+"=1", "GORACE=atexit_sleep_ms=0")
	if j.fileLimit > 0 {
		p.command.Env = append(p.command.Env, fileLimitVariable+"="+strconv.Itoa(j.fileLimit))
	}
	must(0, p.command.Start())
	go func() {
		_ = p.command.Wait() // The status tells.
		close(p.ended)
	}()
	j.t.Cleanup(func() { <-p.ended })
	return p
}

// run runs the job to its end, which must come with the given status.
func (j job) run(status int) *process {
	j.t.Helper()
	p := j.start()
	if got := p.status(); got != status {
		j.t.Fatalf("%q: got the status %d, want %d\n%s", j.args, got, status, &p.stderr)
	}
	return p
}

const statusKilled = -1

// status waits for the end.
func (p *process) status() int {
	<-p.ended
	return p.command.ProcessState.ExitCode()
}

// until waits for something to be so, and returns false if the process ends first.
func (p *process) until(isSo func() bool) bool {
	poll := time.NewTicker(250 * time.Microsecond)
	defer poll.Stop()
	for !isSo() {
		select {
		case <-p.ended:
			return false
		case <-poll.C:
		}
	}
	return true
}

func (p *process) signal(signal syscall.Signal) (status int) {
	_ = p.command.Process.Signal(signal) // It may have ended.
	return p.status()
}

// newest returns the number of the job's newest checkpoint, or 0.
func (j job) newest() (newest int) {
	entries, _ := os.ReadDir(j.path("state"))
	for _, entry := range entries {
		number, _ := strconv.Atoi(strings.TrimPrefix(entry.Name(), "checkpoint-"))
		newest = max(newest, number)
	}
	return newest
}

// draft describes the checkpoint that is being written, or was when a run died. It is nil if there is none.
func (j job) draft() os.FileInfo {
	info, _ := os.Stat(j.path("state/checkpoint.tmp"))
	return info
}

// progress returns what the newest checkpoint says of its run. Every checkpoint must be good.
func (j job) progress() (read int64, finished bool) {
	j.t.Helper()
	if j.newest() == 0 {
		return 0, false
	}
	files := must(checkpoint.Inspect(j.path("state"), "run"))
	for _, file := range files {
		if file.Fault != nil {
			j.t.Fatalf("%s: %v", file.Name, file.Fault)
		}
	}
	r := files[0].Contents.Saved.Part("run")
	r.Next()
	finished = r.Bool()
	return r.Int(), finished
}

func wantSameBytes(t *testing.T, name string, got, want []byte) {
	t.Helper()
	if bytes.Count(want, []byte("\n")) < 2 {
		t.Fatalf("%s should have rows, but a run left alone wrote %q", name, want)
	}
	if bytes.Equal(got, want) {
		return
	}
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	line := bytes.LastIndexByte(want[:same], '\n') + 1
	t.Fatalf("%s has %d bytes, want %d; from line %d it is\n%.300s\nwant\n%.300s",
		name, len(got), len(want), bytes.Count(want[:line], []byte("\n"))+1, got[line:], want[line:])
}
