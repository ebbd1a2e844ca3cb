//go:build unix

package main

import (
	"flag"
	"hash/crc64"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/streamsql/streamsql/internal/connector/nexmark"
)

var (
	killsFlag  = flag.Int("kills", 0, "make TestKill land at least this many kills in mid-run (default one for each script)")
	eventsFlag = flag.Int64("events", 20_000, "give TestKill inputs of this many events")
	seedFlag   = flag.Uint64("seed", 1, "seed TestKill's choice of moments and workers")
)

// killCounts is what a kill test has really tested.
type killCounts struct {
	midRun       int // kills that left a checkpoint with rows read and rows still to read
	inCheckpoint int // those of them that left a checkpoint half made
	early, late  int // kills before the first such checkpoint, and after the last checkpoint
	resumed      int // runs that said that they went on from a checkpoint in mid-run
	outputs      int // compared with that of a run left alone
}

func (c *killCounts) add(other killCounts) {
	*c = killCounts{
		c.midRun + other.midRun, c.inCheckpoint + other.inCheckpoint, c.early + other.early, c.late + other.late,
		c.resumed + other.resumed, c.outputs + other.outputs,
	}
}

// TestKill kills each NEXMark script at random moments, and resumes it until it ends. Its output must be
// that of a run left alone. A script is run again until enough kills have landed, so the machine's speed
// changes only how long that takes.
func TestKill(t *testing.T) {
	scripts := must(filepath.Glob(must(filepath.Abs("../../testdata/nexmark/*/q*.sql"))))
	scripts = slices.DeleteFunc(scripts, func(path string) bool {
		readsClock := strings.Contains(string(must(os.ReadFile(path))), "ORDER BY INTERNAL")
		return readsClock || testing.Short() && filepath.Base(path) != "q5.sql"
	})
	if len(scripts) == 0 {
		t.Fatal("found no scripts")
	}
	standard := generated(t, nexmark.Config{Schema: nexmark.Standard, Rate: *eventsFlag / 50})
	original := generated(t, nexmark.Config{Schema: nexmark.StreamMill, Rate: max(*eventsFlag/5000, 1)})

	var total killCounts
	var adding sync.Mutex
	t.Cleanup(func() { t.Logf("%d scripts: %+v", len(scripts), total) })
	for _, script := range scripts {
		dialect := filepath.Base(filepath.Dir(script))
		t.Run(dialect+"/"+strings.TrimSuffix(filepath.Base(script), ".sql"), func(t *testing.T) {
			t.Parallel()
			data, names := original, []string{"person", "auction", "bid"}
			if dialect == "standard" {
				data = standard
			}
			if strings.Contains(string(must(os.ReadFile(script))), "nexmark:side") {
				names = append(names, "side")
			}
			j := newJob(t, "run", script, "--timestamps", "--sink", "stdout=out.csv")
			for _, name := range names {
				j = j.with("--source", name+"="+filepath.Join(data, name+".csv"))
			}
			counts := killRepeatedly(j, max((*killsFlag+len(scripts)-1)/len(scripts), 1))
			adding.Lock()
			defer adding.Unlock()
			total.add(counts)
		})
	}
}

func generated(t *testing.T, config nexmark.Config) (dir string) {
	dir, config.Events, config.Seed = t.TempDir(), *eventsFlag, nexmark.DefaultSeed
	return must(dir, nexmark.WriteFiles(t.Context(), dir, config))
}

// killer takes one job through its deaths.
type killer struct {
	job
	killCounts
	random *rand.Rand
	rows   int64         // that a whole run reads
	span   time.Duration // that a whole run takes
}

var (
	readPattern    = regexp.MustCompile(`(?m)^read (\d+) rows.*`)
	resumedPattern = regexp.MustCompile(`\Aresuming .* (\d+) rows.*\n`)
)

// killRepeatedly returns when the given number of kills have landed in mid-run.
func killRepeatedly(j job, kills int) killCounts {
	start := time.Now()
	counts := readPattern.FindStringSubmatch(j.with("--stats").run(0).stderr.String())
	k := killer{
		job: j.with("--state", "state"), span: time.Since(start), rows: must(strconv.ParseInt(counts[1], 10, 64)),
		random: rand.New(rand.NewPCG(*seedFlag, crc64.Checksum([]byte(j.t.Name()), crc64.MakeTable(crc64.ISO)))),
	}
	want := j.read("out.csv")
	for k.midRun < kills {
		if k.outputs > 100*kills {
			j.t.Fatalf("hardly a kill lands between two checkpoints: %+v", k.killCounts)
		}
		must(0, os.RemoveAll(j.path("state")))
		must(0, os.Remove(j.path("out.csv")))
		for k.runOnce(k.midRun < kills) == statusKilled {
		}
		wantSameBytes(j.t, "out.csv", j.read("out.csv"), want)
		if read, finished := k.progress(); read != k.rows || !finished {
			j.t.Fatalf("the last checkpoint has %d rows of %d, and finished is %v", read, k.rows, finished)
		}
		k.outputs++
	}
	return k.killCounts
}

// runOnce starts or resumes the job, and counts what became of it.
func (k *killer) runOnce(kill bool) (status int) {
	before, wasFinished := k.progress()
	isMoment, oldDraft := k.moment(), k.draft()
	every := k.within(k.span >> (1 + k.random.IntN(4)))
	p := k.with("--workers", strconv.Itoa(1+k.random.IntN(4)), "--checkpoint-every", every.String()).start()
	if kill && p.until(isMoment) {
		p.signal(syscall.SIGKILL)
	}
	status = p.status()
	after, finished := k.progress()

	messages, from := p.stderr.String(), int64(0)
	if note := resumedPattern.FindStringSubmatch(messages); note != nil {
		messages, from = messages[len(note[0]):], must(strconv.ParseInt(note[1], 10, 64))
	}
	switch {
	case status != 0 && (status != statusKilled || !kill) || messages != "" && !wasFinished:
		k.t.Fatalf("got the status %d\n%s", status, &p.stderr)
	case after < before || after > before && from != before:
		k.t.Fatalf("a run took the checkpoint from %d rows to %d, and said that it resumed from %d", before, after, from)
	case from > 0 && from < k.rows:
		k.resumed++
	}
	switch {
	case status == 0:
	case after == 0:
		k.early++
	case finished || after == k.rows:
		k.late++
	default:
		k.midRun++
		if k.hasDraftBut(oldDraft) {
			k.inCheckpoint++
		}
	}
	return status
}

func (k *killer) within(most time.Duration) time.Duration {
	return time.Duration(1 + k.random.Int64N(int64(most)))
}

func (k *killer) hasDraftBut(old os.FileInfo) bool {
	draft := k.draft()
	return draft != nil && (old == nil || !draft.ModTime().Equal(old.ModTime()))
}

// moment chooses when the next run dies: at any time, which may be while it resumes; while it writes
// a checkpoint; or a little after it has written one.
func (k *killer) moment() (isNow func() bool) {
	number, oldDraft := k.newest(), k.draft()
	delay := k.within(k.span)
	switch k.random.IntN(3) {
	case 0:
		due := time.Now().Add(delay)
		return func() bool { return time.Now().After(due) }
	case 1:
		least := max(number+k.random.IntN(2), 1)
		return func() bool { return k.newest() >= least && k.hasDraftBut(oldDraft) }
	}
	var due time.Time
	return func() bool {
		if due.IsZero() && k.newest() > number {
			due = time.Now().Add(delay / 8)
		}
		return !due.IsZero() && time.Now().After(due)
	}
}
