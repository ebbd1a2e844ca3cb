package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/flagvalue"
	"github.com/streamsql/streamsql/internal/app/querytest"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/format/formats"
	"github.com/streamsql/streamsql/kafka"
)

// runFlags holds the flags of run, which explain takes too.
type runFlags struct {
	streamsql.Options
	texts     []string
	showStats bool
	metrics   string // the address to serve them on, if any
}

func runCommand() *cobra.Command {
	flags := new(runFlags)
	return flags.command("run", "Run scripts", flags.run)
}

func (f *runFlags) command(name, purpose string, act func(*cobra.Command, []streamsql.Script) error) *cobra.Command {
	command := &cobra.Command{
		Use: name + " [flags] FILE...", Short: purpose, DisableFlagsInUseLine: true,
		PersistentPreRun: f.fitProcess, // in place of the root's
		RunE: func(command *cobra.Command, files []string) error {
			var scripts []streamsql.Script
			for _, file := range files {
				script := streamsql.File(file)
				if file == "-" {
					script = scriptOnStdin(command)
				}
				scripts = append(scripts, script)
			}
			for _, text := range f.texts {
				scripts = append(scripts, streamsql.Text("-e", text))
			}
			switch {
			case len(scripts) == 0:
				return errors.New("give a script: FILE, or -e 'SQL'")
			case f.OnError == streamsql.Fail && f.Rejects != "":
				return errors.New("--rejects skips bad rows, so it cannot go with --on-error fail")
			case f.CheckpointEvery > 0 && f.State == "":
				return errors.New("--checkpoint-every needs a folder to keep the checkpoints in; add --state DIR")
			}
			return act(command, scripts)
		},
	}
	f.define(command)
	return command
}

func (f *runFlags) define(command *cobra.Command) {
	f.Sources, f.Sinks = map[string][]string{}, map[string]string{}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringArrayVarP(&f.texts, "execute", "e", nil, "add this `SQL` after the files")
	flags.Func("source", "read a stream or a table from here, as `NAME=URI`; - is standard input; repeat it for THEN", flagvalue.Sources(f.Sources))
	flags.Func("sink", "write a stream, or stdout, here, as `NAME=URI`; discard: only counts the rows", flagvalue.Sinks(f.Sinks))
	flags.Func("format", "write `FORMAT`: table, csv, tsv or jsonl (default table on a terminal, else csv)",
		flagvalue.Choice(&f.Format, formats.Written().Names(), formats.Written().Names()...))
	flags.BoolVar(&f.NoHeader, "no-header", false, "leave out the line of column names")
	flags.BoolVar(&f.Timestamps, "timestamps", false, "add the instant as a first column, _time")
	flags.BoolVar(&f.Final, "final", false, "give a relation's rows once, at the end, instead of its changes")
	flags.Func("at-end", "`flush|stop`: close all windows when input ends, or halt time there (default flush)", flagvalue.Choice(&f.StopAtEnd, []string{"flush", "stop"}, false, true))
	flags.Func("on-error", "`fail|skip` at a bad row (default fail; if a source is live, skip and keep it)", flagvalue.Choice(&f.OnError, []string{"fail", "skip"}, streamsql.Fail, streamsql.Skip))
	flags.StringVar(&f.Rejects, "rejects", "", "skip bad rows, and write them to `FILE` as JSON lines")
	flags.Func("state", "keep checkpoints in `DIR`, and resume from them", flagvalue.Folder(&f.State))
	flags.Func("checkpoint-every", "take a checkpoint after each `TIME`, such as 500ms or 1m (default 10s)", flagvalue.Interval(&f.CheckpointEvery))
	flags.BoolVar(&f.showStats, "stats", false, "print counts, the rate and the size of the state at the end")
	flags.Func("metrics", "serve /metrics for Prometheus on `ADDR`, as PORT (on loopback) or HOST:PORT", listenAddress(&f.metrics))
	flags.Func("workers", "work on `N` cores (default all)", flagvalue.Count(&f.Workers))
	flags.Func("batch-size", "pass `N` rows at once (default 1024)", flagvalue.Count(&f.BatchSize))
	flags.BoolVar(&f.Unoptimized, "unoptimized", false, "run the plan as the script spells it; it gives the same rows, slowly")
	flags.Func("max-memory", "limit state, queues and buffers to `SIZE` (default 75% of the memory available)", flagvalue.Size(&f.MaxMemory))
	flags.Func("max-disk", "limit the state that does not fit in memory to `SIZE`, or 0 (default 80% of the disk's free space)", func(text string) error {
		if f.MaxDisk = -1; text == "0" {
			return nil
		}
		return flagvalue.Size(&f.MaxDisk)(text)
	})
	flags.Func("max-recursion", "limit recursion to `N` calls or rounds (default 10000)", flagvalue.Count(&f.MaxRecursion))
	flags.Func("max-script-size", "limit the script to `SIZE` (default 16MiB)", flagvalue.Size(&f.MaxScriptSize))
	flags.Func("max-nesting", "limit nesting in SQL to `N` levels (default 200)", flagvalue.Count(&f.MaxNesting))
	flags.Func("max-windows-per-row", "limit RANGE divided by SLIDE to `N` (default 100000)", flagvalue.Count(&f.MaxWindowsPerRow))
}

func (f *runFlags) options(command *cobra.Command) streamsql.Options {
	options := f.Options
	options.AllowFiles, options.AllowNetwork, options.RejectsFolder = true, true, querytest.WorkingFolder(command.Context())
	options.Connectors = []streamsql.Connector{kafka.Connector()}
	options.Stdin, options.Stdout = command.InOrStdin(), command.OutOrStdout()
	options.Warn = warnOn(command.ErrOrStderr())
	if options.Format == "" && isTerminal(options.Stdout) {
		options.Format = "table"
	}
	return options
}

func (f *runFlags) run(command *cobra.Command, scripts []streamsql.Script) error {
	start := time.Now()
	stats, err := f.runWatched(command, scripts)
	interrupted := command.Context().Err() != nil
	if f.showStats && (err == nil || interrupted || stats.Read+stats.Written > 0) {
		seconds := time.Since(start).Seconds()
		command.PrintErrf("%s\nwrote %d rows in %.3f s; %.0f rows read a second; %s of state at most\n",
			countsOf(stats), stats.Written, seconds, float64(stats.Read-stats.Resumed)/seconds, memory.Size(stats.StateBytes))
		if stats.DiskBytes > 0 {
			command.PrintErrf("state did not fit in memory, and took %s of disk at most\n", memory.Size(stats.DiskBytes))
		}
		if f.State != "" {
			command.PrintErrf("checkpoints taken: %d; the longest pause was %.6f s\n", stats.Checkpoints, stats.LongestPause.Seconds())
		}
	} else if interrupted || stats.Late+stats.Bad+stats.Overlap+stats.Dropped > 0 {
		command.PrintErrln(countsOf(stats))
	}
	if interrupted && err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, context.Cause(command.Context())) {
		return unsaved{failed(err)}
	}
	return failed(err)
}

func countsOf(stats streamsql.Stats) string {
	counts := fmt.Sprintf("read %d rows: %d used, %d late, %d bad", stats.Read, stats.Used, stats.Late, stats.Bad)
	if stats.Overlap > 0 {
		counts += fmt.Sprintf(", %d dropped as overlap after THEN", stats.Overlap)
	}
	if stats.Unused > 0 {
		counts += fmt.Sprintf(", %d unused", stats.Unused)
	}
	if stats.Dropped > 0 {
		counts += fmt.Sprintf("; skipped %d computed rows", stats.Dropped)
	}
	return counts
}
