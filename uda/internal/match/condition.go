package match

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// condition is that of one variable.
type condition struct {
	test func() // sets holds, for the trial's thread
	// If it reads nothing of a thread, it is tried once for each step.
	isOwn   bool
	triedAt uint64
	holds   bool
	mayFail bool
}

// register keeps in a thread's registers what one probe needs of the rows of its variables.
type register struct {
	of     plan.Variables
	update func(regs []types.Value) // for the row that is being taken
}

// trial is the thread that a condition is being tried for.
type trial struct {
	thread
	start    int64
	variable int
	own      []types.Value
}

func (m *Matcher) compileConditions() {
	for i, states := range [][]int32{m.op.First, m.op.Later} {
		m.starts[i] = plan.Map(states, func(state int32) thread { return thread{state, -1, -1} })
	}
	m.shared, m.conditions = map[link]int32{}, make([]condition, len(m.op.Conditions))
	m.update = func() {
		for _, r := range m.registers {
			if r.of.Has(m.trial.variable) {
				r.update(m.trial.own)
			}
		}
	}
	for variable, e := range m.op.Conditions {
		c := &m.conditions[variable]
		if e.Expr == nil {
			*c = condition{test: func() { c.holds = true }, isOwn: true}
			continue
		}
		test, reads := m.Scope.Test(e.Expr), plan.Map(e.Probes, m.compileRead)
		c.isOwn = !slices.ContainsFunc(e.Probes, func(p *plan.Probe) bool { return p.Kind != plan.TriedRow })
		loads := slices.ContainsFunc(e.Probes, func(p *plan.Probe) bool {
			return p.Kind == plan.OverRows || !m.node.Input().Columns.Has(p.Args[0].Column)
		})
		c.mayFail = e.Expr.MayFail || loads
		c.test = func() {
			for _, read := range reads {
				read()
			}
			if loads {
				m.in.Set(m.valuesOf(m.next))
			}
			c.holds = test()
		}
	}
}

// takes reports whether a thread may take the next row for a variable, and gives it the registers that it then has.
func (m *Matcher) takes(t *thread, start int64, variable int) bool {
	c := &m.conditions[variable]
	if c.isOwn && c.triedAt != m.steps {
		c.triedAt = m.steps
		m.check(c)
	}
	if c.isOwn && (!c.holds || len(m.initial) == 0) {
		return c.holds
	}
	from, at := m.initial, len(m.builtRegs)
	if t.regs >= 0 {
		from = m.regs[t.regs : int(t.regs)+len(m.initial)]
	}
	m.builtRegs = append(m.builtRegs, from...)
	m.trial = trial{*t, start, variable, m.builtRegs[at:]}
	holds := true
	if m.updatesMayFail {
		holds = m.try(m.update)
	} else {
		m.update()
	}
	if holds && !c.isOwn {
		m.check(c)
		holds = c.holds
	}
	if t.regs = int32(at); !holds {
		m.builtRegs = m.builtRegs[:at]
	}
	return holds
}

// check takes a condition that fails for false.
func (m *Matcher) check(c *condition) {
	if !c.mayFail {
		c.test()
	} else if !m.try(c.test) {
		c.holds = false
		m.in.Set(m.valuesOf(m.next))
	}
}

// reserve adds registers, which start as NULL, and returns where they begin.
func (m *Matcher) reserve(count int64) int {
	m.initial = append(m.initial, slices.Repeat([]types.Value{types.Null()}, int(count))...)
	return len(m.initial) - int(count)
}

// compileRead returns the function that computes a probe for the trial's thread.
func (m *Matcher) compileRead(p *plan.Probe) func() {
	result := m.Scope.Slot(p.Result)
	switch splits := p.Func != nil && p.Func.Partial != types.Unknown && !p.Func.Ordered; {
	case p.Reads().Has(m.op.Classifier) || p.Kind == plan.OverRows && !splits:
		m.readsLinks = true
		read := m.compileProbe(p)
		return func() {
			m.label(m.trial.start, m.trial.link, int(m.next-m.trial.start))
			m.labels = append(m.labels, m.trial.state)
			m.Work(len(m.labels))
			read(len(m.labels))
		}
	case p.Kind == plan.OverRows:
		return m.compilePartial(p, result)
	}
	valueAt := m.compileValue(p)
	if p.Kind == plan.TriedRow {
		return func() { *result = valueAt(m.next) }
	}
	var at int // of the register that has the number of the row
	if p.Kind == plan.FirstRow {
		at = m.reserve(2) // The other counts the rows that have been passed over.
		m.registers = append(m.registers, register{p.Of, func(regs []types.Value) {
			if passed := &regs[at+1].N; *passed < p.Skip {
				*passed++
			} else if regs[at].Null {
				regs[at] = types.Value{N: m.next}
			}
		}})
	} else {
		at = m.reserve(p.Skip + 1)
		m.registers = append(m.registers, register{p.Of, func(regs []types.Value) {
			last := regs[at : at+int(p.Skip)+1]
			copy(last, last[1:])
			last[p.Skip] = types.Value{N: m.next}
		}})
	}
	return func() {
		if *result = m.trial.own[at]; !result.Null {
			*result = valueAt(result.N)
		}
	}
}

// compilePartial keeps an aggregate's state in a register, after one that says whether it has had a row.
func (m *Matcher) compilePartial(p *plan.Probe, result *types.Value) func() {
	at, fold := m.reserve(2), m.builtIn(p)
	sums, add := fold.Accumulator.(aggregate.Splittable), m.compileAdd(p, fold)
	restore := func(regs []types.Value) {
		if fold.Begin(); !regs[at].Null {
			sums.Merge(0, regs[at+1], 1)
		}
	}
	m.updatesMayFail = true
	m.registers = append(m.registers, register{p.Of, func(regs []types.Value) {
		restore(regs)
		add()
		regs[at], regs[at+1] = types.Value{}, sums.Partial(0)
	}})
	return func() {
		restore(m.trial.own)
		*result = fold.Result()
	}
}
