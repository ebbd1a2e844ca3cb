package schemes

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/file"
)

// followedRun keeps the positions of a followed source as the engine does, while it is stopped and started.
type followedRun struct {
	t        *testing.T
	e        connector.Endpoint
	linger   time.Duration
	marks    map[string]string
	warnings []string

	source     connector.Source
	partitions []connector.Partition
	wakes      int // the waits to come that are over at once
}

func (r *followedRun) tryStart() (err error) {
	settings := connector.Settings{AllowFiles: true, Marks: true, Warn: func(message string) { r.warnings = append(r.warnings, message) }}
	for name, position := range r.marks {
		settings.Resume = append(settings.Resume, connector.Mark{Name: name, Position: position})
	}
	// A wait seems to end the source, until the next call.
	pace := file.Pace{Linger: r.linger, Wait: func(context.Context) error {
		if r.wakes > 0 {
			r.wakes--
			return nil
		}
		return io.EOF
	}}
	r.wakes = 0
	if r.source, err = (file.Scheme{Pace: pace}).Source(r.e).Open(r.t.Context(), noteSchema(), settings); err != nil {
		return err
	}
	r.partitions, _ = r.source.Accept(r.t.Context())
	for _, p := range r.partitions {
		r.marks[p.Name] = cmp.Or(r.marks[p.Name], p.Position)
	}
	return nil
}

func (r *followedRun) start() { check(r.t, r.tryStart()) }

func (r *followedRun) stop() { check(r.t, r.source.Close()) }

// read returns the records of so many chunks of each partition, or of all that there are.
func (r *followedRun) read(chunks int) (records []string) {
	for _, p := range r.partitions {
		r.wakes = max(r.wakes, 1)
		m := &marking{Reader: p, left: chunks, position: r.marks[p.Name]}
		records = append(records, drain(r.t, m)...)
		r.marks[p.Name] = m.position
	}
	return records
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
		{"rotated twice", "a", []string{"a = 1,x\n", "? a:1 1 x", "mv a a.2", "a.1 = 2,y\n", "a = 3,z\n", "? a:1 3 z|! a.1 seems"}},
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
		t.Run(c.name, func(t *testing.T) {
			run, words := followedRun{t: t, linger: time.Hour, marks: map[string]string{}}, strings.Fields(c.source+" follow=true")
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
						_ = os.Chtimes(filepath.Join(run.e.Dir, strings.Fields(step)[0]), time.Time{}, time.Unix(int64(age+1), 0)) // mv and rm name no file.
					}
				}
				run.start()
				got := strings.Join(run.read(-1), "|")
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
	dir := folderWith(t, map[string]string{"a": "1,x\n"})
	run := followedRun{t: t, e: sourceEndpoint(dir, "*", "follow=true", "partitioned=true"), marks: map[string]string{}}
	run.start()
	run.read(-1)
	change(t, dir, "rm a")
	run.wakes = 1
	_, _ = run.source.Accept(t.Context()) // It looks at the folder, and finds nothing new.
	run.wakes = 10
	run.read(-1)
	run.stop()
	change(t, dir, "b = 1,x\n")
	run.start()
	defer run.stop()
	if got := run.read(-1); !slices.Equal(got, []string{"b:1 1 x"}) || len(run.warnings) > 0 {
		t.Errorf("got %q and the warnings %q", got, run.warnings)
	}
}

func TestFollowGivesEachLineOnceAcrossStops(t *testing.T) {
	for seed := range uint64(12) {
		random, dir := rand.New(rand.NewPCG(seed, 3)), t.TempDir()
		run := followedRun{
			t: t, e: sourceEndpoint(dir, []string{"a", "a*"}[seed%2], "follow=true"), linger: time.Duration(seed/2%2) * time.Hour, marks: map[string]string{},
		}
		var got, want []string
		change(t, dir, "a = ")
		run.start()
		for n, line := 0, 1; n < 100; n, line = n+1, line+1 {
			note := "x" + strings.Repeat("y", random.IntN(3)*random.IntN(6000))
			record := fmt.Sprintf("%d,%s\n", n, note)
			cut := random.IntN(len(record))
			want = append(want, fmt.Sprintf("a:%d %d %s", line, n, note))
			change(t, dir, "a += "+record[:cut])
			if line == 2 { // A file that is written and rotated unseen could not be known.
				got = append(got, run.read(-1)...)
			} else if random.IntN(3) == 0 {
				got = append(got, run.read(random.IntN(3))...)
			}
			stops := random.IntN(3) == 0
			if stops {
				run.stop()
			}
			change(t, dir, "a += "+record[cut:])
			if line > 1 && random.IntN(8) == 0 {
				change(t, dir, fmt.Sprint("mv a a.", n))
				change(t, dir, "a = ")
				line = 0
			}
			if stops {
				run.start()
			}
		}
		got = append(got, run.read(-1)...)
		if run.stop(); !slices.Equal(got, want) || len(run.warnings) > 0 {
			t.Errorf("seed %d: got %d records, which differ from the %d written, and the warnings %q", seed, len(got), len(want), run.warnings)
		}
	}
}
