package distributed_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	_ "time/tzdata" // as in the command

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/cli"
	"github.com/streamsql/streamsql/internal/app/distributed"
	"github.com/streamsql/streamsql/internal/app/distributed/distributedtest"
	"github.com/streamsql/streamsql/internal/app/scripttest"
)

var (
	rewrite = flag.Bool("rewrite", false, "make the files under testdata expect what they give now")
	seed    = flag.Uint64("seed", 1, "of the runner's choices")
)

func randomFor(text string) *rand.Rand {
	hash := fnv.New64()
	hash.Write([]byte(text))
	return rand.New(rand.NewPCG(*seed, hash.Sum64()))
}

var readsStdin = regexp.MustCompile(`CREATE \w+ (\w+)[^;]*SOURCE '-'`)

// inStages runs the cases of some files. Each that the local engine runs without a word is run again in
// stages, unless that is refused, and must give the same; each that fails must fail.
func inStages(t *testing.T, leastRun int64, rewrite bool, patterns ...string) {
	var run atomic.Int64
	t.Cleanup(func() {
		if run.Load() < leastRun && flag.Lookup("test.run").Value.String() == "" {
			t.Errorf("only %d cases were run in stages", run.Load())
		}
	})
	runner := cli.TestRunner()
	runner.Main = func(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
		var output, messages strings.Builder
		input, _ := io.ReadAll(stdin)
		status := cli.Main(ctx, args, bytes.NewReader(input), io.MultiWriter(stdout, &output), io.MultiWriter(stderr, &messages))
		first := slices.IndexFunc(args, func(arg string) bool { return strings.HasSuffix(arg, ".sql") })
		options, err := runner.Options(args[1:first])
		if args[0] != "run" || err != nil || status == 0 && messages.Len() > 0 || options.MaxMemory > 0 || options.Sinks["stdout"] != "" {
			return status
		}
		options.Stdin = bytes.NewReader(input)
		var scripts []streamsql.Script
		var text []byte
		for _, path := range args[first:] {
			part, _ := os.ReadFile(path)
			scripts, text = append(scripts, streamsql.File(path)), append(text, part...)
		}
		if match := readsStdin.FindSubmatch(text); match != nil {
			path := filepath.Join(distributedtest.Folder(t), "stdin")
			if options.Sources[string(match[1])] = []string{path}; os.WriteFile(path, input, 0o600) != nil {
				t.Error("cannot write", path)
			}
		}
		got, err := distributedtest.Run(t, randomFor(string(text)), options, scripts...)
		switch {
		case errors.Is(err, distributedtest.ErrRefused) || err != nil && status != 0:
		case err != nil:
			fmt.Fprintln(stderr, "in stages:", err)
		case status != 0:
			fmt.Fprintln(stderr, "in stages there is no error")
		case got != output.String():
			fmt.Fprint(stderr, "in stages:\n", got)
		default:
			run.Add(1)
		}
		return status
	}
	scripttest.TestWith(t, runner, rewrite, patterns...)
}

func TestStages(t *testing.T) { inStages(t, 5, *rewrite, "testdata/*.txt") }

func TestScriptsOfTheLocalEngine(t *testing.T) {
	inStages(t, 150, false, "../../../testdata/script/*.txt", "../../../docs/*.md")
}

func TestNexmark(t *testing.T) {
	paths, err := filepath.Glob("../../../testdata/nexmark/*/q*.sql")
	if err != nil || len(paths) == 0 {
		t.Fatal("found no queries", err)
	}
	for i, path := range paths {
		if strings.HasSuffix(path, "q12.sql") || testing.Short() && i%8 != 0 {
			continue
		}
		t.Run(filepath.Base(filepath.Dir(path))+"/"+filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			want := scripttest.Command(t.Context(), "", "run", "--timestamps", path)
			tuning := distributed.Tuning{KeyGroups: 3, RoundRows: 500, FiringBytes: 4 << 10, FoldAlways: i%2 == 0}
			got, err := distributedtest.RunTuned(t, randomFor(path), tuning, false, streamsql.Options{Timestamps: true}, streamsql.File(path))
			if err != nil || got != want.Stdout {
				t.Errorf("%v\n%.2000s", err, scripttest.Diff(want.Stdout, got))
			}
		})
	}
}
