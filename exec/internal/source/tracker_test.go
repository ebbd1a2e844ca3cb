package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// stage is a live source on a virtual clock. Its rows are a time in seconds and a partition's number.
type stage struct {
	tracker *Tracker
	now     time.Time
	joining []connector.Partition
	queues  map[int]*queue

	out      []string // "time/partition"
	late     int
	progress int64
}

type queue struct {
	times []int64
	ended bool
}

func (q *queue) Close() error { return nil }

func (q *queue) Next(context.Context) (*connector.Chunk, error) {
	panic("a live reader must be polled")
}

func newStage(lateness int64, idle time.Duration, adjust ...func(*Stream)) *stage {
	s := &stage{now: time.Unix(1e9, 0), queues: map[int]*queue{}, progress: plan.MinTime}
	env := &flow.Env{Context: context.Background(), Skip: func(*flow.BadRow) { s.late++ }}
	fields := []types.Column{{Name: "t", Type: types.Int}, {Name: "p", Type: types.Int}}
	stream := NewStream(NewShape(env, &job.Stats{}, fields, []bool{true, true}), &plan.Stream{
		Fields: fields, Timing: plan.ByField, Clock: plan.Clock{Type: types.Int, Tick: 1e6}, Lateness: lateness, IdleTimeout: idle,
	}, func() time.Time { return s.now })
	for _, change := range adjust {
		change(stream)
	}
	s.tracker = stream.Chained(stream.Shape).Tracked("partitions", func() (joined []connector.Partition, _ error) {
		if joined, s.joining = s.joining, nil; joined == nil {
			return nil, ErrWaiting
		}
		return joined, nil
	}, new(Marks), false)
	return s
}

func (s *stage) join(number int) {
	q := &queue{}
	s.queues[number] = q
	s.joining = append(s.joining, connector.Partition{Number: number, Reader: polledReader{q, func() (*connector.Chunk, error) {
		switch {
		case len(q.times) == 0 && q.ended:
			return nil, io.EOF
		case len(q.times) == 0:
			return nil, ErrWaiting
		}
		chunk := &connector.Chunk{File: "p", Lines: make([]int64, len(q.times)), Columns: []vector.Vector{
			{Kind: types.KindInt, Ints: q.times}, {Kind: types.KindInt, Ints: slices.Repeat([]int64{int64(number)}, len(q.times))},
		}}
		q.times = nil
		return chunk, nil
	}}})
}

// settle reads until the tracker waits, and checks that it keeps its promises meanwhile.
func (s *stage) settle(t *testing.T) {
	t.Helper()
	for waits := 0; waits < 2; {
		b, progress, err := s.tracker.Next()
		if errors.Is(err, ErrWaiting) {
			waits++
		} else if waits = 0; err != nil {
			t.Fatal(err)
		}
		for i, at := range b.Times {
			if s.out = append(s.out, fmt.Sprintf("%d/%d", at, b.Columns[1].Ints[i])); s.tracker.Unordered {
				continue
			}
			if at < s.progress {
				t.Fatalf("a row at %d came after progress %d; so far %v", at, s.progress, s.out)
			}
			s.progress = at
		}
		if progress < s.progress {
			t.Fatalf("progress went back from %d to %d", s.progress, progress)
		}
		s.progress = max(s.progress, progress)
	}
}

// play takes steps such as "join 1", "send 1 5 7", "end 1" and "wait 10".
func (s *stage) play(t *testing.T, step string) {
	t.Helper()
	words := strings.Fields(step)
	numbers := plan.Map(words[1:], func(word string) int64 {
		n, _ := strconv.ParseInt(word, 10, 64)
		return n
	})
	switch q := s.queues[int(numbers[0])]; words[0] {
	case "join":
		s.join(int(numbers[0]))
	case "send":
		q.times = append(q.times, numbers[1:]...)
	case "end":
		q.ended = true
	case "wait":
		s.now = s.now.Add(time.Duration(numbers[0]) * time.Second)
	}
	s.settle(t)
}

func TestTracker(t *testing.T) {
	for _, c := range []struct {
		name           string
		lateness, idle int64
		steps, out     string
		progress       int64
		late           int
	}{
		{"the slowest partition decides", 0, 0, "join 1; join 2; send 1 1 9; send 2 2 4", "1/1 2/2 4/2", 4, 0},
		{"a silent one holds all back", 0, 0, "join 1; join 2; send 1 1 9; wait 999", "", plan.MinTime, 0},
		{"ties go by number", 0, 0, "join 2; join 1; send 2 5 6; send 1 5 5 7", "5/1 5/1 5/2 6/2", 6, 0},
		{"one that ends holds nothing back", 0, 0, "join 1; join 2; send 2 1 9; end 1", "1/2 9/2", 9, 0},
		{"one that joins does not move time back", 0, 0, "join 1; send 1 9; join 2; send 2 3 10; send 1 11", "9/1 10/2", 10, 1},
		{"a row is late against its own partition", 0, 0, "join 1; join 2; send 1 9 5; send 2 1", "1/2", 1, 1},
		{"an idle one holds nothing back", 0, 5, "join 1; join 2; wait 4; send 2 1 9; wait 1", "1/2 9/2", 9, 0},
		{"one that wakes holds back again", 0, 5, "join 1; join 2; wait 4; send 2 9; wait 1; send 1 8 10; send 2 20", "9/2 10/1", 10, 1},
		{"when all are idle time follows the clock", 0, 5, "join 1; send 1 100; wait 5; wait 7", "100/1", 107, 0},
		{"also when all have gone", 0, 5, "join 1; send 1 100; end 1; wait 8", "100/1", 103, 0},
		{"but not before a first row", 0, 5, "join 1; wait 50; send 1 3", "3/1", 3, 0},
		{"an idle one's held rows come in order", 10, 5, "join 1; join 2; send 1 12; wait 4; send 2 11; wait 1; send 2 13 30", "11/2 12/1 13/2", 20, 0},
		{"LATENESS outlives a partition", 10, 0, "join 1; send 1 20; end 1; join 2; send 2 15 40", "15/2 20/1", 30, 0},
		{"one that sends nothing does not stop the clock", 0, 5, "join 1; send 1 100; wait 4; join 2; end 2; wait 3", "100/1", 102, 0},
		{"the clock releases held rows", 10, 5, "join 1; send 1 20 15; wait 5; wait 6", "15/1", 16, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newStage(c.lateness, time.Duration(c.idle)*time.Second)
			for step := range strings.SplitSeq(c.steps, ";") {
				s.play(t, step)
			}
			if out := strings.Join(s.out, " "); out != c.out || s.progress != c.progress || s.late != c.late {
				t.Errorf("got %q, progress %d, %d late; want %q, %d, %d", out, s.progress, s.late, c.out, c.progress, c.late)
			}
		})
	}
}

// The clock stands at 1e9, so small times are old data.
func TestTrackerOfAFeedWithNoLateness(t *testing.T) {
	const now, wild = "1000000000", "4000000000"
	for _, c := range []struct {
		name, steps, out string
		progress         int64
		rejected         int
	}{
		{"a feed in order waits for nothing", "join 1; send 1 1 9", "1/1 9/1", 9, 0},
		{"disorder teaches half as much again", "join 1; send 1 20 10 50", "20/1 10/1 50/1", 35, 0},
		{"a pause gives it up", "join 1; send 1 20 10 50; wait 9", "20/1 10/1 50/1", 44, 0},
		{"but never passes the newest row", "join 1; send 1 20 10 50; wait 500", "20/1 10/1 50/1", 50, 0},
		{"a row that is hours late teaches nothing", "join 1; send 1 9000 10 9001", "9000/1 10/1 9001/1", 9001, 0},
		{"it is forgotten slowly", "join 1; send 1 100 20; wait 600; wait 600; send 1 1000", "100/1 20/1 1000/1", 910, 0},
		{"one that never spoke holds back for a second", "join 1; join 2; send 1 9; wait 1", "9/1", 9, 0},
		{"another does for longer", "join 1; join 2; send 2 1; wait 30; send 1 9; wait 29", "1/2 9/1", 1, 0},
		{"which is a minute", "join 1; join 2; send 2 1; wait 30; send 1 9; wait 30", "1/2 9/1", 9, 0},
		{"a wild time alone", "join 1; send 1 5 " + wild + " 6", "5/1 6/1", 6, 1},
		{"first", "join 1; send 1 " + wild + "; wait 100; send 1 6", "6/1", 6, 1},
		{"in a run", "join 1; send 1 " + now + " " + wild + " " + wild + "; wait 100; send 1 " + now, now + "/1 " + now + "/1", 1e9, 2},
		{"a feed that is ahead as a whole", "join 1; send 1 " + wild + " " + wild + "; wait 5", wild + "/1 " + wild + "/1", 4e9, 0},
		{"a gap in old data", "join 1; send 1 5 900000000", "5/1 900000000/1", 9e8, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newStage(0, 0, func(s *Stream) { s.Endless, s.Unordered, s.IsAwaited, s.Warn = true, true, true, func(string) {} })
			for step := range strings.SplitSeq(c.steps, ";") {
				s.play(t, step)
			}
			if out := strings.Join(s.out, " "); out != c.out || s.progress != c.progress || s.late != c.rejected {
				t.Errorf("got %q, progress %d, %d rejected; want %q, %d, %d", out, s.progress, s.late, c.out, c.progress, c.rejected)
			}
		})
	}
}

// However partitions come and go, each row comes out in order or is counted as late.
func TestTrackerLosesNothing(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := newStage(random.Int64N(4), time.Duration(random.IntN(4))*time.Second)
		var open []int
		sent, clock := 0, 0
		for range 60 {
			switch choice := random.IntN(10); {
			case choice == 0 || len(open) == 0:
				open = append(open, len(s.queues))
				s.play(t, fmt.Sprint("join ", len(s.queues)))
			case choice == 1:
				at := random.IntN(len(open))
				s.play(t, fmt.Sprint("end ", open[at]))
				open = slices.Delete(open, at, at+1)
			case choice < 5:
				s.play(t, fmt.Sprint("wait ", random.IntN(3)))
			default:
				sent, clock = sent+2, clock+random.IntN(4)
				s.play(t, fmt.Sprint("send ", open[random.IntN(len(open))], clock+random.IntN(4), clock+random.IntN(4)))
			}
		}
		for _, number := range open {
			s.play(t, fmt.Sprint("end ", number))
		}
		s.play(t, "join 99")
		s.play(t, "send 99 9999") // It stays held, or else counts, and moves time past all others.
		s.out = slices.DeleteFunc(s.out, func(row string) bool { return row == "9999/99" })
		if len(s.out)+s.late != sent || len(s.tracker.partitions) != 1 {
			t.Fatalf("seed %d: %d rows sent, %d out and %d late; %d partitions are left", seed, sent, len(s.out), s.late, len(s.tracker.partitions))
		}
	}
}
