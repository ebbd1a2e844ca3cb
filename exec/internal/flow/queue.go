package flow

import "github.com/streamsql/streamsql/internal/sql/plan"

// portQueue is a heap of an aligner's inputs, with the one whose turn it is on top. It is sifted for each run of rows, and
// container/heap took half of the time of a merge of a thousand.
type portQueue []turn

type turn struct {
	front int64 // the earliest time that the port may still pass on
	port  *Port
}

func (a turn) before(b turn) bool {
	if a.front != b.front {
		return a.front < b.front
	} else if a.port.out != b.port.out {
		return b.port.out
	}
	return a.port.place < b.port.place
}

// move gives a port another front, which is plan.Forever if it is out.
func (q portQueue) move(p *Port, front int64) {
	moved, at := turn{front, p}, p.slot
	for parent := (at - 1) / 2; at > 0 && moved.before(q[parent]); parent = (at - 1) / 2 {
		q[at], q[parent].port.slot, at = q[parent], at, parent
	}
	for child := 2*at + 1; child < len(q); child = 2*at + 1 {
		if child+1 < len(q) && q[child+1].before(q[child]) {
			child++
		}
		if !q[child].before(moved) {
			break
		}
		q[at], q[child].port.slot, at = q[child], at, child
	}
	q[at], p.slot = moved, at
}

func (q *portQueue) add(p *Port) {
	p.slot, *q = len(*q), append(*q, turn{})
	q.move(p, plan.MinTime)
}

func (q *portQueue) remove(p *Port) {
	last := (*q)[len(*q)-1]
	if *q = (*q)[:len(*q)-1]; last.port != p {
		last.port.slot = p.slot
		q.move(last.port, last.front)
	}
}

// limit returns the last instant whose rows the top input may pass on before another has its turn.
func (q portQueue) limit() int64 {
	second := 1
	if len(q) > 2 && q[2].before(q[1]) {
		second = 2
	}
	switch {
	case len(q) == 1 || q[second].port.out:
		return plan.Forever
	case q[second].port.place < q[0].port.place:
		return q[second].front - 1
	}
	return q[second].front
}
