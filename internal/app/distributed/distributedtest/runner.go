// Package distributedtest runs a job under a runner that takes every liberty that Beam allows one: it
// delivers parcels in any order, shuffles bags, undoes calls, and moves key groups between workers that
// lose their memory. It is for tests only.
package distributedtest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/distributed"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// ErrRefused is wrapped by the error for a script that can run only on one machine.
var ErrRefused = errors.New("refused")

// Folder returns a new folder, in memory if it can, for files that are synced often.
func Folder(t testing.TB) string {
	dir, err := os.MkdirTemp("/dev/shm", "streamsql")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// Run runs scripts with a random Tuning, and returns what they would write to standard output.
func Run(t testing.TB, random *rand.Rand, options streamsql.Options, scripts ...streamsql.Script) (string, error) {
	pick := func(choices ...int) int { return choices[random.IntN(len(choices))] }
	tuning := distributed.Tuning{
		KeyGroups: pick(1, 2, 3, 16), Step: time.Duration(pick(100, 1000, 3000, 60_000)) * time.Millisecond,
		RoundRows: pick(1, 10, 0), ParcelBytes: pick(1, 200, 0), FiringBytes: pick(1, 1000, 0), FoldAlways: random.IntN(2) == 0,
	}
	return RunTuned(t, random, tuning, random.IntN(3) == 0, options, scripts...)
}

// RunTuned is Run with a given Tuning. With asLive, timers are set as if the input never ended.
func RunTuned(t testing.TB, random *rand.Rand, tuning distributed.Tuning, asLive bool, options streamsql.Options, scripts ...streamsql.Script) (string, error) {
	path, sinks := filepath.Join(Folder(t), "out"), map[string]string{}
	maps.Copy(sinks, options.Sinks)
	sinks[plan.Stdout], options.Sinks = path, sinks
	job, err := distributed.Plan(t.Context(), options, tuning, scripts...)
	if err != nil {
		if strings.Contains(err.Error(), "Beam") {
			err = fmt.Errorf("%w: %w", ErrRefused, err)
		}
		return "", err
	}
	for _, stage := range job.Stages {
		stage.Live = asLive && stage.Source == nil
	}
	r := &Runner{Job: job, Random: random, Mischief: 10}
	defer r.Close()
	for err = r.Start(t.Context()); err == nil && !r.Done(); {
		err = r.Step()
	}
	if err != nil {
		return "", fmt.Errorf("%w\nwith %+v, as live %t\n%s", err, tuning, asLive, job.Explain())
	}
	output, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		err = nil // The script has no bare query.
	}
	return string(output), err
}

// Runner runs a job, one call at a time.
type Runner struct {
	Job      *distributed.Job
	Random   *rand.Rand
	Mischief int // the percentage of calls that are undone, and of those that go to another worker or to one that has forgotten

	Sent, Written int // bytes of parcels, and of entries in journals

	workers  [2]distributed.Worker
	tables   [][]byte
	pieces   []*piece
	inFlight []delivery
	groups   map[distributed.Key]*state
	keys     []distributed.Key // those that have state, in the order of their appearance
	passed   []int64           // by stage: the watermark that its input has had
}

type piece struct {
	stage     *plan.Stage
	mark      distributed.Mark
	watermark int64
}

type delivery struct {
	key    distributed.Key
	time   int64
	parcel []byte
}

// Start prepares the job.
func (r *Runner) Start(ctx context.Context) error {
	start, err := r.Job.Prepare(ctx)
	r.tables, r.groups, r.passed = start.Tables, map[distributed.Key]*state{}, slices.Repeat([]int64{math.MinInt64}, len(r.Job.Stages))
	for _, stage := range r.Job.Stages {
		for _, mark := range start.Pieces[stage] {
			r.pieces = append(r.pieces, &piece{stage, mark, math.MinInt64})
		}
	}
	return err
}

// Close frees the workers.
func (r *Runner) Close() {
	r.workers[0].Forget()
	r.workers[1].Forget()
}

// Done reports whether all input has been read, and no state is left.
func (r *Runner) Done() bool { return len(r.pieces)+len(r.inFlight)+len(r.keys) == 0 }

// Step makes one call, of those that may come next.
func (r *Runner) Step() error {
	if len(r.inFlight) > 0 && r.Random.IntN(len(r.inFlight)+2) > 1 {
		return r.deliver()
	}
	r.moveWatermarks()
	// Runners differ on a timer that equals the watermark, and Prism fires it.
	due, _ := plan.Split(r.keys, func(key distributed.Key) bool {
		return r.groups[key].hasTimer && r.groups[key].fire <= r.passed[key.Stage.Number]
	})
	switch choices := len(due) + len(r.pieces); {
	case choices > 0:
		choice := r.Random.IntN(choices)
		if choice < len(due) {
			return r.fire(due[choice])
		}
		return r.read(choice - len(due))
	case len(r.inFlight) > 0:
		return r.deliver()
	}
	return fmt.Errorf("stage %d has state, and nothing will call it", r.keys[0].Stage.Number+1)
}

func (r *Runner) moveWatermarks() {
	input, output := slices.Repeat([]int64{math.MaxInt64}, len(r.passed)), slices.Repeat([]int64{math.MaxInt64}, len(r.passed))
	lower := func(marks []int64, stage *plan.Stage, to int64) { marks[stage.Number] = min(marks[stage.Number], to) }
	for _, p := range r.pieces {
		lower(output, p.stage, p.watermark)
	}
	for _, d := range r.inFlight {
		lower(input, d.key.Stage, d.time)
	}
	for key, s := range r.groups {
		if s.hasTimer {
			lower(output, key.Stage, s.hold)
		}
	}
	for _, stage := range r.Job.Stages {
		for _, link := range stage.Receives {
			lower(input, stage, output[link.From.Number])
		}
		r.passed[stage.Number] = max(r.passed[stage.Number], input[stage.Number])
		lower(output, stage, r.passed[stage.Number])
	}
}

func (r *Runner) misbehaves() bool { return r.Random.IntN(100) < r.Mischief }

// attempt makes a call, and reports whether its effects are kept.
func (r *Runner) attempt(work func(*distributed.Worker, distributed.Call) error) (kept bool, err error) {
	worker := &r.workers[0]
	if r.misbehaves() {
		if worker = &r.workers[r.Random.IntN(2)]; r.Random.IntN(2) == 0 {
			worker.Forget()
		}
	}
	var sent []delivery
	err = work(worker, distributed.Call{
		Tables: func() [][]byte { return shuffled(r.Random, r.tables) },
		Skip:   func(string, bool) {},
		Send: func(stage *plan.Stage, group int, time int64, parcel []byte) {
			sent = append(sent, delivery{distributed.Key{Job: r.Job, Stage: stage, Group: group}, time, parcel})
		},
	})
	if err != nil || r.misbehaves() {
		return false, err
	}
	for _, d := range sent {
		if d.time < r.passed[d.key.Stage.Number] {
			return false, fmt.Errorf("a parcel for stage %d is behind its watermark", d.key.Stage.Number+1)
		}
		r.Sent += len(d.parcel)
	}
	r.inFlight = append(r.inFlight, sent...)
	return true, nil
}

func (r *Runner) read(i int) error {
	p := r.pieces[i]
	next := *p
	kept, err := r.attempt(func(w *distributed.Worker, call distributed.Call) (err error) {
		next.mark, next.watermark, err = w.Read(r.Job, p.stage, p.mark, call)
		return err
	})
	if kept && next.mark == nil {
		r.pieces = slices.Delete(r.pieces, i, i+1)
	} else if kept {
		*p = next
	}
	return err
}

func (r *Runner) deliver() error {
	i, last := r.Random.IntN(len(r.inFlight)), len(r.inFlight)-1
	d := r.inFlight[i]
	kept, err := r.change(d.key, func(w *distributed.Worker, s *state, _ distributed.Call) error { return w.Accept(d.key, s, d.parcel) })
	if kept {
		r.inFlight[i], r.inFlight = r.inFlight[last], r.inFlight[:last]
	}
	return err
}

func (r *Runner) fire(key distributed.Key) error {
	_, err := r.change(key, func(w *distributed.Worker, s *state, call distributed.Call) error {
		s.hasTimer = false
		return w.Fire(key, s, call)
	})
	return err
}

func (r *Runner) change(key distributed.Key, work func(*distributed.Worker, *state, distributed.Call) error) (kept bool, err error) {
	s := state{runner: r}
	if r.groups[key] != nil {
		s = *r.groups[key]
	}
	if kept, err = r.attempt(func(w *distributed.Worker, call distributed.Call) error { return work(w, &s, call) }); !kept {
		return false, err
	}
	if r.groups[key] == nil {
		r.keys = append(r.keys, key)
	}
	if r.groups[key] = &s; s.cursor == nil && s.journal == nil && !s.hasTimer {
		delete(r.groups, key)
		r.keys = slices.DeleteFunc(r.keys, func(other distributed.Key) bool { return other == key })
	}
	return true, nil
}

// JournalBytes returns the size of all journals.
func (r *Runner) JournalBytes() (total int) {
	for _, s := range r.groups {
		for _, entry := range s.journal {
			total += len(entry)
		}
	}
	return total
}

// state implements distributed.State. A change to a copy leaves the original as it was.
type state struct {
	runner     *Runner
	cursor     []byte
	journal    [][]byte
	hasTimer   bool
	fire, hold int64
}

func (s *state) Cursor() ([]byte, error)    { return s.cursor, nil }
func (s *state) Journal() ([][]byte, error) { return shuffled(s.runner.Random, s.journal), nil }
func (s *state) SetTimer(fire, hold int64)  { s.hasTimer, s.fire, s.hold = true, fire, hold }

func (s *state) SetCursor(cursor []byte) error {
	s.cursor = cursor
	return nil
}

func (s *state) Append(entry []byte) error {
	s.journal = append(s.journal, entry)
	s.runner.Written += len(entry)
	return nil
}

func (s *state) ClearJournal() error {
	s.journal = nil
	return nil
}

func shuffled(random *rand.Rand, items [][]byte) [][]byte {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
