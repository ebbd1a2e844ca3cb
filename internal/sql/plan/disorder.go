package plan

import "slices"

// disorder is what an operator bears in the order of its input. Each kind bears more than those before it.
type disorder uint8

const (
	noDisorder   disorder = iota
	withinPanes           // a row's instant matters only by the windows of a grid that hold it
	anyOrder              // the rows that it holds in the end are the same, though they come at other instants
	eachRowAlone          // it gives a row's results at once, whatever the other rows' times
)

// isRowByRow reports whether each of n's rows comes from one row of a stream, and has that one's instant.
func (n *Node) isRowByRow() bool {
	return n.Timeless || n.retention().bears == eachRowAlone && !n.RunsBody && !slices.ContainsFunc(n.Inputs, func(input *Node) bool { return !input.isRowByRow() })
}

// IsRowByRow reports whether the query can take rows whose times go back, and pass those times on.
func (q *Query) IsRowByRow() bool { return !q.Serial && q.Root.isRowByRow() }

// CarriesTime reports whether the time field of the stream that the query feeds gets each row's own instant.
func (q *Query) CarriesTime() bool {
	s := q.Stream
	return q.KeepsTime || s != nil && s.Timing == ByField && s.Clock == q.Clock && q.Root.Instant.Has(q.Root.Columns[s.TimeField])
}

// IgnoresOrder reports whether the query can take any row at any instant, and comes to the same result.
func (q *Query) IgnoresOrder() bool {
	ignores := q.IsRowByRow() || !q.Root.readsNow()
	q.Root.Walk(func(n *Node) { ignores = ignores && (n.Timeless || n.retention().bears >= anyOrder) })
	return ignores
}

// IgnoresTimes reports whether only the order of the query's rows matters to it, and not their instants.
func (q *Query) IgnoresTimes() bool {
	ignores := !q.Root.readsNow()
	q.Root.Walk(func(n *Node) {
		window, _ := n.Op.(*Window)
		_, numbers := n.Op.(*Number)
		counts := numbers || window != nil && window.Kind == RowsWindow && window.Range == 0
		ignores = ignores && (n.Timeless || counts || n.retention().bears >= anyOrder)
	})
	return ignores
}

// ClosesWindows reports whether some result of the query stands for all the rows of a period.
func (q *Query) ClosesWindows() (closes bool) {
	q.Root.Walk(func(n *Node) {
		r := n.retention()
		closes = closes || r.grid != nil || r.waitsForGap || r.waitsForEnd
	})
	return closes
}

// Grids returns those of the windows that the query puts on a stream, if a row's instant matters to it in no other
// way. Otherwise it returns nil.
func (q *Query) Grids(stream *Stream) (grids []Grid) {
	var isPlaced func(*Node) bool
	isPlaced = func(n *Node) bool {
		if scan, ok := n.Op.(*Scan); ok {
			return scan.Stream != stream
		}
		if r := n.retention(); r.bears == withinPanes && n.Input().isRowByRow() && !n.Input().readsNow() {
			if n.Input().reads(stream) {
				grids = append(grids, *r.grid)
			}
			return true
		}
		return !slices.ContainsFunc(n.Inputs, func(input *Node) bool { return !isPlaced(input) })
	}
	if !isPlaced(q.Root) {
		return nil
	}
	return grids
}

// readsNow reports whether an expression in n's plan asks for the instant.
func (n *Node) readsNow() (reads bool) {
	n.Walk(func(below *Node) {
		reads = reads || slices.ContainsFunc(below.Exprs(), func(e *Expr) bool { return e.HasNow })
	})
	return reads
}

func (n *Node) reads(stream *Stream) (reads bool) {
	n.Walk(func(below *Node) {
		scan, ok := below.Op.(*Scan)
		reads = reads || ok && scan.Stream == stream
	})
	return reads
}

// Together reports whether rows of two instants, of which the first is the earlier, are in the same windows.
func (g Grid) Together(first, second int64) bool {
	return g.Until(first) > second && (g.Tumbles() || g.Leave(g.Place(first)) == g.Leave(g.Place(second)))
}
