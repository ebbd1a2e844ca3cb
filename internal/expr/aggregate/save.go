package aggregate

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// What is written here is read by every later release. docs/checkpoint-aggregates.md describes it.
// The forms of one aggregate all write alike, so that a release may choose another.

// Saves reports whether an accumulator from f.New(removal) can be saved. Only that of a Custom
// aggregate cannot, if it keeps no rows and does not marshal itself.
func (f *Function) Saves(removal Removal) bool {
	return !f.opaque || f.replays(removal == Never)
}

// A bag is written as items that each start with their copies, and then a 0.
func endBag(w *checkpoint.Writer) { w.Int(0) }

// readBag calls item to read what follows the copies of each item.
func readBag(r *checkpoint.Reader, item func(copies int64)) {
	for copies := r.Int(); copies != 0; copies = r.Int() {
		item(copies)
	}
}

// entryBags is bags of byte strings. Adding the entries that each visits, in turn, makes a bag again.
type entryBags interface {
	add(group int32, entry []byte, weight int64)
	each(group int32, visit func(entry string, copies int64))
}

func (s *soleLeaders) each(group int32, visit func(string, int64)) {
	if entry := s.leader(group); entry != "" {
		visit(entry, 1)
	}
}

func (q *queuedLeaders) each(group int32, visit func(string, int64)) {
	for id := q.groups.get(group).First(); id >= 0; id = q.entries.Next(id) {
		visit(q.entries.Get(id), q.copies[id])
	}
}

func (s *sortedBags) each(group int32, visit func(string, int64)) {
	s.forest.Ascend(s.groups.get(group), "", func(entry string, copies int64) bool {
		visit(entry, copies)
		return true
	})
}

// saveValues writes a bag whose entries are each one encoded value.
func saveValues(bags entryBags, group int32, w *checkpoint.Writer) {
	bags.each(group, func(entry string, copies int64) { w.Int(copies).Encoded(entry) })
	endBag(w)
}

func restoreValues(bags entryBags, group int32, r *checkpoint.Reader) {
	readBag(r, func(copies int64) { bags.add(group, types.Bytes(r.Encoded(1)), copies) })
}

// saveOrdered writes a bag whose entries are each an order, sealed with some encoded values.
func saveOrdered(bags entryBags, group int32, w *checkpoint.Writer) {
	bags.each(group, func(entry string, copies int64) {
		order, values := state.Unseal(entry)
		w.Int(copies).Text(order).Encoded(values)
	})
	endBag(w)
}

func restoreOrdered(bags entryBags, group int32, width int, r *checkpoint.Reader) {
	var entry []byte
	readBag(r, func(copies int64) {
		order := r.Text()
		entry = state.Seal(append(append(entry[:0], order...), r.Encoded(width)...), len(order))
		bags.add(group, entry, copies)
	})
}

func (b *valueBags) save(group int32, kind types.Kind, w *checkpoint.Writer) {
	for id := range b.all(group) {
		w.Int(b.members[id].copies).Value(kind, b.value(id))
	}
	endBag(w)
}

// save writes e as an integer, and the power of two that multiplies it.
func (a *adder) save(e exact, w *checkpoint.Writer) {
	if e.spill == 0 && e.digits.isInt64() {
		w.Int(int64(e.digits.low)).Int(int64(e.exponent))
		return
	}
	exponent := trim(&a.sum, a.load(&a.sum, e))
	w.Value(types.KindDecimal, types.FromBig(&a.sum)).Int(int64(exponent))
}

func (a *adder) restore(r *checkpoint.Reader) (e exact) {
	if digits, exponent := r.Value(types.KindDecimal), int32(r.Int()); digits.S == "" {
		a.add(&e, product(digits.N, 1), exponent)
	} else {
		a.addBig(&e, digits.Big(), exponent, 1)
	}
	return e
}

func (a *count) Save(group int32, w *checkpoint.Writer) { w.Int(a.Partial(group).N) }

func (a *count) Restore(group int32, r *checkpoint.Reader) { a.Add(group, nil, nil, r.Int()) }

func (a *logic) Save(group int32, w *checkpoint.Writer) {
	g := a.groups.get(group)
	w.Int(g.rows).Int(g.decisive)
}

func (a *logic) Restore(group int32, r *checkpoint.Reader) {
	*a.groups.at(group) = tally{rows: r.Int(), decisive: r.Int()}
}

func (a *integerTotals) Save(group int32, w *checkpoint.Writer) {
	sum, count := a.total(group)
	w.Int(count).Value(types.KindDecimal, sum)
}

func (a *integerTotals) Restore(group int32, r *checkpoint.Reader) {
	count := r.Int()
	a.add(group, r.Value(types.KindDecimal), count, 1)
}

func (a *doubleSum) Save(group int32, w *checkpoint.Writer) {
	g := a.groups.get(group)
	a.adder.save(g.finite, w.Int(g.count).Int(g.above).Int(g.below))
}

func (a *doubleSum) Restore(group int32, r *checkpoint.Reader) {
	*a.groups.at(group) = doubleTotal{count: r.Int(), above: r.Int(), below: r.Int(), finite: a.adder.restore(r)}
}

func (a *variance) Save(group int32, w *checkpoint.Writer) {
	g := a.groups.get(group)
	w.Int(g.count).Int(g.notFinite)
	a.adder.save(g.sum, w)
	a.adder.save(g.squares, w)
}

func (a *variance) Restore(group int32, r *checkpoint.Reader) {
	*a.groups.at(group) = moments{count: r.Int(), notFinite: r.Int(), sum: a.adder.restore(r), squares: a.adder.restore(r)}
}

func (a *extreme) Save(group int32, w *checkpoint.Writer)    { saveValues(a.leaders, group, w) }
func (a *extreme) Restore(group int32, r *checkpoint.Reader) { restoreValues(a.leaders, group, r) }

// kind returns one that is encoded as the values are.
func (o wordOrder) kind() types.Kind {
	if o.double {
		return types.KindDouble
	}
	return types.KindInt
}

func (a *soleExtreme) Save(group int32, w *checkpoint.Writer) {
	if value := a.Partial(group); !value.Null {
		w.Int(1).Value(a.order.kind(), value)
	}
	endBag(w)
}

func (a *soleExtreme) Restore(group int32, r *checkpoint.Reader) {
	readBag(r, func(copies int64) { a.Merge(group, r.Value(a.order.kind()), copies) })
}

func (a *queuedExtreme) Save(group int32, w *checkpoint.Writer) {
	for id := a.groups.get(group).First(); id >= 0; id = a.links.Next(id) {
		w.Int(a.runs[id].copies).Value(a.order.kind(), a.order.value(a.runs[id].key))
	}
	endBag(w)
}

func (a *queuedExtreme) Restore(group int32, r *checkpoint.Reader) {
	readBag(r, func(copies int64) { a.Merge(group, r.Value(a.order.kind()), copies) })
}

func (a *quantile) Save(group int32, w *checkpoint.Writer)    { saveValues(a, group, w) }
func (a *quantile) Restore(group int32, r *checkpoint.Reader) { restoreValues(a, group, r) }

func (a *pick) Save(group int32, w *checkpoint.Writer)    { saveOrdered(a.leaders, group, w) }
func (a *pick) Restore(group int32, r *checkpoint.Reader) { restoreOrdered(a.leaders, group, 1, r) }

func (a *stringAgg) Save(group int32, w *checkpoint.Writer) {
	a.each(group, func(entry string, copies int64) {
		order, payload := state.Unseal(entry)
		separator, text := state.DecodeValue(payload, types.KindText)
		w.Int(copies).Text(order).Text(text).Text(separator.S)
	})
	endBag(w)
}

func (a *stringAgg) Restore(group int32, r *checkpoint.Reader) {
	readBag(r, func(copies int64) {
		order := r.Text()
		a.Add(group, []types.Value{{S: r.Text()}, {S: r.Text()}}, types.Bytes(order), copies)
	})
}

func (a *approxCount) Save(group int32, w *checkpoint.Writer) {
	a.hashes.save(group, types.KindInt, w)
	var ranks []byte
	if id := a.groups.get(group).sketch; id != 0 && !a.removes {
		ranks = a.sketches[id-1].ranks[:]
	}
	w.Text(types.View(ranks))
}

func (a *approxCount) Restore(group int32, r *checkpoint.Reader) {
	a.groups.at(group)
	readBag(r, func(copies int64) { a.addHash(group, uint64(r.Int()), copies) })
	if ranks := r.Text(); ranks != "" {
		a.startSketch(group)
		for register := range uint16(registers) {
			a.update(group, cell{register, ranks[register]}, 1)
		}
	}
}

func (a *distinct) Save(group int32, w *checkpoint.Writer) { a.seen.save(group, a.kind, w) }

func (a *distinct) Restore(group int32, r *checkpoint.Reader) {
	// The only further argument that there may be is a constant, which Add does not read.
	args := make([]types.Value, 1)
	readBag(r, func(copies int64) {
		args[0] = r.Value(a.kind)
		a.Add(group, args, nil, copies)
	})
}

// Save writes the values of a group that have a mark, as a call with DISTINCT would.
func (s *Seen) Save(group int32, mark uint64, kind types.Kind, w *checkpoint.Writer) {
	for _, slot := range s.groups.get(group).slots {
		if slot.marks&mark != 0 {
			w.Int(1).Value(kind, types.Value{N: slot.value})
		}
	}
	endBag(w)
}

// Restore puts the mark back on those values, and adds them to the call's accumulator.
func (s *Seen) Restore(group int32, mark uint64, kind types.Kind, r *checkpoint.Reader, call Accumulator) {
	args := make([]types.Value, 1)
	readBag(r, func(int64) {
		args[0] = r.Value(kind)
		s.Mark([]int32{group}, []int64{args[0].N}, []uint64{mark})
		call.Add(group, args, nil, 1)
	})
}

func (a *orderedDistinct) Save(group int32, w *checkpoint.Writer) {
	for id := range a.seen.all(group) {
		saveOrdered(a.earliest, id, w.Int(a.seen.members[id].copies).Value(a.kinds[0], a.seen.value(id)))
	}
	endBag(w)
}

func (a *orderedDistinct) Restore(group int32, r *checkpoint.Reader) {
	readBag(r, func(copies int64) {
		id, _ := a.seen.add(group, r.Value(a.kinds[0]), copies)
		restoreOrdered(a.earliest, id, len(a.kinds), r)
		a.pass(group, a.earliest.leader(id), 1)
	})
}

func (a *folds) Save(group int32, w *checkpoint.Writer) {
	g := a.groups.get(group)
	if w.Int(g.refused); g.refused != 0 {
		w.Text(diag.At(diag.Pos{}, g.refusal).Cause)
	}
	switch w.Int(g.rows).Bool(a.keepsRows); {
	case a.keepsRows:
		saveOrdered(&a.rows, group, w)
	case g.rows > 0:
		w.Text(types.View(g.fold.Marshal()))
	}
}

// Restore leaves rows that are kept for the next Result to fold.
func (a *folds) Restore(group int32, r *checkpoint.Reader) {
	g := a.groups.at(group)
	if g.refused = r.Int(); g.refused != 0 {
		g.refusal = errorf("%s", r.Text())
	}
	switch g.rows = r.Int(); {
	case r.Bool() != a.keepsRows:
		panic("the Go aggregate " + a.Name + " has gained or lost its method Remove")
	case a.keepsRows:
		restoreOrdered(&a.rows, group, len(a.kinds), r)
	case g.rows > 0:
		a.start(g)
		g.fold.Unmarshal([]byte(r.Text()))
	}
}
