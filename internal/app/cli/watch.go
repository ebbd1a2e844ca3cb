package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/base/diag"
)

// runWatched runs scripts under a progress bar and a metrics server, as far as each is called for.
func (f *runFlags) runWatched(command *cobra.Command, scripts []streamsql.Script) (streamsql.Stats, error) {
	ctx, cancel := context.WithCancel(command.Context())
	defer cancel()
	options, stderr := f.options(command), command.ErrOrStderr()
	if f.metrics != "" {
		server, err := serveMetrics(ctx, f.metrics)
		if err != nil {
			return streamsql.Stats{}, err
		}
		defer server.Close()
		if strings.HasSuffix(f.metrics, ":0") {
			fmt.Fprintf(stderr, "serving metrics on http://%s/metrics\n", server.Addr)
		}
		options.Watch = server.update
	}
	if bar := newProgressBar(options.Stdout, stderr); bar != nil {
		defer bar.close()
		if isTerminal(options.Stdout) {
			options.Stdout = bar.above(options.Stdout)
		}
		options.Warn = warnOn(bar.above(stderr))
		start, other := time.Now(), options.Watch
		options.Watch = func(status streamsql.Status) {
			if other != nil {
				other(status)
			}
			bar.show(status, time.Since(start))
		}
	}
	if f.State != "" {
		options.Watch = notingResume(stderr, f.State, options.Watch)
	}
	return streamsql.Run(ctx, options, scripts...)
}

// notingResume returns a watcher that says where a run has resumed from, and calls the other if there is one.
func notingResume(stderr io.Writer, dir string, other func(streamsql.Status)) func(streamsql.Status) {
	started := false
	return func(status streamsql.Status) {
		if !started && status.Resumed > 0 {
			fmt.Fprintf(stderr, "resuming from the checkpoint in %s, after %d rows\n", diag.Quote(dir), status.Resumed)
		}
		if started = true; other != nil {
			other(status)
		}
	}
}

func warnOn(stderr io.Writer) func(string) {
	return func(message string) {
		if !diag.IsNews(message) {
			message = "warning: " + message
		}
		fmt.Fprintln(stderr, message)
	}
}
