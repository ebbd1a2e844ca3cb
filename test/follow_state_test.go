package test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
)

// Each run is interrupted once it has read the log. A crash is a run whose checkpoints are then lost.
func TestFollowedLogIsSummedOnceAcrossRotationsAndCrashes(t *testing.T) {
	for seed, options := range []string{"follow = true", "follow = true, partitioned = true"} {
		random, dir := rand.New(rand.NewPCG(uint64(seed), 8)), t.TempDir()
		log, out, state := filepath.Join(dir, "log.csv"), filepath.Join(dir, "sums.csv"), filepath.Join(dir, "state")
		script := fmt.Sprintf(`CREATE STREAM s (n INT) ORDER BY n SOURCE '%s' WITH (%s);
			CREATE STREAM sums (n INT, total INT) ORDER BY n TARGET '%s';
			INSERT INTO sums SELECT n, SUM(n) OVER (ROWS UNBOUNDED PRECEDING) FROM s;
			SELECT n FROM sums;`, log, options, out)
		text, want, n, crashed := "n\n", "n,total\n", 0, false
		for round := range 12 {
			for range 2 + random.IntN(3) {
				n++
				text, want = text+fmt.Sprintln(n), want+fmt.Sprintf("%d,%d\n", n, n*(n+1)/2)
			}
			mustWriteFile(t, log, text)
			if round > 0 && !crashed && random.IntN(2) == 0 {
				noError(t, os.Rename(log, fmt.Sprint(log, ".", round)))
				text = "n\n"
				mustWriteFile(t, log, text)
			}
			before := filepath.Join(t.TempDir(), "state")
			if crashed = round > 0 && round < 11 && random.IntN(3) == 0; crashed {
				noError(t, os.CopyFS(before, os.DirFS(state)))
			}
			runUntilLine(t, streamsql.Options{State: state, AllowFiles: true, Workers: 1 + round%2}, script, fmt.Sprint(n))
			if got := readText(t, out); got != want {
				t.Fatalf("%s, round %d: got\n%swant\n%s", options, round, got, want)
			}
			if crashed {
				noError(t, errors.Join(os.RemoveAll(state), os.Rename(before, state)))
			}
		}
	}
}

// runUntilLine interrupts a run when it has printed a line.
func runUntilLine(t *testing.T, options streamsql.Options, script, line string) {
	t.Helper()
	ctx, interrupt := context.WithTimeout(t.Context(), 30*time.Second)
	defer interrupt()
	printed := "\n"
	options.Stdout = writerFunc(func(p []byte) (int, error) {
		if printed += string(p); strings.Contains(printed, "\n"+line+"\n") {
			interrupt()
		}
		return len(p), nil
	})
	if _, err := streamsql.Run(ctx, options, streamsql.Text("test.sql", script)); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v after printing%s", err, printed)
	}
}

func TestARefusedSinkLeavesTheOthersAsTheyAre(t *testing.T) {
	dir := t.TempDir()
	in, first, second := filepath.Join(dir, "in.csv"), filepath.Join(dir, "first.csv"), filepath.Join(dir, "second.csv")
	script := fmt.Sprintf(`CREATE STREAM s (n INT) ORDER BY n SOURCE '%s' WITH (follow = true);
		CREATE STREAM a (n INT) ORDER BY n TARGET '%s'; INSERT INTO a SELECT n FROM s;
		CREATE STREAM b (n INT) ORDER BY n TARGET '%s'; INSERT INTO b SELECT n FROM s;
		SELECT n FROM s;`, in, first, second)
	options := streamsql.Options{State: filepath.Join(dir, "state"), AllowFiles: true}
	mustWriteFile(t, in, "1\n2\n")
	runUntilLine(t, options, script, "2")
	for _, order := range [][2]string{{first, second}, {second, first}} {
		noError(t, errors.Join(os.Remove(first), os.Remove(second), os.Mkdir(order[1], 0o700)))
		mustWriteFile(t, order[0], "n\n1\n2\ntorn")
		_, err := runText(t.Context(), options, script)
		wantErrorWith(t, err, "cannot resume")
		if got := readText(t, order[0]); got != "n\n1\n2\ntorn" {
			t.Errorf("the file holds %q", got)
		}
	}
}
