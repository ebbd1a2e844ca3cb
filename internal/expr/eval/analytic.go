package eval

import (
	"bytes"
	"cmp"
	"iter"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Analytic computes window functions for any number of partitions, which need no creating. A partition's rows are
// appended in order, and are answered in that order. Both edges of a frame only move forward, so each row enters and
// leaves it once, and a row is dropped when no frame can reach it.
type Analytic struct {
	row, order *Key // in the caller's scope
	framed     *Key // the start of a row, in a scope of its own: the first sort key, and what aggregates read
	key, place *types.Value
	calls      []analyticCall

	heap       state.Heap // of rows, each sealed after its sort key, and of values
	partitions []partition
	buffer     []byte
}

type analyticCall struct {
	plan.AnalyticCall
	args       Slots
	result     *types.Value
	aggregate  *Calls
	start, end func(value, from types.Value) int // of a RANGE
	frames     []frame                           // by partition
}

// partition has the rows from the place first on. Places count from 0.
type partition struct {
	rows        []kept // each with the number of its group of peers
	first, next int64
}

type kept struct {
	number int64
	id     int32
}

// frame is what one call has of a partition.
type frame struct {
	start, end int64  // of the last row that was answered; the end is not included
	values     []kept // those that the call may yet pick, each with its place
	result     types.Value
	isCurrent  bool // the result is that of these edges
}

func (p *partition) count() int64        { return p.first + int64(len(p.rows)) }
func (p *partition) at(place int64) kept { return p.rows[place-p.first] }

// Analytic returns empty state for calls on rows that have the given columns, and are sorted in the given order.
func (s *Scope) Analytic(calls []plan.AnalyticCall, order plan.Order, columns plan.Columns) *Analytic {
	own, place := NewScope(), &plan.Column{Type: types.Int}
	a, framed := &Analytic{order: s.SortKey(order), place: own.Slot(place)}, order[:min(1, len(order))].Columns()
	for _, call := range calls {
		c := analyticCall{AnalyticCall: call, args: s.Slots(call.Args), result: s.Slot(call.Result)}
		if call.BuiltIn != nil {
			builtIn := *call.BuiltIn
			framed, builtIn.Order = framed.With(builtIn.Reads()...), slices.Concat(builtIn.Order, plan.Ascending(plan.Columns{place}))
			c.aggregate = own.Calls([]plan.BuiltIn{builtIn}, call.Removal())
		}
		if call.Span.Unit == ast.ByRange {
			a.key, c.start, c.end = own.Slot(order[0].Column), Edge(order[0], call.Span.Start), Edge(order[0], call.Span.End)
		}
		a.calls = append(a.calls, c)
	}
	a.framed, a.row = own.Key(framed), s.Key(framed.With(columns...))
	return a
}

// Append adds the row in the slots to a partition.
func (a *Analytic) Append(id int32) {
	a.partitions = state.Extend(a.partitions, id)
	p, group := &a.partitions[id], int64(0)
	a.buffer = a.order.Append(a.buffer[:0])
	if len(p.rows) > 0 {
		last := p.at(p.count() - 1)
		key, _ := state.Unseal(a.heap.Get(last.id))
		if group = last.number; !bytes.Equal(types.Bytes(key), a.buffer) {
			group++
		}
	}
	keySize, place := len(a.buffer), p.count()
	a.buffer = state.Seal(a.row.Append(a.buffer), keySize)
	p.rows = append(p.rows, kept{group, a.heap.Put(a.buffer)})
	for i := range a.calls {
		c := &a.calls[i]
		c.frames = state.Extend(c.frames, id)
		f := &c.frames[id]
		isSettled := c.Function == plan.NthValue && c.Span.Start == plan.MinTime && int64(len(f.values)) >= c.N
		if len(c.args) > 0 && !isSettled && (!c.IgnoreNulls || !c.args[0].Null) {
			a.buffer = state.AppendValue(a.buffer[:0], c.Result.Type.Kind, *c.args[0])
			f.values = append(f.values, kept{place, a.heap.Put(a.buffer)})
		}
	}
}

func (a *Analytic) rowAt(p *partition, place int64) string {
	_, row := state.Unseal(a.heap.Get(p.at(place).id))
	return row
}

// Peek puts a partition's first row that has no answer in the slots, and reports whether there is one.
func (a *Analytic) Peek(id int32) bool {
	if int(id) >= len(a.partitions) || a.partitions[id].next == a.partitions[id].count() {
		return false
	}
	a.row.Decode(a.rowAt(&a.partitions[id], a.partitions[id].next))
	return true
}

// HasRowsAhead reports whether that row is followed by as many as lead and the frames by ROWS ask for.
func (a *Analytic) HasRowsAhead(id int32) bool {
	p := &a.partitions[id]
	for i := range a.calls {
		c := &a.calls[i]
		if values := c.frames[id].values; c.Function == plan.Lead && int64(len(values)-before(values, p.next+1)) < c.N ||
			c.Span.Unit == ast.ByRows && c.Span.End >= p.count()-p.next {
			return false
		}
	}
	return true
}

// before counts the values that lie before a place.
func before(values []kept, place int64) int {
	count, _ := slices.BinarySearchFunc(values, place, func(v kept, place int64) int { return cmp.Compare(v.number, place) })
	return count
}

// Answer follows Peek. It sets the results for that row, as if the partition had no more rows than it has now, and
// moves on. It does so even if a result fails.
func (a *Analytic) Answer(id int32) (fault *Fault) {
	p := &a.partitions[id]
	needed := min(p.next+1, p.count()-1) // The last row tells whether the next is its peer.
	for i := range a.calls {
		c := &a.calls[i]
		f := &c.frames[id]
		start, end := a.edges(p, c, f)
		if c.aggregate != nil {
			fault = cmp.Or(fault, a.slide(id, c, start, end))
		}
		f.start, f.end = start, end
		if *c.result, needed = a.result(p, c, f), min(needed, end); c.Span.Start != plan.MinTime {
			needed = min(needed, start)
		}
	}
	p.rows, p.first, p.next = a.drop(p.rows, int(needed-p.first)), needed, p.next+1
	return fault
}

// edges returns the frame of a partition's next row.
func (a *Analytic) edges(p *partition, c *analyticCall, f *frame) (start, end int64) {
	count := p.count()
	if c.Span.Unit == ast.ByRows {
		start = min(max(plan.Later(p.next, c.Span.Start), 0), count)
		return start, max(min(plan.Later(p.next, c.Span.End), count-1)+1, start)
	}
	if start = f.start; c.Span.Start != plan.MinTime {
		for start < count && a.side(p, start, c.Span.Start, c.start) < 0 {
			start++
		}
	}
	if c.Span.End == plan.Forever {
		return start, count
	}
	for end = max(f.end, start); end < count && a.side(p, end, c.Span.End, c.end) <= 0; {
		end++
	}
	return start, end
}

// side tells whether the row at a place is before, at or after one edge of the next row's frame. With no function
// for that edge, the distance counts groups. NULL is near only to NULL.
func (a *Analytic) side(p *partition, place, distance int64, edge func(value, from types.Value) int) int {
	groups := p.at(place).number - p.at(p.next).number
	if edge == nil {
		return cmp.Compare(groups, distance)
	}
	a.framed.Decode(a.rowAt(p, p.next))
	from := *a.key
	if a.framed.Decode(a.rowAt(p, place)); from.Null || a.key.Null {
		return cmp.Compare(groups, 0)
	}
	return edge(*a.key, from)
}

// slide brings an aggregate to new edges. Rows that share a frame share its result.
func (a *Analytic) slide(id int32, c *analyticCall, start, end int64) (fault *Fault) {
	p, f := &a.partitions[id], &c.frames[id]
	if f.isCurrent && start == f.start && end == f.end {
		return nil
	}
	add := func(from, to, weight int64) {
		for a.place.N = from; a.place.N < to; a.place.N++ {
			a.framed.Decode(a.rowAt(p, a.place.N))
			c.aggregate.Add(id, weight)
		}
	}
	add(f.end, end, 1)
	add(f.start, start, -1)
	var room [1]types.Value
	results, fault := c.aggregate.AppendResults(room[:0], id)
	f.result, f.isCurrent = results[0], fault == nil
	return fault
}

func (a *Analytic) result(p *partition, c *analyticCall, f *frame) types.Value {
	switch count := p.count(); c.Function {
	case plan.Aggregated:
		return f.result
	case plan.PercentRank:
		return types.FromFloat(float64(f.start) / float64(max(count-1, 1)))
	case plan.CumeDist:
		return types.FromFloat(float64(f.end) / float64(count))
	case plan.Ntile: // The first tiles have a row more than the others.
		size, larger := count/c.N, count%c.N
		if p.next < larger*(size+1) {
			return types.Value{N: p.next/(size+1) + 1}
		}
		return types.Value{N: (p.next-larger)/size + 1}
	case plan.NthValue:
		f.values = a.drop(f.values, before(f.values, f.start))
		if int64(before(f.values, f.end)) < c.N {
			return types.Null()
		}
		return a.value(c, f.values[c.N-1])
	case plan.Lead:
		if f.values = a.drop(f.values, before(f.values, p.next+1)); int64(len(f.values)) >= c.N {
			return a.value(c, f.values[c.N-1])
		}
	case plan.Lag:
		if spare := int64(before(f.values, p.next)) - c.N; spare >= 0 {
			f.values = a.drop(f.values, int(spare))
			return a.value(c, f.values[0])
		}
	}
	return *c.args[1]
}

func (a *Analytic) value(c *analyticCall, v kept) types.Value {
	value, _ := state.DecodeValue(a.heap.Get(v.id), c.Result.Type.Kind)
	return value
}

// drop frees the first few of a list, and returns the rest.
func (a *Analytic) drop(list []kept, count int) []kept {
	for _, k := range list[:count] {
		a.heap.Free(k.id)
	}
	return list[count:]
}

// Reset empties a partition.
func (a *Analytic) Reset(id int32) {
	if int(id) >= len(a.partitions) {
		return
	}
	a.drop(a.partitions[id].rows, len(a.partitions[id].rows))
	a.partitions[id] = partition{}
	for i := range a.calls {
		c := &a.calls[i]
		a.drop(c.frames[id].values, len(c.frames[id].values))
		if c.frames[id] = (frame{}); c.aggregate != nil {
			c.aggregate.Reset(id)
		}
	}
}

// Bytes returns the memory held.
func (a *Analytic) Bytes() int64 {
	const keptBytes = 32 // with the room that a list grows into
	total := a.heap.Bytes() + keptBytes*int64(a.heap.Len()) + state.SizeOf(a.partitions)
	for i := range a.calls {
		if total += state.SizeOf(a.calls[i].frames); a.calls[i].aggregate != nil {
			total += a.calls[i].aggregate.Bytes()
		}
	}
	return total
}

// Rows puts each row that a partition keeps in the slots.
func (a *Analytic) Rows(id int32) iter.Seq[int64] {
	return func(yield func(place int64) bool) {
		for p, place := &a.partitions[id], a.partitions[id].first; place < p.count(); place++ {
			if a.row.Decode(a.rowAt(p, place)); !yield(place) {
				return
			}
		}
	}
}

// Save adds to the current row what a partition has beside its Rows.
func (a *Analytic) Save(id int32, w *checkpoint.Writer) {
	w.Int(a.partitions[id].first).Int(a.partitions[id].next)
	for i := range a.calls {
		f := &a.calls[i].frames[id]
		w.Int(f.start).Int(f.end).Int(int64(len(f.values)))
		for _, v := range f.values {
			w.Int(v.number).Encoded(a.heap.Get(v.id))
		}
	}
	for i := range a.calls {
		if a.calls[i].aggregate != nil {
			a.calls[i].aggregate.Save(id, w)
		}
	}
}

// Restore reads what Save wrote, into a partition whose rows have been appended again.
func (a *Analytic) Restore(id int32, r *checkpoint.Reader) {
	a.partitions[id].first, a.partitions[id].next = r.Int(), r.Int()
	for i := range a.calls {
		f := &a.calls[i].frames[id]
		f.start, f.end, f.values = r.Int(), r.Int(), a.drop(f.values, len(f.values))
		for range r.Int() {
			f.values = append(f.values, kept{r.Int(), a.heap.Put(types.Bytes(r.Encoded(1)))})
		}
	}
	for i := range a.calls {
		if a.calls[i].aggregate != nil {
			a.calls[i].aggregate.Restore(id, r)
		}
	}
}
