package schemes

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

func openDurable(t *testing.T, e connector.Endpoint, position string, stdout *bytes.Buffer) (connector.Output, error) {
	outputs, _ := sinkSample(1)
	return With().Sink(e).Open(t.Context(), outputs, connector.SinkSettings{Workers: 2, AllowFiles: true, Stdout: stdout, Durable: true, Resume: position})
}

func writeNumbers(t *testing.T, sink connector.Output, from, to int) {
	b := vector.NewBatch([]types.Kind{types.KindInt, types.KindText})
	for n := from; n < to; n++ {
		b.Append([]types.Value{{N: int64(n)}, {S: strings.Repeat("a,", n%50)}}, 0, 1, 0)
	}
	check(t, sink.Write(0, b))
}

func markSink(t *testing.T, sink connector.Output) string {
	durable := sink.(connector.Durable)
	position, err := durable.Mark()
	check(t, errors.Join(err, durable.Secure(), durable.Commit()))
	return position
}

func TestResumedSinkWritesTheSameBytes(t *testing.T) {
	const rows = 6000
	type saved struct {
		position string
		rows     int
	}
	for seed, name := range []string{"a.csv", "a.tsv", "a.jsonl", "a.csv.gz", "a.jsonl.gz", "a.csv.zst", "a.jsonl.zst"} {
		random := rand.New(rand.NewPCG(uint64(seed), 2))
		alone, crashing := sinkEndpoint(t.TempDir(), name), sinkEndpoint(t.TempDir(), name)
		sink, err := openDurable(t, alone, "", nil)
		check(t, err)
		writeNumbers(t, sink, 0, rows)
		check(t, sink.Close())
		for checkpoints := []saved{{}}; checkpoints[len(checkpoints)-1].rows < rows; {
			if len(checkpoints) > 1 && random.IntN(3) == 0 {
				checkpoints = checkpoints[:len(checkpoints)-1] // The newest is damaged.
			}
			at := checkpoints[len(checkpoints)-1]
			sink, err := openDurable(t, crashing, at.position, nil)
			check(t, err)
			for range random.IntN(4) {
				next := min(at.rows+random.IntN(3)*random.IntN(1000), rows)
				writeNumbers(t, sink, at.rows, next)
				at = saved{markSink(t, sink), next}
				checkpoints = append(checkpoints, at)
			}
			writeNumbers(t, sink, at.rows, min(at.rows+random.IntN(500), rows))
			if check(t, errors.Join(sink.Flush(), sink.Close())); at.rows < rows {
				change(t, crashing.Dir, name+" += torn")
			}
		}
		want, wantErr := readSinkFile(With().Sink(alone).Path)
		if got, err := readSinkFile(With().Sink(crashing).Path); got != want || errors.Join(err, wantErr) != nil {
			t.Errorf("%s: got %d bytes and %v, which differ from the %d of a run left alone", name, len(got), err, len(want))
		}
	}
}

func TestSinkThatChangedIsRefusedUntouched(t *testing.T) {
	for step, cause := range map[string]string{"a = id,note\n": "shorter", "a = id,note\n7,\"\"\n8,\"\"\n": "replaced", "rm a": "no longer exists"} {
		e := sinkEndpoint(t.TempDir(), "a")
		sink, err := openDurable(t, e, "", nil)
		check(t, err)
		writeNumbers(t, sink, 0, 1)
		position := markSink(t, sink)
		check(t, errors.Join(sink.Close(), With().Sink(e).CheckResume(position, connector.Finite)))
		change(t, e.Dir, step)
		wantRefusal(t, With().Sink(e).CheckResume(position, connector.Finite), cause)
		_, err = openDurable(t, e, position, nil)
		wantRefusal(t, err, cause)
		want, kept := strings.CutPrefix(step, "a = ")
		if got, err := os.ReadFile(With().Sink(e).Path); kept != (err == nil) || kept && string(got) != want {
			t.Errorf("after %q the file holds %q, %v", step, got, err)
		}
	}
}

func TestResumedStandardOutputHasOneHeader(t *testing.T) {
	var stdout bytes.Buffer
	var position string
	for n, want := range []string{"id,note\n1,\"a,\"\n", "2,\"a,a,\"\n"} {
		sink, err := openDurable(t, connector.Endpoint{URI: "-"}, position, &stdout)
		check(t, err)
		writeNumbers(t, sink, n+1, n+2)
		if position = markSink(t, sink); stdout.String() != want {
			t.Errorf("got %q at the mark, want %q", &stdout, want)
		}
		check(t, sink.Close())
		stdout.Reset()
	}
}
