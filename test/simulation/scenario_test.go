package simulation

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

var epoch = time.Date(2026, 3, 2, 8, 0, 0, 0, time.UTC)

type row struct {
	time, id, key int64 // the time in milliseconds
	arrives       time.Duration
	isWild        bool
}

func (r row) String() string { return fmt.Sprintf("%d,%d,%d", r.time, r.id, r.key) }

type period struct{ from, until time.Duration }

func (p period) holds(at time.Duration) bool { return p.from <= at && at < p.until }

type partition struct {
	number        int
	joins, leaves time.Duration
	outage        period // during which it gives nothing, and says so
	chunkSize     int
	rows          []row // as they arrive
}

type restart struct {
	period  // during which nothing runs
	isCrash bool
}

type scenario struct {
	*rand.Rand
	length    time.Duration
	streams   map[string][]*partition // by URI
	restarts  []restart
	lastID    int64
	isOrderly bool // nothing in it can excuse a rejected row that is not wild
}

func newScenario(seed uint64, length time.Duration) *scenario {
	return &scenario{Rand: rand.New(rand.NewPCG(seed, 0)), length: length, streams: map[string][]*partition{}}
}

func (s *scenario) upTo(d time.Duration) time.Duration { return time.Duration(s.Int64N(int64(d) + 1)) }
func (s *scenario) oneIn(n int) bool                   { return s.IntN(n) == 0 }

// add adds a partition whose rows are made every so often, by a clock that is off by skew, and each arrive after a delay.
func (s *scenario) add(uri string, p *partition, every, skew time.Duration, delay func() time.Duration) {
	for made := p.joins; made < p.leaves; made += s.upTo(2 * every) {
		s.lastID++
		r := row{time: epoch.Add(made + skew).UnixMilli(), id: s.lastID, key: s.Int64N(3), arrives: made + delay()}
		if r.arrives < p.leaves {
			p.rows = append(p.rows, r)
		}
	}
	slices.SortStableFunc(p.rows, func(a, b row) int { return cmp.Compare(a.arrives, b.arrives) })
	p.number, p.chunkSize = len(s.streams[uri]), 1+s.IntN(100)
	s.streams[uri] = append(s.streams[uri], p)
	slices.SortStableFunc(s.streams[uri], func(a, b *partition) int { return cmp.Compare(a.joins, b.joins) })
}

// troubled returns a scenario with a random share of all that can go wrong.
func troubled(seed uint64) *scenario {
	s := newScenario(seed, 3*time.Minute)
	s.isOrderly = s.oneIn(4)
	for _, uri := range []string{"sim:a", "sim:b"} {
		for i := range 1 + s.IntN(3) {
			s.addTroubled(uri, i == 0)
		}
	}
	for at := s.upTo(2 * s.length); at < s.length; at += s.upTo(s.length) {
		down := period{at, at + s.upTo(20*time.Second)}
		s.restarts, at = append(s.restarts, restart{down, s.oneIn(2)}), down.until
	}
	return s
}

func (s *scenario) addTroubled(uri string, isFirst bool) {
	p, skew, delay := &partition{leaves: s.length}, time.Duration(0), func() time.Duration { return 0 }
	if !isFirst && s.oneIn(2) {
		p.joins = s.upTo(s.length / 2)
		p.leaves = p.joins + s.upTo(s.length/2)
	}
	if s.oneIn(3) {
		p.outage.from = 5*time.Second + s.upTo(s.length)
		p.outage.until = p.outage.from + s.upTo(90*time.Second)
	}
	if !s.isOrderly {
		most := []time.Duration{0, time.Second, 20 * time.Second, time.Minute}[s.IntN(4)]
		delay = func() time.Duration { return s.upTo(s.upTo(most)) }
		if s.oneIn(3) {
			skew = s.upTo(time.Minute) - 30*time.Second
		}
	}
	s.add(uri, p, []time.Duration{time.Second, 4 * time.Second, 20 * time.Second}[s.IntN(3)], skew, delay)
	if s.isOrderly {
		return
	}
	if len(p.rows) > 0 && s.oneIn(4) { // It falls silent, and nobody can tell why.
		from := s.IntN(len(p.rows))
		for i, until := from, min(p.leaves, p.rows[from].arrives+s.upTo(2*time.Minute)); i < len(p.rows); i++ {
			p.rows[i].arrives = max(p.rows[i].arrives, until)
		}
	}
	if len(p.rows) > 20 && s.oneIn(3) {
		from := 1 + s.IntN(len(p.rows)-10)
		for i := range 1 + s.IntN(3) {
			p.rows[from+i].time, p.rows[from+i].isWild = p.rows[from+i].time+(70*365*24*time.Hour).Milliseconds(), true
		}
	}
}

func (s *scenario) rowsOf(uri string) (all []row) {
	for _, p := range s.streams[uri] {
		all = append(all, p.rows...)
	}
	return all
}
