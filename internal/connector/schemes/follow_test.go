package schemes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
)

// change does something to the files of dir: "a += text", "a = text", "mv a b", "cp a b", "gzip a" or "rm a".
// In a bubble, "look" and "linger" let time pass.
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
	case words[0] == "cp", words[0] == "gzip":
		text, err := os.ReadFile(filepath.Join(dir, words[1]))
		if check(t, err); words[0] == "cp" {
			change(t, dir, words[2]+" = "+string(text))
			return
		}
		change(t, dir, words[1]+".gz = "+gzipped(string(text)))
		change(t, dir, "rm "+words[1])
		return
	case words[0] == "look":
		pass(aLook)
		return
	case words[0] == "linger":
		pass(aLinger)
		return
	case words[1] == "=":
		flags |= os.O_TRUNC
	}
	file, err := os.OpenFile(filepath.Join(dir, words[0]), flags, 0o644)
	check(t, err)
	say(t, file, words[2])
	check(t, file.Close())
}

// bubble runs a test on a virtual clock, on which files are looked at only while the test waits.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

const (
	aLook   = 60 * time.Millisecond // and a little more
	aLinger = 6 * time.Second
)

// pass moves the virtual clock on.
func pass(d time.Duration) { <-time.After(d) }

// following opens a source that must give no warning but those that it is told of.
func following(t *testing.T, e connector.Endpoint, warnings ...string) connector.Source {
	t.Helper()
	warn := func(message string) {
		if !slices.ContainsFunc(append(warnings, "waiting"), func(part string) bool { return strings.Contains(message, part) }) {
			t.Errorf("it warned: %s", message)
		}
	}
	source, err := With().Source(e).Open(t.Context(), noteSchema(), connector.Settings{AllowFiles: true, Warn: warn})
	check(t, err)
	t.Cleanup(func() { source.Close() })
	return source
}

// untilIdle seems to end when a look has found nothing, and goes on at the next call.
type untilIdle struct{ connector.Reader }

func (r untilIdle) Next(ctx context.Context) (*connector.Chunk, error) {
	ctx, cancel := context.WithTimeout(ctx, aLook)
	defer cancel()
	chunk, err := r.Reader.Next(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = io.EOF
	}
	return chunk, err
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
			"? a:1 1 x", "a += 2,y\n3,z", "mv a old", "a = note,n\nw,4\n", "? a:2 2 y", "linger", "? a:3 3 z|a:2 4 w",
		}},
		{"waits for the end of a line that a rotation cut", "a", []string{"a = 1,x\n2,"}, []string{
			"? a:1 1 x", "mv a a.1", "a = 4,w\n", "?", "a.1 += y\n3,z\n", "? a:2 2 y|a:3 3 z|a:1 4 w",
		}},
		{"stays with a writer that is slow to move on", "*.log", []string{"a.log = 1,x\n"}, []string{
			"mv a.log a.log.1", "a.log = ", "? a.log:1 1 x", "linger", "?", "a.log.1 += 2,y\n", "? a.log:2 2 y",
		}},
		{"rotated and deleted while nothing is read", "a", []string{"a = 1,x\n"}, []string{
			"rm a", "a = 2,y\n", "look", "mv a a.1", "a = 3,z\n", "look", "gzip a.1", "rm a", "a = 4,w\n", "linger", "? a:1 1 x|a:1 2 y|a:1 3 z|a:1 4 w",
		}},
		{"rotated twice between two looks", "a", []string{"a.1 = 0,old\n", "a = 1,x\n"}, []string{
			"mv a.1 a.3", "mv a a.2", "a.1 = 2,y\n", "a = 3,z\n", "? a:1 1 x|a:1 2 y|a:1 3 z", "linger", "?",
			"gzip a.2", "gzip a.1", "mv a a.0", "a = 4,w\n", "? a:1 4 w",
		}},
		{"copied and truncated while nothing is read", "a", []string{"a = 1,x\n"}, []string{
			"? a:1 1 x", "a += 2,y\n", "cp a a.1", "a = 3,z\n", "look", "mv a.1 a.2", "cp a a.1", "gzip a.1", "a = 4,w\n", "? a:2 2 y|a:1 3 z|a:1 4 w",
		}},
		{"copied, written to and truncated", "a", []string{"a = 1,x\n"}, []string{"cp a a.1", "a += 2,y\n", "? a:1 1 x|a:2 2 y", "a = 3,z\n", "? a:1 3 z"}},
		{"stays with the writer", "a", []string{"a = 1,x\n"}, []string{
			"mv a old", "? a:1 1 x", "old += 2,", "a = ", "?", "old += y\n", "a += 3,z\n", "? a:2 2 y|a:1 3 z", "old += 4,w\n", "? a:3 4 w",
		}},
		{"replaced", "a", []string{"a = 1,x\n"}, []string{"b = 2,y\n", "mv b a", "? a:1 1 x|a:1 2 y", "rm a", "?", "a = 3,z\n", "? a:1 3 z"}},
		{"packed under a name that matches", "a*", []string{"a = 1,x\n"}, []string{"? a:1 1 x", "mv a a.1", "?", "gzip a.1", "?", "a = 2,y\n", "? a:1 2 y"}},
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
		bubble(t, c.name, func(t *testing.T) {
			dir, words := t.TempDir(), strings.Fields(c.source+" follow=true")
			for _, step := range c.before {
				change(t, dir, step)
			}
			source := following(t, sourceEndpoint(dir, words[0], words[1:]...), "truncated")
			r := untilIdle{acceptOne(t, source)}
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

func TestFollowedPartitions(t *testing.T) { synctest.Test(t, testFollowedPartitions) }

func testFollowedPartitions(t *testing.T) {
	dir := folderWith(t, map[string]string{"a.csv": "1,x\n", "b.csv": "2,y\n"})
	source := following(t, sourceEndpoint(dir, "*.csv*", "follow=true", "partitioned=true"))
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

// crowd fills a folder with so many files, changed so lately, that any others are closed when they are quiet.
func crowd(t *testing.T, dir string, files int) {
	for i := range files {
		change(t, dir, fmt.Sprintf("crowd%d.log += \n", i))
	}
}

// openIn counts the descriptors that the process has for the files of a folder.
func openIn(t *testing.T, dir string) (count int) {
	const descriptors = "/proc/self/fd"
	entries, err := os.ReadDir(descriptors)
	if err != nil {
		t.Skip("the system does not list descriptors")
	}
	for _, entry := range entries {
		if path, _ := os.Readlink(filepath.Join(descriptors, entry.Name())); strings.HasPrefix(path, dir) {
			count++
		}
	}
	return count
}

func TestQuietFilesAreClosedAndStillFollowed(t *testing.T) {
	const files, mostOpen = 1000, 64
	synctest.Test(t, func(t *testing.T) {
		dir := folderWith(t, map[string]string{"a.log": "note,n\nx,1\n", "b.log": "1,x\n", "c.log": "", "d.log": "1,x\n"})
		before := runtime.NumGoroutine()
		source := following(t, sourceEndpoint(dir, "*.log", "follow=true"))
		r := untilIdle{acceptOne(t, source)}
		drain(t, r)
		for _, c := range []struct {
			steps []string
			want  string
		}{
			{[]string{"a.log += y,2\n"}, "a.log:3 2 y"},
			{[]string{"a.log += z,3\n", "mv a.log a.log.1", "gzip a.log.1", "a.log = 4,w\n"}, "a.log:4 3 z|a.log:1 4 w"},
			{[]string{"b.log += 2,y\n", "mv b.log e.log"}, "b.log:2 2 y"},
			{[]string{"c.log += 1,x\n", "mv c.log c.log.1", "c.log = 2,y\n"}, "c.log:1 1 x|c.log:1 2 y"},
			{[]string{"rm d.log", "f.log = 2,y\n3,z\n"}, "f.log:1 2 y|f.log:2 3 z"}, // It may get the inode.
		} {
			crowd(t, dir, files)
			pass(aLinger)
			drain(t, r)
			synctest.Wait()
			if open, running := openIn(t, dir), runtime.NumGoroutine()-before; open > mostOpen || running > 2*mostOpen {
				t.Errorf("%d files are open, and %d goroutines run", open, running)
			}
			for _, step := range c.steps {
				change(t, dir, step)
			}
			pass(time.Second)
			if got := strings.Join(drain(t, r), "|"); got != c.want {
				t.Errorf("%q: got %q, want %q", c.steps, got, c.want)
			}
		}
		for n := 4; n < 9; n++ { // Scans are rarer than that.
			change(t, dir, fmt.Sprintf("f.log += %d,w\n", n))
			if got := drain(t, r); len(got) != 1 {
				t.Errorf("one look at a busy file gave %q", got)
			}
		}
		if check(t, source.Close()); openIn(t, dir) > 0 {
			t.Error("files are left open")
		}
	})
}

func TestFollowNeedsFiles(t *testing.T) {
	_, err := With().Source(sourceEndpoint(t.TempDir(), "a", "follow=true")).Open(t.Context(), noteSchema(), connector.Settings{AllowNetwork: true})
	if err == nil || !strings.Contains(err.Error(), "not allowed files") {
		t.Errorf("got %v", err)
	}
}
