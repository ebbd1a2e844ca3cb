package schemes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/file"
)

// change does something to the files of dir: "a += text", "a = text", "mv a b" or "rm a".
func change(t *testing.T, dir, step string) {
	t.Helper()
	words := strings.SplitN(step, " ", 3)
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	switch {
	case words[0] == "mv":
		check(t, os.Rename(filepath.Join(dir, words[1]), filepath.Join(dir, words[2])))
		return
	case words[0] == "rm":
		check(t, os.Remove(filepath.Join(dir, words[1])))
		return
	case words[1] == "=":
		flags |= os.O_TRUNC
	}
	file, err := os.OpenFile(filepath.Join(dir, words[0]), flags, 0o644)
	check(t, err)
	say(t, file, words[2])
	check(t, file.Close())
}

func following(t *testing.T, e connector.Endpoint, pace file.Pace) connector.Source {
	t.Helper()
	source, err := file.Scheme{Pace: pace}.Source(e).Open(t.Context(), noteSchema(), connector.Settings{AllowFiles: true})
	check(t, err)
	t.Cleanup(func() { source.Close() })
	return source
}

// untilIdle makes a reader seem to end whenever it would wait, and go on at the next call.
func untilIdle(linger time.Duration) file.Pace {
	waited := false
	return file.Pace{Linger: linger, Wait: func(context.Context) error {
		if waited = !waited; waited {
			return io.EOF
		}
		return nil
	}}
}

func TestFollow(t *testing.T) {
	// A step is a change to the files, or "? a|b" for the records that have come since the last such step.
	for _, c := range []struct {
		name, source  string
		before, steps []string
	}{
		{"waits for the file and each newline", "a", nil, []string{"?", "a += note,", "?", "a += n\nx,1\ny,", "? a:2 1 x", "a += 2\n", "? a:3 2 y"}},
		{"starts at the end", "a start=end", []string{"a = note;n\nx;1\n\"y\n\";2\nz;"}, []string{"a += 3\nw;4\n", "? a:5 3 z|a:6 4 w"}},
		{"skips nothing after a truncation", "a start=end", []string{"a = 1,x\n2,y\n"}, []string{"a = 3,z\n", "? a:1 3 z"}},
		{"skips only old files", "* start=end", []string{"a = 1,x\n"}, []string{"b = 2,y\n", "? b:1 2 y", "a = 3,z\n", "? a:1 3 z"}},
		{"finishes a rotated file first", "a", []string{"a = 1,x\n"}, []string{
			"? a:1 1 x", "a += 2,y\n3,z", "mv a old", "a = note,n\nw,4\n", "? a:2 2 y|a:3 3 z|a:2 4 w",
		}},
		{"stays with the writer", "a", []string{"a = 1,x\n"}, []string{
			"mv a old", "? a:1 1 x", "old += 2,", "a = ", "?", "old += y\n", "a += 3,z\n", "? a:2 2 y|a:1 3 z", "old += 4,w\n", "? a:3 4 w",
		}},
		{"replaced", "a", []string{"a = 1,x\n"}, []string{"b = 2,y\n", "mv b a", "? a:1 1 x|a:1 2 y", "rm a", "?", "a = 3,z\n", "? a:1 3 z"}},
		{"truncated", "a", []string{"a = 1,x\n2,y\n"}, []string{"? a:1 1 x|a:2 2 y", "a = ", "?", "a += 3,z\n", "? a:1 3 z", "a = 4,w\n", "? a:1 4 w"}},
		{"truncated and regrown", "a", []string{"a = n,note\n1,x\n2,"}, []string{"? a:2 1 x", "a = n,note\n3,z\n4,w\n", "? a:3 bad 2,|a:2 3 z|a:3 4 w"}},
		{"truncated under a writer that does not append", "a", []string{"a = 1,x\n"}, []string{"? a:1 1 x", "a = \x00\x00\x00\x002,y\n", "? a:1 2 y"}},
		{"glob", "a*", []string{"a2 = 2,y\n", "a1 = 1,x\n"}, []string{
			"? a1:1 1 x|a2:1 2 y", "mv a1 a9", "?", "a9 += 3,z\n", "a1 = 4,w\n", `a.jsonl = {"n":5,"note":"v"}` + "\n", "b = 6,u\n",
			"? a1:2 3 z|a.jsonl:1 5 v|a1:1 4 w",
		}},
		{"compressed", ".", nil, []string{"a.gz = " + gzipped("1,x\n"), "b.zst = " + zstdPacked("2,y\n"), "? a.gz:1 1 x|b.zst:1 2 y", "a.gz += " + gzipped("3,z\n"), "? a.gz:2 3 z"}},
		{"bad header", "a", []string{"a = n,text\n"}, []string{"? a:1: the header lacks the column note of bid; it has 'n, text'"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir, words := t.TempDir(), strings.Fields(c.source+" follow=true")
			for _, step := range c.before {
				change(t, dir, step)
			}
			source := following(t, sourceEndpoint(dir, words[0], words[1:]...), untilIdle(time.Hour))
			r := acceptOne(t, source)
			if _, err := source.Accept(t.Context()); !errors.Is(err, io.EOF) {
				t.Errorf("a second Accept gave %v", err)
			}
			for i, step := range c.steps {
				if want, asks := strings.CutPrefix(step, "?"); !asks {
					change(t, dir, step)
				} else if got := strings.Join(drain(t, r), "|"); got != strings.TrimPrefix(want, " ") {
					t.Fatalf("step %d: got %q, want %q", i, got, want)
				}
			}
		})
	}
}

func TestFollowGivesEachLineOnceInOrder(t *testing.T) {
	for seed := range uint64(12) {
		random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		uri, linger := []string{"a", "a*"}[seed%2], time.Duration(seed/2%2)*time.Hour
		change(t, dir, "a = ")
		r := acceptOne(t, following(t, sourceEndpoint(dir, uri, "follow=true"), untilIdle(linger)))
		var got, want []string
		for n, line := 0, 1; n < 100; n, line = n+1, line+1 {
			note := "x" + strings.Repeat("y", random.IntN(3)*random.IntN(3000))
			record := fmt.Sprintf("%d,%s\n", n, note)
			cut := random.IntN(len(record))
			want = append(want, fmt.Sprintf("a:%d %d %s", line, n, note))
			change(t, dir, "a += "+record[:cut])
			if line == 1 || random.IntN(3) == 0 {
				got = append(got, drain(t, r)...)
			}
			change(t, dir, "a += "+record[cut:])
			if random.IntN(8) == 0 {
				change(t, dir, fmt.Sprint("mv a a.", n))
				line = 0
			}
		}
		if got = append(got, drain(t, r)...); !slices.Equal(got, want) {
			t.Errorf("seed %d: got %d records, which differ from the %d written", seed, len(got), len(want))
		}
	}
}

func TestFollowedPartitions(t *testing.T) {
	dir := folderWith(t, map[string]string{"a.csv": "1,x\n", "b.csv": "2,y\n"})
	source := following(t, sourceEndpoint(dir, "*.csv*", "follow=true", "partitioned=true"), file.Pace{Wait: func(ctx context.Context) error {
		runtime.Gosched()
		return ctx.Err()
	}})
	first, err := source.Accept(t.Context())
	if err != nil || len(first) != 2 || first[0].Name >= first[1].Name {
		t.Fatalf("got %v, %v", first, err)
	}
	expect(t, first[1], "b.csv:1 2 y")
	for _, step := range []string{"mv a.csv a.csv.1", "a.csv = 3,z\n", "b.csv += 4,w", "rm b.csv", "c.csv = 5,v\n"} {
		change(t, dir, step)
	}
	expect(t, acceptOne(t, source), "c.csv:1 5 v")
	expect(t, first[0], "a.csv:1 1 x", "a.csv:1 3 z")
	if got := drain(t, first[1]); !slices.Equal(got, []string{"b.csv:2 4 w"}) {
		t.Errorf("the deleted file ended with %q", got)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	go interrupt()
	if _, err := first[0].Next(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupted Next gave %v", err)
	}
	change(t, dir, "a.csv += 6,u\n")
	expect(t, first[0], "a.csv:2 6 u")
}

func TestFollowNeedsFiles(t *testing.T) {
	_, err := With().Source(sourceEndpoint(t.TempDir(), "a", "follow=true")).Open(t.Context(), noteSchema(), connector.Settings{AllowNetwork: true})
	if err == nil || !strings.Contains(err.Error(), "not allowed files") {
		t.Errorf("got %v", err)
	}
}
