//go:build unix

package repl_test

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/streamsql/streamsql/internal/app/cli"
)

const asCommand = "STREAMSQL_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		os.Exit(cli.Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	os.Exit(m.Run())
}

// setup is the surroundings of a shell. Its folder is its home too.
type setup struct {
	folder        string
	files         map[string]string
	width, height uint16
	env, args     []string
	prompt        string // the first, unless it is the usual one
}

// shell is the command, running on a pseudo-terminal.
type shell struct {
	*screen
	t        *testing.T
	command  *exec.Cmd
	terminal *os.File
	output   chan []byte
}

func (u setup) command(t *testing.T) *exec.Cmd {
	t.Helper()
	if u.folder == "" {
		u.folder = t.TempDir()
	}
	for name, text := range u.files {
		if err := os.WriteFile(filepath.Join(u.folder, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	command := exec.Command(self, u.args...)
	command.Dir = u.folder
	command.Env = append([]string{asCommand + "=1", "HOME=" + u.folder, "TERM=xterm", "GORACE=atexit_sleep_ms=0 halt_on_error=1"}, u.env...)
	return command
}

// pipe runs the command on some input, and returns what it prints, and then any status but 0.
func (u setup) pipe(t *testing.T, input string) string {
	t.Helper()
	command := u.command(t)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		return string(output) + err.Error()
	}
	return string(output)
}

func (u setup) start(t *testing.T) *shell {
	t.Helper()
	if u.width == 0 {
		u.width, u.height = 80, 24
	}
	s := &shell{
		screen: &screen{width: int(u.width), height: int(u.height), wrapped: map[int]bool{}},
		t:      t, command: u.command(t), output: make(chan []byte, 1024),
	}
	var err error
	if s.terminal, err = pty.StartWithSize(s.command, &pty.Winsize{Cols: u.width, Rows: u.height}); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(s.output)
		for {
			data := make([]byte, 4096)
			n, err := s.terminal.Read(data)
			if s.output <- data[:n]; err != nil {
				return
			}
		}
	}()
	t.Cleanup(func() {
		_ = s.command.Process.Kill() // It may have left already.
		s.exitStatus()
		s.terminal.Close()
		for _, fault := range s.faults {
			t.Errorf("the shell sent %s", fault)
		}
	})
	s.endsWith(cmp.Or(u.prompt, "sql>"))
	return s
}

func (s *shell) send(keys string) {
	s.t.Helper()
	if _, err := s.terminal.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
}

// enter types lines without waiting for their effects.
func (s *shell) enter(lines ...string) { s.t.Helper(); s.send(strings.Join(lines, "\r") + "\r") }

// await reads until the screen's text passes a test. The time limit only turns a hang into a report.
func (s *shell) await(wanted string, passes func(text string) bool) {
	s.t.Helper()
	limit := time.After(30 * time.Second)
	for !passes(s.text()) {
		select {
		case data, open := <-s.output:
			if s.write(data); open {
				continue
			}
		case <-limit:
		}
		s.t.Fatalf("waited for\n%s\n\nbut the screen shows\n%s", wanted, s.text())
	}
}

func (s *shell) endsWith(lines ...string) {
	s.t.Helper()
	end := strings.Join(lines, "\n")
	s.await(end, func(text string) bool { return strings.HasSuffix(text, end) })
}

// matches returns the groups of the pattern.
func (s *shell) matches(pattern string) []string {
	s.t.Helper()
	compiled := regexp.MustCompile(pattern)
	s.await(pattern, compiled.MatchString)
	return compiled.FindStringSubmatch(s.text())[1:]
}

func (s *shell) exitStatus() int {
	for data := range s.output {
		s.write(data)
	}
	_ = s.command.Wait() // The status says the same.
	return s.command.ProcessState.ExitCode()
}
