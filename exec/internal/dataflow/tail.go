package dataflow

import (
	"maps"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Tail keeps one output of a query from giving the rows of an earlier run's tail again, to a sink that cannot be cut back.
type Tail struct {
	Sink *Sink

	given  map[tailRow]int64 // by that run, and not yet made again
	latest int64             // of their times
	made   map[tailRow]int64 // by this run's tail, once that has begun

	kinds     []types.Kind
	isChanges bool // its first column is _op, so a row that is not made again must be taken back
	key       []byte
}

type tailRow struct {
	time   int64
	values string
}

// Tails returns that of each output of a query: of its rows, and then of each statement that prints.
func (o *Outputs) Tails(query *plan.Query) (all []*Tail) {
	for _, statement := range slices.Concat([]*plan.Statement{nil}, query.Prints) {
		if w := o.writers[writerKey{query, statement}]; w != nil {
			all = append(all, &w.tail)
		}
	}
	return all
}

// Begin starts this run's tail.
func (t *Tail) Begin() { t.made = map[tailRow]int64{} }

// EndTails follows the last row.
func (o *Outputs) EndTails() {
	for _, query := range o.job.Script.Queries {
		if w := o.writers[writerKey{query, nil}]; w != nil {
			b := vector.NewBatch(w.tail.kinds)
			w.tail.takeBack(b, w.tail.latest)
			o.deliver(w, b)
		}
	}
}

// without returns what the sink is to get in place of some rows.
func (t *Tail) without(b *vector.Batch) *vector.Batch {
	if t.made == nil && (len(t.given) == 0 || b.Times[0] > t.latest && !t.isChanges) {
		return b
	}
	rest := vector.NewBatch(t.kinds)
	for i, time := range b.Times {
		t.key = state.AppendFrom(t.key[:0], b.Columns, i)
		row := tailRow{time, string(t.key)}
		if t.made != nil {
			t.made[row]++
		}
		if t.given[row] == 0 {
			t.takeBack(rest, time)
			rest.AppendRange(b, i, i+1)
		} else if t.given[row]--; t.given[row] == 0 {
			delete(t.given, row)
		}
	}
	return rest
}

// takeBack appends the changes that undo those which have been given and not made again.
func (t *Tail) takeBack(to *vector.Batch, time int64) {
	if !t.isChanges || len(t.given) == 0 {
		return
	}
	net, row := map[string]int64{}, make([]types.Value, len(t.kinds))
	for given, count := range t.given {
		if state.DecodeRow(given.values, t.kinds, row); row[0].S == "-" {
			count = -count
		}
		net[string(state.AppendRow(nil, t.kinds[1:], row[1:]))] += count
	}
	for _, undo := range []struct {
		op   string
		sign int64
	}{{"-", 1}, {"+", -1}} {
		for _, values := range slices.Sorted(maps.Keys(net)) {
			row[0] = types.Value{S: undo.op}
			state.DecodeRow(values, t.kinds[1:], row[1:])
			for range net[values] * undo.sign {
				to.Append(row, time, 1, 0)
			}
		}
	}
	t.given = nil
}

// Save writes the rows that the sink has had, and that a run which resumes from here may make again.
func (t *Tail) Save(w *checkpoint.Writer) {
	rows := t.given
	if t.made != nil {
		rows = t.made
	}
	for row, count := range rows {
		w.Int(row.time).Int(count).Text(row.values).End()
	}
}

// Restore undoes Save.
func (t *Tail) Restore(r *checkpoint.Reader) {
	for t.given, t.latest = map[tailRow]int64{}, plan.MinTime; r.Next(); {
		time, count := r.Int(), r.Int()
		t.given[tailRow{time, r.Text()}], t.latest = count, max(t.latest, time)
	}
}
