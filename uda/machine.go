// Package uda runs SQL on tables: the bodies of user-defined aggregates and table
// functions, a script's statements on tables, and the table look-ups of continuous queries.
//
// Plans are compiled into closures that pass one row at a time through slots. The package is a stage
// of the engine, not a library: its entry points deal in the engine's internal types.
package uda

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/internal/storage/state"
	"github.com/streamsql/streamsql/uda/internal/store"
)

// machine implements tables.Machine.
type machine struct {
	host     tables.Host
	journal  store.Journal
	*globals // shared with the machines forked from it
	routines map[*plan.Routine]*routine

	restoredOIDs map[string]int64 // by nameOf: the next of each table, for routines that are yet to be called

	running []*routine // the calls in progress, outermost first
	weight  int        // the size of their bodies
	current *statement // of the innermost

	printed     []*plan.Statement // one for each row that awaits the end of the transaction
	printedRows []types.Value

	key []types.Value // that holder last looked for

	isLong  bool      // the transaction has come to a poll
	since   time.Time // the first
	changed int

	steps   int
	scratch []interface{ Bytes() int64 }
}

// globals is the tables that belong to no routine.
type globals struct {
	byDef   map[*plan.Table]*table
	newRoom func() *spill.Room // may be nil
}

// New returns a machine whose tables are all empty.
func New(host tables.Host) tables.Machine {
	return newMachine(host, &globals{map[*plan.Table]*table{}, host.NewRoom})
}

func newMachine(host tables.Host, globals *globals) *machine {
	return &machine{
		host: host, journal: store.Journal{Recording: host.Undo, Keeps: host.Keeps}, globals: globals,
		routines: map[*plan.Routine]*routine{}, restoredOIDs: map[string]int64{},
	}
}

func (m *machine) Fork(host tables.Host) tables.Machine { return newMachine(host, m.globals) }

// table is a store, with the group whose rows statements now see.
type table struct {
	*store.Table
	group *int32
}

func (m *machine) table(def *plan.Table) *table {
	if def.Owner != nil {
		return m.routine(def.Owner).tables[slices.Index(def.Owner.Tables, def)]
	}
	if present := m.host.Present[def]; present != nil {
		return &present.(*rows).table
	}
	if m.byDef[def] == nil {
		var room *spill.Room
		if m.newRoom != nil && !def.OneRow && len(def.Columns) > 0 {
			room = m.newRoom()
		}
		m.byDef[def] = &table{store.NewIn(room, def), new(int32)}
	}
	return m.byDef[def]
}

func (m *machine) Insert(def *plan.Table, row []types.Value) *diag.Error {
	taken, err := m.add(m.table(def), row, def.Pos)
	if taken {
		return m.keyTaken(def, def.Pos)
	}
	m.journal.Commit()
	return err
}

func (g *globals) Forget(def *plan.Table) {
	if t := g.byDef[def]; t != nil {
		t.Close()
		delete(g.byDef, def)
	}
}

func (g *globals) ForgetAll() {
	for def := range g.byDef {
		g.Forget(def)
	}
}

func (m *machine) Atomically(work func()) *eval.Fault {
	m.isLong = false
	fault := eval.Catch(work)
	if fault != nil {
		m.abandon(fault)
		return fault
	}
	m.journal.Commit()
	rows := m.printedRows
	for _, statement := range m.printed {
		width := len(statement.Query.Columns)
		m.host.Emit(statement, rows[:width])
		rows = rows[width:]
	}
	m.printed, m.printedRows = m.printed[:0], m.printedRows[:0]
	return nil
}

// abandon takes back a failed transaction, and tells the fault which statement it came from.
func (m *machine) abandon(fault *eval.Fault) {
	if depth := len(m.running); depth > 0 {
		fault.Context = append(fault.Context, "in "+m.running[depth-1].def.Name+", in the statement at "+
			m.current.source.Source.Position().Place()+": "+tables.Brief(m.current.source))
	}
	for _, r := range m.running {
		r.depth = 0
	}
	m.running, m.weight = m.running[:0], 0
	m.printed, m.printedRows = m.printed[:0], m.printedRows[:0]
	m.journal.Undo()
}

const stepsInPoll = 1 << 16

// step counts a unit of work, and now and then lets the host stop a run that is too long or too large.
func (m *machine) step() { m.work(1) }

func (m *machine) work(steps int) {
	if m.steps += steps; m.steps >= stepsInPoll {
		m.steps = 0
		m.poll()
	}
}

func (m *machine) poll() {
	switch m.host.Poll(); {
	case m.host.MaxTime == 0:
	case !m.isLong:
		m.isLong, m.since = true, time.Now()
	case time.Since(m.since) > m.host.MaxTime:
		var pos diag.Pos
		if m.current != nil {
			pos = m.current.source.Source.Position()
		}
		diag.Must(diag.OverLimit.Errorf(pos, "one row has taken more than the limit of %v", m.host.MaxTime).
			WithHint("do less for each row, or raise the limit with --max-row-time"))
	}
}

func (m *machine) Changed() int { return m.changed }

func (m *machine) Abandon() { m.journal.Undo() }

func (m *machine) Rows(def *plan.Table) tables.Rows { return rowsOf(m.table(def).Table) }

func (m *machine) UndoChanges() { m.journal.UndoAll() }

// workOn counts the copying of a row, so that long texts cannot fill memory between two polls.
func (m *machine) workOn(row []types.Value) {
	const bytesInStep = 64
	steps := len(row)
	for i := range row {
		steps += len(row[i].S) / bytesInStep
	}
	m.work(steps)
}

func (m *machine) Bytes() (total int64) {
	for _, r := range m.routines {
		if !r.isCounted {
			total += r.bytes()
		}
	}
	for _, scratch := range m.scratch {
		total += scratch.Bytes()
	}
	return total + m.journal.Bytes() + state.SizeOf(m.printed) + state.SizeOf(m.printedRows)
}

func (g *globals) GlobalBytes() int64   { return g.sum((*store.Table).Bytes) }
func (g *globals) GlobalExcused() int64 { return g.sum((*store.Table).Excused) }

func (g *globals) sum(of func(*store.Table) int64) (total int64) {
	for _, t := range g.byDef {
		total += of(t.Table)
	}
	return total
}
