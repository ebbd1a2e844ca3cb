package rejects

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFile(t *testing.T) *File { return NewFile(t.TempDir(), func(string) {}) }

func lineOf(stream string) string { return string(Record{Stream: stream}.AppendJSON(nil)) + "\n" }

func wantText(t *testing.T, f *File, want string) {
	t.Helper()
	if got, err := os.ReadFile(f.path); string(got) != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, got, want)
	}
}

func TestTheFileIsMadeOnFirstNeedForItsOwner(t *testing.T) {
	f := newFile(t)
	mark, err := f.Mark()
	must(t, errors.Join(err, f.Secure(), f.Rewind(mark, nil)))
	if _, err := os.Stat(f.path); err == nil {
		t.Error("the file was made with no row for it")
	}
	must(t, f.Append([]Record{{Stream: "a"}}))
	if info, err := os.Stat(f.path); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestALineThatWasCutShortSpoilsNoOther(t *testing.T) {
	f := newFile(t)
	must(t, os.WriteFile(f.path, []byte(`{"sou`), 0o600))
	must(t, f.Append([]Record{{Stream: "a"}}))
	wantText(t, f, `{"sou`+"\n"+lineOf("a"))
}

func TestALinkIsNotWrittenThrough(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege")
	}
	for _, link := range []func(string, string) error{os.Symlink, os.Link} {
		f, other := newFile(t), filepath.Join(t.TempDir(), "other")
		must(t, errors.Join(os.WriteFile(other, []byte("mine"), 0o600), link(other, f.path)))
		if err := f.Append([]Record{{}}); err == nil || !strings.Contains(err.Error(), "cannot keep skipped rows") {
			t.Errorf("got %v", err)
		}
		wantText(t, f, "mine")
	}
}

func TestRewind(t *testing.T) {
	file, socket := lineOf("file"), lineOf("socket")
	for text, want := range map[string]string{
		file:                                file,
		file + file + socket + file + `{"s`: file + socket,
		file + "a note\n" + file:            file + "a note\n",
		socket + file + file:                socket + file + file, // It has been replaced.
		"":                                  "",
	} {
		f := newFile(t)
		must(t, f.Append([]Record{{Stream: "file"}}))
		mark, err := f.Mark()
		must(t, errors.Join(err, os.WriteFile(f.path, []byte(text), 0o600)))
		must(t, f.Rewind(mark, func(stream string) bool { return stream == "file" }))
		wantText(t, f, want)
	}
}
