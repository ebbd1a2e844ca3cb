package checkpoint

import (
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got the error %v, want one with %q", err, words)
	}
}

// numbered is a small snapshot that resume can tell from others.
func numbered(n int64) *Snapshot {
	s := new(Snapshot)
	s.Part("number").Int(n).End()
	s.Later("words", func(w *Writer) { w.Text("some").Text("words").End() })
	return s
}

// filled returns a folder in which the numbered snapshots were saved.
func filled(t *testing.T, numbers ...int64) string {
	dir := filepath.Join(t.TempDir(), "new", "state")
	s := must(Open(dir))
	defer s.Close()
	for _, n := range numbers {
		check(t, s.Save(numbered(n)))
	}
	return dir
}

// resume returns the number that a new run finds, or 0 if there is no checkpoint.
func resume(dir string) (n int64, warnings []string, err error) {
	s, err := Open(dir)
	if err != nil {
		return 0, nil, err
	}
	defer s.Close()
	saved, err := s.Load(func(text string) { warnings = append(warnings, text) })
	if saved != nil {
		r := saved.Part("number")
		r.Next()
		n = r.Int()
	}
	return n, warnings, err
}

func filesIn(dir string) map[string]string {
	files := map[string]string{}
	for _, entry := range must(os.ReadDir(dir)) {
		files[entry.Name()] = string(must(os.ReadFile(filepath.Join(dir, entry.Name()))))
	}
	return files
}

func wantNumbers(t *testing.T, dir string, want ...int64) {
	t.Helper()
	if got := must(list(dir)).numbers; !slices.Equal(got, want) {
		t.Fatalf("the folder has the checkpoints %v, want %v", got, want)
	}
}

func TestRowsComeBack(t *testing.T) {
	const rows = 50_000 // several blocks
	padding := strings.Repeat("x\x00", 20)
	write := func(from int64) func(*Writer) {
		return func(w *Writer) {
			for i := range int64(rows) {
				w.Int(from + i).Text(padding).End()
			}
		}
	}
	snapshot := new(Snapshot)
	write(0)(snapshot.Part("big"))
	snapshot.Part("empty")
	snapshot.Part("").End()
	snapshot.Later("big", write(rows))
	dir := t.TempDir()
	s := must(Open(dir))
	defer s.Close()
	check(t, s.Save(snapshot))

	saved := must(s.Load(nil))
	count := int64(0)
	for r := saved.Part("big"); r.Next(); count++ {
		if n, text := r.Int(), r.Text(); n != count || text != padding {
			t.Fatalf("row %d is %d, %q", count, n, text)
		}
	}
	if count != 2*rows || saved.Part("empty").Next() || !saved.Part("").Next() {
		t.Errorf("got %d rows, or the small parts are wrong", count)
	}
	c := must(Inspect(dir, ""))[0].Contents // while it is locked
	if len(c.Parts) != 2 || c.Parts[0].Rows != 2*rows || c.Parts[1] != (Part{"", 1, 1}) || c.Saved.Part("big").Next() || !c.Saved.Part("").Next() {
		t.Errorf("Inspect found %v, or kept the wrong rows", c.Parts)
	}
}

func TestNewFolder(t *testing.T) {
	dir := filled(t)
	if n, _, err := resume(dir); n != 0 || err != nil {
		t.Fatalf("got %d, %v", n, err)
	}
	id := must(list(dir)).id
	s := must(Open(dir))
	defer s.Close()
	if s.ID() != id || id == must(list(filled(t))).id {
		t.Errorf("the ID was %q and is %q, or another folder has it too", id, s.ID())
	}
}

func TestKeepsTwoPrivately(t *testing.T) {
	dir := filled(t, 1, 2, 3, 4)
	wantNumbers(t, dir, 4, 3)
	for _, name := range append(slices.Collect(maps.Keys(filesIn(dir))), ".") {
		if mode := must(os.Stat(filepath.Join(dir, name))).Mode(); mode&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", name, mode)
		}
	}
}

func TestDamagedIsNotTheOneKept(t *testing.T) {
	dir := filled(t, 1, 2)
	check(t, os.Truncate(filepath.Join(dir, fileName(2)), 50))
	s := must(Open(dir))
	must(s.Load(func(string) {}))
	check(t, s.Save(numbered(3)))
	check(t, s.Close())
	wantNumbers(t, dir, 3, 1)

	check(t, os.Truncate(filepath.Join(dir, fileName(3)), 0))
	n, warnings, err := resume(dir)
	want := filepath.Join(dir, fileName(3)) + " is damaged (it is cut short); going back to checkpoint-0000000001"
	if n != 1 || err != nil || !slices.Equal(warnings, []string{want}) {
		t.Errorf("got %d, %q, %v", n, warnings, err)
	}
}

func TestRefusalsTouchNothing(t *testing.T) {
	for words, prepare := range map[string]func(t *testing.T) string{
		"in use by another run": func(t *testing.T) string {
			dir := filled(t, 1)
			s := must(Open(dir))
			t.Cleanup(func() { s.Close() })
			return dir
		},
		"holds other things, such as 'notes.txt'": func(t *testing.T) string {
			dir := t.TempDir()
			check(t, os.WriteFile(filepath.Join(dir, "notes.txt"), []byte("mine"), 0o600))
			return dir
		},
		fmt.Sprint("it has format ", Version+1): func(t *testing.T) string {
			dir := filled(t, 1, 2)
			start := order.AppendUint32([]byte(magic), Version+1)
			start = order.AppendUint32(start, crc32.Checksum(start, castagnoli))
			check(t, os.WriteFile(filepath.Join(dir, fileName(2)), start, 0o600))
			check(t, os.WriteFile(filepath.Join(dir, temporaryName), start, 0o600))
			return dir
		},
		"no good checkpoint": func(t *testing.T) string {
			dir := filled(t, 1, 2)
			check(t, os.Truncate(filepath.Join(dir, fileName(1)), 0))
			check(t, os.Truncate(filepath.Join(dir, fileName(2)), 70))
			return dir
		},
	} {
		t.Run(words, func(t *testing.T) {
			dir := prepare(t)
			before := filesIn(dir)
			for range 2 { // A refusal leaves no lock behind.
				_, _, err := resume(dir)
				wantError(t, err, words)
			}
			if !maps.Equal(before, filesIn(dir)) {
				t.Error("the folder changed")
			}
		})
	}
}

func TestStrayFilesDoNotStopARun(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Mkdir(filepath.Join(dir, "lost+found"), 0o700))
	s := must(Open(dir))
	stray := filepath.Join(dir, "checkpoint-1")
	check(t, os.WriteFile(stray, nil, 0o600))
	for n := range int64(4) {
		check(t, s.Save(numbered(n)))
	}
	check(t, s.Close())
	must(os.Stat(stray))
	if n, _, err := resume(dir); n != 3 || err != nil {
		t.Errorf("got %d, %v", n, err)
	}
}
