package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// call is one attempt at a script, which takes the engine's turn only if it has to.
type call struct {
	*engine
	*job.Script
	ctx    context.Context
	before *schema.Catalog // that it was planned against
	turn   *turn
}

// turn is a caller's hold on the engine's, which lasts from one attempt to the next.
type turn struct {
	yield func() // nil unless it has it
	names *schema.Catalog
}

func (t *turn) end() {
	if t.yield != nil {
		t.yield()
		t.yield = nil
	}
}

// roomError ends an attempt that has done nothing, because a stream that it inserts into has a reader that is far behind.
type roomError struct{ room <-chan struct{} }

func (roomError) Error() string { return "a query is too far behind" }

// planned has a script planned, and does work on it, which may abort. It is done again if it finds the catalog changed. It
// waits for room outside its turn, so that it holds up no other call.
func (e *engine) planned(ctx context.Context, declares bool, planning job.Planning, work func(*call)) error {
	return e.call(ctx, func(ctx context.Context) {
		t := new(turn)
		defer t.end()
		for {
			if declares && t.yield == nil {
				t.yield = e.takeTurn(ctx)
			}
			before := e.Names()
			if t.names = before; declares {
				before = e.withStanding()
			}
			err := planning(before, func(script *job.Script) error {
				return diag.CatchAbort(func() { work(&call{e, script, ctx, before, t}) })
			})
			if held, ok := errors.AsType[roomError](err); ok {
				t.end()
				select {
				case <-held.room:
				case <-ctx.Done():
					diag.Must(context.Cause(ctx))
				}
			} else if !errors.Is(err, errStale) {
				diag.Must(err)
				return
			}
		}
	})
}

// needTurn aborts if the catalog has changed by the time that it has it.
func (c *call) needTurn() {
	if c.turn.yield == nil {
		c.turn.yield = c.takeTurn(c.ctx)
	}
	if c.engine.Names() != c.turn.names {
		diag.Must(errStale)
	}
}

// jobSettings returns those for a job of the script that outlasts the call.
func (c *call) jobSettings(script *plan.Script) job.Settings {
	settings := c.settings
	settings.Inferred, settings.Scripts, settings.Stdin = c.Settings.Inferred, c.Settings.Scripts, c.Settings.Stdin
	return settingsFor(script, settings)
}

func (e *engine) Start(ctx context.Context, declares bool, planning job.Planning) (outcome job.Outcome, err error) {
	changes := false
	err = e.planned(ctx, declares, planning, func(c *call) {
		if c.onlyReads() {
			c.confirm()
			outcome.Queries = c.shown(c.newSetup(c.Setup, c.Tables).run())
			return
		}
		c.needTurn()
		s := c.newStartup()
		defer func() { outcome, changes = s.outcome, true }()
		s.start()
	})
	if changes {
		err = cmp.Or(e.sync(), err)
	}
	return outcome, err
}

func isRead(statement *plan.Statement) bool {
	return statement.Action == plan.Print && statement.Written == nil
}

// onlyReads reports whether the script answers at once, and leaves nothing behind.
func (c *call) onlyReads() bool {
	_, others := plan.Split(c.Setup, isRead)
	return others == nil && len(c.Script.Queries) == 0 && !c.Script.Names.IsChanged() && len(c.Setup) > 0 && c.Key == ""
}

// confirm settles any columns that rest on a sample, unless all that the script does could be done again.
func (c *call) confirm() {
	prints := func(statement *plan.Statement) bool {
		return statement.Action == plan.Print && !statement.Query.RunsBody
	}
	if reads, _ := plan.Split(c.Setup, prints); len(reads) < len(c.Source) || len(reads) < len(c.Setup) {
		diag.Must(c.Settings.Inferred.Confirm())
	}
}

// shown numbers some new queries, and returns those that the host is told of.
func (e *engine) shown(queries []*query) (shown []job.Query) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, q := range queries {
		if q.key.role == ingests {
			continue
		} else if q.id == 0 {
			e.lastID++
			q.id = e.lastID
		}
		shown = append(shown, q)
	}
	return shown
}
