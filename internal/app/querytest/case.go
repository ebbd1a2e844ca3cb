package querytest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql"
)

// Case is a script with its input.
type Case struct {
	Name string
	Line int // where it starts in its file

	explain bool
	flags   []string
	setup   string // runs before script
	script  string
	stdin   string
	files   map[string]string // by path, relative to the script
	copies  []string          // paths of files and folders beside the test
	steps   []step

	expectations   []expectation
	expectsNothing bool // it has no marker for output at all
}

// expectation is a stretch of a test file that must equal one spelling of an outcome.
type expectation struct {
	start, end int // in bytes
	outcome    int // which of the case's
	spell      func(Outcome) string
}

// Outcome is all that a run of the command leaves behind, or some steps do.
type Outcome struct {
	Status         int
	Stdout, Stderr string
	Written        map[string]string // the files that are new or have changed
}

// Runner runs cases. It is handed the command line, which in turn offers it as a command.
type Runner struct {
	// Main runs the streamsql command, and returns its exit status.
	Main func(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int
	// Options returns what flags of "streamsql run" ask for.
	Options func(flags []string) (streamsql.Options, error)
	// Variants are more sets of flags, under each of which a case must give the same bytes as without.
	Variants [][]string
	// Timeout, unless it is zero, bounds each run of a case.
	Timeout time.Duration
}

// Command runs the streamsql command in this process.
func (r Runner) Command(ctx context.Context, stdin string, args ...string) Outcome {
	var stdout, stderr bytes.Buffer
	status := r.Main(ctx, args, strings.NewReader(stdin), &stdout, &stderr)
	return Outcome{Status: status, Stdout: stdout.String(), Stderr: stderr.String()}
}

type workingFolder struct{}

// WorkingFolder returns the folder that stands for the working one while a case runs, or else ".".
func WorkingFolder(ctx context.Context) string {
	if folder, ok := ctx.Value(workingFolder{}).(string); ok {
		return folder
	}
	return "."
}

// run runs a case of a file in the folder home, with more flags. It leaves the working folder alone, so
// cases can run side by side. An error means that the case could not be run.
func (r Runner) run(ctx context.Context, home string, c *Case, variant []string) ([]Outcome, error) {
	if r.Timeout > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, r.Timeout, errors.New("the case has not ended after "+r.Timeout.String()+
			"\nhint: give a live source a file with <<< run --source NAME=FILE, or rows with <<< insert NAME; or raise --timeout"))
		defer cancel()
	}
	top, err := os.MkdirTemp("", "streamsql-test-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(top)
	folder, err := newFolder(top, home, c)
	if err != nil {
		return nil, err
	}

	ctx = context.WithValue(ctx, workingFolder{}, folder.path)
	var outcomes []Outcome
	switch flags := slices.Concat(variant, folder.resolve(c.flags)); {
	case len(c.steps) > 0:
		outcomes, err = r.play(ctx, c, flags, folder)
	case c.explain:
		outcomes = []Outcome{r.Command(ctx, c.stdin, slices.Concat([]string{"explain"}, flags, folder.scripts)...)}
	default:
		outcomes = []Outcome{r.Command(ctx, c.stdin, slices.Concat([]string{"run"}, flags, folder.scripts)...)}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, err
	}
	for i, o := range outcomes {
		outcomes[i].Stdout, outcomes[i].Stderr = folder.hide(o.Stdout), folder.hide(o.Stderr)
	}
	outcomes[len(outcomes)-1].Written, err = folder.written()
	return outcomes, err
}
