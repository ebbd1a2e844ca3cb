package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
)

// A file in testdata/session is statements, each followed by a line of four dashes, what it gives, and an empty line. One that
// starts with "file NAME" writes that file instead. Subscriptions stay open, and their rows are listed after each statement.
func TestSessions(t *testing.T) {
	paths, err := filepath.Glob("../testdata/session/*.txt")
	if noError(t, err); len(paths) == 0 {
		t.Fatal("there are no sessions")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			path, _ := filepath.Abs(path)
			text, err := os.ReadFile(path)
			noError(t, err)
			want := string(text)
			modes := []string{"logged", "memory", "small batches", "restarted", "killed", "killed now and then"}
			for _, mode := range modes {
				if mode == "memory" && strings.Contains(want, "-- needs a state folder") || strings.Contains(want, "\nSUBSCRIBE") && !slices.Contains(modes[:3], mode) {
					continue
				}
				t.Run(mode, func(t *testing.T) {
					switch got := playSession(t, want, mode); {
					case *rewrite && mode == "logged":
						want = got
						noError(t, os.WriteFile(path, []byte(got), 0o600))
					case got != want:
						t.Error(firstDifference(got, want))
					}
				})
			}
		})
	}
}

func firstDifference(got, want string) string {
	gots, wants := strings.Split(got, "\n\n"), strings.Split(want, "\n\n")
	for i := range min(len(gots), len(wants)) {
		if gots[i] != wants[i] {
			return fmt.Sprintf("step %d gave\n%s\nand not\n%s", i+1, gots[i], wants[i])
		}
	}
	return "the number of steps differs"
}

type player struct {
	*testing.T
	options       streamsql.Options
	engine        *streamsql.Engine
	session       *streamsql.Session
	subscriptions []*streamsql.Query
}

func playSession(t *testing.T, script, mode string) string {
	t.Chdir(t.TempDir())
	p := &player{T: t, options: streamsql.Options{
		AllowFiles: true, CheckpointEvery: time.Hour, MaxRowTime: 50 * time.Millisecond, LiveInserts: strings.Contains(script, "-- with live inserts"),
	}}
	if p.options.LiveInserts {
		p.options.OnError, p.options.Now = streamsql.Skip, func() time.Time { return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC) }
	}
	if mode != "memory" {
		p.options.State = t.TempDir()
	}
	if mode == "small batches" {
		p.options.BatchSize, p.options.Workers = 1, 3
	}
	p.open()
	defer func() { noError(t, p.engine.Close()) }()
	var steps []string
	for i, step := range strings.Split(strings.TrimSpace(script), "\n\n") {
		statement, _, _ := strings.Cut(step, "\n----")
		steps = append(steps, statement+"\n----"+p.play(statement))
		switch {
		case p.session.State() != streamsql.Idle:
		case mode == "restarted" || mode == "killed now and then" && i%7 == 2:
			noError(t, p.engine.Close())
			p.open()
		case mode == "killed" || mode == "killed now and then" && i%7 == 6:
			p.kill()
		}
	}
	return strings.Join(steps, "\n\n") + "\n"
}

func (p *player) open() {
	engine, err := streamsql.Open(p.options)
	noError(p.T, err)
	p.engine, p.session = engine, engine.Session()
}

// kill goes on with the state folder as it is now, without the checkpoint that closing takes.
func (p *player) kill() {
	left := p.TempDir()
	for os.CopyFS(left, os.DirFS(p.options.State)) != nil { // A checkpoint has removed a file meanwhile.
		left = p.TempDir()
	}
	noError(p.T, p.engine.Close())
	p.options.State = left
	p.open()
}

func (p *player) play(statement string) string {
	var out strings.Builder
	first, rest, _ := strings.Cut(statement, "\n")
	var result *streamsql.Result
	var err error
	switch word, name, _ := strings.Cut(first, " "); word {
	case "file":
		noError(p.T, os.WriteFile(name, []byte(rest+"\n"), 0o600))
	case "remove":
		noError(p.T, os.Remove(name))
	case "show":
		noError(p.T, p.engine.Sync(p.Context()))
		text, _ := os.ReadFile(name)
		out.WriteString("\n" + strings.TrimSpace(string(text)))
	case "apply":
		err = p.engine.Apply(p.Context(), streamsql.Text("applied.sql", rest))
	case "load":
		into, key, _ := strings.Cut(name, " ")
		result, err = p.session.Load(p.Context(), streamsql.Load{Into: into, Key: key, SkipBad: true}, strings.NewReader(rest+"\n"))
	default:
		result, err = p.session.Run(p.Context(), statement)
	}
	if result != nil {
		err = p.describe(&out, result)
	}
	if err != nil {
		out.WriteString("\nerror: " + strings.ReplaceAll(err.Error(), "\n\n", "\n"))
	}
	p.listSubscriptions(&out)
	return out.String()
}

func (p *player) describe(out *strings.Builder, result *streamsql.Result) error {
	if result.Rows+result.Rejected > 0 {
		fmt.Fprintf(out, "\n%s %d%s", result.Kind, result.Rows, strings.Repeat(fmt.Sprint(", rejected ", result.Rejected), int(min(1, result.Rejected))))
	}
	if result.Kind == "SUBSCRIBE" {
		p.subscriptions = append(p.subscriptions, result.Query)
	} else if result.Query != nil {
		return result.Query.Each(func(row streamsql.Row) error {
			_, err := fmt.Fprint(out, "\n", spellValues(row))
			return err
		})
	}
	return nil
}

func (p *player) listSubscriptions(out *strings.Builder) {
	if p.subscriptions == nil {
		return
	}
	noError(p.T, p.engine.Sync(p.Context()))
	for i, q := range p.subscriptions {
		if q == nil {
			continue
		}
		hasEnded := q.Status().Ended
		for row := range q.Ready() {
			fmt.Fprintf(out, "\n[%d] %s", i+1, spellValues(row))
		}
		if hasEnded {
			fmt.Fprintf(out, "\n[%d] ends: %v", i+1, q.Wait())
			p.subscriptions[i] = nil
		}
	}
}

func spellValues(row streamsql.Row) string {
	return strings.ReplaceAll(strings.TrimSpace(fmt.Sprintln(row.Values()...)), "<nil>", "NULL")
}
