package sqlbeam_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	jobpb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/jobmanagement_v1"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/options/jobopts"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"

	"github.com/streamsql/streamsql"
	sqlbeam "github.com/streamsql/streamsql/beam"
	"github.com/streamsql/streamsql/beam/internal/command"
	"github.com/streamsql/streamsql/beam/internal/loopback"
	"github.com/streamsql/streamsql/internal/app/querytest"
)

// With role in its environment, the test binary is the command or a job server.
const role = "STREAMSQL_TEST_ROLE"

// The namespace is the tests' own, so these ports are free.
const ownPort, separatePort = 8073, 8074

var jobs jobpb.JobServiceClient // of the Prism in this process

// TestMain moves to a network namespace that has only loopback, since Prism listens on every interface.
func TestMain(m *testing.M) {
	if os.Getenv(role) == "command" {
		os.Exit(command.Main())
	}
	status, err := isolated(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "these tests need a Prism in a network namespace of its own:", err)
		status = 1
	}
	os.Exit(status)
}

func isolated(m *testing.M) (status int, err error) {
	if !loopback.IsAll() {
		return loopback.Rerun()
	}
	if err := loopback.Raise(); err != nil {
		return 0, err
	}
	beam.Init()
	slog.SetDefault(slog.New(slog.DiscardHandler))
	command.MakeRoomForPrism()
	if os.Getenv(role) == "server" {
		return 0, serve()
	}
	remove, err := command.UseOwnTempDir()
	if err != nil {
		return 0, err
	}
	defer remove()
	if jobs, err = prism.CreateJobServer(context.Background(), prism.Options{Port: ownPort}); err != nil {
		return 0, err
	}
	*jobopts.Endpoint, *jobopts.EnvironmentType, *jobopts.Experiments = fmt.Sprint("localhost:", ownPort), "loopback", "prism_disable_sdf_split"
	return m.Run(), nil
}

// serve says when it is ready, and stops when its input ends.
func serve() error {
	if _, err := prism.CreateJobServer(context.Background(), prism.Options{Port: separatePort}); err != nil {
		return err
	}
	fmt.Println("ready")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// deadline ends a test that would hang.
func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func child(t *testing.T, as string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	check(t, err)
	process := exec.CommandContext(deadline(t), self, args...)
	process.Env = append(os.Environ(), role+"="+as)
	return process
}

// startServer starts a Prism in another process, and returns its address.
func startServer(t *testing.T) string {
	server := child(t, "server")
	_, err := server.StdinPipe()
	check(t, err)
	said, err := server.StdoutPipe()
	check(t, err)
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The test's end has killed it.
	_, err = bufio.NewReader(said).ReadString('\n')
	check(t, err)
	return fmt.Sprint("localhost:", separatePort)
}

// runCommand runs streamsql-beam.
func runCommand(t *testing.T, args ...string) querytest.Outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	process := child(t, "command", args...)
	process.Stdout, process.Stderr = &stdout, &stderr
	if err := process.Run(); process.ProcessState == nil {
		t.Fatal(err)
	}
	return querytest.Outcome{Stdout: stdout.String(), Stderr: stderr.String(), Status: process.ProcessState.ExitCode()}
}

// onPrism runs a script to its end, and returns what its bare queries wrote.
func onPrism(t *testing.T, options sqlbeam.Options, script streamsql.Script) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "out.csv")
	options.Sinks, options.Timestamps = map[string]string{"stdout": path}, true
	pipeline, scope := beam.NewPipelineWithRoot()
	_, err := sqlbeam.Transform(t.Context(), scope, options, script)
	check(t, err)
	_, err = prism.Execute(deadline(t), pipeline)
	check(t, err)
	return readFile(t, path)
}

// locally is onPrism for the local engine.
func locally(t *testing.T, script streamsql.Script) string {
	t.Helper()
	var output strings.Builder
	_, err := streamsql.Run(t.Context(), streamsql.Options{Stdout: &output, Format: "csv", Timestamps: true, AllowFiles: true}, script)
	check(t, err)
	if strings.Count(output.String(), "\n") < 2 {
		t.Fatalf("the local engine gives no rows: %q", output.String())
	}
	return output.String()
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%.2000s", querytest.Diff(want, got))
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}
