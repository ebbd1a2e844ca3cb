package nexmark

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

func TestFilesHoldTheStreams(t *testing.T) {
	for _, c := range []Config{{Events: 10_007}, {Schema: StreamMill, Events: 99}, {Events: 0}} {
		dir := filepath.Join(t.TempDir(), "new", "folder")
		if err := WriteFiles(t.Context(), dir, c); err != nil {
			t.Fatal(err)
		}
		streams := mustStreams(t, c)
		if files, _ := os.ReadDir(dir); len(files) != len(streams) {
			t.Errorf("%+v: %d files, want %d", c, len(files), len(streams))
		}
		for _, s := range streams {
			file, err := os.ReadFile(filepath.Join(dir, s.Name+".csv"))
			read, readErr := io.ReadAll(iotest.HalfReader(s.CSV()))
			if err := errors.Join(err, readErr); err != nil {
				t.Fatal(err)
			}
			text := string(file)
			if text != string(read) || !strings.HasPrefix(text, s.Columns[0].Name+",") || int64(strings.Count(text, "\n")) != 1+s.Rows {
				t.Errorf("%+v: %s.csv is not a header and the stream's %d rows", c, s.Name, s.Rows)
			}
		}
	}
}

// Recorded outputs and published figures rest on these bytes, on every platform.
func TestBytesNeverChange(t *testing.T) {
	for schema, want := range map[string]string{Standard: "187239e8e47155fe", StreamMill: "7dd16c3f6cb57e41"} {
		hash := sha256.New()
		for _, s := range mustStreams(t, Config{Schema: schema, Events: 10_000, Seed: DefaultSeed}) {
			if _, err := io.Copy(hash, s.CSV()); err != nil {
				t.Fatal(err)
			}
		}
		if got := fmt.Sprintf("%.8x", hash.Sum(nil)); got != want {
			t.Errorf("%s hashes to %s, want %s", schema, got, want)
		}
	}
}

func TestInterruptLeavesNoPartOfAFile(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	dir := t.TempDir()
	err := WriteFiles(ctx, dir, Config{Events: mostEvents})
	if left, _ := os.ReadDir(dir); !errors.Is(err, context.Canceled) || len(left) > 0 {
		t.Errorf("got %v and %d files", err, len(left))
	}
}

func BenchmarkWriteFiles(b *testing.B) {
	dir := b.TempDir()
	for b.Loop() {
		if err := WriteFiles(b.Context(), dir, Config{Events: 2_000_000}); err != nil {
			b.Fatal(err)
		}
	}
}
