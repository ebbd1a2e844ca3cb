package reference

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/distributed/distributedtest"
)

var (
	firstSeed = flag.Int("first", 0, "the first seed to try")
	seedCount = flag.Int("seeds", 0, "how many seeds each test tries, instead of its quick default")
)

// forSeeds runs a subtest for each seed, until a few have failed.
func forSeeds(t *testing.T, quick int, test func(*testing.T, dice)) {
	const mostFailures = 10
	failures := 0
	for i := 0; i < cmp.Or(*seedCount, quick) && failures < mostFailures; i++ {
		seed := *firstSeed + i
		if !t.Run("seed="+strconv.Itoa(seed), func(t *testing.T) { test(t, newDice(seed)) }) {
			failures++
		}
	}
}

type dice struct{ *rand.Rand }

func newDice(seed int) dice { return dice{rand.New(rand.NewPCG(uint64(seed), 0))} }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

// between includes both ends.
func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// trial is a script with all that it needs to run.
type trial struct {
	script, stdin string
	options       streamsql.Options
}

func (c trial) String() string {
	o := c.options
	return fmt.Sprintf("%s\n-- standard input:\n%s-- unoptimized %t, batch size %d, workers %d, final %t, stop at end %t, skip %t",
		c.script, c.stdin, o.Unoptimized, o.BatchSize, o.Workers, o.Final, o.StopAtEnd, o.OnError == streamsql.Skip)
}

// try fails the test only for a fault of the engine's own.
func (c trial) try(t *testing.T) (string, error) {
	t.Helper()
	var out strings.Builder
	c.options.Stdin, c.options.Stdout = strings.NewReader(c.stdin), &out
	_, err := streamsql.Run(t.Context(), c.options, streamsql.Text("script", c.script))
	if err != nil && strings.HasPrefix(err.Error(), "internal error") {
		t.Fatalf("%v\n%v", err, c)
	}
	return out.String(), err
}

func (c trial) run(t *testing.T) string {
	t.Helper()
	output, err := c.try(t)
	if err != nil {
		t.Fatalf("%v\n%v", err, c)
	}
	return output
}

func (c trial) explain(t *testing.T) string {
	t.Helper()
	plan, err := streamsql.Plan(context.Background(), c.options, streamsql.Text("script", c.script))
	if err != nil {
		t.Fatalf("%v\n%v", err, c)
	}
	return plan.Explain()
}

// runEveryWay returns the output, which no rewrite, batch size or number of workers may change.
func (c trial) runEveryWay(t *testing.T, d dice) string {
	t.Helper()
	c.options.Unoptimized = true
	plain := c.run(t)
	for _, size := range []int{0, 1, d.between(2, 7)} {
		c.options.BatchSize, c.options.Workers = size, d.between(1, 3)
		c.options.Unoptimized = size > 0 && d.chance(20)
		c.expect(t, "the plain plan", lines(c.run(t)), lines(plain))
	}
	if *resumeAlways || d.chance(8) {
		c.expect(t, "a run left alone", lines(c.runInterrupted(t, d)), lines(plain))
	}
	if !c.options.StopAtEnd && (*distributeAlways || d.chance(25)) {
		c.expect(t, "one machine", lines(c.runDistributed(t, d)), lines(plain))
	}
	return plain
}

var distributeAlways = flag.Bool("distribute", false, "run every script in stages too, and not only some")

// runDistributed returns the output of the script's stages, under a runner that does its worst.
func (c trial) runDistributed(t *testing.T, d dice) string {
	t.Helper()
	c.readFromFile(t)
	output, err := distributedtest.Run(t, d.Rand, c.options, streamsql.Text("script", c.script))
	if errors.Is(err, distributedtest.ErrRefused) {
		return c.run(t)
	} else if err != nil {
		t.Fatalf("%v\n%v", err, c)
	}
	return output
}

// readFromFile replaces standard input, which cannot be read again.
func (c *trial) readFromFile(t *testing.T) {
	if c.stdin != "" {
		path := filepath.Join(distributedtest.Folder(t), "changes.csv")
		if err := os.WriteFile(path, []byte(c.stdin), 0o600); err != nil {
			t.Fatal(err)
		}
		c.script, c.options.AllowFiles = strings.Replace(c.script, "SOURCE '-'", "SOURCE '"+path+"'", 1), true
	}
}

var resumeAlways = flag.Bool("resume", false, "run every script from checkpoints too, and not only some")

// runInterrupted returns the output of a run that is interrupted after each row, and resumed with
// another number of workers, and with the rules on or off. A run looks at its clock once at the start, and then after each round.
func (c trial) runInterrupted(t *testing.T, d dice) string {
	t.Helper()
	var out strings.Builder
	c.options.State, c.options.BatchSize, c.options.Stdout = distributedtest.Folder(t), 1, &out
	c.readFromFile(t)
	// A run that gets nowhere in one round is given more.
	for rounds, read := 1, int64(0); ; rounds++ {
		ctx, interrupt := context.WithCancel(t.Context())
		looks, blocked := 0, false
		c.options.Workers, c.options.Unoptimized = d.between(1, 3), d.chance(50)
		c.options.Warn = func(message string) { blocked = blocked || strings.Contains(message, "no checkpoint could be taken") }
		c.options.Now = func() time.Time {
			if looks++; looks > rounds {
				interrupt()
			}
			return time.Time{}
		}
		written := out.String()
		stats, err := streamsql.Run(ctx, c.options, streamsql.Text("script", c.script))
		interrupt()
		switch {
		case err == nil:
			return out.String()
		case !errors.Is(err, context.Canceled):
			t.Fatalf("%v\n%v", err, c)
		case blocked:
			out.Reset()
			out.WriteString(written)
		case stats.Read > read:
			rounds, read = 0, stats.Read
		}
	}
}

// expect fails at the first line in which got differs from what an authority wants.
func (c trial) expect(t *testing.T, authority string, got, want []string) {
	t.Helper()
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	if same < max(len(got), len(want)) {
		near := func(all []string) []string { return all[max(same-2, 0):min(same+8, len(all))] }
		t.Fatalf("line %d differs from that of %s\n got %q\nwant %q\n%v", same+1, authority, near(got), near(want), c)
	}
}

func lines(text string) []string {
	all := strings.Split(text, "\n")
	return all[:len(all)-1]
}

// expectPlans checks that each of the phrases is in the plan of some generated script.
func expectPlans(t *testing.T, seeds int, generate func(dice) trial, phrases ...string) {
	var plans strings.Builder
	for seed := range seeds {
		plans.WriteString(generate(newDice(seed)).explain(t))
	}
	for _, phrase := range phrases {
		if !strings.Contains(plans.String(), phrase) {
			t.Errorf("no generated script has %q in its plan", phrase)
		}
	}
}
