package match

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// reporter is the match that is being given, or read by a condition.
type reporter struct {
	start    int64
	labels   []int32 // the state that took each of its rows
	version  uint64  // changes with those
	seenRows int     // by the measures that are not FINAL
	isLate   bool    // it has timed out

	measure      func()
	accumulators []aggregate.Accumulator
}

func (r *reporter) bytes() int64 {
	total := room(r.labels)
	for _, a := range r.accumulators {
		total += a.Bytes()
	}
	return total
}

func (m *Matcher) label(start int64, last int32, length int) {
	m.start, m.version, m.labels = start, m.version+1, slices.Grow(m.labels[:0], length+1)[:length]
	for i := length - 1; i >= 0; i-- {
		m.labels[i], last = m.links[last].state, m.links[last].previous
	}
}

func (m *Matcher) variableAt(i int) int { return m.op.States[m.labels[i]].Variable }

// report gives the outcomes that are final, in order, and drops the attempts that their matches skip.
func (m *Matcher) report() {
	for m.first < m.next && (len(m.attempts) == 0 || m.first < m.attempts[0].start) {
		r := *m.row(m.first)
		if r.outcome != failed {
			m.label(m.first, r.link, int(r.length))
			m.isLate = r.outcome == timedOut
		}
		switch r.outcome {
		case matched:
			m.matches++
			m.give()
			m.covered, m.first = max(m.covered, m.first+int64(r.length)), m.first+m.skipped()
			for len(m.attempts) > 0 && m.attempts[0].start < m.first {
				m.attempts, m.threads = m.attempts[1:], m.threads[m.attempts[0].threads:]
			}
			continue
		case timedOut:
			m.give()
		}
		if m.op.Rows == ast.AllRowsWithUnmatched && m.first >= m.covered {
			for _, slot := range m.results {
				*slot = types.Null()
			}
			m.emit(m.first)
		}
		m.first++
	}
}

// skipped returns how far from the start of a match the next one is looked for.
func (m *Matcher) skipped() int64 {
	switch {
	case len(m.labels) == 0 || m.op.Skip == ast.ToNextRow:
		return 1
	case m.skipsPast():
		return int64(len(m.labels))
	}
	to := -1
	for i := range m.labels {
		if m.op.SkipTo.Has(m.variableAt(i)) && (to < 0 || m.op.Skip == ast.ToLast) {
			to = i
		}
	}
	if to <= 0 {
		cause := map[int]string{-1: "this match has no row of", 0: "this match would be found again from its first row, which is of"}[to]
		m.try(func() {
			eval.Fail(m.node.Pos, diag.Errorf(m.node.Pos, "%s the variable that AFTER MATCH SKIP names", cause).WithHint("skip TO NEXT ROW, or to a variable that always has a later row"))
		})
	}
	return int64(max(to, 1))
}

func (m *Matcher) give() {
	switch {
	case m.op.Rows == ast.OneRow || len(m.labels) == 0 && m.op.Rows != ast.AllRowsOmitEmpty:
		if m.seenRows = len(m.labels); m.try(m.measure) {
			m.emit(m.start)
		}
	default:
		for i, state := range m.labels {
			if m.seenRows = i + 1; !m.op.States[state].Excluded && m.try(m.measure) {
				m.emit(m.start + int64(i))
			}
		}
	}
}

func (m *Matcher) emit(number int64) {
	if m.Work(1); !m.muted {
		m.in.Set(m.valuesOf(number))
		m.Emit()
	}
}

func (m *Matcher) compileMeasures() {
	var reads []func()
	for _, measure := range m.op.Measures {
		for _, p := range measure.Probes {
			read := m.compileProbe(p)
			if p.Final {
				reads = append(reads, func() { read(len(m.labels)) })
			} else {
				reads = append(reads, func() { read(m.seenRows) })
			}
		}
	}
	values := plan.Map(m.op.Measures, func(measure plan.MatchExpr) eval.Operand { return m.Scope.Operand(measure.Expr) })
	m.measure = func() {
		for _, read := range reads {
			read()
		}
		for i, value := range values {
			*m.results[i] = value.Value()
		}
	}
}

// compileProbe returns the function that computes a probe over the first rows of the match. Calls for ever more rows of
// one match cost only those that are new.
func (m *Matcher) compileProbe(p *plan.Probe) func(rows int) {
	result := m.Scope.Slot(p.Result)
	switch p.Kind {
	case plan.MatchNumber:
		return func(int) {
			if *result = (types.Value{N: m.matches}); m.isLate {
				*result = types.Null()
			}
		}
	case plan.TimedOut:
		return func(int) { *result = types.FromBool(m.isLate) }
	}
	var version uint64
	var own []int64 // the numbers of the variables' rows, among those that have been seen
	seen := 0
	compute := m.compileOver(p)
	return func(rows int) {
		if version == m.version && seen == rows {
			return
		} else if version != m.version {
			own, seen = own[:0], 0
		}
		known := len(own)
		for ; seen < rows; seen++ {
			if p.Of.Has(m.variableAt(seen)) {
				own = append(own, m.start+int64(seen))
			}
		}
		version = 0 // If it fails, the next call starts again.
		*result = compute(own, known)
		version = m.version
	}
}

// compileOver returns the function that computes a probe over some rows, of which it has been given the first so many before.
func (m *Matcher) compileOver(p *plan.Probe) func(rows []int64, known int) types.Value {
	if p.Kind != plan.OverRows {
		valueAt := m.compileValue(p)
		return func(rows []int64, _ int) types.Value {
			switch {
			case int64(len(rows)) <= p.Skip:
				return types.Null()
			case p.Kind == plan.FirstRow:
				return valueAt(rows[p.Skip])
			}
			return valueAt(rows[int64(len(rows))-1-p.Skip])
		}
	}
	var fold Fold
	if p.Routine != nil {
		fold = m.Routine(p.Routine)
	} else {
		fold = m.builtIn(p)
	}
	add, load := m.compileAdd(p, fold), m.compileLoad(p)
	return func(rows []int64, known int) types.Value {
		if p.Routine != nil { // Its result ends its run.
			known = 0
		}
		if m.Work(len(rows) - known); known == 0 {
			fold.Begin()
		}
		for _, number := range rows[known:] {
			load(number)
			add()
		}
		return fold.Result()
	}
}

// compileLoad returns the function that puts a row in the slots that a probe's arguments read.
func (m *Matcher) compileLoad(p *plan.Probe) func(number int64) {
	if !p.Reads().Has(m.op.Classifier) {
		return func(number int64) { m.in.Set(m.valuesOf(number)) }
	}
	slot := m.Scope.Slot(m.op.Classifier)
	var names []types.Value
	for variable := range m.op.Variables {
		names = append(names, types.Value{S: m.op.Label(variable)})
	}
	return func(number int64) {
		m.in.Set(m.valuesOf(number))
		if *slot = types.Null(); number >= m.start && number < m.start+int64(len(m.labels)) {
			*slot = names[m.variableAt(int(number-m.start))]
		}
	}
}

// compileValue returns the function that computes a probe's argument, on the row that its Shift leads to from another.
func (m *Matcher) compileValue(p *plan.Probe) func(number int64) types.Value {
	column, load, value := m.node.Input().Columns.Index(p.Args[0].Column), m.compileLoad(p), m.Scope.Compile(p.Args[0])
	return func(number int64) types.Value {
		switch number += p.Shift; {
		case number < 0 || number >= m.end():
			return types.Null()
		case column >= 0:
			return m.valuesOf(number)[column]
		}
		load(number)
		return value()
	}
}

// compileAdd returns the function that gives a fold the row in the slots.
func (m *Matcher) compileAdd(p *plan.Probe, fold Fold) func() {
	passes := func() bool { return true }
	if p.Filter != nil {
		passes = m.Scope.Test(p.Filter)
	}
	exprs, args := plan.Map(p.Args, m.Scope.Operand), make([]types.Value, len(p.Args))
	keys := plan.Map(p.Order, func(key plan.SortExpr) eval.Func { return m.Scope.Compile(key.Expr) })
	var order []byte
	var count int64
	return func() {
		if !passes() {
			return
		}
		for i, e := range exprs {
			args[i] = e.Value()
		}
		if order = order[:0]; p.Func != nil && p.Func.Ordered {
			for i, key := range p.Order {
				order = key.Append(order, key.Type.Kind, keys[i]())
			}
			count++
			order = state.AppendInt(order, count)
		}
		fold.Add(args, order)
	}
}

// builtIn is the Fold of an aggregate that has an accumulator.
type builtIn struct {
	aggregate.Accumulator
	pos diag.Pos
}

func (m *Matcher) builtIn(p *plan.Probe) builtIn {
	m.accumulators = append(m.accumulators, p.Func.New(aggregate.Never))
	return builtIn{m.accumulators[len(m.accumulators)-1], m.node.Pos}
}

func (b builtIn) Begin()                               { b.Reset(0) }
func (b builtIn) Add(args []types.Value, order []byte) { b.Accumulator.Add(0, args, order, 1) }

func (b builtIn) Result() types.Value {
	value, err := b.Accumulator.Result(0)
	if err != nil {
		eval.Fail(b.pos, err)
	}
	return value
}
