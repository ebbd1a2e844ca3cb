package operator

import (
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// recall is a filter, a projection or a look-up that reads a table, on rows that may be retracted. The table may have changed by
// then, so a retraction takes back what the row has given, and is not evaluated. Of equal rows, the oldest leaves first.
type recall struct {
	*stateless
	given map[string][]outcome // by row, oldest first
	bytes int64
	key   []byte
}

// outcome is what each of some copies of a row has given. They are fewer than none if a retraction has come first in its instant.
type outcome struct {
	copies  int64
	results string // encoded rows
	count   int64  // of those
	fault   *eval.Fault
}

// What a row and an outcome take, beside their texts.
const recalledRowSize, outcomeSize = 64, 40

// recalls reports whether n's operator is a recall.
func (q *query) recalls(n *plan.Node) bool {
	if !q.TablesChange {
		return false
	}
	read := n.Subqueries()
	switch n.Op.(type) {
	case *plan.Filter, *plan.Project:
	case *plan.Join:
		if read = append(read, n.Inputs[1]); !n.Inputs[1].Timeless {
			return false
		}
	default:
		return false
	}
	return !n.Input().InsertOnly() && (n.Routines() != nil || slices.ContainsFunc(read, mayChange))
}

func mayChange(n *plan.Node) bool {
	return n.RunsBody || slices.ContainsFunc(n.Tables(), func(t *plan.Table) bool { return t.Lasting })
}

func (q *query) attachStateless(n *plan.Node, s *stateless) {
	if !q.recalls(n) {
		q.attach(n, s)
		return
	}
	r := &recall{stateless: s, given: map[string][]outcome{}}
	q.attach(n, r)
	q.recalling = append(q.recalling, r)
}

func (r *recall) Push(b *vector.Batch) {
	for i := range b.Len() {
		r.load(b, i)
		r.key = state.AppendFrom(r.key[:0], b.Columns, i)
		if r.retract(); r.weight != 0 {
			r.evaluate()
		}
	}
}

// retract cancels the current change against earlier ones of the other sign, and leaves the rest of its weight.
func (r *recall) retract() {
	key, rest := types.View(r.key), r.weight
	list := r.given[key]
	had := len(list)
	for rest != 0 && len(list) > 0 && (rest < 0) != (list[0].copies < 0) {
		oldest := &list[0]
		if r.weight = min(rest, -oldest.copies); rest < 0 {
			r.weight = max(rest, -oldest.copies)
		}
		r.repeat(oldest)
		if rest, oldest.copies = rest-r.weight, oldest.copies+r.weight; oldest.copies == 0 {
			r.bytes -= outcomeSize + int64(len(oldest.results))
			*oldest, list = outcome{}, list[1:]
		}
	}
	if r.weight = rest; len(list) == 0 && had > 0 {
		delete(r.given, key)
		r.bytes -= recalledRowSize + int64(len(key))
	} else if len(list) < had {
		r.given[string(r.key)] = list
	}
}

func (r *recall) repeat(o *outcome) {
	if o.fault != nil {
		r.failRow(o.fault)
	}
	rest := o.results
	for range o.count {
		rest = state.DecodeInto(rest, r.Batch.Columns)
		r.Commit(r.time, r.weight, r.origin)
	}
}

func (r *recall) evaluate() {
	o := outcome{copies: r.weight}
	o.fault = r.try(func() {
		first := r.Batch.Len()
		r.oneRow()
		var results []byte
		for i := first; i < r.Batch.Len(); i++ {
			results = state.AppendFrom(results, r.Batch.Columns, i)
		}
		o.results, o.count = string(results), int64(r.Batch.Len()-first)
	})
	if o.fault != nil {
		o.results, o.count = "", 0
		r.failRow(o.fault)
	}
	r.remember(types.View(r.key), o)
}

// remember keeps no reference to the key.
func (r *recall) remember(key string, o outcome) {
	list := r.given[key]
	if last := len(list) - 1; last < 0 {
		r.bytes += recalledRowSize + int64(len(key))
	} else if list[last].results == o.results && list[last].count == o.count && (list[last].fault == nil) == (o.fault == nil) {
		list[last].copies += o.copies
		return
	}
	r.given[strings.Clone(key)], r.bytes = append(list, o), r.bytes+outcomeSize+int64(len(o.results))
}

func (r *recall) Bytes() int64 { return r.bytes }

// part names the state by all that it depends on. A query that has changed in that finds none, and evaluates those retractions.
func (r *recall) part() string {
	m, n := r.query.meanings, r.node
	return "recall#" + plan.Digest(slices.Concat([]string{m.Rows(n)}, m.Columns(n.Input(), n.Input().Columns), m.Columns(n, n.Columns))...)
}

// saveGiven is no saver's method, since a run has no such step.
func (r *recall) saveGiven(to checkpoint.Scope) {
	w := to.Write(r.part())
	for _, key := range slices.Sorted(maps.Keys(r.given)) {
		for _, o := range r.given[key] {
			w.Text(key).Int(o.copies).Int(o.count).Text(o.results).End()
		}
	}
}

func (r *recall) restoreGiven(from checkpoint.Scope) {
	for saved := from.Read(r.part()); saved.Next(); {
		r.remember(saved.Text(), outcome{copies: saved.Int(), count: saved.Int(), results: saved.Text()})
	}
}
