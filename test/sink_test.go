package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

func TestARestartErasesNoRowsThatItCannotMakeAgain(t *testing.T) {
	for source, want := range map[string]string{
		"'in.csv'":                      "n\n2\n",
		"'-'":                           "n\n2\n",
		"'-' WITH (follow = true)":      "n\n1\n2\n",
		"'go:n'":                        "n\n1\n2\n",
		"'in.csv' WITH (follow = true)": "n\n2\nn\n1\n",
	} {
		t.Chdir(t.TempDir())
		for n := 1; n <= 2; n++ {
			options := (&probe{live: true, read: emitting([]any{n})}).options()
			options.NoHeader, options.AllowFiles, options.Stdin = false, true, strings.NewReader(fmt.Sprintln(n))
			mustWriteFile(t, "in.csv", fmt.Sprintln(n))
			options.Sinks = map[string]string{"stdout": "alerts.csv"}
			_, err := runText(t.Context(), options, "STREAM s (n INT) SOURCE "+source+"; STREAM mid (n INT); INSERT INTO mid SELECT n FROM s; SELECT n FROM mid LIMIT 1")
			noError(t, err)
		}
		aside, _ := os.ReadFile("alerts.csv.~1~")
		if got := readText(t, "alerts.csv") + string(aside); got != want {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}

func TestARunThatFailsAtOnceAppendsNoRowTwice(t *testing.T) {
	t.Chdir(t.TempDir())
	const script = "STREAM s (n INT) SOURCE 'in.csv'; STREAM o (n INT) TARGET 'all.csv' WITH (append = true); INSERT INTO o SELECT n FROM s"
	options := streamsql.Options{AllowFiles: true, State: "state"}
	mustWriteFile(t, "all.csv", "n\n0\n")
	mustWriteFile(t, "in.csv", "1\n2\nthree\n")
	_, err := runText(t.Context(), options, script)
	wantErrorWith(t, err, "three")
	mustWriteFile(t, "in.csv", "1\n2\n3\n")
	_, err = runText(t.Context(), options, script)
	if got := readText(t, "all.csv"); err != nil || got != "n\n0\n1\n2\n3\n" {
		t.Errorf("got %q and %v", got, err)
	}
}

const toBrokenSink = "STREAM out (t INT) TARGET 'go:out'; INSERT INTO out SELECT t FROM s;\n"

var errBroken = errors.New("broken")

func brokenSink() *probe { return &probe{failsIn: "write", fail: func() error { return errBroken }} }

func TestAFailedSinkEndsOnlyItsOwnQueries(t *testing.T) {
	r := startLive(t, brokenSink().options(), "STREAM s (t INT) ORDER BY t SOURCE 'tcp://:0';"+toBrokenSink+"SELECT t FROM s")
	conn := r.connect()
	for n := range 3 {
		r.send(conn, fmt.Sprintln(n))
		r.expect(fmt.Sprint(n))
	}
	if _, _, err := r.stop(); !errors.Is(err, errBroken) || len(r.warnings) != 1 || !strings.Contains(r.warnings[0], "the other queries go on") {
		t.Errorf("got %v, after the warnings %q", err, r.warnings)
	}
}

func TestOtherSinksGetAllTheirRowsAfterOneHasFailed(t *testing.T) {
	const rows = 5000
	for _, live := range []bool{false, true} {
		for _, query := range []string{"SELECT t FROM s", "SELECT t FROM out"} {
			p := brokenSink()
			p.live, p.read = live, func(_ context.Context, emit emitter) (err error) {
				for n := 0; n < rows && err == nil; n++ {
					err = emit(n)
				}
				return err
			}
			got, err := runText(t.Context(), p.options(), numbersFromGo+toBrokenSink+query)
			if writes := strings.Count(fmt.Sprint(p.log), "write"); strings.Count(got, "\n") != rows || !errors.Is(err, errBroken) || writes != 1 {
				t.Errorf("%s, live %t: got %d rows and %v, with %d writes", query, live, strings.Count(got, "\n"), err, writes)
			}
		}
	}
}

func TestAFailedSinkEndsARunThatHasNoOtherOrTakesCheckpoints(t *testing.T) {
	for others, state := range map[string]string{"": "", "SELECT t FROM s": filepath.Join(t.TempDir(), "state")} {
		stdin, writer := io.Pipe()
		options := brokenSink().options()
		options.Stdin, options.State = io.MultiReader(strings.NewReader("t\n1\n2\n"), stdin), state
		_, err := runText(t.Context(), options, "STREAM s (t INT) ORDER BY t SOURCE '-';"+toBrokenSink+others)
		if writer.Close(); !errors.Is(err, errBroken) {
			t.Errorf("got %v", err)
		}
	}
}
