package flow

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Router gives each of many consumers only the rows that have its value in some column. They get those, and progress, only
// after many rows or at a Drain, since a batch has few rows for each.
type Router struct {
	env      *Env
	kinds    []types.Kind
	column   int
	ints     map[int64]*branch
	texts    map[string]*branch
	branches []*branch

	touched  []*branch // by the present batch
	progress int64
	rows     int // since the consumers have caught up
	isAhead  bool
}

type branch struct {
	*Outlet
	picked []int32
}

// NewRouter returns one for an INT or a TEXT column.
func NewRouter(env *Env, kinds []types.Kind, column int) *Router {
	r := &Router{env: env, kinds: kinds, column: column, ints: map[int64]*branch{}, texts: map[string]*branch{}, progress: plan.MinTime}
	env.TrackLag(r.catchUp)
	return r
}

// Branch returns the outlet of the rows that have a value. It may have others too.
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
	for _, to := range r.touched {
		to.Batch.AppendRows(b, to.picked)
		to.picked = to.picked[:0]
		to.Spill()
	}
	r.touched, r.rows, r.progress, r.isAhead = r.touched[:0], r.rows+b.Len(), b.Times[b.Len()-1], true
}

// Progress implements Operator.
func (r *Router) Progress(t int64) {
	const rowsForEach = 64
	if r.progress, r.isAhead = t, r.isAhead || t > r.progress; r.rows >= rowsForEach*len(r.branches) {
		r.catchUp()
	}
}

func (r *Router) catchUp() (lagged bool) {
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
