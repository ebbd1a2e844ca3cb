package schemes

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/host/disk"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// marking ends a reader after some chunks, or never if left is negative, and keeps the last position.
type marking struct {
	connector.Reader
	left     int
	position string
}

func (m *marking) Next(ctx context.Context) (*connector.Chunk, error) {
	if m.left == 0 {
		return nil, io.EOF
	}
	chunk, err := m.Reader.Next(ctx)
	if err == nil {
		m.left, m.position = m.left-1, chunk.Position
	}
	return chunk, err
}

// readSome resumes a source from marks, reads some chunks of each partition, and moves the marks on.
func readSome(t *testing.T, e connector.Endpoint, s connector.Schema, settings connector.Settings, marks *[]connector.Mark, chunks int) (records [][]string, err error) {
	settings.AllowFiles, settings.Marks, settings.Resume = true, true, *marks
	readers, err := With().Source(e).Readers(t.Context(), s, settings)
	for number, r := range readers {
		m := &marking{Reader: r, left: chunks}
		records = append(records, drain(t, m))
		if check(t, r.Close()); m.position != "" {
			*marks = append(slices.DeleteFunc(*marks, func(m connector.Mark) bool { return m.Number == number }), connector.Mark{Number: number, Position: m.position})
		}
	}
	return records, err
}

// checkResumes compares one reading of a source with one that stops after each of its chunks, or after some.
func checkResumes(t *testing.T, random *rand.Rand, e connector.Endpoint, s connector.Schema, settings connector.Settings) {
	t.Helper()
	var marks []connector.Mark
	want, err := readSome(t, e, s, settings, new([]connector.Mark), -1)
	check(t, err)
	got, stops := make([][]string, len(want)), 0
	for ; stops < 10_000; stops++ {
		settings.Workers, settings.KeepRaw = 1+random.IntN(3), random.IntN(2) == 0
		records, err := readSome(t, e, s, settings, &marks, 1+min(stops, random.IntN(4)/3))
		if check(t, err); len(slices.Concat(records...)) == 0 {
			break
		}
		for i := range got {
			got[i] = append(got[i], records[i]...)
		}
	}
	if !slices.EqualFunc(got, want, slices.Equal) || stops < 2 {
		t.Errorf("after %d stops there were %d records, which differ from the %d of one reading", stops, len(slices.Concat(got...)), len(slices.Concat(want...)))
	}
}

// randomRecords joins records that spell a number and a note. Some are bad, and a few are long.
func randomRecords(random *rand.Rand, between string, spellings ...string) string {
	records := make([]string, 1000)
	for n := range records {
		note := "é" + strings.Repeat("x", random.IntN(80)+random.IntN(200)/199*20_000)
		if records[n] = fmt.Sprintf(spellings[random.IntN(len(spellings))], n, note); random.IntN(30) == 0 {
			records[n] = `"bad"`
		}
	}
	return strings.Join(records, between)
}

func encoded(t *testing.T, encoding, text string) string {
	named, err := htmlindex.Get(encoding)
	check(t, err)
	text, err = named.NewEncoder().String(text)
	check(t, err)
	return text
}

// unseekable offers files that can only be read in order.
type unseekable struct{ fstest.MapFS }

func (u unseekable) Open(name string) (fs.File, error) {
	file, err := u.MapFS.Open(name)
	return struct{ fs.File }{file}, err
}

func TestResumingGivesTheSameRecords(t *testing.T) {
	for seed := range uint64(2) {
		random := rand.New(rand.NewPCG(seed, 1))
		csv := func() string { return randomRecords(random, "\n", "%d,%s", "%d,\"%s\n\"\",\"", "\n%d,%s\r") }
		const object = `{"n":%d,"note":"%s]"}`
		several := map[string]string{"a.csv": csv(), "b.csv": "", "c.csv.gz": gzipped(csv()), "d.jsonl": randomRecords(random, "\n", object), "e.csv": "n,note\n"}
		for _, c := range []struct {
			name, source string
			files        map[string]string
		}{
			{"csv", "a", map[string]string{"a": csv()}},
			{"header", "a skip_rows=1", map[string]string{"a": "\xef\xbb\xbfn,note\ntitle\n\nnote;x;n\n" + randomRecords(random, "\r\n", "%[2]s;,;%[1]d")}},
			{"returns", "a", map[string]string{"a": "n,note\r" + strings.Repeat(randomRecords(random, "\r", "%d,%s")+"\r", 8)}},
			{"tsv", "a.tsv", map[string]string{"a.tsv": randomRecords(random, "\n", "%d\t%s") + "\n"}},
			{"jsonl", "a.jsonl", map[string]string{"a.jsonl": "\n\n" + randomRecords(random, "\n", object)}},
			{"array", "a.json", map[string]string{"a.json": "[" + randomRecords(random, ",", object, "\n"+object) + "]\n[" + randomRecords(random, ",\n", object) + "]"}},
			{"wrappers", "a.json", map[string]string{"a.json": strings.Repeat(`{"at":1,"all":[{},`+randomRecords(random, ",", object, "\n"+object)+`],"next":{"a":"]"}}`, 12)}},
			{"objects", "a.json", map[string]string{"a.json": "{\n\"n\":0,\"note\":\"\"}" + randomRecords(random, " ", "{\n\"n\":%d,\n\"note\":\"%s\"}")}},
			{"regex", `a format=regex pattern=^(?P<n>\d+):(?P<note>.*)`, map[string]string{"a": randomRecords(random, "\n", "%d:%s")}},
			{"debezium", "a format=debezium", map[string]string{"a": randomRecords(random, "\n", `{"op":"c","ts_ms":1,"after":`+object+"}",
				`{"op":"u","ts_ms":2,"before":{"n":1,"note":""},"after":`+object+"}")}},
			{"utf-16", "a", map[string]string{"a": encoded(t, "utf-16", "\ufeffn,note\n"+csv())}},
			{"latin1", "a encoding=latin1", map[string]string{"a": encoded(t, "latin1", csv())}},
			{"gzip", "a.gz", map[string]string{"a.gz": gzipped(csv()+"\n") + gzipped(csv())}},
			{"zstd", "a.zst encoding=utf-16be", map[string]string{"a.zst": zstdPacked(encoded(t, "utf-16be", csv()))}},
			{"folder", ".", several},
			{"glob", "*.csv*", several},
			{"partitions", "* partitioned=true", several},
		} {
			t.Run(fmt.Sprint(c.name, seed), func(t *testing.T) {
				words, schema := strings.Fields(c.source), noteSchema()
				if c.name == "debezium" {
					schema.Time, schema.Op = -1, 2
					schema.Fields = append(schema.Fields, connector.Field{Column: types.Column{Name: "_op", Type: types.Text}, Used: true})
				}
				if seed > 0 {
					checkResumes(t, random, sourceEndpoint(folderWith(t, c.files), words[0], words[1:]...), schema, connector.Settings{})
					return
				}
				files := fstest.MapFS{}
				for name, content := range c.files {
					files[name] = &fstest.MapFile{Data: []byte(content)}
				}
				checkResumes(t, random, sourceEndpoint("", words[0], words[1:]...), schema, connector.Settings{Disk: disk.Disk{FS: unseekable{files}}})
			})
		}
	}
}

func TestResumingNexmark(t *testing.T) {
	schema := noteSchema()
	schema.Fields[0].Name, schema.Fields[1].Name = "price", "channel"
	e := connector.Endpoint{URI: "nexmark:bid?events=9000"}
	checkResumes(t, rand.New(rand.NewPCG(1, 1)), e, schema, connector.Settings{})
	var marks []connector.Mark
	_, err := readSome(t, e, schema, connector.Settings{}, &marks, 1)
	check(t, err)
	_, err = readSome(t, connector.Endpoint{URI: e.URI + "&seed=7"}, schema, connector.Settings{}, &marks, 1)
	wantRefusal(t, err, "reading other rows")
}

func wantRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "start afresh with an empty state folder") {
		t.Errorf("got %v, want a refusal with %q", err, cause)
	}
}

func TestResumingFilesThatChanged(t *testing.T) {
	long, _ := manyNotes("", 1000)
	two := []string{"b = 1,x\n", "d = 2,y\n"}
	for _, c := range []struct {
		name, source  string
		before, after []string
		want          string // the further records, or "!" and a refusal
	}{
		{"grown", "a", []string{"a = note;n\nx;1\n"}, []string{"a += y;2\n"}, "a:3 2 y"},
		{"last line ended", "a", []string{"a = 1,x"}, []string{"a += \r\n2,y"}, "a:2 2 y"},
		{"last line extended", "a", []string{"a = 1,x\n2,y"}, []string{"a += z\n"}, "a:2: this record was unfinished when it was read, and has grown since"},
		{"member added", "a", []string{"a = " + gzipped("1,x\n")}, []string{"a += " + gzipped("2,y\n")}, "a:2 2 y"},
		{"cut", "a", []string{"a = 1,x\n2,y\n"}, []string{"a = 1,x\n"}, "!shorter"},
		{"replaced", "a", []string{"a = 1,x\n"}, []string{"a = 2,y\n3,z\n"}, "!replaced"},
		{"changed in the middle", "a", []string{"a = " + long}, []string{"a = " + strings.Replace(long, "500,", "501,", 1)}, "!replaced"},
		{"later file added", "*", two, []string{"e = 3,z\n"}, "e:1 3 z"},
		{"earlier files removed", "*", two, []string{"rm b", "d += 3,z\n"}, "d:2 3 z"},
		{"earlier file added", "*", two, []string{"c = 3,z\n"}, "!the files before it"},
		{"earlier file grown", "*", two, []string{"b += 3,z\n"}, "!the files before it"},
		{"earlier file changed", "*", two, []string{"b = 3,z\n"}, "!the files before it"},
		{"file removed", "*", two, []string{"rm d"}, "!no longer among"},
		{"partitions grown", "* partitioned=true", two, []string{"b += 3,z\n", "d += 4,w\n"}, "b:2 3 z|d:2 4 w"},
		{"partition added", "* partitioned=true", two, []string{"e = 3,z\n"}, "!added or removed"},
		{"partitions renumbered", "* partitioned=true", []string{"a = ", "b = 1,x\n"}, []string{"rm a", "c = 3,z\n"}, "!added or removed"},
		{"partition removed", "* partitioned=true", two, []string{"rm b"}, "!no longer among"},
	} {
		t.Run(c.name, func(t *testing.T) {
			first, moved, words := t.TempDir(), t.TempDir(), strings.Fields(c.source)
			for _, step := range c.before {
				change(t, first, step)
			}
			var marks []connector.Mark
			_, err := readSome(t, sourceEndpoint("", filepath.Join(first, words[0]), words[1:]...), noteSchema(), connector.Settings{}, &marks, -1)
			check(t, err)
			for _, step := range slices.Concat(c.before, c.after) {
				change(t, moved, step)
			}
			records, err := readSome(t, sourceEndpoint(moved, words[0], words[1:]...), noteSchema(), connector.Settings{}, &marks, -1)
			if cause, refused := strings.CutPrefix(c.want, "!"); refused {
				wantRefusal(t, err, cause)
			} else if got := strings.Join(slices.Concat(records...), "|"); got != c.want || err != nil {
				t.Errorf("got %q and %v, want %q", got, err, c.want)
			}
		})
	}
}

func TestARecordAfterThePositionMayBeMended(t *testing.T) {
	text := strings.Repeat("1,abcdefg\n", 500)
	dir := folderWith(t, map[string]string{"a": text})
	var marks []connector.Mark
	before, err := readSome(t, sourceEndpoint(dir, "a"), noteSchema(), connector.Settings{}, &marks, 1)
	check(t, err)
	change(t, dir, "a = "+text[:10*len(before[0])]+"2,y\n")
	after, err := readSome(t, sourceEndpoint(dir, "a"), noteSchema(), connector.Settings{}, &marks, -1)
	if want := fmt.Sprintf("[[a:%d 2 y]]", len(before[0])+1); fmt.Sprint(after) != want || err != nil {
		t.Errorf("got %v and %v, want %s", after, err, want)
	}
}

// A fingerprint covers this much of a file's start and of its end.
const hashedHead, hashedTail = 8 << 20, 1 << 10

// positionsAfter spells the positions after the first bytes of a file, as docs/checkpoint-positions.md gives them.
// Those bytes start with head and end with tail.
func positionsAfter(size int64, head, tail string, line int64) (read, followed, written string) {
	sum := func(text string) int64 { return int64(crc32.ChecksumIEEE([]byte(text))) }
	fingerprint := func(w *checkpoint.Writer) {
		w.Int(size).Int(sum(head[:min(len(head), hashedHead)])).Int(sum(tail[max(len(tail)-hashedTail, 0):]))
	}
	bookmark := func(w *checkpoint.Writer) *checkpoint.Writer {
		fingerprint(w.Text(""))
		return w.Int(size).Int(line).Bool(false).Bool(false)
	}
	return connector.Position("file", func(w *checkpoint.Writer) { bookmark(w).Int(0) }),
		connector.Position("followed", func(w *checkpoint.Writer) { bookmark(w).Bool(false).Bool(false) }),
		connector.Position("written", fingerprint)
}

// The middle of the file is a hole so large that reading it would never end.
func TestResumingAHugeFileSeeks(t *testing.T) {
	const size = 1 << 40
	head, tail := strings.Repeat("1,abcde\n", hashedHead/8+8<<10), strings.Repeat("2,abcde\n", 8<<10)
	dir := folderWith(t, map[string]string{"a": head})
	file, err := os.OpenFile(filepath.Join(dir, "a"), os.O_RDWR, 0)
	check(t, err)
	defer file.Close()
	if _, err := file.WriteAt([]byte(tail+"3,z\n"), size-int64(len(tail))); err != nil {
		t.Skip("the file system has no room for a sparse file:", err)
	}
	read, followed, _ := positionsAfter(size, head, tail, 77)
	run := followedRun{t: t, e: sourceEndpoint(dir, "a", "follow=true"), marks: map[string]string{"": followed}}
	marks := []connector.Mark{{Position: read}}
	for _, want := range []string{"[[a:77 3 z]]", "[[a:78 4 w]]"} {
		if got, err := readSome(t, sourceEndpoint(dir, "a"), noteSchema(), connector.Settings{}, &marks, -1); fmt.Sprint(got) != want || err != nil {
			t.Fatalf("got %v and %v, want %s", got, err, want)
		}
		run.start()
		if got := fmt.Sprint([][]string{run.read(-1)}); got != want {
			t.Fatalf("following gave %s, want %s", got, want)
		}
		run.stop()
		change(t, dir, "a += 4,w\n")
	}
	_, err = file.WriteAt([]byte("9"), size-8)
	check(t, err)
	_, err = readSome(t, sourceEndpoint(dir, "a"), noteSchema(), connector.Settings{}, &marks, -1)
	wantRefusal(t, err, "replaced")
}

func TestPipesGiveNoPosition(t *testing.T) {
	var marks []connector.Mark
	records, err := readSome(t, connector.Endpoint{URI: "-"}, noteSchema(), connector.Settings{Stdin: strings.NewReader("1,x\n")}, &marks, -1)
	if fmt.Sprint(records) != "[[stdin:1 1 x]]" || len(marks) > 0 || err != nil || With().Source(connector.Endpoint{URI: "-"}).IsResumable() {
		t.Errorf("got %v, %v and %v", records, marks, err)
	}
}

// Whatever a position holds, resuming from it ends, and with no panic.
func FuzzPosition(f *testing.F) {
	const text = "n,note\n1,x\n2,y\n"
	read, followed, written := positionsAfter(11, text[:11], text[:11], 3)
	for _, whole := range []string{read, written, followed} {
		for end := range len(whole) + 1 {
			f.Add(whole[:end])
			f.Add(whole[:end] + "\x01" + whole[min(end+1, len(whole)):])
		}
	}
	dir := folderWith(f, map[string]string{"a": text})
	f.Fuzz(func(t *testing.T, position string) {
		for _, e := range []connector.Endpoint{sourceEndpoint(dir, "a"), sourceEndpoint(dir, "*", "partitioned=true")} {
			records, err := readSome(t, e, noteSchema(), connector.Settings{}, &[]connector.Mark{{Position: position}}, -1)
			if all := fmt.Sprint(records, errors.Join(err, With().Sink(e).CheckResume(position, connector.Finite))); strings.Contains(all, "runtime error") {
				t.Error(all)
			}
		}
		run := followedRun{t: t, e: sourceEndpoint(dir, "a", "follow=true"), marks: map[string]string{"": position}}
		if run.tryStart() == nil {
			run.read(-1)
			run.stop()
		}
	})
}
