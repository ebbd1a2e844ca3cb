package command

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/options/jobopts"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners"

	"github.com/streamsql/streamsql"
	sqlbeam "github.com/streamsql/streamsql/beam"
	"github.com/streamsql/streamsql/internal/app/flagvalue"
	"github.com/streamsql/streamsql/internal/format/formats"
)

const usage = `streamsql-beam runs continuous SQL queries on Apache Beam.

Usage:
  streamsql-beam run --runner RUNNER [flags] FILE...

  --runner RUNNER        prism (on this machine), flink, dataflow or universal
  --endpoint HOST:PORT   submit to this job server
  -e SQL                 add this SQL after the files
  --source NAME=URI      read a stream or a table from here; repeat it for THEN
  --sink NAME=URI        write a stream, or stdout, here; a * in a file's name is the key group's number
  --format FORMAT        write csv, tsv or jsonl (default csv)
  --no-header            leave out the line of column names
  --timestamps           add the instant as a first column, _time
  --final                give a relation's rows once, at the end, instead of its changes
  --on-error fail|skip   at a bad row (default fail, or skip if a source is live)
  --key-groups N         split each keyed stage into N parts (default 16)
  --step TIME            give a live job's results after each TIME of event time (default 1s)
  --max-memory SIZE      limit the state of each key group
  --max-recursion N, --max-script-size SIZE, --max-nesting N, --max-windows-per-row N
                         as for streamsql run
  --stats                print what each stage did, when the job has ended
  --verbose              print Beam's log
  --expose-prism         let the Prism in this process listen on every interface

Beam's own flags, such as --project and --parallelism, are taken too; --help-beam lists them.
To see a script's stages: streamsql explain --distributed FILE
`

// request is a command line.
type request struct {
	sqlbeam.Options
	local                       streamsql.Options // what is asked for only to be refused, with the reason
	scripts                     []streamsql.Script
	stats, verbose, exposePrism bool
}

var errHelpBeam = errors.New("Beam's flags were asked for") //nolint:staticcheck // Beam is a name.

// parse uses the process's flags, because those are what Beam and its runners read.
func parse(args []string) (r request, err error) {
	flags, texts, helpBeam := flag.CommandLine, []streamsql.Script{}, false
	flags.Init(os.Args[0], flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	r.Sources, r.Sinks = map[string][]string{}, map[string]string{}
	flags.Func("e", "", func(text string) error {
		texts = append(texts, streamsql.Text("-e", text))
		return nil
	})
	flags.Func("source", "", flagvalue.Sources(r.Sources))
	flags.Func("sink", "", flagvalue.Sinks(r.Sinks))
	written := formats.Written().ForPrograms().Names()
	flags.Func("format", "", flagvalue.Choice(&r.Format, written, written...))
	flags.BoolVar(&r.NoHeader, "no-header", false, "")
	flags.BoolVar(&r.Timestamps, "timestamps", false, "")
	flags.BoolVar(&r.Final, "final", false, "")
	flags.Func("on-error", "", flagvalue.Choice(&r.OnError, []string{"fail", "skip"}, streamsql.Fail, streamsql.Skip))
	flags.Func("key-groups", "", flagvalue.Count(&r.KeyGroups))
	flags.Func("step", "", flagvalue.Interval(&r.Step))
	flags.Func("max-memory", "", flagvalue.Size(&r.MaxMemory))
	flags.Func("max-recursion", "", flagvalue.Count(&r.MaxRecursion))
	flags.Func("max-script-size", "", flagvalue.Size(&r.MaxScriptSize))
	flags.Func("max-nesting", "", flagvalue.Count(&r.MaxNesting))
	flags.Func("max-windows-per-row", "", flagvalue.Count(&r.MaxWindowsPerRow))
	flags.Func("at-end", "", flagvalue.Choice(&r.local.StopAtEnd, []string{"flush", "stop"}, false, true))
	flags.StringVar(&r.local.Rejects, "rejects", "", "")
	flags.StringVar(&r.local.State, "state", "", "")
	flags.BoolVar(&r.stats, "stats", false, "")
	flags.BoolVar(&r.verbose, "verbose", false, "")
	flags.BoolVar(&r.exposePrism, "expose-prism", false, "")
	flags.BoolVar(&helpBeam, "help-beam", false, "")
	var words []string
	for err = flags.Parse(args); err == nil && flags.NArg() > 0; err = flags.Parse(flags.Args()[1:]) {
		words = append(words, flags.Arg(0))
	}
	switch {
	case err != nil:
		return r, err
	case helpBeam:
		return r, errHelpBeam
	case flags.Lookup("worker").Value.String() == "true":
		return r, nil
	case len(args) == 0 || len(words) > 0 && words[0] == "help":
		return r, flag.ErrHelp
	case len(words) == 0 || words[0] != "run":
		return r, errors.New("the only command is run")
	}
	for _, file := range words[1:] {
		r.scripts = append(r.scripts, streamsql.File(file))
	}
	if r.scripts = append(r.scripts, texts...); len(r.scripts) == 0 {
		return r, errors.New("give a script: FILE, or -e 'SQL'")
	}
	if !slices.Contains([]string{"prism", "flink", "dataflow", "universal"}, *runners.Runner) {
		return r, errors.New("give --runner prism, flink, dataflow or universal")
	}
	if flags.Lookup("dry_run") != nil && flags.Lookup("dry_run").Value.String() == "true" && *runners.Runner != "dataflow" {
		return r, errors.New("only dataflow has --dry_run; to check a script, run streamsql explain --distributed")
	}
	if *jobopts.Async && (startsPrism() || jobopts.IsLoopback()) {
		return r, errors.New("--async would end this process, in which the job's workers run")
	}
	return r, nil
}

func startsPrism() bool { return *runners.Runner == "prism" && *jobopts.Endpoint == "" }

func printBeamFlags(to io.Writer) {
	flag.VisitAll(func(f *flag.Flag) {
		if f.Usage != "" {
			fmt.Fprintf(to, "  --%s\n        %s\n", f.Name, strings.TrimSpace(f.Usage))
		}
	})
}
