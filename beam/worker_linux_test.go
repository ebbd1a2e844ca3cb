package sqlbeam_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/streamsql/streamsql"
)

// On a cluster, Beam's boot program fetches the command and starts it as a worker, which has only the job's description.
func TestTheCommandIsItsOwnWorker(t *testing.T) {
	dir := t.TempDir()
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", dir+"/boot", "github.com/apache/beam/sdks/v2/go/container").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	// Prism puts quotes around the first argument, which only a shell would take away.
	starter := fmt.Sprintf("#!/bin/sh\nexec %[1]s/boot \"$(echo \"$1\" | tr -d \\')\" \"$2\" --semi_persist_dir=%[1]s\n", dir)
	check(t, os.WriteFile(dir+"/start", []byte(starter), 0o700))
	self, err := os.Executable()
	check(t, err)
	// The worker outlives Prism, so it gets no pipe to hold open, and is killed with its group.
	log, err := os.Create(filepath.Join(dir, "log"))
	check(t, err)
	defer log.Close()
	script, err := filepath.Abs(nexmark + "standard/q13.sql")
	check(t, err)
	process := child(t, "command", "run", "--runner", "prism", "--environment_type", "PROCESS", "--environment_config", fmt.Sprintf(`{"command": "%s/start"}`, dir),
		"--worker_binary", self, "--timestamps", "--sink", "stdout="+dir+"/out.csv", script)
	process.Dir = dir // The boot program leaves a file there.
	process.Stdout, process.Stderr, process.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	check(t, process.Start())
	defer func() { _ = syscall.Kill(-process.Process.Pid, syscall.SIGKILL) }()
	if err := process.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, readFile(t, log.Name()))
	}
	wantText(t, readFile(t, dir+"/out.csv"), locally(t, streamsql.File(script)))
}
