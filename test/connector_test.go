package test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/streamsql/streamsql"
)

type emitter = func(...any) error

// probe is a source and a sink under "go:". It logs the calls that it gets, and fails in one.
type probe struct {
	read    func(context.Context, emitter) error
	live    bool
	failsIn string
	fail    func() error
	mutex   sync.Mutex // for one that is both in one run
	log     []string
}

func (p *probe) note(call string, details ...any) error {
	p.mutex.Lock()
	p.log = append(p.log, call+fmt.Sprint(details...))
	p.mutex.Unlock()
	if call == p.failsIn {
		return p.fail()
	}
	return nil
}

func (p *probe) Read(ctx context.Context, emit emitter) error { return p.read(ctx, emit) }
func (p *probe) Write(row streamsql.Row) error                { return p.note("write", row.Values(), row.Instant()) }
func (p *probe) Flush() error                                 { return p.note("flush") }
func (p *probe) Close() error                                 { return p.note("close") }

func (p *probe) options() streamsql.Options {
	return streamsql.Options{NoHeader: true, Connectors: []streamsql.Connector{streamsql.NewConnector(streamsql.Scheme{
		Name: "go", Live: p.live,
		OpenSource: func(_ context.Context, e streamsql.Endpoint) (streamsql.Source, error) { return p, p.note("open", e) },
		OpenSink:   func(_ context.Context, e streamsql.Endpoint) (streamsql.Sink, error) { return p, p.note("open", e) },
	})}}
}

func emitting(rows ...[]any) func(context.Context, emitter) error {
	return func(_ context.Context, emit emitter) (err error) {
		for _, row := range rows {
			err = errors.Join(err, emit(row...))
		}
		return err
	}
}

const numbersFromGo = "STREAM s (t INT) ORDER BY t SOURCE 'go:numbers';\n"

func TestGoSourcesFeedStreamsTablesAndRelations(t *testing.T) {
	rows := emitting([]any{1, "a"}, []any{"2", nil})
	for _, c := range []struct {
		script string
		read   func(context.Context, emitter) error
		want   string
	}{
		{"STREAM s (t INT, x TEXT) ORDER BY t SOURCE 'go:a'; SELECT * FROM s", rows, "1,a\n2,\n"},
		{"STREAM s (t INT, x TEXT) SOURCE 'go:a' THEN 'go://b'; SELECT t FROM s", rows, "1\n2\n1\n2\n"},
		{"TABLE s (t INT, x TEXT) SOURCE 'go:a'; SELECT count(x) FROM s", rows, "1\n"},
		{"TABLE s (t INT, x TEXT); LOAD FROM 'go:a' INTO s; SELECT sum(t) FROM s", rows, "3\n"},
		{"STREAM s (t INT) SOURCE 'go:a'; SELECT t FROM s", emitting(), ""},
		{"CREATE RELATION r (x TEXT) ORDER BY t INT SOURCE 'go:a'; SELECT x FROM r", emitting([]any{1, "+", "a"}, []any{2, "-", "a"}), "+,a\n-,a\n"},
	} {
		options := (&probe{read: c.read}).options()
		if got, err := runText(t.Context(), options, c.script); got != c.want || err != nil {
			t.Errorf("%s gave %q and %v, want %q", c.script, got, err, c.want)
		}
	}
}

func TestConnectorsSeeTheirEndpointAndAreClosedOnce(t *testing.T) {
	source := &probe{read: emitting([]any{1, 2})}
	_, err := runText(t.Context(), source.options(), "STREAM s (t INT, p DECIMAL(5,2)) ORDER BY t SOURCE 'go:a' WITH (Depth = 3, max_jump = 9); SELECT t FROM s")
	if got := fmt.Sprint(source.log); err != nil || got != "[open{go:a map[depth:3] [{t INT 0 0} {p DECIMAL 5 2}]} close]" {
		t.Errorf("the source saw %s, with %v", got, err)
	}
	sink := &probe{}
	_, err = runText(t.Context(), sink.options(), `
		STREAM s (t INT) ORDER BY t; STREAM out (n INT) TARGET 'go:b' WITH (key = 'n');
		INSERT INTO out SELECT t * 10 FROM s; INSERT INTO s VALUES (4)`)
	if got := fmt.Sprint(sink.log); err != nil || got != "[open{go:b map[key:n] [{n INT 0 0}]} write[40] 4 flush close]" {
		t.Errorf("the sink saw %s, with %v", got, err)
	}
	sink.log = nil
	_, err = runText(t.Context(), sink.options(), `
		STREAM s (n INT); STREAM a (n INT) TARGET 'go:' WITH (topic = 'a'); STREAM b (n INT) TARGET 'go:' WITH (topic = 'b');
		INSERT INTO a SELECT n FROM s; INSERT INTO b SELECT n FROM s`)
	if got := fmt.Sprint(sink.log); err != nil || !strings.Contains(got, "topic:a") || !strings.Contains(got, "topic:b") {
		t.Errorf("two sinks with one URI saw %s, with %v", got, err)
	}
}

func TestABadValueFromAGoSourceIsABadRow(t *testing.T) {
	options := (&probe{read: emitting([]any{1}, []any{1.5}, []any{2, 2}, []any{nil}, []any{3})}).options()
	_, err := runText(t.Context(), options, numbersFromGo+"SELECT t FROM s")
	wantErrorWith(t, err, "go:numbers:2: column t: 1.5 is not a whole number")
	options.AllowFiles, options.Rejects = true, filepath.Join(t.TempDir(), "rejects.jsonl")
	got, err := runText(t.Context(), options, numbersFromGo+"SELECT t FROM s")
	rejects, _ := os.ReadFile(options.Rejects)
	if got != "1\n3\n" || err != nil || strings.Count(string(rejects), "\n") != 3 || !strings.Contains(string(rejects), `"2,2"`) {
		t.Errorf("got %q and %v, and rejected\n%s", got, err, rejects)
	}
}

func TestAFailingConnectorEndsTheRun(t *testing.T) {
	const toSink = "STREAM s (t INT) ORDER BY t; STREAM out (t INT) TARGET 'go:out'; INSERT INTO out SELECT t FROM s; INSERT INTO s VALUES (1), (2)"
	broken := errors.New("broken")
	for script, calls := range map[string][]string{numbersFromGo + "SELECT t FROM s": {"open", "read", "close"}, toSink: {"open", "write", "flush", "close"}} {
		for _, call := range calls {
			for want, fail := range map[string]func() error{
				"failed: broken": func() error { return broken }, "failed: EOF": func() error { return io.EOF }, "panicked: broken": func() error { panic(broken) },
			} {
				p := &probe{failsIn: call, fail: fail}
				p.read = func(context.Context, emitter) error { return p.note("read") }
				_, err := runText(t.Context(), p.options(), script)
				wantErrorWith(t, err, want)
				log := strings.Join(p.log, " ")
				if errors.Is(err, broken) != (want == "failed: broken") || strings.Count(log, call) != 1 || strings.HasSuffix(log, "close") == (call == "open") {
					t.Errorf("%s %s: the calls were %s, and the error %v", call, want, log, err)
				}
			}
		}
	}
}

func TestALiveGoSourceIsPromptHeldBackAndStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var emitted atomic.Int64
		flood, stalled := make(chan struct{}), make(chan struct{})
		source := &probe{live: true, read: func(_ context.Context, emit emitter) (err error) {
			for err = emit(0); err == nil; err = emit(emitted.Add(1)) {
				<-flood
			}
			return err
		}}
		sink, options := &probe{failsIn: "flush", fail: func() error { <-stalled; return nil }}, source.options()
		options.Connectors = append(options.Connectors, streamsql.NewConnector(streamsql.Scheme{
			Name: "out", OpenSink: func(context.Context, streamsql.Endpoint) (streamsql.Sink, error) { return sink, nil },
		}))
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() {
			_, err := runText(ctx, options, "STREAM s (n INT) SOURCE 'go:'; STREAM o (n INT) TARGET 'out:'; INSERT INTO o SELECT n FROM s")
			ended <- err
		}()
		synctest.Wait()
		if got := fmt.Sprint(sink.log); got != "[write[0] 1 flush]" {
			t.Errorf("after one row, the sink saw %s", got)
		}
		close(flood)
		synctest.Wait()
		if n := emitted.Load(); n == 0 || n > 10_000 {
			t.Errorf("the source is %d rows ahead of a stalled sink", n)
		}
		cancel()
		close(stalled)
		if err := <-ended; !errors.Is(err, context.Canceled) || source.log[len(source.log)-1] != "close" {
			t.Errorf("got %v, and the source saw %v", err, source.log)
		}
	})
}

func TestMisusedConnectors(t *testing.T) {
	named := func(name string) streamsql.Connector { return streamsql.NewConnector(streamsql.Scheme{Name: name}) }
	options := (&probe{live: true}).options()
	options.Connectors = append(options.Connectors, named("none"), streamsql.NewConnector(streamsql.Scheme{
		Name: "nil", OpenSource: func(context.Context, streamsql.Endpoint) (streamsql.Source, error) { return nil, nil },
	}))
	for script, want := range map[string]string{
		"TABLE t (n INT) SOURCE 'go:a'":                     "never ends",
		"STREAM s SOURCE 'go:a'":                            "list the columns",
		"STREAM s (n INT) SOURCE 'go:' WITH (a = 1, A = 2)": "twice",
		"STREAM s (n INT) SOURCE 'none:'":                   "has no sources",
		"STREAM s (n INT) TARGET 'none:'":                   "has no sinks",
		"STREAM s (n INT) SOURCE 'nil:'; SELECT n FROM s":   "gave nil",
	} {
		_, err := runText(t.Context(), options, script)
		wantErrorWith(t, err, want)
	}
	for connector, want := range map[*streamsql.Connector]string{
		new(named("go")): "is taken", new(named("tcp")): "is taken", new(named("Queue")): "lower case", new(named("queue:")): "no colon", new(streamsql.Connector): "is nil",
	} {
		_, err := streamsql.Open(streamsql.Options{Connectors: []streamsql.Connector{named("go"), *connector}})
		wantErrorWith(t, err, want)
	}
}

func TestEngineQueriesUseGoConnectors(t *testing.T) {
	for _, live := range []bool{false, true} {
		source := &probe{live: live, read: emitting([]any{1}, []any{2})}
		engine, err := streamsql.Open(source.options())
		if err != nil {
			t.Fatal(err)
		}
		query, err := engine.Query(t.Context(), numbersFromGo+"SELECT t FROM s")
		if err != nil {
			t.Fatal(err)
		}
		var got []any
		err = query.Each(func(row streamsql.Row) error { got = append(got, row.Values()...); return nil })
		if err = errors.Join(err, engine.Close()); err != nil || fmt.Sprint(got) != "[1 2]" || query.Live() != live || len(source.log) != 2 {
			t.Errorf("live = %v: got %v and %v; Live is %v, and the source saw %v", live, got, err, query.Live(), source.log)
		}
	}
}

func TestStoppingAQueryStopsAllWhoEmitForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := &probe{live: true, read: func(ctx context.Context, emit emitter) error {
			var emitters sync.WaitGroup
			for range 3 {
				emitters.Go(func() {
					for emit(1) == nil {
					}
				})
			}
			emitters.Wait()
			return ctx.Err()
		}}
		engine, err := streamsql.Open(source.options())
		if err != nil {
			t.Fatal(err)
		}
		defer engine.Close()
		query, err := engine.Query(t.Context(), "STREAM s (n INT) SOURCE 'go:'; SELECT n FROM s")
		if err != nil {
			t.Fatal(err)
		}
		for range query.Rows() {
			break
		}
		if err := query.Wait(); err != nil || source.log[len(source.log)-1] != "close" {
			t.Errorf("got %v, and the source saw %v", err, source.log)
		}
	})
}
