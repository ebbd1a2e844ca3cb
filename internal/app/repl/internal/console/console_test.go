package console

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/clipperhouse/displaywidth"

	"github.com/streamsql/streamsql/internal/base/diag"
)

const up, down, left = "\x1b[A", "\x1b[B", "\x1bOD"

// edit types keys in reads of a given size, and returns the text with a bar at the cursor.
func edit(e *Editor, keys string, size int) string {
	var d decoder
	for piece := range slices.Chunk([]byte(keys), size) {
		for _, key := range d.decode(piece) {
			e.Press(key)
		}
	}
	before, after := e.Text()
	return before + "|" + after
}

func newEditor(t testing.TB, history ...string) *Editor {
	e, err := NewEditor(history)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestEditing(t *testing.T) {
	e := newEditor(t, "old", "two\nlines", "new")
	for keys, want := range map[string]string{
		"日本" + left + "x":                        "日x|本",
		"one two\x17\x01\x19":                    "two|one ",
		"ab\x1b[1~\x1b[3~\x1b[3~\x1b[3~":         "|",
		"a\x00\x1b[15~\x1b[1;2Rb\x1b\x7f":        "|",
		"a b\x1b[1;5D":                           "a |b",
		up + up + up + down:                      "two\nlines|",
		up + up + left + up + "!":                "two!|\nlines",
		up + up + "\x01":                         "two\n|lines",
		"a\x14\x0bb\x14":                         "ba|",
		"half" + up + down:                       "half|",
		"\x12OLx\x7f\x05":                        "old|",
		"kept\x12old\x07":                        "kept|",
		pasteStart + "a\t\x1b[A\r\nb" + pasteEnd: "a\t\x1b[A\nb|",
	} {
		for _, size := range []int{1, 2, 100} {
			if got := edit(e, keys, size); got != want {
				t.Errorf("%q in reads of %d gives %q, want %q", keys, size, got, want)
			}
			e.Take()
		}
	}
}

func TestInterruptAlwaysGetsThrough(t *testing.T) {
	for _, start := range []string{"\x1b", "\x1b[1;", pasteStart + "never ended", "\xe6"} {
		if keys := new(decoder).decode([]byte(start + "\x03")); !slices.Contains(keys, Key{Code: Interrupt}) {
			t.Errorf("after %q, the keys are %v", start, keys)
		}
	}
}

func TestFrame(t *testing.T) {
	e := newEditor(t)
	e.Set("abc日本\n\x1b", "z")
	got := e.Frame("> ", ". ", 7)
	if want := []string{"> abc", "日本", `. \x1b`, "z"}; !slices.Equal(got.Rows, want) || got.CursorRow != 2 || got.CursorColumn != 6 {
		t.Errorf("got %+v, want %q with the cursor at 2, 6", got, want)
	}
}

func TestNarrowingErasesTheRowsThatWrapped(t *testing.T) {
	var out strings.Builder
	s := Screen{Width: 30, Height: 9, out: &out}
	_ = s.Show(Frame{Rows: []string{"\x1b[2m" + strings.Repeat("x", 20) + "\x1b[0m", "typed so far"}, CursorRow: 1, CursorColumn: 12})
	out.Reset()
	s.Width = 10
	_ = s.Show(Frame{})
	if !strings.HasPrefix(out.String(), "\r\x1b[3A") {
		t.Errorf("got %q, want it to go up three rows", &out)
	}
}

func TestHistoryFile(t *testing.T) {
	h := History(filepath.Join(t.TempDir(), "history"))
	var old strings.Builder
	for i := range 2 * historyLength {
		fmt.Fprintln(&old, i)
	}
	if err := os.WriteFile(string(h), []byte(old.String()), 0o644); err != nil {
		t.Fatal(err)
	}
	added := []string{"a\n  b;", `"quoted"`, `'c'`, `\i x`, "\x1b\xff"}
	for _, entry := range append(added, strings.Repeat("x", longestEntry+1)) {
		if err := h.Add(entry); err != nil {
			t.Fatal(err)
		}
	}
	got, err := h.Load()
	if err != nil || len(got) != historyLength || !slices.Equal(got[len(got)-len(added):], added) {
		t.Fatalf("got %d entries and %v, want the last to be %q", len(got), err, added)
	}
	text, _ := os.ReadFile(string(h))
	if info, _ := os.Stat(string(h)); strings.Count(string(text), "\n") != historyLength || info.Mode() != 0o600 {
		t.Errorf("the file has %d lines and the mode %v", strings.Count(string(text), "\n"), info.Mode())
	}
}

// Readline's loop runs on a goroutine of its own, where a panic would end the process.
func TestNoRunOfKeysBreaksTheEditor(t *testing.T) {
	keys := []string{"a", "b", "ab ", "日", pasteStart + "\n" + pasteEnd, "\x7f", "\x12", "\x12"}
	for _, sequence := range slices.Sorted(maps.Keys(escapedKeys)) {
		keys = append(keys, escape+sequence)
	}
	for code := range rune(' ') {
		keys = append(keys, string(code))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, e := range []*Editor{newEditor(t), newEditor(t, "a", "b\nab", "AB 日")} {
		for range 30_000 {
			edit(e, keys[random.IntN(len(keys))], 100)
			if frame := e.Frame("> ", ". ", 9); frame.CursorRow >= len(frame.Rows) || frame.CursorColumn >= 9 {
				t.Fatalf("the cursor is outside %+v", frame)
			}
			if random.IntN(25) == 0 {
				e.Take()
			}
		}
	}
}

func FuzzKeys(f *testing.F) {
	f.Add("ab cd\x12a\x12\x7f"+up+"\x14\x1bd\x07\x0b\x19"+pasteStart+"日\r\xff"+pasteEnd+down, uint8(3))
	e := newEditor(f, "a", "b\nab")
	f.Fuzz(func(t *testing.T, keys string, size uint8) {
		edit(e, keys, int(size)+1)
		frame := e.Frame("> ", ". ", 9)
		for _, row := range frame.Rows {
			if displaywidth.String(row) >= 9 || diag.Escape(row) != row {
				t.Errorf("the row %q is too wide or unsafe", row)
			}
		}
		e.Take()
	})
}
