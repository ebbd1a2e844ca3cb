package flow

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// A sweep passes on at once many of the rows that an aligner can. Where many inputs take turns row by row, each turn would
// sift a heap and miss the cache several times; a sweep reads each input's rows in one go, and sorts their times.

// Gatherer is an Aligned whose inputs have the same columns, and to which it is all one which of them a row is from.
type Gatherer interface {
	Aligned
	// Gather is Take for the given rows of a batch, in the order given.
	Gather(b *vector.Batch, rows []int32)
}

// sweep is the room that one takes.
type sweep struct {
	times  vector.Vector
	order  []int32
	places []rowPlace    // by row, unless the rows are gathered
	rows   *vector.Batch // if they are
}

type rowPlace struct{ port, row int32 }

// manyPorts is the number from which sorting is faster than the heap.
const manyPorts = 32

// deservesSweep reports whether so many turns in a row have paid for a pass over all inputs.
func (a *Aligner) deservesSweep(turns int) bool {
	return turns > 2+len(a.ports)/8 && (len(a.ports) >= manyPorts || a.hasApart)
}

func (a *Aligner) sweepRows() {
	s, last := &a.sweep, a.lastTurn()
	gatherer, gathers := a.to.(Gatherer)
	s.times.Kind, s.times.Ints, s.places, s.order = types.KindInt, s.times.Ints[:0], s.places[:0], s.order[:0]
	for _, p := range a.ports {
		start, times := p.next, p.waiting.Times
		for p.next < len(times) && (last.port == nil || times[p.next] < last.front || times[p.next] == last.front && p.place <= last.port.place) {
			p.next, p.pushes = p.next+1, 0
		}
		switch {
		case start == p.next:
			continue
		case p.isApart:
			a.to.Take(p.place, p.waiting, start, p.next)
			continue
		case gathers:
			if s.rows == nil {
				s.rows = p.newBatch()
			}
			s.rows.AppendRange(p.waiting, start, p.next)
		default:
			for row := start; row < p.next; row++ {
				s.places = append(s.places, rowPlace{int32(p.place), int32(row)})
			}
		}
		s.times.Ints = append(s.times.Ints, times[start:p.next]...)
	}
	for i := range s.times.Ints {
		s.order = append(s.order, int32(i))
	}
	if len(s.order) > 0 {
		if s.times.Sort(s.order); gathers {
			gatherer.Gather(s.rows, s.order)
			s.rows.Clear()
		} else {
			a.takeInOrder()
		}
	}
	for _, p := range a.ports {
		p.refill()
		p.requeue()
	}
}

// lastTurn returns the latest time and input whose rows the sweep passes on. It has no port if all do.
func (a *Aligner) lastTurn() turn {
	const fewRows, mostRows = 8, 1 << 15
	last, share := turn{front: plan.Forever}, max(fewRows, mostRows/len(a.ports))
	for _, p := range a.ports {
		for p.backlog.rows > 0 && p.waiting.Len()-p.next < fewRows {
			p.waiting.DropFirst(p.next)
			p.backlog.pop(p.waiting)
			p.next = 0
		}
		front := p.progress
		if p.backlog.rows > 0 || p.Waiting() > share {
			front = p.waiting.Times[min(p.waiting.Len(), p.next+share)-1]
		} else if p.ended || p.resting {
			continue
		}
		if last.port == nil || front < last.front {
			last = turn{front, p}
		}
	}
	return last
}

func (a *Aligner) takeInOrder() {
	s := &a.sweep
	for start, end := 0, 0; start < len(s.order); start = end {
		first := s.places[s.order[start]]
		for end++; end < len(s.order) && s.places[s.order[end]].port == first.port; {
			end++
		}
		a.to.Take(int(first.port), a.ports[first.port].waiting, int(first.row), int(first.row)+end-start)
	}
}

func (s *sweep) bytes() int64 {
	total := state.SizeOf(s.times.Ints) + state.SizeOf(s.order) + state.SizeOf(s.places)
	if s.rows != nil {
		total += BatchBytes(s.rows)
	}
	return total
}
