package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/scripttest"
)

// stopOften runs a script to its end, resuming it from a checkpoint after every few rounds.
func stopOften(t *testing.T, options streamsql.Options, script string) (out string, runs int, err error) {
	for err = context.Canceled; errors.Is(err, context.Canceled); runs++ {
		var more string
		more, err = runRounds(t, options, script, 1+int64(runs/8))
		out += more
	}
	return out, runs, err
}

func latenessOf(times []int) (most int) {
	for i, time := range times {
		most = max(most, slices.Max(times[:i+1])-time)
	}
	return most
}

// Wide rows spread each file over several chunks.
func TestTheHintForALateRowHoldsForAllFiles(t *testing.T) {
	for seed := range uint64(24) {
		random, files := rand.New(rand.NewPCG(seed, 0)), map[string]string{}
		var all []int
		declared, apart := random.IntN(4), 0
		for _, name := range []string{"a.csv", "b.csv", "c.csv"} {
			start, spread, own := random.IntN(100), 1+random.IntN(7), []int{}
			for i := range 30 {
				own = append(own, start+i+random.IntN(spread))
				files[name] += fmt.Sprintf("%d,%s\n", own[i], strings.Repeat("x", 2000))
			}
			all, apart = append(all, own...), max(apart, latenessOf(own))
		}
		want := fmt.Sprintf("declare s with LATENESS %d to let all its rows in", latenessOf(all))
		if apart <= declared {
			want = "each file is in order by itself: merge them with the option partitioned = true, or " + want
		} else if apart < latenessOf(all) {
			want += fmt.Sprintf("; LATENESS %d is enough if the option partitioned = true merges the files", apart)
		}
		_, _, err := stopOften(t, inFolder(t, files), fmt.Sprintf("STREAM s (t INT, pad TEXT) ORDER BY t LATENESS %d SOURCE '?.csv'; SELECT t FROM s", declared))
		if latenessOf(all) <= declared {
			noError(t, err)
		} else if !strings.HasSuffix(fmt.Sprint(err), "hint: "+want) {
			t.Errorf("seed %d: got %v, want %s", seed, err, want)
		}
	}
}

func TestALateRowStopsARunOnAPipeThatStaysOpen(t *testing.T) {
	for name, more := range map[string]string{"silent": "", "busy": strings.Repeat("60\n", 1000)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stdin, pipe := io.Pipe()
			defer stdin.Close()
			go func() {
				for _, err := io.WriteString(pipe, "5\n4\n60\n20\n"); err == nil && more != ""; {
					_, err = io.WriteString(pipe, more)
				}
			}()
			_, err := runText(t.Context(), streamsql.Options{Stdin: stdin}, "STREAM s (t INT) ORDER BY t SOURCE '-'; SELECT * FROM s")
			wantErrorWith(t, err, "LATENESS 40 to let in the rows so far")
		})
	}
}

func TestLatenessUnboundedSortsAcrossCheckpoints(t *testing.T) {
	random, files := rand.New(rand.NewPCG(1, 0)), map[string]string{}
	byTime := make([]string, 20)
	for i := range 120 {
		time := random.IntN(len(byTime))
		files[fmt.Sprint(i/40, ".csv")] += fmt.Sprintf("%d,%d,%s\n", time, i, strings.Repeat("x", 2000))
		byTime[time] += fmt.Sprintf("%d,%d\n", time, i)
	}
	for _, partitioned := range []bool{false, true} {
		script := fmt.Sprintf("STREAM s (t INT, n INT, pad TEXT) ORDER BY t LATENESS UNBOUNDED SOURCE '?.csv' WITH (partitioned = %t); SELECT t, n FROM s", partitioned)
		got, runs, err := stopOften(t, inFolder(t, files), script)
		if want := "t,n\n" + strings.Join(byTime, ""); got != want || err != nil || runs < 3 {
			t.Errorf("after %d runs: %v\n%s", runs, err, scripttest.Diff(want, got))
		}
		got, err = runText(t.Context(), streamsql.Options{AllowFiles: true, MaxMemory: 100 << 10}, script+" WHERE pad <> ''")
		if partitioned {
			wantErrorWith(t, err, "the LATENESS UNBOUNDED of s holds")
		} else if want := "t,n\n" + strings.Join(byTime, ""); got != want {
			t.Errorf("with little memory: %v\n%s", err, scripttest.Diff(want, got))
		}
	}
}

func TestALaterQueryOfAnEngineFindsTimesThatCannotBeSeconds(t *testing.T) {
	engine, err := streamsql.Open(streamsql.Options{})
	noError(t, err)
	defer engine.Close()
	noError(t, engine.Exec(t.Context(), "CREATE STREAM s (t INT) ORDER BY t"))
	stream, err := engine.Stream(t.Context(), "s")
	noError(t, err)
	query, err := engine.Query(t.Context(), "SELECT count(*) FROM s [TUMBLE 1 MINUTE]")
	noError(t, err)
	noError(t, stream.InsertColumns(t.Context(), []int64{5, 1772445600000}))
	noError(t, stream.Close())
	wantErrorWith(t, query.Each(func(streamsql.Row) error { return nil }), "ORDER BY t MILLISECONDS")
}
