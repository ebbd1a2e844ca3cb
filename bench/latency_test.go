package main

import (
	"bufio"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestRowsArePaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var rows strings.Builder
		sent := make([]time.Duration, 1001)
		if err := writePaced(&rows, 7, time.Now(), sent); err != nil {
			t.Fatal(err)
		}
		if text := rows.String(); strings.Count(text, "\n") != len(sent) || !strings.HasSuffix(text, "999,5\n1000,6\n") {
			t.Errorf("got %q", text)
		}
		if want := 1000 * time.Second / rowsPerSecond; sent[1000] != want {
			t.Errorf("the last row was sent at %v, want %v", sent[1000], want)
		}
	})
}

func TestListeningAddress(t *testing.T) {
	got, err := awaitMessage(bufio.NewReader(strings.NewReader("warning: other\nwarning: listening on tcp://127.0.0.1:99 for s\n")), "listening on tcp://")
	if got != "127.0.0.1:99" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	_, err = awaitMessage(bufio.NewReader(strings.NewReader("no such column\n")), "listening on tcp://")
	checkError(t, "an engine that fails", err, "no such column")
}
