package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/connector/nexmark"
)

func TestWritesWhatTheEngineWrites(t *testing.T) {
	for _, config := range []nexmark.Config{
		{Seed: 1},
		{Seed: 2, Rate: 3, AuctionSpan: 20},
		{Seed: 3, Rate: 100_000, AuctionSpan: 4000},
	} {
		t.Run(fmt.Sprint("seed ", config.Seed), func(t *testing.T) {
			config.Schema, config.Events = nexmark.StreamMill, 10_000
			folder := t.TempDir()
			if err := nexmark.WriteFiles(t.Context(), folder, config); err != nil {
				t.Fatal(err)
			}
			var got, want bytes.Buffer
			_, err := streamsql.Run(t.Context(), streamsql.Options{
				AllowFiles: true, NoHeader: true, Stdout: &want,
				Sources: map[string][]string{"auction": {filepath.Join(folder, "auction.csv")}, "bid": {filepath.Join(folder, "bid.csv")}},
			}, streamsql.File("../../../testdata/nexmark/streammill/q4.sql"))
			if err != nil {
				t.Fatal(err)
			}
			if err := run(folder, &got); err != nil {
				t.Fatal(err)
			}
			if want.Len() == 0 || got.String() != want.String() {
				t.Errorf("wrote %d bytes that differ from the engine's %d", got.Len(), want.Len())
			}
		})
	}
}

func TestRefusesWhatItCannotRead(t *testing.T) {
	for record, want := range map[string]string{
		"1,x,1,2026-01-01T00:00:00Z\n":      "expected a number",
		"1,2\n":                             "expected a number",
		"1,2,3,2026-01-01\n":                "expected a timestamp",
		"1,2,3,2026-13-01T00:00:00Z\n":      "expected a timestamp",
		"1,2,3,2026-01-01T00:00:00+01:00\n": "expected a timestamp in UTC",
		"1,2,3,2026-01-01T00:00:00Z":        "cannot read a whole line",
	} {
		folder := t.TempDir()
		for name, text := range map[string]string{"auction.csv": "header\n", "bid.csv": "header\n" + record} {
			if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		if err := run(folder, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", record, err, want)
		}
	}
}
