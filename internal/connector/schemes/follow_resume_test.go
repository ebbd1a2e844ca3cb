package schemes

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
)

// followedRun keeps the positions of a followed source as the engine does, while it is stopped and started.
type followedRun struct {
	t        *testing.T
	e        connector.Endpoint
	marks    map[string]string
	warnings []string

	source     connector.Source
	partitions []connector.Partition
}

func (r *followedRun) tryStart() (err error) {
	settings := connector.Settings{AllowFiles: true, Marks: true, Warn: func(message string) { r.warnings = append(r.warnings, message) }}
	for name, position := range r.marks {
		settings.Resume = append(settings.Resume, connector.Mark{Name: name, Position: position})
	}
	if r.source, err = With().Source(r.e).Open(r.t.Context(), noteSchema(), settings); err != nil {
		return err
	}
	r.partitions = nil
	r.accept()
	return nil
}

// accept takes the partitions that are there, without waiting.
func (r *followedRun) accept() {
	ctx, cancel := context.WithCancel(r.t.Context())
	cancel()
	fresh, _ := r.source.Accept(ctx)
	r.partitions = append(r.partitions, fresh...)
	for _, p := range fresh {
		r.marks[p.Name] = cmp.Or(r.marks[p.Name], p.Position)
	}
}

func (r *followedRun) start() { check(r.t, r.tryStart()) }

func (r *followedRun) stop() { check(r.t, r.source.Close()) }

// read returns the records of so many chunks of each partition, or of all that there are.
func (r *followedRun) read(chunks int) (records []string) {
	r.accept()
	for _, p := range r.partitions {
		m := &marking{Reader: untilIdle{p}, left: chunks, position: r.marks[p.Name]}
		records = append(records, drain(r.t, m)...)
		r.marks[p.Name] = m.position
	}
	return records
}

// stamp gives the file that a step has written a time, since the system's clock is too coarse to order them.
func stamp(dir, step string, age int) {
	words := strings.Fields(step)
	name := map[string]string{"cp": words[len(words)-1], "gzip": words[len(words)-1] + ".gz"}[words[0]]
	_ = os.Chtimes(filepath.Join(dir, cmp.Or(name, words[0])), time.Time{}, time.Unix(1e9+int64(age), 0)) // mv and rm name no file.
}

func TestFollowAcrossAStop(t *testing.T) {
	// A step is a change while the run is stopped, or "? a|b" for a run and its records. After
	// those, "! text" stands for a warning.
	for _, c := range []struct {
		name, source string
		steps        []string
	}{
		{"grown", "a", []string{"a = note;n\nx;1\ny;", "? a:2 1 x", "?", "a += 2\n", "? a:3 2 y"}},
		{"rotated", "a", []string{"a = 1,x\n", "? a:1 1 x", "a += 2,y\n3,z", "mv a old", "a = 4,w\n", "? a:2 2 y|a:3 3 z|a:1 4 w", "?", "rm old", "?"}},
		{"rotated and compressed", "a", []string{"a = 1,x\n", "? a:1 1 x", "a.1.gz = " + gzipped("1,x\n2,y\n"), "a = 3,z\n", "? a:2 2 y|a:1 3 z", "?"}},
		{"rotated twice", "a", []string{"a = 1,x\n", "? a:1 1 x", "mv a a.2", "a.1 = 2,y\n", "a = 3,z\n", "? a:1 2 y|a:1 3 z", "?"}},
		{"rotated often", "a.log", []string{
			"a.log.1 = 0,old\n", "a-2.log = 0,other\n", "a.log = 1,x\n", "? a.log:1 1 x", "gzip a.log.1", "mv a.log a-20260301.log", "a-20260302.log = 2,y\n", "gzip a-20260302.log",
			"a-3.log = 0,other\n", "a.log.lock = 0,other\n", "a-20260303.log = 3,z\n", "a.log = 4,w\n", "? a.log:1 2 y|a.log:1 3 z|a.log:1 4 w",
			"mv a.log a-20260304.log", "gzip a-20260303.log", "? ",
		}},
		{"rotated out of reach", "a", []string{"a = 1,x\n", "? a:1 1 x", "a.1 = 2,y\n", "a = 3,z\n", "? a:1 2 y|a:1 3 z|! truncated or removed"}},
		{"being compressed", "a", []string{"a = 1,x\n", "? a:1 1 x", "mv a a.2", "a.1 = 2,y\n", "a.1.gz = " + gzipped("2,y\n"), "a = ", "? a:1 2 y", "rm a.1", "?"}},
		{"backed up", "a", []string{"a = 1,x\n", "? a:1 1 x", "cp a a.20260301", "a += 2,y\n", "mv a a.1", "a = 3,z\n", "? a:2 2 y|a:1 3 z"}},
		{"came and went", "*.log partitioned=true", []string{"a.log.1 = 0,old\n", "?", "b.log.1 = 1,x\n", "? b.log:1 1 x", "?"}},
		{"empty", "a", []string{"a.1 = 0,old\n", "a = ", "?", "mv a.1 a.3", "a += 1,x\n", "mv a a.2", "a.1 = 2,y\n", "a = 3,z\n", "? a:1 1 x|a:1 2 y|a:1 3 z", "?"}},
		{"only a header", "a start=end", []string{"a.1 = n,note\n0,old\n", "a = n,note\n", "?", "mv a.1 a.2", "a += 1,x\n", "mv a a.1", "a = n,note\n2,y\n", "? a:2 1 x|a:2 2 y"}},
		{"empty, and then copied and truncated", "a", []string{"a = ", "?", "a.1 = 1,x\n", "a = 1,x\n", "? a:1 1 x|a:1 1 x", "?"}},
		{"rotated twice in a glob", "a*", []string{"a = 1,x\n", "? a:1 1 x", "a += 2,y\n", "mv a a.2", "a.1 = 3,z\n", "a = 4,w\n", "? a:2 2 y|a.1:1 3 z|a:1 4 w", "?"}},
		{"rotated before a record", "a", []string{"a = 1,", "?", "a += x\n", "mv a a.1", "a = 2,y\n", "? a:1 1 x|a:1 2 y"}},
		{"copied and truncated", "a", []string{"a = 1,x\n", "? a:1 1 x", "a.1 = 1,x\n2,y\n", "a = 3,z\n", "? a:2 2 y|a:1 3 z"}},
		{"truncated", "a", []string{"a = 1,x\n", "? a:1 1 x", "a = 2,y\n3,z\n", "? a:1 2 y|a:2 3 z|! truncated or removed", "?"}},
		{"after a hole", "a", []string{"a = \x00\x00\x00\x001,x\n", "? a:1 1 x", "a += 2,y\n", "? a:2 2 y"}},
		{"compressed", "a.gz", []string{"a.gz = " + gzipped("1,x\n"), "? a.gz:1 1 x", "a.gz += " + gzipped("2,y\n"), "? a.gz:2 2 y"}},
		{"new files", "*", []string{"b = 1,x\n", "? b:1 1 x", "c = 1,x\n", "a = 3,z\n", "? a:1 3 z|c:1 1 x", "?"}},
		{"from the end", "* start=end", []string{"a = n,note\n1,x\n2,", "?", "a += y\n", "b = 3,z\n", "? a:3 2 y|b:1 3 z", "a += 4,w\n", "? a:4 4 w"}},
		{"from the end of nothing", "* start=end partitioned=true", []string{"?", "a = 1,x\n", "? a:1 1 x"}},
		{"partitions", "* partitioned=true", []string{"a = 1,x\n", "b = 2,y\n", "? a:1 1 x|b:1 2 y", "rm a", "b += 3,z\n", "? b:2 3 z|! removed", "c = 4,w\n", "? c:1 4 w"}},
	} {
		bubble(t, c.name, func(t *testing.T) {
			run, words := followedRun{t: t, marks: map[string]string{}}, strings.Fields(c.source+" follow=true")
			for i, step := range c.steps {
				want, asks := strings.CutPrefix(step, "?")
				if !asks {
					continue
				}
				// Each run has a folder of its own, so only content can tell the files.
				run.e, run.warnings = sourceEndpoint(t.TempDir(), words[0], words[1:]...), nil
				for age, step := range c.steps[:i] {
					if step[0] != '?' {
						change(t, run.e.Dir, step)
						stamp(run.e.Dir, step, age)
					}
				}
				run.start()
				records := run.read(-1)
				pass(aLinger)
				got := strings.Join(append(records, run.read(-1)...), "|")
				run.stop()
				warnings := slices.DeleteFunc(run.warnings, func(w string) bool { return strings.HasPrefix(w, "waiting") })
				want, warning, warns := strings.Cut(strings.TrimSpace(want), "|! ")
				if got != want || warns != (len(warnings) > 0) || !strings.Contains(fmt.Sprint(warnings), warning) {
					t.Fatalf("step %d: got %q and the warnings %q, want %q", i, got, warnings, step)
				}
			}
		})
	}
}

func TestAFileThatWasLetGoIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := folderWith(t, map[string]string{"a": "1,x\n"})
		run := followedRun{t: t, e: sourceEndpoint(dir, "*", "follow=true", "partitioned=true"), marks: map[string]string{}}
		run.start()
		run.read(-1)
		change(t, dir, "rm a")
		pass(aLinger)
		run.read(-1)
		run.stop()
		change(t, dir, "b = 1,x\n")
		run.start()
		defer run.stop()
		if got := run.read(-1); !slices.Equal(got, []string{"b:1 1 x"}) || len(run.warnings) > 0 {
			t.Errorf("got %q and the warnings %q", got, run.warnings)
		}
	})
}

func TestAnEmptyFileIsToldFromItsSuccessor(t *testing.T) {
	for _, c := range []struct{ move, want string }{
		{"mv a elsewhere", "[a:1 1 x a:1 2 y] 0"},
		{"rm a", "[a:1 2 y] 1"},
	} {
		bubble(t, c.move, func(t *testing.T) {
			dir := folderWith(t, map[string]string{"a": "", "other": "0,other\n"})
			run := followedRun{t: t, e: sourceEndpoint(dir, "a", "follow=true"), marks: map[string]string{}}
			run.start()
			if run.stop(); !strings.Contains(run.marks[""], ".") {
				t.Skip("the file system keeps no times of birth")
			}
			change(t, dir, "a += 1,x\n")
			change(t, dir, "b = 2,y\n")
			change(t, dir, c.move)
			change(t, dir, "mv b a")
			run.start()
			defer run.stop()
			if got := fmt.Sprint(run.read(-1), len(run.warnings)); got != c.want {
				t.Errorf("got %s, want %s records and warnings", got, c.want)
			}
		})
	}
}

var followSeeds = flag.Int("follow-seeds", 16, "how many histories of a rotated log to follow")

// A log is written and rotated at random, while a run reads some of it, falls behind, stops and resumes.
func TestFollowGivesEachLineOnceInOrder(t *testing.T) {
	for seed := range *followSeeds {
		bubble(t, fmt.Sprint(seed), func(t *testing.T) {
			random, dir := rand.New(rand.NewPCG(uint64(seed), 3)), t.TempDir()
			source := strings.Fields([]string{"a.log", "*.log", "a.log*", "a.log partitioned=true"}[seed%4] + " follow=true")
			namesCopies, header, crowded := seed%4 == 2, []string{"", "n,note\n"}[seed/4%2], seed%4 == 1 && seed/8%2 == 1
			run := followedRun{t: t, e: sourceEndpoint(dir, source[0], source[1:]...), marks: map[string]string{}}
			var got, want, steps []string
			do := func(format string, args ...any) {
				step := fmt.Sprintf(format, args...)
				change(t, dir, step)
				stamp(dir, step, len(steps))
				steps = append(steps, step[:min(len(step), 16)])
			}
			do("a.log = %s", header)
			run.start()
			running, first := true, 1+len(header)/len("n,note\n")
			meanwhile := func() {
				event := random.IntN(12)
				switch steps = append(steps, fmt.Sprint("event ", event)); {
				case event == 0 && running:
					run.stop()
					running = false
				case event < 3 && !running:
					run.start()
					running = true
				case event < 5 && running:
					got = append(got, run.read(random.IntN(4)-1)...)
				case event == 5:
					pass(aLook)
				case event == 6 && crowded:
					crowd(t, dir, 70)
				}
			}
			const records = 60
			begins := []int{0}
			for n, line := 0, first; n < records; n, line, begins = n+1, line+1, append(begins, len(steps)) {
				note := "x" + strings.Repeat("y", random.IntN(3)*random.IntN(6000))
				record := fmt.Sprintf("%d,%s\n", n, note)
				cut := random.IntN(len(record))
				want = append(want, fmt.Sprintf("%d %d %s", line, n, note))
				do("a.log += %s", record[:cut])
				meanwhile()
				do("a.log += %s", record[cut:])
				if meanwhile(); random.IntN(5) > 0 {
					continue
				}
				if rotated := fmt.Sprint("a.log.", n); namesCopies || seed%3 > 0 {
					do("mv a.log %s", rotated)
					meanwhile()
				} else {
					do("cp a.log %s", rotated)
				}
				do("a.log = %s", header)
				if meanwhile(); !namesCopies && random.IntN(2) == 0 {
					do("gzip a.log.%d", n)
				}
				if line = first - 1; random.IntN(4) == 0 {
					do("linger")
				}
			}
			if !running {
				run.start()
			}
			pass(aLinger)
			got = append(got, run.read(-1)...)
			run.stop()
			for i := range got {
				_, got[i], _ = strings.Cut(got[i], ":") // A file that a glob names may be found under any of its names.
			}
			run.warnings = slices.DeleteFunc(run.warnings, func(w string) bool { return strings.HasPrefix(w, "waiting") })
			got, want = append(got, "the end"), append(want, "the end")
			for n := range want {
				if got[n] != want[n] {
					t.Fatalf("got %.12q for record %d, amid\n%q", got[n:min(n+4, len(got))], n, steps[begins[max(n-3, 0)]:begins[min(n+4, records)]])
				}
			}
			if len(run.warnings) > 0 {
				t.Errorf("it warned: %q", run.warnings)
			}
		})
	}
}
