// Package match runs MATCH_RECOGNIZE on the rows of partitions, one row at a time.
//
// An attempt begins at each row. It is a list of threads in the order of preference, each in a state of the pattern's NFA, and all
// attempts take each row in step, so nothing backtracks. A thread that accepts becomes its attempt's outcome, and ends those that are
// preferred less. When the earliest attempt has no thread left, its outcome is final.
//
// A thread has the labels of its rows as a chain that it shares with others, and registers for what conditions read from those.
// Two that agree in state and registers have the same future, so only the preferred one is kept.
package match

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Host is what a Matcher needs from what runs it.
type Host struct {
	Scope *eval.Scope
	// Emit takes the row in the slots of the node's columns.
	Emit func()
	// Work counts steps, and may stop them by panicking.
	Work func(steps int)
	// Routine returns an aggregate written in SQL, whose Result is the last value that it returns.
	Routine func(*plan.Routine) Fold
}

// Fold computes an aggregate over one run of rows after another.
type Fold interface {
	Begin()
	Add(args []types.Value, order []byte)
	Result() types.Value
}

// Matcher implements tables.Matcher.
type Matcher struct {
	Host
	op            *plan.Match
	node          *plan.Node
	in, results   eval.Slots
	kinds         []types.Kind
	behind, ahead int64
	keepsKeys     bool

	partitions []partition
	*partition // the one that is being worked on
	bytes      int64
	fault      *eval.Fault
	muted      bool

	stepper
	reporter
}

// partition has the rows that are still needed. They are numbered from 0, in the whole partition.
type partition struct {
	values []types.Value
	rows   []row
	base   int64 // the number of rows[0]

	first   int64 // at which an attempt has not been reported or skipped
	next    int64 // that the attempts have not taken
	covered int64 // the end of the last match
	matches int64

	attempts []attempt // that have threads, the earliest first
	threads  []thread
	regs     []types.Value
	links    []link
	inUse    int // of the links, when they were last collected

	texts, size int64
}

type row struct {
	time int64
	// The outcome so far of the attempt that began here: the last link of its rows, and their number.
	link, length int32
	outcome      outcome
}

type outcome uint8

const (
	failed outcome = iota
	matched
	timedOut
)

// New returns a Matcher for a node whose operator is a Match.
func New(n *plan.Node, host Host) *Matcher {
	op := n.Op.(*plan.Match)
	m := &Matcher{Host: host, op: op, node: n, in: host.Scope.Slots(n.Input().Columns), results: host.Scope.Slots(op.Results), kinds: n.Input().Columns.Kinds(), keepsKeys: op.KeepsKeys()}
	m.behind, m.ahead = op.Reach()
	m.compileConditions()
	m.compileMeasures()
	return m
}

func (m *Matcher) use(id int32) {
	if int(id) >= len(m.partitions) {
		m.partitions = state.Extend(m.partitions, id)
	}
	m.partition = &m.partitions[id]
}

func (p *partition) end() int64            { return p.base + int64(len(p.rows)) }
func (p *partition) row(number int64) *row { return &p.rows[number-p.base] }

func (m *Matcher) valuesOf(number int64) []types.Value {
	at := int(number-m.base) * len(m.in)
	return m.values[at : at+len(m.in)]
}

// Push implements tables.Matcher.
func (m *Matcher) Push(id int32, time int64) {
	m.use(id)
	for m.keep(time); m.next+m.ahead < m.end(); {
		m.step()
	}
	m.tidy()
}

func (m *Matcher) keep(time int64) {
	for _, slot := range m.in {
		value := *slot
		if value.S != "" { // It may be part of a whole block of input.
			value.S, m.texts = strings.Clone(value.S), m.texts+int64(len(value.S))
		}
		m.values = append(m.values, value)
	}
	m.rows = append(m.rows, row{time: time})
}

// Deadline implements tables.Matcher. Where rows wait for those after them, only a row's time ends an attempt.
func (m *Matcher) Deadline(id int32) int64 {
	p := &m.partitions[id]
	if len(p.attempts) == 0 || m.ahead > 0 {
		return plan.Forever
	}
	return plan.Later(p.row(p.attempts[0].start).time, m.op.Within)
}

// Expire implements tables.Matcher.
func (m *Matcher) Expire(id int32, now int64) {
	m.use(id)
	m.expire(now)
	m.tidy()
}

// expire ends the attempts whose time is up.
func (m *Matcher) expire(now int64) {
	for len(m.attempts) > 0 && plan.Later(m.row(m.attempts[0].start).time, m.op.Within) <= now {
		m.giveUp(m.op.Timeouts)
	}
}

// giveUp ends the earliest attempt.
func (m *Matcher) giveUp(timesOut bool) {
	a := m.attempts[0]
	if start := m.row(a.start); start.outcome == failed && timesOut {
		start.outcome, start.link, start.length = timedOut, m.threads[0].link, int32(m.next-a.start)
	}
	m.attempts, m.threads = m.attempts[1:], m.threads[a.threads:]
	m.report()
}

// Finish implements tables.Matcher.
func (m *Matcher) Finish(id int32, timeRunsOn bool) {
	for m.use(id); m.next < m.end(); {
		m.step()
	}
	for len(m.attempts) > 0 {
		a := m.attempts[0]
		if at := slices.IndexFunc(m.threads[:a.threads], func(t thread) bool { return t.state == plan.AcceptAtEnd }); at >= 0 {
			m.accept(a.start, m.threads[at].link, m.next)
		}
		m.giveUp(m.op.Timeouts && timeRunsOn)
	}
	m.Free(id)
}

// IsIdle implements tables.Matcher.
func (m *Matcher) IsIdle(id int32) bool { return !m.keepsKeys && len(m.partitions[id].attempts) == 0 }

// Free implements tables.Matcher. A small partition's memory is kept for the next one.
func (m *Matcher) Free(id int32) {
	const small = 2 << 10
	m.use(id)
	if p := m.partition; p.size > small {
		*p = partition{size: p.size}
	} else {
		clear(p.values)
		*p = partition{values: p.values[:0], rows: p.rows[:0], attempts: p.attempts[:0], threads: p.threads[:0], regs: p.regs[:0], links: p.links[:0], size: p.size}
	}
	m.tidy()
}

// FreeAll implements tables.Matcher.
func (m *Matcher) FreeAll() { m.partitions, m.partition, m.bytes = nil, nil, 0 }

// tidy forgets the rows and links that are needed no more, once they are most, and counts the rest.
func (m *Matcher) tidy() {
	if spent := int(m.first - m.behind - m.base); 2*spent >= len(m.rows) && spent > 0 {
		for _, value := range m.values[:spent*len(m.in)] {
			m.texts -= int64(len(value.S))
		}
		m.values, m.rows, m.base = slices.Delete(m.values, 0, spent*len(m.in)), slices.Delete(m.rows, 0, spent), m.base+int64(spent)
	}
	m.collectLinks()
	size := m.texts + room(m.values) + room(m.rows) + room(m.attempts) + room(m.threads) + room(m.regs) + room(m.links)
	m.bytes, m.size = m.bytes+size-m.size, size
}

func room[T any](s []T) int64 {
	var element T
	return int64(cap(s)) * int64(unsafe.Sizeof(element))
}

// Bytes implements tables.Matcher.
func (m *Matcher) Bytes() int64 {
	return m.bytes + state.SizeOf(m.partitions) + m.stepper.bytes() + m.reporter.bytes()
}

// Fault implements tables.Matcher.
func (m *Matcher) Fault() (first *eval.Fault) {
	first, m.fault = m.fault, nil
	return first
}

// try reports whether work has succeeded.
func (m *Matcher) try(work func()) bool {
	fault := eval.Catch(work)
	if m.fault == nil && !m.muted {
		m.fault = fault
	}
	return fault == nil
}

// Save implements tables.Matcher. The attempts follow from the rows, so they are not saved.
func (m *Matcher) Save(id int32, w *checkpoint.Writer, row func(time int64, values []byte)) {
	m.use(id)
	from := max(m.base, m.first-m.behind)
	w.Int(from).Int(m.first).Int(m.covered).Int(m.matches).Int(m.end() - from)
	var buffer []byte
	for number := from; number < m.end(); number++ {
		buffer = state.AppendRow(buffer[:0], m.kinds, m.valuesOf(number))
		row(m.row(number).time, buffer)
	}
}

// Restore implements tables.Matcher.
func (m *Matcher) Restore(id int32, r *checkpoint.Reader, load func() (time int64)) {
	m.use(id)
	m.base, m.first, m.covered, m.matches = r.Int(), r.Int(), r.Int(), r.Int()
	for range r.Int() {
		m.keep(load())
	}
	for m.next, m.muted = m.first, true; m.next+m.ahead < m.end(); {
		m.step()
	}
	m.muted = false
	m.tidy()
}

func (m *Matcher) skipsPast() bool { return m.op.Skip == ast.PastLastRow }
