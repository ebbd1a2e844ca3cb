package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/querytest"
	"github.com/streamsql/streamsql/internal/base/diag"
)

// TestRunner returns the runner of query tests.
func TestRunner() querytest.Runner { return querytest.Runner{Main: Main, Options: engineOptions} }

// engineOptions reads the flags of run for an engine, which has no use for those that concern the process.
func engineOptions(args []string) (streamsql.Options, error) {
	flags, command := new(runFlags), new(cobra.Command)
	flags.define(command)
	if err := command.ParseFlags(args); err != nil {
		return streamsql.Options{}, errors.New(diag.Redact(err.Error()))
	}
	if len(flags.texts) > 0 || flags.showStats || flags.metrics != "" || command.Flags().NArg() > 0 {
		return streamsql.Options{}, errors.New("a case with steps cannot take -e, --stats, --metrics or a script's name")
	}
	return flags.Options, nil
}

// testRun is one use of the command test.
type testRun struct {
	querytest.Runner
	update, verbose bool

	passed, failed int
}

func testCommand() *cobra.Command {
	run := &testRun{Runner: TestRunner()}
	command := &cobra.Command{
		Use: "test [flags] PATH...", Short: "Run query tests", DisableFlagsInUseLine: true,
		Long: "Runs the tests in the given files, and in every *" + querytest.Extension + " file under the given folders.\n" +
			"A test is a script, steps that feed it, and what must come out:\n\n" +
			"  === a window closes when time passes its end\n" +
			"  CREATE STREAM ping (t INT) ORDER BY t;\n" +
			"  SELECT count(*) AS pings FROM ping [TUMBLE 10];\n" +
			"  <<< insert ping\n  1\n  4\n  >>> nothing\n  <<< advance to 10\n  >>> stdout\n  pings\n  2",
		RunE: func(command *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New("give a test file, or a folder to search")
			} else if run.Timeout < 0 {
				return errors.New("--timeout cannot be negative")
			}
			return failed(run.all(command, paths))
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&run.update, "update", false, "make the files expect what the tests give now")
	flags.BoolVarP(&run.verbose, "verbose", "v", false, "list the cases that pass too")
	flags.DurationVar(&run.Timeout, "timeout", time.Minute, "fail a case that takes longer than `TIME`; 0 for no limit")
	return command
}

func (r *testRun) all(command *cobra.Command, paths []string) error {
	var files []string
	for _, path := range paths {
		found, err := findTests(path)
		if err != nil {
			return err
		}
		files = append(files, found...)
	}
	for _, file := range files {
		if err := r.file(command, file); err != nil {
			r.fail(command, err)
		}
		if err := command.Context().Err(); err != nil {
			return err
		}
	}
	if r.failed > 0 {
		return fmt.Errorf("%d passed, %d failed", r.passed, r.failed)
	}
	command.Printf("%d passed\n", r.passed)
	return nil
}

// file runs the cases of a file. An error is one that keeps it from running any.
func (r *testRun) file(command *cobra.Command, path string) error {
	file, err := querytest.Read(path)
	if err != nil {
		return err
	} else if len(file.Cases) == 0 {
		return fmt.Errorf("%s: there is no case in it; start one with === NAME", path)
	}
	if r.update {
		if changed, err := r.Update(command.Context(), file); err != nil {
			return err
		} else if changed {
			command.Println("updated", diag.Escape(path))
		}
	}
	for _, c := range file.Cases {
		if err := r.Check(command.Context(), file, c); err != nil {
			r.fail(command, err)
			continue
		}
		if r.passed++; r.verbose {
			command.Println(diag.Escape(fmt.Sprintf("ok   %s:%d: %s", path, c.Line, c.Name)))
		}
	}
	return nil
}

func (r *testRun) fail(command *cobra.Command, err error) {
	if command.Context().Err() != nil {
		return // An interrupt is no verdict.
	}
	r.failed++
	for line := range strings.SplitSeq("FAIL "+err.Error()+"\n", "\n") {
		command.Println(diag.Escape(line))
	}
}

// findTests returns a file itself, or the tests at any depth in a folder, but for hidden ones.
func findTests(path string) (files []string, err error) {
	info, err := os.Stat(path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w", diag.Quote(path), cause.Err)
	} else if err != nil || !info.IsDir() {
		return []string{path}, err
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch isHidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
			return err
		case isHidden && entry.IsDir():
			return fs.SkipDir
		case !isHidden && !entry.IsDir() && filepath.Ext(name) == querytest.Extension:
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("there is no test in %s: the name of one ends in %s", diag.Quote(path), querytest.Extension)
	}
	return files, err
}
