package flow

import "github.com/streamsql/streamsql/internal/sql/plan"

// portQueue is a heap of an aligner's inputs, with the one whose turn it is on top.
type portQueue []*Port

func (q portQueue) Len() int { return len(q) }

func (q portQueue) Less(i, j int) bool {
	switch a, b := q[i], q[j]; {
	case a.out != b.out:
		return b.out
	case a.front != b.front:
		return a.front < b.front
	default:
		return a.place < b.place
	}
}

func (q portQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].slot, q[j].slot = i, j
}

func (q *portQueue) Push(port any) {
	p := port.(*Port)
	p.slot = len(*q)
	*q = append(*q, p)
}

func (q *portQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

// limit returns the last instant whose rows the top input may pass on before another has its turn.
func (q portQueue) limit() int64 {
	second := 1
	if len(q) > 2 && q.Less(2, 1) {
		second = 2
	}
	switch {
	case len(q) == 1 || q[second].out:
		return plan.Forever
	case q[second].place < q[0].place:
		return q[second].front - 1
	}
	return q[second].front
}
