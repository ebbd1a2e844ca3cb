package dataflow

import (
	"github.com/streamsql/streamsql/exec/internal/operator"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Recovery keeps a job's state from one run to the next. Its methods may abort.
type Recovery interface {
	// Ran reports whether an earlier run has carried out a statement, and Has whether it left a table's rows.
	Ran(ast.Statement) bool
	Has(*plan.Table) bool
	// Marks returns how far each source of a stream has been read, or nil if no position is kept.
	Marks(*plan.Stream, []connector.Endpoint) []*source.Marks
	// WasUnordered reports whether a stream was, and WasByArrival whether a query took its rows so, if it is not new.
	WasUnordered(*plan.Stream) bool
	WasByArrival(*plan.Query) (was, known bool)
	// Input returns the rows of a stream as one query is to see them.
	Input(*plan.Query, *source.Stream, operator.Input) operator.Input
	// Opening completes the settings of a sink that is about to be opened.
	Opening(*Sink, *connector.SinkSettings)

	// Job.Open calls these four in turn: first of all; once the sinks are planned; once the operators are built,
	// while nothing has been written; and last of all.
	RestoreTables()
	RestoreSinks()
	RestoreState()
	Resume()

	// AtRest is called whenever every row that has been read is in some state, or on its way out through Job.Flush. It is told whether
	// the job has to wait for input.
	AtRest(waits bool)
	// Suspend is called at rest when the job has been interrupted, and reports whether the rows that it holds are kept.
	Suspend() (kept bool)
	// Pause is called at rest when all sources have paused at their ends, before the tail.
	Pause()
	// MayEnd is asked after the last row. If it says no, it must have the job woken to ask again.
	MayEnd() bool
	// Finish follows the last row.
	Finish()
	// Close calls closeSinks when it needs them no more.
	Close(closeSinks func() error) error
}

// afresh is the Recovery of a job that keeps nothing.
type afresh struct{}

func (afresh) Ran(ast.Statement) bool                                                  { return false }
func (afresh) Has(*plan.Table) bool                                                    { return false }
func (afresh) Marks(*plan.Stream, []connector.Endpoint) []*source.Marks                { return nil }
func (afresh) WasUnordered(*plan.Stream) bool                                          { return false }
func (afresh) WasByArrival(*plan.Query) (was, known bool)                              { return false, false }
func (afresh) Input(_ *plan.Query, _ *source.Stream, in operator.Input) operator.Input { return in }
func (afresh) MayEnd() bool                                                            { return true }
func (afresh) Suspend() bool                                                           { return false }
func (afresh) Opening(*Sink, *connector.SinkSettings)                                  {}
func (afresh) RestoreTables()                                                          {}
func (afresh) RestoreSinks()                                                           {}
func (afresh) RestoreState()                                                           {}
func (afresh) Resume()                                                                 {}
func (afresh) AtRest(bool)                                                             {}
func (afresh) Pause()                                                                  {}
func (afresh) Finish()                                                                 {}
func (afresh) Close(closeSinks func() error) error                                     { return closeSinks() }
