// Package repl is the interactive shell. It reaches an engine of its own, or a server, through a [backend].
//
// One goroutine, the session's, handles keys, collects the rows of background queries and draws.
// Whatever may block runs beside it, under [session.await].
package repl

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/client"
	"github.com/streamsql/streamsql/internal/app/repl/internal/console"
)

// Run runs the shell on a terminal, until its user leaves or ctx is done. Statements run on the server, or if that is nil, in an engine
// with the options, whose Stdin, Stdout and Warn it sets itself. A process can run it once.
func Run(ctx context.Context, in, out *os.File, server client.Client, options streamsql.Options, greeting string) (err error) {
	s := &session{ctx: ctx, rowLimit: defaultRowLimit, colour: os.Getenv("NO_COLOR") == ""}
	if s.backend = (&remote{Client: server, warn: s.notices.warn}); server == nil {
		options.Stdin, options.Stdout, options.Warn = noInput{}, &s.notices, s.notices.warn
		if s.local, err = openLocal(options); err != nil {
			return err
		}
		// The terminal is handed back first, so that Ctrl-C can end a slow closing.
		defer func() { err = errors.Join(err, closeEngine(ctx, s.local)) }()
		s.backend = s.local
	}
	if s.terminal, err = console.Open(in, out, os.Getenv("TERM") == "dumb"); err != nil {
		return err
	}
	defer func() { _ = s.terminal.Close() }() // It fails only if the terminal is gone.
	s.say(greeting + `. Type \help for help, and \q to leave.`)
	if options.State != "" {
		s.printNotices()
		s.say(s.local.inventory(ctx, options.State))
		for _, q := range localQueries(s.local.Queries()) {
			s.addJob(q)
		}
	}
	if s.editor, err = console.NewEditor(s.loadHistory()); err != nil {
		return err
	}
	s.loop()
	return ctx.Err()
}

// ClosingError is a failure to finish a sink, or to take the last checkpoint.
type ClosingError struct{ error }

// closeEngine first gives the queries a moment to take what has been inserted. With a state folder, the rest is in its log.
func closeEngine(ctx context.Context, engine *local) error {
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	_ = engine.Sync(ctx)
	if err := engine.Close(); err != nil {
		return ClosingError{err}
	}
	return nil
}

type noInput struct{}

func (noInput) Read([]byte) (int, error) {
	return 0, errors.New("standard input is the shell's keyboard, or its script; to read data from it, use streamsql run")
}

type session struct {
	ctx      context.Context
	backend  backend
	local    *local // the backend, unless that is a server
	terminal *console.Terminal
	editor   *console.Editor
	history  console.History // empty if none is kept
	notices  notices
	leaving  bool

	keys     []console.Key // pressed, and not yet handled
	lines    []string      // entered, and not yet handled
	gatherer gatherer
	entry    []string // the lines of the history's next entry

	jobs      []*job // the queries in the background
	lastQuery subject
	busy      bool    // some job had rows when it was last asked
	panel     *panel  // what is being watched, if anything
	heading   *result // whose rows were the last thing printed, if any were

	rowLimit int
	records  bool // show each value on a line of its own
	colour   bool
}

func (s *session) loop() {
	for !s.leaving {
		switch {
		case len(s.lines) > 0:
			line := s.lines[0]
			s.lines = s.lines[1:]
			s.enter(line)
		case len(s.keys) > 0:
			key := s.keys[0]
			s.keys = s.keys[1:]
			s.press(key)
		default:
			s.show(s.editor.Frame(s.gatherer.prompt(), nextPrompt, s.terminal.Width))
			s.wait(nil)
			s.collect()
			s.pace(time.Now())
		}
	}
	s.closePanel()
	if s.backend.transaction() != streamsql.Idle {
		s.warn("the open transaction has been rolled back")
	}
}

// wait returns when there are keys, done is closed or it is time to look at the queries again.
func (s *session) wait(done <-chan struct{}) {
	var tick <-chan time.Time
	switch {
	case s.busy:
		tick = time.After(time.Millisecond)
	case done != nil || len(s.jobs) > 0:
		tick = time.After(30 * time.Millisecond)
	}
	select {
	case keys, open := <-s.terminal.Keys:
		s.keys, s.leaving = append(s.keys, keys...), !open
	case <-s.terminal.Resized:
		s.terminal.Measure()
	case <-s.ctx.Done():
		s.leaving = true
	case <-done:
	case <-tick:
	}
}

// await runs work until it ends or Ctrl-C cancels it. Meanwhile the background goes on, other keys are
// kept for later, and the rows that progress returns stand in the place of the prompt.
func (s *session) await(work func(context.Context) error, progress func(elapsed time.Duration) []string) error {
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	var err error
	start, done := time.Now(), make(chan struct{})
	go func() {
		defer close(done)
		err = work(ctx)
	}()
	for !s.leaving {
		s.wait(done)
		select {
		case <-done:
			return err
		default:
		}
		if at := slices.Index(s.keys, console.Key{Code: console.Interrupt}); at >= 0 {
			if ctx.Err() != nil {
				s.say("The query is still stopping; it is left to itself.")
				s.keys = s.keys[at+1:]
				break
			}
			s.keys, s.lines = s.keys[at+1:], nil
			s.gatherer.drop()
			cancel()
		}
		if at := slices.Index(s.keys, console.Key{Code: console.Suspend}); at >= 0 {
			s.keys = slices.Delete(s.keys, at, at+1)
			s.suspend()
		}
		s.collect()
		rows := progress(time.Since(start))
		s.show(console.Frame{Rows: []string{""}}.Under(rows))
	}
	return context.Canceled
}

// ask is await for work that gives something.
func ask[T any](s *session, work func(context.Context) (T, error)) (answer T, _ error) {
	answered := make(chan T, 1)
	err := s.await(func(ctx context.Context) error {
		answer, err := work(ctx)
		answered <- answer
		return err
	}, s.working)
	select {
	case answer = <-answered:
	default:
	}
	return answer, err
}

func (s *session) press(key console.Key) {
	before, after := s.editor.Text()
	switch key.Code {
	case console.Enter:
		s.lines = strings.Split(strings.TrimRight(s.editor.Take(), "\n"), "\n")
	case console.Tab:
		s.complete(before, after)
	case console.Interrupt:
		s.interrupt(s.editor.Take())
	case console.ClearScreen:
		s.terminal.Clear()
	case console.Suspend:
		s.suspend()
	case console.EndOfInput:
		if s.leaving = before+after == ""; s.leaving {
			s.echo(`\q`)
		}
		fallthrough
	default:
		s.editor.Press(key)
	}
}

// interrupt drops what is half typed or, if nothing is, closes the panel or stops the latest subscription.
func (s *session) interrupt(typed string) {
	idle := typed == "" && s.gatherer.empty()
	if idle && s.panel != nil {
		s.closePanel()
		return
	}
	for line := range strings.SplitSeq(typed+"^C", "\n") {
		s.echo(line)
	}
	if latest := s.latestSubscription(); idle && latest != nil {
		latest.query.Stop()
		s.finish(latest, isStopped)
	} else if idle && len(s.stoppable()) > 0 {
		s.say(`STOP ALL; ends the queries in the background, and \q leaves.`)
	}
	s.gatherer.drop()
	s.saveEntry()
}

func (s *session) suspend() {
	if err := s.terminal.Suspend(); err != nil {
		s.report(err)
	}
}

func (s *session) echo(line string) { s.print(s.gatherer.prompt() + console.Visible(line)) }

// enter handles a line of input.
func (s *session) enter(line string) {
	s.echo(line)
	finished := s.gatherer.add(line)
	if s.entry = append(s.entry, line); s.gatherer.empty() {
		s.saveEntry()
	}
	for _, text := range finished {
		parsed, err := parseCommand(text)
		if err == nil {
			err = parsed.run(s)
		}
		if err != nil {
			s.report(err)
		}
		if s.leaving || errors.Is(err, context.Canceled) {
			s.saveEntry()
			return
		}
	}
}
