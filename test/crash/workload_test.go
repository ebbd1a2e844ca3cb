package crash

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/catalog"
)

const schema = `
CREATE STREAM events (client INT, step INT) RETAIN UNBOUNDED;
CREATE STREAM echoes (step INT);
CREATE STREAM ticks (step INT) ORDER BY step;
CREATE TABLE ledger (step INT PRIMARY KEY);
CREATE TABLE counter (n INT);
CREATE TABLE copies (step INT);
INSERT INTO counter VALUES (0);
CREATE AGGREGATE total(x INT) : INT {
  TABLE state (sum INT);
  INITIALIZE: { INSERT INTO state VALUES (x); INSERT INTO RETURN SELECT sum FROM state; }
  ITERATE: { UPDATE state SET sum = sum + x; INSERT INTO RETURN SELECT sum FROM state; }
};
CREATE MATERIALIZED VIEW totals AS SELECT client, count(*) AS n, sum(step) AS sum, max(step) AS last FROM events GROUP BY client;
CREATE MATERIALIZED VIEW grand AS SELECT sum(n) AS n FROM totals;
CREATE MATERIALIZED VIEW echoed AS SELECT total(step) AS sum FROM echoes RETAIN UNBOUNDED;
CREATE MATERIALIZED VIEW ticked AS SELECT count(*) AS n FROM ticks;
CREATE STREAM tens AS SELECT window_end, sum(step) AS sum FROM ticks [TUMBLE 10] TARGET '%s';
INSERT INTO copies SELECT step FROM ticks;
`

// client takes numbered steps, from 1, each of which changes the engine as a whole or not at all.
type client struct {
	name string
	take func(w *worker, step int64) error
	// count returns the number of steps that the engine has.
	count func(w *worker) int64
}

func rowsOfLoad(step int64) int64 { return 1 + step*step%37 }

func lastOf(client int) func(*worker) int64 {
	return func(w *worker) int64 { return w.ask("SELECT max(step) FROM events WHERE client = $1", client) }
}

var clients = []client{
	{"insert", func(w *worker, step int64) error { return w.run("INSERT INTO events VALUES (0, $1)", step) }, lastOf(0)},
	{"load", func(w *worker, step int64) error {
		for _, step := range []int64{max(1, step-1), step} { // The first is a repeat.
			text := "client,step\n" + strings.Repeat(fmt.Sprintf("1,%d\n", step), int(rowsOfLoad(step)))
			if _, err := w.Load(w.ctx, streamsql.Load{Into: "events", Key: fmt.Sprint(step)}, strings.NewReader(text)); err != nil {
				return err
			}
		}
		return nil
	}, lastOf(1)},
	{"transaction", func(w *worker, step int64) error {
		return w.run("BEGIN; INSERT INTO events VALUES (2, $1); INSERT INTO ledger VALUES ($1); INSERT INTO echoes VALUES ($1); COMMIT", step)
	}, lastOf(2)},
	{"update", func(w *worker, _ int64) error { return w.run("UPDATE counter SET n = n + 1") }, func(w *worker) int64 { return w.ask("SELECT n FROM counter") }},
	{"tick", func(w *worker, step int64) error { return w.run("INSERT INTO ticks VALUES ($1)", step) }, func(w *worker) int64 { return w.ask("SELECT n FROM ticked") }},
	{"declare", declare, countDeclarations},
}

// declare replaces a view, adds one that starts from history, and drops the one before that, in turn.
func declare(w *worker, step int64) error {
	switch round := (step + 2) / 3; step % 3 {
	case 1:
		return w.run(fmt.Sprintf("CREATE OR REPLACE MATERIALIZED VIEW replaced AS SELECT %d AS round, count(*) AS n FROM events", round))
	case 2:
		return w.run(fmt.Sprintf("CREATE MATERIALIZED VIEW late%d AS SELECT count(*) AS n FROM events", round))
	default:
		return w.run(fmt.Sprintf("DROP MATERIALIZED VIEW IF EXISTS late%d", round-1))
	}
}

func countDeclarations(w *worker) int64 {
	if !w.has("replaced") {
		return 0
	}
	switch round := w.ask("SELECT round FROM replaced"); {
	case !w.has(fmt.Sprint("late", round)):
		return 3*round - 2
	case w.has(fmt.Sprint("late", round-1)):
		return 3*round - 1
	default:
		return 3 * round
	}
}

// worker is a session that remembers the first thing that it has found wrong.
type worker struct {
	*streamsql.Session
	ctx    context.Context
	engine *streamsql.Engine
	err    error
}

func (w *worker) run(sql string, args ...any) error {
	defer w.Close()
	_, err := w.Run(w.ctx, sql, args...)
	return err
}

func (w *worker) has(name string) bool {
	_, ok := w.engine.Catalog().Lookup(name)
	return ok
}

// ask returns a query's one number, or 0 if it has none.
func (w *worker) ask(sql string, args ...any) (number int64) {
	result, err := w.Run(w.ctx, sql, args...)
	if err == nil {
		err = result.Query.Each(func(row streamsql.Row) error {
			number, _ = row.Values()[0].(int64)
			return nil
		})
	}
	w.err = errors.Join(w.err, err)
	return number
}

func (w *worker) expect(want int64, sql string) {
	if got := w.ask(sql); got != want {
		w.err = errors.Join(w.err, fmt.Errorf("%s gives %d, not %d", sql, got, want))
	}
}

func sumTo(n int64, term func(int64) int64) (sum int64) {
	for i := range n {
		sum += term(i + 1)
	}
	return sum
}

func same(n int64) int64 { return n }

// audit returns how many steps of each client the engine has, and holds all its results to those.
func (w *worker) audit(sink string) (steps []int64) {
	for _, c := range clients {
		steps = append(steps, c.count(w))
	}
	rows := []int64{steps[0], sumTo(steps[1], rowsOfLoad), steps[2]}
	sums := []int64{sumTo(steps[0], same), sumTo(steps[1], func(step int64) int64 { return step * rowsOfLoad(step) }), sumTo(steps[2], same)}
	for client := range rows {
		w.expect(rows[client], fmt.Sprint("SELECT count(*) FROM events WHERE client = ", client))
		w.expect(rows[client], fmt.Sprint("SELECT n FROM totals WHERE client = ", client))
		w.expect(sums[client], fmt.Sprint("SELECT sum FROM totals WHERE client = ", client))
	}
	for _, entry := range w.engine.Catalog().Entries() {
		if entry.Kind == catalog.MaterializedView && (entry.Name == "grand" || entry.Name == "replaced" || strings.HasPrefix(entry.Name, "late")) {
			w.expect(rows[0]+rows[1]+rows[2], "SELECT n FROM "+entry.Name)
		}
	}
	w.expect(sums[2], "SELECT sum(step) FROM ledger")
	w.expect(steps[2], "SELECT count(*) FROM echoed")
	w.expect(sums[2], "SELECT max(sum) FROM echoed")
	w.expect(sumTo(steps[4], same), "SELECT sum(step) FROM copies")
	w.expect(0, "SELECT count(*) FROM sys.queries WHERE status <> 'running'")
	w.auditSink(sink, steps[4])
	return steps
}

func (w *worker) auditSink(path string, ticks int64) {
	want := "window_end,sum\n"
	for end := int64(10); end <= ticks; end += 10 {
		want += fmt.Sprintf("%d,%d\n", end, sumTo(end-1, same)-sumTo(max(0, end-11), same))
	}
	w.err = errors.Join(w.err, w.engine.Sync(w.ctx))
	if got, err := os.ReadFile(path); err != nil || string(got) != want && (ticks >= 10 || len(got) > 0) {
		w.err = errors.Join(w.err, err, fmt.Errorf("after %d ticks, the sink has\n%s", ticks, got))
	}
}

// life is one use of a state folder, from opening it until a crash.
type life struct {
	state, sink string
	seed        uint64
	// found is told how many steps of each client the folder has had. Then taken is told of each that is acknowledged.
	found func(steps []int64)
	taken func(client int, step int64)
}

// live returns once ctx is done, or something is wrong. A step that finds the disk full is taken again.
func (l life) live(ctx context.Context) (err error) {
	random := rand.New(rand.NewPCG(l.seed, 0))
	engine, err := streamsql.Open(streamsql.Options{
		State: l.state, AllowFiles: true, Workers: 1 + random.IntN(3),
		CheckpointEvery: []time.Duration{time.Millisecond, 20 * time.Millisecond, time.Hour}[random.IntN(3)],
	})
	if err != nil {
		return err
	}
	defer engine.Close() // By then it makes no difference.
	whole := context.WithoutCancel(ctx)
	auditor := &worker{Session: engine.Session(), ctx: whole, engine: engine}
	if err := engine.Apply(whole, streamsql.Text("schema", fmt.Sprintf(schema, l.sink))); err != nil {
		return err
	}
	steps := auditor.audit(l.sink)
	if auditor.err != nil {
		return auditor.err
	}
	l.found(steps)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var all sync.WaitGroup
	failures := make([]error, len(clients))
	for i, c := range clients {
		all.Go(func() {
			defer stop()
			w := &worker{Session: engine.Session(), ctx: whole, engine: engine}
			for step := steps[i] + 1; ctx.Err() == nil && failures[i] == nil; {
				if err := c.take(w, step); err == nil {
					l.taken(i, step)
					step++
				} else if !isDiskFull(err) {
					failures[i] = fmt.Errorf("%s %d: %w", c.name, step, err)
				}
			}
		})
	}
	all.Wait()
	return errors.Join(failures...)
}

func isDiskFull(err error) bool {
	fault, ok := errors.AsType[*streamsql.Error](err)
	return ok && fault.Code == "53100"
}

// ledger is what the clients have been told, over all lives of a folder.
type ledger struct {
	sync.Mutex
	acknowledged [6]int64
	total        int64
	err          error
}

// found allows for the one step of each client that may have been under way.
func (l *ledger) found(steps []int64) {
	l.Lock()
	defer l.Unlock()
	for i, step := range steps {
		// The first DROP has nothing to drop, and so looks done before it is.
		if known := l.acknowledged[i]; step < known || step > known+1 && (clients[i].name != "declare" || step != 3) {
			l.err = errors.Join(l.err, fmt.Errorf("the engine has %d steps of the client %q, and had acknowledged %d", step, clients[i].name, known))
		}
		l.acknowledged[i] = step
	}
}

func (l *ledger) taken(client int, step int64) {
	l.Lock()
	defer l.Unlock()
	l.acknowledged[client] = step
	l.total++
}
