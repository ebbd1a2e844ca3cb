// Bench measures streamsql against its targets and prints Markdown tables.
//
//	go run ./bench [flags] [SUITE...]
//
// All suites run by default. docs/performance.md describes them, and -write renews the tables that it has.
// Each target is a ratio between programs that take turns in one run, so it means much the same on any
// idle machine. A suite checks its answers before it reports a time.
//
// The peers and the input files, about 10 GB at full size, are kept in the folder -cache for the next run.
// The exit status is 1 if a program fails or an answer is wrong; a missed target is only shown.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const module = "github.com/streamsql/streamsql"

// bench holds what the suites share.
type bench struct {
	scale      float64
	repeats    int
	timeout    time.Duration
	cache      string
	duckdb     string
	streamMill string
	twin       string
	queries    []standardQuery
	peers      []string
	write      bool

	root    string // of the checkout
	scratch string // holds this run's programs and outputs
}

type suite struct {
	name        string
	run         func(*bench, context.Context) error
	isPublished bool
}

// The figures that a user would ask for are published in docs/performance.md. The others are only printed.
const published, printed = true, false

func allSuites() []suite {
	return []suite{
		{"nexmark", (*bench).nexmarkSuite, published},
		{"floor", (*bench).floorSuite, published},
		{"linearroad", (*bench).linearRoadSuite, published},
		{"workers", (*bench).workersSuite, published},
		{"filters", (*bench).filtersSuite, printed},
		{"twins", (*bench).twinsSuite, published},
		{"startup", (*bench).startupSuite, printed},
		{"scaling", (*bench).scalingSuite, published},
		{"memory", (*bench).memorySuite, published},
		{"spill", (*bench).spillSuite, published},
		{"windows", (*bench).windowsSuite, printed},
		{"streammill", (*bench).streamMillSuite, published},
		{"aggregate", (*bench).aggregateSuite, published},
		{"patterns", (*bench).patternsSuite, published},
		{"jsonl", (*bench).jsonlSuite, published},
		{"latency", (*bench).latencySuite, published},
		{"limits", (*bench).limitsSuite, printed},
		{"backpressure", (*bench).backpressureSuite, printed},
		{"checkpoint", (*bench).checkpointSuite, published},
		{"embedding", (*bench).embeddingSuite, published},
		{"server", (*bench).serverSuite, published},
		{"beam", (*bench).beamSuite, published},
	}
}

func main() {
	suites := allSuites()
	b := parseFlags(suites)
	chosen, err := choose(suites, flag.Args())
	if err == nil && !(b.scale > 0 && b.scale <= 1000 && b.repeats > 0) {
		err = errors.New("-scale must be above 0 and at most 1000, and -repeats at least 1")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	if err := b.run(chosen); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags(suites []suite) *bench {
	caches, err := os.UserCacheDir()
	if err != nil {
		caches = os.TempDir()
	}
	b := &bench{queries: standardQueries(), peers: []string{"duckdb", "flink"}}
	flag.Float64Var(&b.scale, "scale", 1, "multiply the size of every input by this; the targets are meant for 1")
	flag.IntVar(&b.repeats, "repeats", 3, "run each program this many times, and keep the fastest run")
	flag.DurationVar(&b.timeout, "timeout", 2*time.Minute, "fail if one child process takes longer than this")
	flag.StringVar(&b.cache, "cache", filepath.Join(caches, "streamsql-bench"), "keep the peers and the input files in this `folder`")
	flag.StringVar(&b.duckdb, "duckdb", "", "use this `program` as DuckDB (default: install "+duckDBPackage+" with micromamba)")
	flag.Func("queries", "in the suites nexmark, workers, scaling and checkpoint, run only this `list`, such as q1,q5", narrowing(&b.queries))
	flag.Func("peers", "in the suites nexmark and spill, race only this `list` (default duckdb,flink)", narrowing(&b.peers))
	flag.StringVar(&b.twin, "twin", "", "in the suite twins, run only those whose names have this `text`")
	flag.BoolVar(&b.write, "write", false, "also renew the tables in docs/performance.md of each suite that finishes")
	flag.StringVar(&b.streamMill, "streammill", "",
		"take the suite streammill's queries from this `file`, in which the lines \"-- name: schema\", q1, q3 and q4\n"+
			"start sections (default: the scripts in testdata/nexmark/streammill)")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, "usage: go run ./bench [flags]")
		for _, s := range suites {
			fmt.Fprintf(os.Stderr, " [%s]", s.name)
		}
		fmt.Fprintln(os.Stderr)
		flag.PrintDefaults()
	}
	flag.Parse()
	return b
}

// narrowing reads a flag whose value names, with commas between them, the choices to keep.
func narrowing[T ~string](choices *[]T) func(string) error {
	all := *choices
	return func(list string) error {
		*choices = nil
		for name := range strings.SplitSeq(list, ",") {
			if !slices.Contains(all, T(name)) {
				return fmt.Errorf("%q is not one of %v", name, all)
			}
			if !slices.Contains(*choices, T(name)) {
				*choices = append(*choices, T(name))
			}
		}
		return nil
	}
}

// choose returns the suites with the given names, or all if there are none.
func choose(suites []suite, names []string) ([]suite, error) {
	if len(names) == 0 {
		return suites, nil
	}
	var chosen []suite
	for _, name := range names {
		at := slices.IndexFunc(suites, func(s suite) bool { return s.name == name })
		if at < 0 {
			return nil, fmt.Errorf("there is no suite %q; flags come first, and -help lists both", name)
		}
		chosen = append(chosen, suites[at])
	}
	return chosen, nil
}

// run goes on to the next suite when one fails.
func (b *bench) run(suites []suite) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := os.MkdirAll(b.cache, 0o777); err != nil {
		return err
	}
	if b.cache, err = filepath.Abs(b.cache); err != nil {
		return err
	}
	if b.scratch, err = os.MkdirTemp(b.cache, "run-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if err := b.build(ctx); err != nil {
		return err
	}

	var failed []string
	for _, s := range suites {
		if err := b.runSuite(ctx, s); ctx.Err() != nil {
			return errors.New("interrupted")
		} else if err != nil {
			fmt.Fprintf(os.Stderr, "bench: %s: %v\n", s.name, err)
			failed = append(failed, s.name)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("did not finish: %s", strings.Join(failed, ", "))
	}
	return nil
}

// runSuite prints a suite's figures, and with -write publishes them.
func (b *bench) runSuite(ctx context.Context, s suite) error {
	fmt.Printf("\n## %s\n", s.name)
	var figures strings.Builder
	report = io.MultiWriter(os.Stdout, &figures)
	start := time.Now()
	if err := s.run(b, ctx); err != nil {
		return err
	}
	printParagraph(fmt.Sprintf("Measured in %v at scale %g on %s.", time.Since(start).Round(time.Second), b.scale, describeMachine()))
	if !b.write || !s.isPublished {
		return nil
	}
	return b.publish(s.name, figures.String())
}

// build finds the checkout, and compiles the command and the programs that it is measured with.
func (b *bench) build(ctx context.Context) error {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return fmt.Errorf("cannot find the checkout, inside which this must run: %w", err)
	}
	b.root = strings.TrimSpace(string(root))
	return b.compile(ctx, ".", "./cmd/streamsql", "./bench/internal/...")
}

// compile builds programs of the module in a folder of the checkout.
func (b *bench) compile(ctx context.Context, folder string, packages ...string) error {
	compiler := exec.CommandContext(ctx, "go", append([]string{"build", "-o", b.scratch}, packages...)...)
	compiler.Dir, compiler.Env, compiler.Stderr = filepath.Join(b.root, folder), append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := compiler.Run(); err != nil {
		return fmt.Errorf("cannot build the programs: %w", err)
	}
	return nil
}

// scaled applies -scale to a number of rows, and gives a positive multiple of 1000.
func (b *bench) scaled(rows int64) int64 {
	return max(int64(float64(rows)*b.scale)/1000, 1) * 1000
}

// scratchFile returns the path of a built program, or one to write an output to.
func (b *bench) scratchFile(name string) string { return filepath.Join(b.scratch, name) }

// script returns the path of a NEXMark script of the checkout.
func (b *bench) script(dialect, name string) string {
	return filepath.Join(b.root, "testdata", "nexmark", dialect, name+".sql")
}
