package state

import "iter"

// Agenda is Timers for ids of which many share a time. It keeps one timer for each run of those that it finds.
type Agenda struct {
	timers Timers  // each has the first id of a run
	next   []int32 // by id: the next of its run, or -1
	// open has the last id, plus 1, of some runs, in a place that their time hashes to. A time whose place has been taken starts another.
	open *[agendaPlaces]openRun
}

const agendaPlaces = 1 << 9

type openRun struct {
	time int64
	last int32
}

func (a *Agenda) placeOf(time int64) *openRun { return &a.open[Scramble(uint64(time))%agendaPlaces] }

// Set makes id due at time.
func (a *Agenda) Set(time int64, id int32) {
	if a.open == nil {
		a.open = new([agendaPlaces]openRun)
	}
	a.next = Extend(a.next, id)
	a.next[id] = -1
	run := a.placeOf(time)
	if run.time == time && run.last > 0 {
		a.next[run.last-1] = id
	} else {
		a.timers.Set(time, id)
	}
	*run = openRun{time, id + 1}
}

// Due reports whether an id is due at or before time.
func (a *Agenda) Due(time int64) bool { return a.timers.Due(time) }

// Earliest returns the earliest time.
func (a *Agenda) Earliest() int64 { return a.timers.Earliest() }

// Pop removes the earliest id. Those due together come out in the order set.
func (a *Agenda) Pop() int32 {
	first := &a.timers.heap[0]
	id := first.id
	if first.id = a.next[id]; first.id < 0 {
		if run := a.placeOf(first.time); run.last == id+1 {
			run.last = 0
		}
		a.timers.Pop()
	}
	return id
}

// All yields the ids, in no useful order.
func (a *Agenda) All() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for _, t := range a.timers.heap {
			for id := t.id; id >= 0; id = a.next[id] {
				if !yield(id) {
					return
				}
			}
		}
	}
}

// Bytes returns the memory held.
func (a *Agenda) Bytes() int64 { return a.timers.Bytes() + SizeOf(a.next) }
