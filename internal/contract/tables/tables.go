// Package tables is the contract between package uda, which runs SQL on tables, and package exec,
// which uses it. Keeping it here keeps it out of the public API.
//
// Rows pass through the slots of an eval.Scope. Whatever may run a body or a subquery can panic with
// an *eval.Fault, and belongs inside Machine.Atomically.
package tables

import (
	"iter"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Host is what a Machine needs from the run that it is part of.
type Host struct {
	// Emit takes a borrowed row of a Print, Feed or Advance statement, once its transaction has succeeded.
	Emit func(statement *plan.Statement, row []types.Value)
	// ScanFile yields the borrowed rows of a table that is Streamed, with the values of the columns that are used.
	ScanFile func(table *plan.Table) iter.Seq[[]types.Value]
	// Poll is called now and then during long work, which it may stop by panicking.
	Poll func()
	// NewRoom, unless it is nil, gives each global table a room to spill into, or nil. A fork has that of its parent.
	NewRoom func() *spill.Room
	// Undo says that work goes on after a fault, so a failed transaction must leave no trace.
	Undo bool
	// Keeps has the tables whose changes are remembered, for SaveChanges and UndoChanges. It needs Undo.
	Keeps []*plan.Table
	// MaxTime is how long one transaction may take, unless it is 0.
	MaxTime time.Duration
	// Present has the rows of the script's Snapshots that are not Streamed, and any copies of tables. They are the machine's while it runs.
	Present map[*plan.Table]Rows
	// Writes says that the bodies which the plans call may change global tables.
	Writes bool
	// MaxRecursion is the most calls that may be in progress.
	MaxRecursion int
	// Counts has the operators whose rows are wanted counted. One that is compiled as part of another stays nil.
	Counts map[*plan.Node]*int64
}

// Machine holds tables and runs plans on them. It and its forks are for one goroutine.
type Machine interface {
	// Fork returns a machine that shares only the global tables.
	Fork(Host) Machine
	// Insert adds a row to a global table, or returns why its constraints refuse the row.
	Insert(table *plan.Table, row []types.Value) *diag.Error
	// Forget frees a global table that no plan will use again.
	Forget(table *plan.Table)
	ForgetAll()
	// SaveTable saves a global table, and RestoreTable replaces it before any plan is compiled against
	// it. Like all saving and restoring here, they are called between transactions, and run no body.
	SaveTable(table *plan.Table, to checkpoint.Scope)
	RestoreTable(table *plan.Table, from checkpoint.Scope)
	// SaveChanges writes what the machine has done to a table, RedoChanges does that again, and UndoChanges takes back all that it has done.
	SaveChanges(table *plan.Table, w *checkpoint.Writer)
	RedoChanges(table *plan.Table, r *checkpoint.Reader)
	UndoChanges()
	// Abandon takes back a transaction that was stopped by some other panic than a fault.
	Abandon()
	// Rows returns those of a global table.
	Rows(table *plan.Table) Rows
	// Changed returns the number of rows that the last statement has acted on.
	Changed() int
	// Save and Restore deal with what belongs to no Groups or Frames: the next OID of each table of the
	// routines that this machine has run. Several machines may save into one scope.
	Save(to checkpoint.Scope)
	Restore(from checkpoint.Scope)
	// Atomically runs work as one transaction.
	Atomically(work func()) *eval.Fault
	// Compiler returns a compiler with a scope of its own.
	Compiler() Compiler
	// Bytes and GlobalBytes return the memory of the machine's own state, and of the global tables.
	Bytes() int64
	GlobalBytes() int64
	// GlobalExcused returns how much of the latter does not count against the limit, since it can spill.
	GlobalExcused() int64
}

// Rows is a bag of rows that lies outside any machine, and keeps the indexes that statements have built on it. It is
// for one goroutine at a time, even to read.
type Rows interface {
	Add(row []types.Value)
	// Remove takes away one that is equal, and RemoveOldest those from the oldest on for which a test holds.
	Remove(row []types.Value)
	RemoveOldest(while func(row []types.Value) bool)
	// All yields borrowed rows, oldest first.
	All() iter.Seq[[]types.Value]
	// Copy returns the same rows, without indexes, and must be closed.
	Copy() Rows
	// Save and Restore are as for a global table. Restore is for an empty bag.
	Save(to checkpoint.Scope)
	Restore(from checkpoint.Scope)
	Len() int
	// Bytes returns its memory, Excused the part of that which can spill, and DiskBytes what has. Close deletes that.
	Bytes() int64
	Excused() int64
	DiskBytes() int64
	Close()
}

// Step takes the row in the slots, or runs a plan to its end. It returns false to stop all further rows.
type Step func() bool

// Compiler compiles plans on tables into the slots of one scope.
type Compiler interface {
	// Scope returns that scope. It can compile subqueries.
	Scope() *eval.Scope
	// Lookup compiles a Join with a table, for one row of its left side. Its rows go to next.
	Lookup(n *plan.Node, next Step) Step
	// Statement compiles a statement, which sets code as SQLCODE.
	Statement(statement *plan.Statement, code *plan.Column) func()
	// Groups compiles an Invoke operator, whose rows go to next.
	Groups(n *plan.Node, next Step) Groups
	// Frames compiles an Over operator, whose rows go to next.
	Frames(n *plan.Node, next Step) Frames
	// Matcher compiles a Match operator, whose rows go to next.
	Matcher(n *plan.Node, next Step) Matcher
}

// Groups feeds rows to aggregates written in SQL.
type Groups interface {
	// Feed takes the row in the slots, and returns its group and whether it started the group.
	Feed() (group int32, first bool)
	// Fold feeds the rows of a batch from start up to limit, for as long as that gives no result, starts no group and cannot fail. It returns
	// where it stopped, which may be at once. The first call for a batch starts at 0.
	Fold(b *vector.Batch, start, limit int) (end int)
	// Forget takes back the start of a group, if the last Feed made one and then failed.
	Forget()
	// Finish ends a group's input, and Free then frees it.
	Finish(group int32)
	Free(group int32)
	// FreeAll frees every group, and the memory of their tables unless other groups share those.
	FreeAll()
	// Keys returns the index of the groups, which is the same for good.
	Keys() *state.Index
	// Save writes a row for each group that the scope asks for. It starts with the key, and more adds its end.
	Save(to checkpoint.Scope, more func(group int32, w *checkpoint.Writer))
	// Restore makes the groups whose encoded key it owns, which it must not have yet, numbered on in
	// the order of their rows. Any number of Groups may have saved those.
	Restore(from checkpoint.Scope, owns func(key string) bool, more func(group int32, r *checkpoint.Reader))
	Bytes() int64
}

// Frames computes calls with OVER. Each row goes first to Admit and then to Answer. If a frame has
// Peers, all rows of an instant go to Admit before any goes to Answer.
type Frames interface {
	// Foresee may be shown the rows that are about to come, which only makes them quicker.
	Foresee(b *vector.Batch)
	Admit(time int64)
	Answer(time int64)
	// Forget takes back the row of an Admit or Answer that failed.
	Forget()
	// FreeAll forgets all partitions, and gives back their memory. No call may have a body.
	FreeAll()
	// Finish ends the input.
	Finish()
	// Keys returns each call's index of partitions, which is the same for good.
	Keys() []*state.Index
	// Save may come between a row's Admit and its Answer, but the caller keeps that row. Restore comes
	// before any row, and makes the partitions whose encoded key it owns.
	Save(to checkpoint.Scope)
	Restore(from checkpoint.Scope, owns func(key string) bool)
	Bytes() int64
}

// Matcher finds a pattern in partitions, which the caller numbers. It throws no fault: a condition that fails is false, and a
// row whose measure fails is left out.
type Matcher interface {
	// Push takes the row in the slots, and leaves others there.
	Push(partition int32, time int64)
	// Deadline returns the time at which Expire would end an attempt, or plan.Forever. It never goes back.
	Deadline(partition int32) int64
	Expire(partition int32, now int64)
	// Finish ends a partition's input, and frees it.
	Finish(partition int32, timeRunsOn bool)
	// FreeAll forgets all partitions, and gives back their memory.
	FreeAll()
	// IsIdle reports whether a partition has nothing to remember, so that it may be freed.
	IsIdle(partition int32) bool
	Free(partition int32)
	// Fault returns the first since the last call, or nil.
	Fault() *eval.Fault
	// Save adds a partition's numbers to a row, and lists its rows. Restore calls load to have each put in the slots.
	Save(partition int32, w *checkpoint.Writer, row func(time int64, values []byte))
	Restore(partition int32, r *checkpoint.Reader, load func() (time int64))
	Bytes() int64
}

// Brief returns the start of a statement's text, on one line.
func Brief(statement *plan.Statement) string {
	return diag.Excerpt(strings.Join(strings.Fields(statement.Source.Text()), " "))
}
