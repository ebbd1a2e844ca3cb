package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// process is a job that is watched while it runs.
type process struct {
	*exec.Cmd
	stdout io.Reader
	stderr *bufio.Reader
	kill   context.CancelFunc
}

// start starts a job, which is killed after -timeout. The caller must call stop.
func (b *bench) start(ctx context.Context, j job) (*process, error) {
	return b.startReading(ctx, j, nil)
}

// startReading is start with a standard input.
func (b *bench) startReading(ctx context.Context, j job, stdin io.Reader) (*process, error) {
	ctx, kill := context.WithTimeout(ctx, b.timeout)
	command := exec.CommandContext(ctx, j[0], j[1:]...)
	command.Stdin = stdin
	stdout, outErr := command.StdoutPipe()
	stderr, errErr := command.StderrPipe()
	if err := cmp.Or(outErr, errErr, command.Start()); err != nil {
		kill()
		return nil, fmt.Errorf("%q: %w", j, err)
	}
	return &process{command, stdout, bufio.NewReader(stderr), kill}, nil
}

// finish waits for a process whose standard output has ended, and fails if it did.
func (p *process) finish() error {
	messages, err := io.ReadAll(p.stderr)
	if err = cmp.Or(err, p.Wait()); err != nil {
		return fmt.Errorf("%q: %w\n%s", p.Args, err, messages)
	}
	return nil
}

// stop ends the process if it is still running.
func (p *process) stop() {
	p.kill()
	_ = p.Wait() // It has been killed, or waited for already.
}

// peakRSS returns the most memory that the process has had so far, or 0 where the system does not tell.
func (p *process) peakRSS() (bytes int64) {
	_, _ = fmt.Sscan(systemFact(fmt.Sprintf("/proc/%d/status", p.Process.Pid), "VmHWM"), &bytes)
	return bytes << 10
}

// awaitMessage reads up to a line that has some words, and returns the word after them.
func awaitMessage(messages *bufio.Reader, words string) (string, error) {
	var all strings.Builder
	for {
		line, err := messages.ReadString('\n')
		if _, rest, found := strings.Cut(line, words); found && err == nil {
			word, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
			return word, nil
		}
		if all.WriteString(line); err != nil {
			return "", fmt.Errorf("the program did not say %q, but: %s", words, all.String())
		}
	}
}

// cpu returns the time that the process has had so far, or 0 where the system does not tell.
func (p *process) cpu() time.Duration {
	const userField, tick = 11, 10 * time.Millisecond
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.Process.Pid))
	var user, system time.Duration
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > userField+1 {
		_, _ = fmt.Sscan(fields[userField]+" "+fields[userField+1], &user, &system)
	}
	return (user + system) * tick
}
