package match

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// mostThreads is how many one partition may have. Each takes a step for each row.
const mostThreads = 10_000

type attempt struct {
	start   int64
	threads int
}

// thread waits in a state for the next row.
type thread struct {
	state int32
	link  int32 // of its last row, or -1
	regs  int32 // where its registers start, or -1 before its first row
}

// link says which state took a row, and follows that of the row before.
type link struct{ previous, state int32 }

// stepper is what one step builds, in place of the partition's own.
type stepper struct {
	conditions     []condition
	registers      []register
	initial        []types.Value
	starts         [2][]thread // at the first row, and at any other
	trial          trial
	update         func() // the trial's registers
	updatesMayFail bool
	readsLinks     bool // some condition does, so threads differ if their rows' labels do

	built     []thread
	builtRegs []types.Value
	shared    map[link]int32 // the links of this step, if readsLinks

	// seen is a hash table of the built threads that a new one may repeat. An entry counts if it is of this round.
	seen  []seen
	round uint64
	from  int // the first of those threads
	steps uint64
}

type seen struct {
	round  uint64
	thread int32
}

func (s *stepper) bytes() int64 { return room(s.built) + room(s.builtRegs) + room(s.seen) }

// step has all attempts take the next row, and begins one there.
func (m *Matcher) step() {
	number := m.next
	if m.op.Within != plan.Forever {
		m.expire(m.row(number).time)
	}
	m.in.Set(m.valuesOf(number))
	m.steps++
	m.built, m.builtRegs = m.built[:0], m.builtRegs[:0]
	if m.newRound(); m.readsLinks {
		clear(m.shared)
	}
	kept, rest, isOver := m.attempts[:0], m.threads, false
	for _, a := range m.attempts {
		own := rest[:a.threads]
		rest = rest[a.threads:]
		if kept, isOver = m.advance(kept, a.start, own); isOver {
			break
		}
	}
	if !isOver {
		kept, _ = m.advance(kept, number, m.begin(number))
	}
	m.Work(1 + len(m.threads))
	m.attempts, m.threads, m.next = kept, append(m.threads[:0], m.built...), number+1
	if len(m.initial) > 0 {
		m.regs = append(m.regs[:0], m.builtRegs...)
	}
	m.report()
}

// begin returns the threads of the attempt at a row.
func (m *Matcher) begin(number int64) []thread {
	threads := m.starts[min(number, 1)]
	if last := len(threads) - 1; last >= 0 && threads[last].state == plan.Accept {
		m.accept(number, -1, number)
		return threads[:last]
	}
	return threads
}

// advance has the threads of one attempt take the row, and appends the attempt if it goes on. It reports whether the
// later attempts are over, as they are once a match that they would be skipped for reaches that row.
func (m *Matcher) advance(kept []attempt, start int64, threads []thread) (_ []attempt, endsLater bool) {
	// A later attempt's thread may give way to an earlier one's, unless that could match and not skip it, or run out of time.
	if !m.skipsPast() || m.op.Within != plan.Forever {
		m.newRound()
	}
	before, accepted := len(m.built), false
	for i := 0; i < len(threads) && !accepted; i++ {
		t := threads[i]
		if t.state == plan.AcceptAtEnd {
			continue
		}
		state := &m.op.States[t.state]
		if !m.takes(&t, start, state.Variable) {
			continue
		}
		t.link = m.linkAfter(t)
		for _, t.state = range state.Next {
			if accepted = t.state == plan.Accept; accepted {
				m.accept(start, t.link, m.next+1)
			} else {
				m.add(t)
			}
		}
	}
	if len(m.built) > before {
		kept = append(kept, attempt{start, len(m.built) - before})
	}
	return kept, accepted && m.skipsPast()
}

func (m *Matcher) accept(start int64, link int32, end int64) {
	first := m.row(start)
	first.outcome, first.link, first.length = matched, link, int32(end-start)
}

func (m *Matcher) linkAfter(t thread) int32 {
	l := link{t.link, t.state}
	if m.readsLinks {
		s := &m.op.States[t.state]
		key := link{t.link, int32(2 * s.Variable)}
		if s.Excluded {
			key.state++
		}
		if known, ok := m.shared[key]; ok {
			return known
		}
		m.shared[key] = int32(len(m.links))
	}
	m.links = append(m.links, l)
	return int32(len(m.links) - 1)
}

func (s *stepper) newRound() { s.round, s.from = s.round+1, len(s.built) }

func (s *stepper) regsOf(t thread) []types.Value {
	return s.builtRegs[t.regs : int(t.regs)+len(s.initial)]
}

// add builds a thread, unless one that is preferred has the same future.
func (m *Matcher) add(t thread) {
	if 2*(len(m.built)-m.from) >= len(m.seen) {
		m.seen = make([]seen, max(16, 2*len(m.seen)))
		for i, old := range m.built[m.from:] {
			*m.slotOf(old) = seen{m.round, int32(m.from + i)}
		}
	}
	slot := m.slotOf(t)
	if slot.round == m.round {
		return
	}
	if len(m.built) == mostThreads {
		diag.Must(diag.Errorf(m.node.Pos, "this pattern has more than %d ways under way to match the rows of one partition", mostThreads).
			WithHint("give its first variables conditions that fewer rows pass, or bound it with a shorter WITHIN"))
	}
	*slot, m.built = seen{m.round, int32(len(m.built))}, append(m.built, t)
}

// slotOf returns the entry of seen that has a thread's equal, or else a free one.
func (s *stepper) slotOf(t thread) *seen {
	hash := uint64(t.state + 2)
	if len(s.initial) > 0 {
		for _, value := range s.regsOf(t) {
			hash = vector.HashValue(hash, value)
		}
	}
	if s.readsLinks {
		hash = vector.HashValue(hash, types.Value{N: int64(t.link)})
	}
	for ; ; hash++ {
		slot := &s.seen[hash&uint64(len(s.seen)-1)]
		if slot.round != s.round {
			return slot
		}
		other := s.built[slot.thread]
		if other.state == t.state && (!s.readsLinks || other.link == t.link) && (len(s.initial) == 0 || slices.Equal(s.regsOf(other), s.regsOf(t))) {
			return slot
		}
	}
}

// collectLinks frees those that nothing leads to, once there are twice as many as the last time.
func (m *Matcher) collectLinks() {
	const few = 32
	if len(m.attempts) == 0 {
		m.links, m.inUse = m.links[:0], 0
	}
	if len(m.links) < 2*m.inUse+few {
		return
	}
	moved := slices.Grow(m.labels[:0], len(m.links))[:len(m.links)] // for each, one more than its new place
	clear(moved)
	roots := func(visit func(*int32)) {
		for i := range m.threads {
			visit(&m.threads[i].link)
		}
		for number := m.first; number < m.next; number++ {
			if r := m.row(number); r.outcome != failed {
				visit(&r.link)
			}
		}
	}
	roots(func(root *int32) {
		for at := *root; at >= 0 && moved[at] == 0; at = m.links[at].previous {
			moved[at] = 1
		}
	})
	move := func(at *int32) {
		if *at >= 0 {
			*at = moved[*at] - 1
		}
	}
	kept := m.links[:0]
	for at, l := range m.links {
		if moved[at] != 0 {
			move(&l.previous)
			kept = append(kept, l)
			moved[at] = int32(len(kept))
		}
	}
	roots(move)
	m.links, m.inUse, m.labels = kept, max(len(kept), int(m.next-m.first)), moved[:0]
}
