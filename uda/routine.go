package uda

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
	"github.com/streamsql/streamsql/uda/internal/store"
)

// routine runs an aggregate or a table function. An instance of it is a group's share of its tables.
type routine struct {
	*machine
	def       *plan.Routine
	size      int
	tables    []*table
	instances state.IDs
	isCounted bool  // by a caller, in place of the machine
	instance  int32 // the one whose block is running

	// The arguments of each instance's last row, if TERMINATE reads them.
	lastArgs *store.Table
	args     eval.Slots    // for TERMINATE
	row      []types.Value // scratch

	// Compiled code keeps its values in slots of its own, so a recursive call needs another copy.
	copies []*body
	depth  int
}

type blockName uint8

const (
	prepare blockName = iota
	initialize
	iterate
	expire
	terminate
)

// body is a compiled copy of a routine.
type body struct {
	compiler *compiler
	params   []types.Value
	code     *types.Value
	blocks   [terminate + 1][]*statement
}

func (m *machine) routine(def *plan.Routine) *routine {
	if r := m.routines[def]; r != nil {
		return r
	}
	r := &routine{machine: m, def: def}
	m.routines[def] = r
	r.tables = plan.Map(def.Tables, func(t *plan.Table) *table { return &table{store.New(t), &r.instance} })
	r.resumeOIDs()
	for _, statement := range def.Statements() {
		r.size += statement.Query.Size
	}
	r.args = eval.NewScope().Slots(def.Params)
	if slices.ContainsFunc(def.Terminate, func(s *plan.Statement) bool { return s.Query.Free.Touches(def.Params) }) {
		columns := plan.Map(def.Params, func(p *plan.Column) types.Column { return types.Column{Name: p.Name, Type: p.Type} })
		r.lastArgs = store.New(&plan.Table{Columns: columns, OneRow: true})
	}
	return r
}

func (r *routine) compile() *body {
	c := r.compiler()
	b := &body{compiler: c, params: c.scope.Row(r.def.Params), code: c.scope.Slot(r.def.Code)}
	compiled := map[*plan.Statement]*statement{}
	for name, sources := range r.blocks() {
		b.blocks[name] = plan.Map(sources, func(source *plan.Statement) *statement {
			if compiled[source] == nil {
				compiled[source] = c.statement(source)
			}
			return compiled[source]
		})
	}
	return b
}

func (r *routine) blocks() [terminate + 1][]*plan.Statement {
	return [...][]*plan.Statement{r.def.Prepare, r.def.Initialize, r.def.Iterate, r.def.Expire, r.def.Terminate}
}

// run runs a block for an instance, and appends the rows that it returns to *returned.
func (r *routine) run(block blockName, instance int32, args eval.Slots, returned *[]types.Value) {
	m := r.machine
	if r.depth == len(r.copies) {
		r.copies = append(r.copies, r.compile())
	}
	b := r.copies[r.depth]
	if len(b.blocks[block]) == 0 {
		return
	}
	if len(m.running) > 0 {
		r.checkDepth()
	}
	m.step()
	outerInstance, outerStatement := r.instance, m.current
	m.running, m.weight, r.depth = append(m.running, r), m.weight+r.size, r.depth+1
	r.instance, b.compiler.returned = instance, returned
	for i, arg := range args {
		b.params[i] = *arg
	}
	b.code.N = 0
	m.runBlock(b.blocks[block], b.code)
	m.running, m.weight, r.depth = m.running[:len(m.running)-1], m.weight-r.size, r.depth-1
	r.instance, m.current = outerInstance, outerStatement
}

func (r *routine) checkDepth() {
	const heaviest = 8_000_000 // keeps the Go stack well under its limit
	switch depth := len(r.running); {
	case depth >= r.host.MaxRecursion:
		eval.Fail(r.def.Pos, diag.Errorf(r.def.Pos, "the recursion of %s is past the limit of %d calls", r.def.Name, depth).
			WithHint("give the recursive call a WHERE that ends it, or raise the limit with --max-recursion"))
	case r.weight > heaviest:
		eval.Fail(r.def.Pos, diag.Errorf(r.def.Pos, "the recursion of %s is %d calls deep, which is all that a body of its size allows", r.def.Name, depth).
			WithHint("give the recursive call a WHERE that ends it"))
	}
}

// feed runs the block for one row. An instance's first row has prepared it.
func (r *routine) feed(instance int32, first bool, args eval.Slots, returned *[]types.Value) {
	block := iterate
	if first {
		block = initialize
	}
	r.run(block, instance, args, returned)
	switch {
	case r.lastArgs == nil:
	case first:
		r.insert(r.lastArgs, instance, args)
	default:
		for field, arg := range args {
			r.journal.Set(r.lastArgs, instance, field, *arg)
		}
	}
}

func (r *routine) insert(t *store.Table, instance int32, args eval.Slots) int32 {
	r.row = args.AppendTo(r.row[:0])
	return r.journal.Insert(t, instance, r.row)
}

// admit adds a row to a window aggregate's inwindow, and returns its handle.
func (r *routine) admit(instance int32, args eval.Slots) types.Value {
	if r.def.InWindow.Used == nil {
		return types.Null() // Nothing would ever see it.
	}
	t := r.table(r.def.InWindow)
	return t.Value(r.insert(t.Table, instance, args), plan.HandleField)
}

// evict runs EXPIRE for a row that leaves the frame, unless the body has deleted it.
func (r *routine) evict(instance int32, handle types.Value, runsBlock bool, args eval.Slots, returned *[]types.Value) {
	t := r.table(r.def.InWindow)
	if !handle.Null && t.Row(handle) < 0 {
		return
	}
	if runsBlock {
		r.run(expire, instance, args, returned)
	}
	if row := t.Row(handle); row >= 0 {
		r.journal.Delete(t.Table, row)
	}
}

// finish runs TERMINATE.
func (r *routine) finish(instance int32, returned *[]types.Value) {
	if len(r.def.Terminate) == 0 {
		return
	}
	for field := 0; r.lastArgs != nil && field < len(r.args); field++ {
		*r.args[field] = r.lastArgs.Value(instance, field)
	}
	r.run(terminate, instance, r.args, returned)
}

// free deletes an instance and its rows.
func (r *routine) free(instance int32) {
	for _, t := range r.tables {
		r.journal.Clear(t.Table, instance)
	}
	if r.lastArgs != nil {
		r.journal.Clear(r.lastArgs, instance)
	}
	r.instances.Free(instance)
}

// shrink gives back the memory of the tables, if no instance is left.
func (r *routine) shrink() {
	if r.instances.Len() > 0 {
		return
	}
	r.instances = state.IDs{}
	for _, t := range r.tables {
		t.Shrink()
	}
	if r.lastArgs != nil {
		r.lastArgs.Shrink()
	}
}

func (r *routine) bytes() int64 {
	const bytesForEachNode = 200
	total := r.instances.Bytes() + int64(len(r.copies)*r.size)*bytesForEachNode
	for _, t := range r.tables {
		total += t.Bytes()
	}
	if r.lastArgs != nil {
		total += r.lastArgs.Bytes()
	}
	return total
}

// freshRun runs a routine over some rows from start to end, with tables that last only that long.
type freshRun struct {
	*routine
	instance int32 // or -1
	started  bool
}

func (m *machine) freshRun(def *plan.Routine) *freshRun {
	return &freshRun{routine: m.routine(def), instance: -1}
}

// begin starts a run, first clearing away one that failed.
func (f *freshRun) begin() {
	if f.instance >= 0 {
		f.free(f.instance)
	}
	f.instance, f.started = f.instances.New(), false
}

func (f *freshRun) next(args eval.Slots, returned *[]types.Value) {
	if !f.started {
		f.run(prepare, f.instance, args, returned)
	}
	f.feed(f.instance, !f.started, args, returned)
	f.started = true
}

func (f *freshRun) end(returned *[]types.Value) {
	if f.started {
		f.finish(f.instance, returned)
	}
	f.free(f.instance)
	f.instance = -1
}
