package flow

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Router gives each of many consumers only the rows that have its value in some column, or one in its range. They get those, and progress, only
// after many rows or at a Drain, since a batch has few rows for each.
type Router struct {
	env      *Env
	kinds    []types.Kind
	column   int
	ints     map[int64]*branch
	texts    map[string]*branch
	ranges   []*branch
	branches []*branch

	held    *vector.Batch
	keys    vector.Vector // of those rows, as integers that sort as the values do
	sorted  []int32       // the rows, by those
	values  []int64       // their keys
	touched []*branch

	progress int64
	rows     int // since the consumers have caught up
	isAhead  bool
}

type branch struct {
	*Outlet
	plan.Extent
	picked []int32
}

// NewRouter returns one for a column.
func NewRouter(env *Env, kinds []types.Kind, column int) *Router {
	r := &Router{env: env, kinds: kinds, held: vector.NewBatch(kinds), column: column, ints: map[int64]*branch{}, texts: map[string]*branch{}, progress: plan.MinTime}
	env.Track(diag.Pos{}, func() string { return "the rows that wait to be dealt out to queries" }, func() int64 { return BatchBytes(r.held) })
	env.TrackLag(r.catchUp)
	return r
}

// Range returns the outlet of the rows whose values are in an extent. It may have others too.
func (r *Router) Range(extent plan.Extent) *Outlet {
	b := &branch{Outlet: NewOutlet(r.env, r.kinds, r.env.BatchSize), Extent: extent}
	r.ranges, r.branches = append(r.ranges, b), append(r.branches, b)
	return b.Outlet
}

// Branch returns the outlet of the rows that have a value, which is an INT or a TEXT. It may have others too.
func (r *Router) Branch(value types.Value) *Outlet {
	found := r.ints[value.N]
	if r.kinds[r.column] == types.KindText {
		found = r.texts[value.S]
	}
	if found == nil {
		found = &branch{Outlet: NewOutlet(r.env, r.kinds, r.env.BatchSize)}
		r.ints[value.N], r.texts[value.S], r.branches = found, found, append(r.branches, found)
	}
	return found.Outlet
}

// Push implements Operator.
func (r *Router) Push(b *vector.Batch) {
	const mostHeld = 1 << 16
	r.held.AppendRange(b, 0, b.Len())
	if r.rows, r.progress, r.isAhead = r.rows+b.Len(), b.Times[b.Len()-1], true; r.held.Len() >= mostHeld {
		r.deal()
	}
}

// deal gives out the rows that are held.
func (r *Router) deal() {
	b := r.held
	pick := func(to *branch, row int) {
		if to == nil {
			return
		} else if to.picked = append(to.picked, int32(row)); len(to.picked) == 1 {
			r.touched = append(r.touched, to)
		}
	}
	for row, n := range b.Columns[r.column].Ints {
		pick(r.ints[n], row)
	}
	for row, text := range b.Columns[r.column].Texts {
		pick(r.texts[text], row)
	}
	if len(r.ranges) > 0 && b.Len() > 0 {
		r.pickRanges(b)
	}
	for _, to := range r.touched {
		Merge{to.Outlet}.Gather(b, to.picked)
		to.picked = to.picked[:0]
	}
	r.touched = r.touched[:0]
	b.Clear()
}

// pickRanges sorts a batch by its values, so that each range finds its rows by a binary search.
func (r *Router) pickRanges(b *vector.Batch) {
	column := &b.Columns[r.column]
	r.keys.Kind, r.keys.Ints, r.sorted, r.values = types.KindInt, r.keys.Ints[:0], r.sorted[:0], r.values[:0]
	for row, n := range column.Ints {
		r.keys.Ints, r.sorted = append(r.keys.Ints, plan.ExtentKey(column.Kind, n)), append(r.sorted, int32(row))
	}
	r.keys.Sort(r.sorted)
	for _, row := range r.sorted {
		r.values = append(r.values, r.keys.Ints[row])
	}
	for _, to := range r.ranges {
		start, _ := slices.BinarySearch(r.values, to.Least)
		end, many := start, min(len(r.values), start+1+len(r.values)/8)
		for end < many && r.values[end] <= to.Most {
			end++
		}
		if end-start > len(r.values)/8 { // Its filter is faster than sorting them back.
			Merge{to.Outlet}.Take(0, b, 0, b.Len())
		} else if end > start {
			to.picked, r.touched = append(to.picked, r.sorted[start:end]...), append(r.touched, to)
			slices.Sort(to.picked)
		}
	}
}

// Progress implements Operator.
func (r *Router) Progress(t int64) {
	const rowsForEach = 64
	if r.progress, r.isAhead = t, r.isAhead || t > r.progress; r.rows >= rowsForEach*len(r.branches) {
		r.catchUp()
	}
}

func (r *Router) catchUp() (lagged bool) {
	r.deal()
	lagged, r.isAhead, r.rows = r.isAhead, false, 0
	for i := 0; lagged && i < len(r.branches); i++ {
		r.branches[i].Progress(r.progress)
	}
	return lagged
}

// End implements Operator.
func (r *Router) End(last int64) {
	r.catchUp()
	for _, b := range r.branches {
		b.End(last)
	}
}
