package operator

import (
	"cmp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// rank keeps each partition sorted. When an instant is complete, it compares the ranks before and
// after, from the first row that changed to the limit. Over an input that only inserts, rows beyond
// the limit can never come back, and are not kept.
type rank struct {
	*flow.Outlet
	instants
	op         *plan.Rank
	insertOnly bool

	in                []types.Value
	order, row        *eval.Key
	partition, stored []int // places among the columns
	leadPlace         int   // likewise, of the first sort key
	keys              state.Index
	forest            state.Forest
	trees             []rankTrees // by partition

	changes       []rankChange // of this instant
	entries       []byte       // theirs, end to end
	lasting       types.Arena  // for an entry whose text goes out
	before, after []ranked
	emitted       string // the entry of the last row of the output
	key           []byte
	lookup        state.Lookup
}

type rankTrees struct {
	rows   state.Tree // sealed entries: the sort key, then the row
	orders state.Tree // for dense_rank, the sort keys alone

	// Once the limit is reached for good, no entry with a greater types.Prefix can be within it.
	full   bool
	cutoff uint64
}

type rankChange struct {
	partition  int32
	start, end int
	weight     int64
}

type ranked struct {
	entry       string
	rank, count int64
}

func newRankTrees(n *plan.Node, op *plan.Rank, out *flow.Outlet) *rank {
	scope, columns := eval.NewScope(), n.Input().Columns
	r := &rank{Outlet: out, op: op, insertOnly: n.Input().InsertOnly(), in: scope.Row(columns)}
	// An entry ends in the row, whose columns may be stored in any order. So the last keys of row_number,
	// as far as they are plainly ascending, need not be stored twice.
	keep := len(op.Order)
	for op.Ranking == plan.RowNumber && keep > 0 && op.Order[keep-1].Direction == (state.Direction{}) {
		keep--
	}
	stored := plan.Columns{}.With(op.Order[keep:].Columns()...).With(columns...)
	r.partition, r.stored, r.close = columns.Indexes(op.Partition), columns.Indexes(stored), r.applyChanges
	r.order, r.row = scope.SortKey(op.Order[:keep]), scope.Key(stored)
	if len(op.Order) > 0 {
		r.leadPlace = columns.Index(op.Order[0].Column)
	}
	return r
}

func (r *rank) Push(b *vector.Batch) {
	r.lookup.Begin(&r.keys, b, r.partition)
	for i, time := range b.Times {
		r.enter(time)
		partition, _ := r.lookup.Insert(i)
		r.trees = state.Extend(r.trees, partition)
		trees := &r.trees[partition]
		if trees.full && r.leadPrefix(b, i) > trees.cutoff {
			continue
		}
		start := r.appendEntry(b, i)
		if entry := types.View(r.entries[start:]); trees.full && types.Prefix(entry) >= trees.cutoff &&
			r.ranksBefore(*trees, r.deciding(entry)) >= r.op.Limit {
			r.entries = r.entries[:start]
			continue
		}
		r.changes = append(r.changes, rankChange{partition, start, len(r.entries), b.Weight(i)})
	}
}

// appendEntry adds that of a row to the instant's, and returns where it starts.
func (r *rank) appendEntry(b *vector.Batch, i int) (start int) {
	b.Load(i, r.in)
	start, r.entries = len(r.entries), r.order.Append(r.entries)
	keySize := len(r.entries) - start
	r.entries = state.Seal(r.row.Append(r.entries), keySize)
	return start
}

// leadPrefix returns at most the types.Prefix of a row's entry, from its first sort key alone.
func (r *rank) leadPrefix(b *vector.Batch, i int) uint64 {
	v := &b.Columns[r.leadPlace]
	r.key = r.op.Order[0].Append(r.key[:0], v.Kind, v.At(i))
	return types.Prefix(types.View(r.key))
}

// deciding returns the part of an entry that its rank depends on.
func (r *rank) deciding(entry string) string {
	if r.op.Ranking != plan.RowNumber {
		entry, _ = state.Unseal(entry)
	}
	return entry
}

// ranksBefore returns the number of ranks taken by entries that sort before the given bytes.
func (r *rank) ranksBefore(trees rankTrees, from string) int64 {
	if r.op.Ranking == plan.DenseRank {
		_, distinct := r.forest.Before(trees.orders, from)
		return distinct
	}
	total, _ := r.forest.Before(trees.rows, from)
	return total
}

func (r *rank) applyChanges() {
	slices.SortStableFunc(r.changes, func(a, b rankChange) int { return cmp.Compare(a.partition, b.partition) })
	for changes := r.changes; len(changes) > 0; {
		partition, count := changes[0].partition, 1
		for count < len(changes) && changes[count].partition == partition {
			count++
		}
		trees := &r.trees[partition]
		switch {
		case r.op.AtEnd:
			for _, c := range changes[:count] {
				r.add(trees, r.entries[c.start:c.end], c.weight)
			}
		case r.op.Ranking == plan.RowNumber && r.op.Result == nil:
			for _, c := range changes[:count] {
				r.shiftCut(trees, r.entries[c.start:c.end], c.weight)
			}
		default:
			r.compareRanks(trees, changes[:count])
		}
		r.trim(trees)
		if trees.rows == 0 {
			*trees = rankTrees{}
			r.keys.Delete(partition)
		}
		changes = changes[count:]
	}
	r.changes, r.entries = r.changes[:0], r.entries[:0]
}

func (r *rank) add(trees *rankTrees, entry []byte, weight int64) {
	r.forest.Add(&trees.rows, entry, weight)
	if r.op.Ranking == plan.DenseRank {
		key, _ := state.Unseal(types.View(entry))
		r.forest.Add(&trees.orders, entry[:len(key)], weight)
	}
}

// shiftCut applies one change where only the first rows matter, not their numbers: a row that enters
// pushes the last one out, and one that leaves lets the next one in.
func (r *rank) shiftCut(trees *rankTrees, entry []byte, weight int64) {
	limit, sign := r.op.Limit, int64(cmp.Compare(weight, 0))
	for ; weight != 0; weight -= sign {
		if r.ranksBefore(*trees, types.View(entry)) >= limit {
			r.add(trees, entry, weight)
			return
		}
		if sign < 0 {
			r.add(trees, entry, sign)
		}
		r.emit(ranked{entry: r.lasting.Keep(entry)}, sign)
		if r.forest.Total(trees.rows) >= limit {
			last, _ := r.forest.At(trees.rows, limit-1)
			r.emit(ranked{entry: last}, -sign)
		}
		if sign > 0 {
			r.add(trees, entry, sign)
		}
	}
}

func (r *rank) compareRanks(trees *rankTrees, changes []rankChange) {
	from := types.View(r.entries[changes[0].start:changes[0].end])
	for _, c := range changes[1:] {
		from = min(from, types.View(r.entries[c.start:c.end]))
	}
	from = r.deciding(from)
	r.before = r.list(r.before[:0], *trees, from)
	for _, c := range changes {
		r.add(trees, r.entries[c.start:c.end], c.weight)
	}
	r.after = r.list(r.after[:0], *trees, from)
	for before, after := r.before, r.after; len(before)+len(after) > 0; {
		order := cmp.Compare(len(after), len(before))
		if len(before) > 0 && len(after) > 0 {
			order = cmp.Or(strings.Compare(before[0].entry, after[0].entry), cmp.Compare(before[0].rank, after[0].rank))
		}
		switch {
		case order < 0:
			r.emit(before[0], -before[0].count)
			before = before[1:]
		case order > 0:
			r.emit(after[0], after[0].count)
			after = after[1:]
		default:
			r.emit(after[0], after[0].count-before[0].count)
			before, after = before[1:], after[1:]
		}
	}
}

// list appends the rows within the limit that sort from the given bytes on, with the ranks they show.
func (r *rank) list(rows []ranked, trees rankTrees, from string) []ranked {
	taken, number, previous := r.ranksBefore(trees, from), int64(0), ""
	r.forest.Ascend(trees.rows, from, func(entry string, count int64) bool {
		if r.op.Ranking == plan.RowNumber {
			for ; count > 0 && taken < r.op.Limit; count-- {
				taken++
				rows = append(rows, ranked{entry, taken, 1})
				r.Work(1)
			}
			return taken < r.op.Limit
		}
		if key, _ := state.Unseal(entry); number == 0 || key != previous {
			number, previous = taken+1, key
			if r.op.Ranking == plan.DenseRank {
				taken++
			}
		}
		if r.op.Ranking == plan.RankWithGaps {
			taken += count
		}
		if number <= r.op.Limit {
			rows = append(rows, ranked{entry, number * types.FromBool(r.op.Result != nil).N, count})
		}
		return number <= r.op.Limit
	})
	return rows
}

func (r *rank) emit(row ranked, weight int64) {
	if weight == 0 {
		return
	}
	columns := r.Batch.Columns[:len(r.in)]
	if last := r.Batch.Len() - 1; last >= 0 && row.entry == r.emitted { // as when a row changes its rank
		for c := range columns {
			columns[c].AppendFrom(&columns[c], last)
		}
	} else {
		_, values := state.Unseal(row.entry)
		for _, c := range r.stored {
			values = state.DecodeInto(values, columns[c:c+1])
		}
	}
	r.emitted = row.entry
	if r.op.Result != nil {
		r.Batch.Columns[len(r.in)].Append(types.Value{N: row.rank})
	}
	r.Commit(r.now, weight, 0)
}

// trim drops the rows that can never be within the limit again, and sets the cutoff.
func (r *rank) trim(trees *rankTrees) {
	for r.insertOnly && r.forest.Total(trees.rows) >= max(r.op.Limit, 1) {
		total := r.forest.Total(trees.rows)
		entry, count := r.forest.At(trees.rows, total-1)
		before := total - count
		if r.op.Ranking != plan.RowNumber {
			before = r.ranksBefore(*trees, r.deciding(entry))
		}
		if before < r.op.Limit {
			trees.full = len(r.op.Order) > 0 && (r.op.Ranking != plan.DenseRank || before+1 == r.op.Limit)
			trees.cutoff = types.Prefix(entry)
			return
		}
		r.add(trees, types.Bytes(entry), -count)
	}
}

func (r *rank) giveAll(time int64) {
	r.now = time
	for partition := range r.keys.All() {
		r.after = r.list(r.after[:0], r.trees[partition], "")
		for _, row := range r.after {
			r.emit(row, row.count)
		}
	}
}

func (r *rank) Bytes() int64 {
	return r.keys.Bytes() + r.forest.Bytes() + state.SizeOf(r.trees) + state.SizeOf(r.changes) +
		state.SizeOf(r.entries) + state.SizeOf(r.before) + state.SizeOf(r.after)
}

func (r *rank) save(to stateScope) {
	to.saveEach("rows", func(add func(flow.Change)) {
		for partition := range to.Keys(&r.keys) {
			listEntries(&r.forest, r.trees[partition].rows, 0, add)
		}
	}, r.changeWriter(to))
	w, write := to.Write("changes"), r.changeWriter(to)
	for _, c := range r.changes {
		_, row := state.Unseal(types.View(r.entries[c.start:c.end]))
		write(w, flow.Change{Time: r.now, Weight: c.weight, Row: row})
	}
}

// changeWriter returns a function that writes a stored row with its columns back in their order.
func (r *rank) changeWriter(to stateScope) func(*checkpoint.Writer, flow.Change) {
	kinds, row, stored := to.node.Input().Columns.Kinds(), make([]types.Value, len(r.stored)), r.stored
	return func(w *checkpoint.Writer, c flow.Change) {
		for _, place := range stored {
			row[place], c.Row = state.DecodeValue(c.Row, kinds[place])
		}
		c.Write(w, "").Values(kinds, row).End()
	}
}

func (r *rank) restore(from stateScope) {
	for b := range from.changes("rows", 0) {
		r.lookup.Begin(&r.keys, b, r.partition)
		partition, _ := r.lookup.Insert(0)
		r.trees = state.Extend(r.trees, partition)
		start := r.appendEntry(b, 0)
		r.add(&r.trees[partition], r.entries[start:], b.Weight(0))
		r.entries = r.entries[:start]
		r.trim(&r.trees[partition])
	}
	for b := range from.changes("changes", 0) {
		r.Push(b)
	}
}

func (r *rank) layout() layout {
	return rankLayout(r.op, &r.instants, &r.keys, func(visit func(key string)) {
		for _, c := range r.changes {
			visit(r.keys.Key(c.partition))
		}
	})
}

func rankLayout(op *plan.Rank, in *instants, keys *state.Index, openKeys func(visit func(key string))) layout {
	return layout{
		parts: []keyedPart{{name: "rows"}, {name: "changes", isOpen: always}}, keys: []plan.Columns{op.Partition}, due: in.waitsUntil,
		indexes: []*state.Index{keys}, openKeys: openKeys,
	}
}

func (r *rank) dropKeys() {
	r.keys, r.forest, r.trees, r.open = state.Index{}, state.Forest{}, nil, false
	r.changes, r.entries, r.before, r.after = nil, nil, nil, nil
}
