package streamsql

import (
	"context"

	"github.com/streamsql/streamsql/planner"
)

// Prepared is SQL that has been checked before its parameters have values. It is safe for many goroutines, and needs no closing.
// Each run is planned for its own values, and sees the declarations as they are then.
type Prepared struct {
	engine *Engine
	sql    string
	plan   *planner.Plan
}

// Prepare checks SQL, and changes nothing. A parameter may stand for a constant or a count, but not for a duration or a URI.
func (e *Engine) Prepare(ctx context.Context, sql string) (*Prepared, error) {
	checked, err := e.check(ctx, Text(clientsScript, sql), parameters{unbound: true})
	if err != nil {
		return nil, err
	}
	return &Prepared{engine: e, sql: sql, plan: checked}, nil
}

// Plan returns the plan that it has with each parameter NULL, which tells the types of the parameters and the columns.
func (p *Prepared) Plan() *planner.Plan { return p.plan }

// Exec is Engine.Exec with this SQL.
func (p *Prepared) Exec(ctx context.Context, args ...any) error {
	return p.engine.Exec(ctx, p.sql, args...)
}

// Query is Engine.Query with this SQL.
func (p *Prepared) Query(ctx context.Context, args ...any) (*Query, error) {
	return p.engine.Query(ctx, p.sql, args...)
}
