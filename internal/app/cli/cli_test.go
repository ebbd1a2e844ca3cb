package cli_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/streamsql/streamsql/internal/app/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"streamsql": func() { os.Exit(cli.Main(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) },
	})
}

func TestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0") // The race detector would pause a second in each command.
			return nil
		},
	})
}

// exits is "exec" for a command that must fail with a certain status: exits STATUS PROGRAM ARGS...
func exits(script *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		script.Fatalf("usage: exits STATUS PROGRAM ARGS...")
	}
	err := script.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		script.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

const endlessBids = "STREAM bid (price INT) SOURCE 'nexmark:bid?events=1000000000'; SELECT * FROM bid"

func TestClosedPipeEndsTheRunQuietly(t *testing.T) {
	reader, stdout, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer stdout.Close()
	reader.Close()
	var stderr strings.Builder
	status := cli.Main(t.Context(), []string{"run", "-e", endlessBids}, strings.NewReader(""), stdout, &stderr)
	if status != 0 || stderr.Len() > 0 {
		t.Errorf("got status %d and the message %q, want 0 and none", status, &stderr)
	}
}

// interrupter cancels a run as soon as it has output.
type interrupter struct {
	strings.Builder
	cancel func()
}

func (w *interrupter) Write(p []byte) (int, error) {
	w.cancel()
	return w.Builder.Write(p)
}

func TestInterruptLeavesWholeLines(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	stdout := &interrupter{cancel: cancel}
	var stderr strings.Builder
	status := cli.Main(ctx, []string{"run", "-e", endlessBids}, strings.NewReader(""), stdout, &stderr)
	if status != 130 || !strings.HasPrefix(stderr.String(), "read ") || !strings.HasSuffix(stdout.String(), "\n") {
		t.Errorf("got status %d, the message %q and %d bytes; want 130, the counts and whole lines", status, &stderr, stdout.Len())
	}
}

func TestTheExampleInTheHelpOfTestPasses(t *testing.T) {
	var help, verdict strings.Builder
	cli.Main(t.Context(), []string{"test", "--help"}, nil, &help, &help)
	example, path := regexp.MustCompile(`(?s)=== .*?\n\n`).FindString(help.String()), filepath.Join(t.TempDir(), "help.sqltest")
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(example, "\n  ", "\n")), 0o666); err != nil {
		t.Fatal(err)
	}
	if cli.Main(t.Context(), []string{"test", path}, nil, &verdict, &verdict); verdict.String() != "1 passed\n" {
		t.Error(&verdict)
	}
}

func TestTheCommandLinksNoPackageForGoTests(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../../../cmd/streamsql").Output()
	if packages := strings.Fields(string(listed)); err != nil || !slices.Contains(packages, "os") || slices.Contains(packages, "testing") {
		t.Errorf("go list gave %v and\n%s", err, listed)
	}
}
