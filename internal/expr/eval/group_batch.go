package eval

import (
	"math"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// BatchCalls is Calls for rows that come in batches. It goes through them call by call.
type BatchCalls struct {
	*Calls
	inputs []callInput // by call
	sets   []*sharedSet
	merge  bool

	batch  *vector.Batch
	groups []int32
	ones   []int64
}

// callInput is what one call takes from a batch.
type callInput struct {
	args      []int // places among the columns
	filter    int   // likewise, or -1
	loadOrder func(b *vector.Batch, row int)
	safe      bool
	columnar  aggregate.Columnar // nil if it has no such form
	counter   aggregate.Counter  // likewise

	// mass bounds the size of a sum of INTs in any group. It is infinite for any other call that may fail.
	mass float64

	weights []int64 // by row: 0 for one that the call does not see
	scratch []int64
}

// sharedSet drops the duplicates in one column for several calls with DISTINCT.
type sharedSet struct {
	aggregate.Seen
	column int
	kind   types.Kind
	calls  []int // the place of each is that of its mark
	marks  []uint64
}

// BatchCalls returns empty state for calls whose rows leave in the given way. With merge, their
// arguments are partial results.
func (in Input) BatchCalls(calls []plan.BuiltIn, removal aggregate.Removal, merge bool) *BatchCalls {
	c := &BatchCalls{merge: merge}
	calls = slices.Clone(calls)
	for i, call := range calls {
		if call.Func.OnCopies != nil && removal == aggregate.Never && len(call.Args) == 1 && isOneWord(call.Args[0].Type.Kind) {
			calls[i].Func = call.Func.OnCopies
			c.share(in.Columns.Index(call.Args[0]), call.Args[0].Type.Kind, i)
		}
	}
	c.Calls = in.Calls(calls, removal)
	for _, call := range calls {
		input := callInput{args: in.Columns.Indexes(call.Args), filter: in.Columns.Index(call.Filter), safe: call.Func.Safe}
		if call.Func.Ordered {
			input.loadOrder = in.Loader(plan.Map(call.Order.Columns(), (*plan.Column).Ref)...)
		}
		if isSum := call.Func.Name == "sum" && call.Func.Result == types.Int; !isSum {
			input.mass = math.Inf(1)
		}
		c.inputs = append(c.inputs, input)
	}
	c.findBatchForms()
	return c
}

func (c *BatchCalls) findBatchForms() {
	aggregate.SideBySide(plan.Map(c.calls, func(call builtIn) aggregate.Accumulator { return call.Accumulator }))
	for i, call := range c.calls {
		if !c.merge {
			c.inputs[i].columnar, _ = call.Accumulator.(aggregate.Columnar)
		}
		c.inputs[i].counter, _ = call.Accumulator.(aggregate.Counter)
	}
}

// ResetAll empties all groups, and gives back their memory.
func (c *BatchCalls) ResetAll() {
	c.Calls.ResetAll()
	c.findBatchForms()
	for _, set := range c.sets {
		set.Seen = aggregate.Seen{}
	}
}

func isOneWord(kind types.Kind) bool {
	return kind.Layout() != types.AsString && kind != types.KindDecimal
}

func (c *BatchCalls) share(column int, kind types.Kind, call int) {
	const mostMarks = 64
	at := slices.IndexFunc(c.sets, func(set *sharedSet) bool { return set.column == column && len(set.calls) < mostMarks })
	if at < 0 {
		at, c.sets = len(c.sets), append(c.sets, &sharedSet{column: column, kind: kind})
	}
	c.sets[at].calls = append(c.sets[at].calls, call)
}

// Take starts on a batch, given the group of each row. All its rows must then be added, in order,
// before any of these groups is reset.
func (c *BatchCalls) Take(b *vector.Batch, groups []int32) {
	c.batch, c.groups = b, groups
	weights := b.Weights
	if len(weights) == 0 {
		for len(c.ones) < b.Len() {
			c.ones = append(c.ones, 1)
		}
		weights = c.ones[:b.Len()]
	}
	for i := range c.inputs {
		c.inputs[i].weigh(b, weights)
	}
	for _, set := range c.sets {
		c.keepFirsts(set)
	}
}

// CannotFail follows every Take, unless it is never called. It reports whether no result could fail at any row so far, as is
// plain while all that has been summed would fit one sum. It knows nothing of state that was restored.
func (c *BatchCalls) CannotFail() bool {
	for i := range c.inputs {
		in := &c.inputs[i]
		if in.safe {
			continue
		} else if math.IsInf(in.mass, 1) || in.columnar == nil {
			return false
		}
		var values, weights uint64 // have the highest bit of the largest
		for row, n := range c.batch.Columns[in.args[0]].Ints {
			values, weights = values|uint64(n^n>>63), weights|uint64(max(in.weights[row], -in.weights[row]))
		}
		if in.mass += (float64(values) + 1) * float64(weights) * float64(c.batch.Len()); in.mass >= 1<<62 {
			in.mass = math.Inf(1)
			return false
		}
	}
	return true
}

// weigh leaves out the rows that fail the filter, and those that the batch form of Add must not see.
func (in *callInput) weigh(b *vector.Batch, weights []int64) {
	in.weights, in.scratch = weights, resized(in.scratch, len(weights))
	if in.filter >= 0 {
		for i, passes := range b.Columns[in.filter].Ints {
			in.scratch[i] = weights[i] * passes
		}
		in.weights = in.scratch
	}
	if in.columnar != nil && len(in.args) > 0 && len(b.Columns[in.args[0]].Nulls) > 0 {
		for i, null := range b.Columns[in.args[0]].Nulls {
			in.scratch[i] = in.weights[i] * truth(!null)
		}
		in.weights = in.scratch
	}
}

func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// keepFirsts leaves each call of a set one copy of the values that are new to it.
func (c *BatchCalls) keepFirsts(set *sharedSet) {
	marks, values := resized(set.marks, len(c.groups)), &c.batch.Columns[set.column]
	clear(marks)
	for place, call := range set.calls {
		for i, weight := range c.inputs[call].weights {
			marks[i] |= uint64(truth(weight != 0)) << (place & 63)
		}
	}
	for i, null := range values.Nulls {
		if null {
			marks[i] = 0
		}
	}
	set.Mark(c.groups, values.Ints, marks)
	for place, call := range set.calls {
		in := &c.inputs[call]
		in.weights = in.scratch
		for i, mark := range marks {
			in.weights[i] = int64(mark >> (place & 63) & 1)
		}
	}
	set.marks = marks
}

// AddRange adds the rows in [start, end) of the batch to their groups, or removes them.
func (c *BatchCalls) AddRange(start, end int) {
	groups := c.groups[start:end]
	for i := range c.inputs {
		switch in := &c.inputs[i]; {
		case in.columnar != nil && len(in.args) == 0:
			in.columnar.AddAll(groups, nil, in.weights[start:end])
		case in.columnar != nil && len(c.batch.Columns[in.args[0]].Texts) == 0:
			in.columnar.AddAll(groups, c.batch.Columns[in.args[0]].Ints[start:end], in.weights[start:end])
		default:
			c.addByRows(&c.calls[i], in, start, end)
		}
	}
}

func (c *BatchCalls) addByRows(call *builtIn, in *callInput, start, end int) {
	for row := start; row < end; row++ {
		if in.weights[row] == 0 {
			continue
		}
		for a, column := range in.args {
			call.args[a] = c.batch.Columns[column].At(row)
		}
		switch {
		case c.merge:
			call.Accumulator.(aggregate.Splittable).Merge(c.groups[row], call.args[0], in.weights[row])
		case call.order != nil:
			in.loadOrder(c.batch, row)
			call.Add(c.groups[row], call.args, call.order.Bytes(), in.weights[row])
		default:
			call.Add(c.groups[row], call.args, nil, in.weights[row])
		}
	}
}

// Faults holds the failure, or nil, of each of some groups. It is itself nil if none has failed.
type Faults []*Fault

// At returns the failure of the i-th group.
func (f Faults) At(i int) *Fault {
	if f == nil {
		return nil
	}
	return f[i]
}

// ResultsInto appends the results of some groups to a column for each call. One that overflows is
// NULL there. Without columns, it only looks for failures.
func (c *BatchCalls) ResultsInto(columns []vector.Vector, groups []int32) (faults Faults) {
	for i := range c.inputs {
		switch in := &c.inputs[i]; {
		case columns == nil && in.safe:
			continue
		case columns != nil && in.counter != nil && len(columns[i].Nulls) == 0:
			columns[i].Ints = in.counter.AppendCounts(columns[i].Ints, groups)
			continue
		}
		for g, group := range groups {
			value, err := c.calls[i].Result(group)
			if err != nil {
				if faults == nil {
					faults = make(Faults, len(groups))
				}
				value, faults[g] = types.Null(), &Fault{Err: diag.At(c.calls[i].pos, err)}
			}
			if columns != nil {
				columns[i].Append(value)
			}
		}
	}
	return faults
}

// Reset empties a group.
func (c *BatchCalls) Reset(group int32) {
	c.Calls.Reset(group)
	for _, set := range c.sets {
		set.Reset(group)
	}
}

// Bytes returns the memory held.
func (c *BatchCalls) Bytes() int64 {
	total := c.Calls.Bytes()
	for _, set := range c.sets {
		total += set.Bytes()
	}
	return total
}
