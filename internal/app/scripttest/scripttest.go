// Package scripttest runs the project's tests that are written as text, under "go test". Their format
// is that of "streamsql test", which docs/testing.md describes. Here each case also runs under every one
// of [Configurations], since none of them may change a byte.
package scripttest

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/streamsql/streamsql/internal/app/cli"
	"github.com/streamsql/streamsql/internal/app/querytest"
)

// Configurations returns the sets of flags under which a script must give the same bytes.
// The first is empty.
func Configurations() [][]string {
	return [][]string{
		{},
		{"--workers", "1", "--batch-size", "1"},
		{"--workers", "3", "--batch-size", "7"},
		{"--unoptimized"},
	}
}

// Command runs the streamsql command in this process.
func Command(ctx context.Context, stdin string, args ...string) querytest.Outcome {
	return cli.TestRunner().Command(ctx, stdin, args...)
}

// Diff returns the lines in which two texts differ, with "-" for those wanted and "+" for those that came.
func Diff(want, got string) string { return querytest.Diff(want, got) }

// Test checks every case of the files that match the patterns, each as a parallel subtest.
// With rewrite it first makes the files expect what they give; a case then fails only if its
// configurations disagree.
func Test(t *testing.T, rewrite bool, patterns ...string) {
	runner := cli.TestRunner()
	runner.Variants = Configurations()[1:]
	TestWith(t, runner, rewrite, patterns...)
}

// TestWith is Test for another command, or other variants.
func TestWith(t *testing.T, runner querytest.Runner, rewrite bool, patterns ...string) {
	var paths []string
	for _, pattern := range patterns {
		matches, err := filepath.Glob(pattern)
		if err != nil {
			t.Fatal(err)
		}
		paths = append(paths, matches...)
	}
	if len(paths) == 0 {
		t.Fatalf("no file matches %q", patterns)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			file, err := querytest.Read(path)
			if err == nil && rewrite {
				_, err = runner.Update(t.Context(), file)
			}
			if err != nil {
				t.Fatal(err)
			}
			for _, c := range file.Cases {
				t.Run(c.Name, func(t *testing.T) {
					t.Parallel()
					if err := runner.Check(t.Context(), file, c); err != nil {
						t.Error(err)
					}
				})
			}
		})
	}
}
