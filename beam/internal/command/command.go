// Package command is streamsql-beam: flags, and the submission of one Transform.
//
// It plans the script first, so that what cannot run is refused before a runner is reached. For a Prism in this process
// it then runs itself again, off the network; see package loopback. A runner starts the same binary as its worker.
package command

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/options/jobopts"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism" // and with it, universal

	sqlbeam "github.com/streamsql/streamsql/beam"
	"github.com/streamsql/streamsql/beam/internal/counters"
	"github.com/streamsql/streamsql/beam/internal/loopback"
	"github.com/streamsql/streamsql/beam/internal/message"
	"github.com/streamsql/streamsql/internal/app/distributed"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// The exit statuses.
const (
	statusDone = iota
	statusFailed
	statusUsage
)

// Main runs the process's command line, and returns its exit status. In a worker it does not return.
func Main() int {
	r, err := parse(os.Args[1:])
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage)
		return statusDone
	case errors.Is(err, errHelpBeam):
		printBeamFlags(os.Stdout)
		return statusDone
	case err != nil:
		fmt.Fprintf(os.Stderr, "%s\nRun 'streamsql-beam --help' for usage.\n", diag.Escape(diag.Redact(err.Error())))
		return statusUsage
	}
	beam.Init()
	status, err := r.run(context.Background())
	if err != nil {
		fmt.Fprintln(os.Stderr, message.Find(err.Error()))
		return statusFailed
	}
	return status
}

func (r request) run(ctx context.Context) (status int, err error) {
	r.Sinks[plan.Stdout] = cmp.Or(r.Sinks[plan.Stdout], "-")
	options := r.local
	options.Sources, options.Sinks, options.Final = r.Sources, r.Sinks, r.Final
	options.MaxScriptSize, options.MaxNesting, options.MaxWindowsPerRow = r.MaxScriptSize, r.MaxNesting, r.MaxWindowsPerRow
	job, err := distributed.Plan(ctx, options, distributed.Tuning{}, r.scripts...)
	switch {
	case err != nil:
		return 0, err
	case !startsPrism() && !jobopts.IsLoopback() && writesTo(job, func(uri string) bool { return uri == "-" }):
		return 0, errors.New("rows for standard output would end up in the workers' logs\nhint: add --sink stdout=FILE, or --sink stdout=kafka://HOST/TOPIC")
	case startsPrism() && !r.exposePrism && !loopback.IsAll():
		return isolate(job)
	case startsPrism():
		err = loopback.Raise()
		MakeRoomForPrism()
	}
	if err != nil {
		return 0, err
	}
	return statusDone, r.submit(ctx)
}

func writesTo(job *distributed.Job, matches func(uri string) bool) bool {
	return slices.ContainsFunc(job.Stages, func(stage *plan.Stage) bool {
		return slices.ContainsFunc(stage.Writes, func(w plan.Write) bool { return matches(w.Name) })
	})
}

// isolate runs the command again where nobody else can reach its Prism.
func isolate(job *distributed.Job) (status int, err error) {
	err = errors.New("the script needs the network for Kafka")
	isLive := slices.ContainsFunc(job.Stages, func(stage *plan.Stage) bool { return stage.Live })
	if !isLive && !writesTo(job, func(uri string) bool { return strings.HasPrefix(uri, "kafka://") }) {
		status, err = loopback.Rerun()
	}
	if err != nil {
		err = fmt.Errorf("the runner prism listens on every interface, where anyone could make it run code, and it cannot be kept off the network: %w\n"+
			"hint: if a firewall guards this machine, add --expose-prism", err)
	}
	return status, err
}

func (r request) submit(ctx context.Context) error {
	if !r.verbose {
		slog.SetDefault(slog.New(message.Warnings{To: os.Stderr}))
	}
	if runner := *runners.Runner; runner == "prism" || runner == "universal" { // A split bundle misleads Prism's watermark.
		*jobopts.Experiments = strings.TrimPrefix(*jobopts.Experiments+",prism_disable_sdf_split", ",")
	}
	r.Warn = func(text string) { message.Warn(ctx, text) }
	pipeline, scope := beam.NewPipelineWithRoot()
	if _, err := sqlbeam.Transform(ctx, scope, r.Options, r.scripts...); err != nil {
		return err
	}
	remove, err := UseOwnTempDir()
	if err != nil {
		return err
	}
	defer remove()
	result, err := beam.Run(ctx, *runners.Runner, pipeline)
	if err != nil || result == nil || *jobopts.Async {
		return err
	}
	totals := counters.Of(result)
	if late, bad := totals.Sum(counters.LateRows), totals.Sum(counters.BadRows); late+bad > 0 {
		fmt.Fprintf(os.Stderr, "skipped %d late and %d bad rows\n", late, bad)
	}
	if !r.stats {
		return nil
	}
	return totals.Print(os.Stderr)
}

// MakeRoomForPrism adds threads for two of its goroutines, which spin while they wait. On a small
// machine they would otherwise hold up each bundle until Go's scheduler preempts them.
func MakeRoomForPrism() { runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 2) }

// UseOwnTempDir gives Beam a folder for the file that it makes for each job and never removes.
func UseOwnTempDir() (remove func(), err error) {
	dir, err := os.MkdirTemp("", "streamsql-beam")
	if err != nil {
		return nil, err
	}
	return func() { os.RemoveAll(dir) }, os.Setenv("TMPDIR", dir)
}
