package operator

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// step is the part of an operator that works on one row at a time, in slots, and may fail on it.
type step struct {
	*flow.Outlet
	query    *query
	node     *plan.Node
	compiler tables.Compiler
	scope    *eval.Scope
	in       []types.Value // the slots of the first input's columns
	out      eval.Slots

	// The change that is being worked on.
	time, weight int64
	origin       vector.Origin
	raw          string

	printer *flow.Outlet
}

func (q *query) newStep(n *plan.Node, out *flow.Outlet) *step {
	s := &step{Outlet: out, query: q, node: n, compiler: q.machine.Compiler(), weight: 1}
	q.track(n, out.Unsent)
	s.scope = s.compiler.Scope()
	s.in = s.scope.Row(n.Input().Columns)
	s.out = s.scope.Slots(n.Columns)
	if len(q.Prints) > 0 && n.RunsBody {
		s.printer = flow.NewOutlet(q.Env, []types.Kind{types.KindInt, types.KindText}, q.size)
		s.printer.Connect(q.Printer())
		out.Connect(flow.ProgressOnly{Operator: s.printer})
	}
	return s
}

// load makes row i of a batch the current change.
func (s *step) load(b *vector.Batch, i int) {
	s.note(b, i)
	b.Load(i, s.in)
}

// note is load without the row's values.
func (s *step) note(b *vector.Batch, i int) {
	s.time, s.weight, s.origin, s.raw = b.Times[i], b.Weight(i), b.Origin(i), b.RawAt(i)
	s.scope.Now.N = s.time
	s.Settle(s.time)
}

// at makes the current change one that comes from no row.
func (s *step) at(time int64) { s.time, s.weight, s.origin, s.raw = time, 1, 0, "" }

// write adds the output slots to the batch as a result of the current change. It does not send the
// batch, so it may be called inside a transaction.
func (s *step) write() bool {
	s.writeCopies(s.weight)
	return true
}

func (s *step) writeCopies(weight int64) {
	s.Batch.AppendSlots(s.out)
	s.Batch.Commit(s.time, weight, s.origin)
	s.Batch.SetLastRaw(s.raw)
	if s.Batch.Len() > s.Size() { // One row's results wait for its transaction, however many they are.
		s.Work(1)
	}
}

// try runs work as a transaction. If it fails, what it wrote is taken back.
func (s *step) try(work func()) *eval.Fault {
	before := s.Batch.Len()
	s.query.running = s
	fault := s.query.machine.Atomically(work)
	if fault != nil {
		s.Batch.Truncate(before)
	}
	s.Spill()
	return fault
}

// each runs work for every row of a batch.
func (s *step) each(b *vector.Batch, work func()) {
	for i := range b.Len() {
		s.onRow(b, i, work)
	}
}

func (s *step) onRow(b *vector.Batch, i int, work func()) {
	s.load(b, i)
	if fault := s.try(work); fault != nil {
		s.failRow(fault)
	}
}

// failRow handles a fault on the current row of the first input.
func (s *step) failRow(fault *eval.Fault) {
	input := s.node.Input()
	s.fail(fault, input.Columns, s.weight, input.InsertOnly())
}

// fail handles a fault on the row that the columns' slots hold. Unless the change is final, it counts
// only if the row is still there when the instant ends.
func (s *step) fail(fault *eval.Fault, columns plan.Columns, weight int64, final bool) {
	row := s.scope.Slots(columns).AppendTo(nil)
	subject := ""
	if s.node.RunsBody {
		subject = clause("for the row ", columns, row)
	}
	bad := s.badRow(fault, s.time, subject)
	bad.Raw = s.raw
	s.NoteValues(bad, columns, row)
	if final {
		s.Drop(bad)
	} else {
		s.DeferError(bad, state.AppendRow(nil, columns.Kinds(), row), weight)
	}
}

func clause(opening string, columns plan.Columns, row []types.Value) string {
	if len(columns) == 0 {
		return ""
	}
	return opening + eval.Describe(columns, row)
}

// badKey is the bad row for a group's result, which has no record.
func (s *step) badKey(fault *eval.Fault, time int64, columns plan.Columns, key []types.Value) *flow.BadRow {
	bad := s.badRow(fault, time, clause("for the group ", columns, key))
	s.NoteValues(bad, columns, key)
	return bad
}

// badRow adds to a fault what its place in the script and its row's place in a file do not tell.
func (s *step) badRow(fault *eval.Fault, time int64, subject string) *flow.BadRow {
	source, at := s.query.Source, fault.Err.Pos
	var phrases []string
	if start := source.Position(); at.File != start.File || at.Offset < start.Offset || at.Offset > start.Offset+len(source.Text()) {
		phrases = append(phrases, "in the query at "+start.Place())
	}
	if subject != "" {
		phrases = append(phrases, subject)
	}
	if s.origin == 0 || s.Groups > 0 || s.query.tagged && s.origin&noOrigin != 0 {
		phrases = append(phrases, "at the instant "+plan.Literal(s.query.Clock.Type, boundValue(&plan.Column{Type: s.query.Clock.Type}, time)))
	}
	bad := &flow.BadRow{Time: time, Origin: s.origin, Err: fault.Err, Query: source, Context: fault.Context}
	if len(phrases) > 0 {
		bad.Context = append(slices.Clip(bad.Context), strings.Join(phrases, ", "))
	}
	return bad
}

func (s *step) print(statement *plan.Statement, row []types.Value) {
	encoded := state.AppendRow(nil, statement.Query.Columns.Kinds(), row)
	s.printer.Batch.Append([]types.Value{{N: int64(slices.Index(s.query.Prints, statement))}, {S: string(encoded)}}, s.time, 1, 0)
}
