package dataflow

import (
	"context"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/tables"
)

// sharedTables is the global tables of a graph, which its jobs use in turns.
type sharedTables struct {
	tables.Machine
	account *flow.Account
	turn    chan struct{} // holds a token while someone uses them
}

// tryTake gives a job the turn, unless another has it or is waiting for it.
func (t *sharedTables) tryTake(j *Job) bool {
	select {
	case t.turn <- struct{}{}:
		j.node.hasTables = true
	default:
	}
	return j.node.hasTables
}

// takeTables waits for the job's turn, if it needs one.
func (j *Job) takeTables() {
	if !j.SharesTables || j.node.hasTables {
		return
	}
	select {
	case j.node.graph.tables.turn <- struct{}{}:
		j.node.hasTables = true
	case <-j.Env.Context.Done():
		diag.Must(context.Cause(j.Env.Context))
	}
}

// yieldTables ends the job's turn, if it has one. It is never called inside a transaction.
func (j *Job) yieldTables() {
	if g := j.node.graph; j.node.hasTables {
		j.node.hasTables = false
		<-g.tables.turn
		g.poke()
	}
}

// WithTables does work on the global tables, unless ctx is done before its turn comes.
func (g *Graph) WithTables(ctx context.Context, work func(tables.Machine)) error {
	select {
	case g.tables.turn <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer g.poke()
	defer func() { <-g.tables.turn }()
	work(g.tables.Machine)
	g.tables.account.Shrink(g.tables.GlobalBytes() - g.tables.GlobalExcused())
	return nil
}
