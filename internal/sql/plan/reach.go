package plan

// Reach returns for how many ticks, at most, a row of a stream bears on the query's later results; or Forever.
func (q *Query) Reach(stream *Stream) int64 { return q.Root.reach(stream) }

func (n *Node) reach(stream *Stream) (most int64) {
	if !n.reads(stream) || n.isRowByRow() {
		return 0
	}
	window, _ := n.Op.(*Window)
	switch r := n.retention(); {
	case r.grid != nil:
		readsPanes := n.Input().StateKind() == "pane" || n.Input().StateKind() == "runs"
		if most = n.Input().reach(stream); readsPanes && most <= r.grid.Slide {
			most = 0 // Its panes lie inside its own intervals.
		}
		return sumOfReaches(most, max(r.grid.Size, r.grid.Slide))
	case window != nil && window.Kind == RangeWindow:
		return sumOfReaches(n.Input().reach(stream), window.Range)
	case len(n.Inputs) == 0 || window != nil:
		return Forever
	}
	for i, input := range n.Inputs {
		if most = max(most, input.reach(stream)); input.reads(stream) && input.InsertOnly() && n.remembers(i) {
			return Forever
		}
	}
	return most
}

func sumOfReaches(a, b int64) int64 {
	if max(a, b) > MaxInstant {
		return Forever
	}
	return Later(a, b)
}

// remembers reports whether n's operator may keep something of an input's rows until they are taken back.
func (n *Node) remembers(input int) bool {
	switch op := n.Op.(type) {
	case *ToStream:
		return input == 0 && op.Snapshots()
	case *Stamp:
		return input == 0
	case *Union:
		return false
	}
	return n.StateKind() != ""
}
