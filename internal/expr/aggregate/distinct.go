package aggregate

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// dropDuplicates makes f see each value of its first argument once.
func (f *Function) dropDuplicates() {
	create := f.create
	if !f.Ordered {
		f.OnCopies = new(*f)
	}
	f.Partial, f.opaque = types.Unknown, false
	f.create = func(removal Removal) Accumulator {
		if f.Ordered {
			return newOrderedDistinct(create(Anyhow), f.Params, removal)
		}
		if removal == InOrder {
			removal = Anyhow // A value leaves with its last copy, so values do not leave in order.
		}
		return &distinct{Accumulator: create(removal), kind: f.Params[0].Kind}
	}
}

// distinct passes on the first copy of a value to come, and the last to leave.
type distinct struct {
	Accumulator
	kind types.Kind
	seen valueBags
}

func (a *distinct) Add(group int32, args []types.Value, _ []byte, weight int64) {
	if args[0].Null {
		return
	}
	if _, change := a.seen.add(group, args[0], weight); change != 0 {
		a.Accumulator.Add(group, args, nil, change)
	}
}

func (a *distinct) Reset(group int32) {
	a.seen.reset(group)
	a.Accumulator.Reset(group)
}

func (a *distinct) Bytes() int64 { return a.seen.bytes() + a.Accumulator.Bytes() }

// orderedDistinct passes on the earliest row of each value, and swaps it when another becomes so.
type orderedDistinct struct {
	Accumulator
	kinds    []types.Kind
	seen     valueBags
	earliest leaders // each member of seen is a group here, whose entries are its rows
	buf      []byte
	args     []types.Value
}

func newOrderedDistinct(inner Accumulator, params []types.Type, removal Removal) *orderedDistinct {
	a := &orderedDistinct{Accumulator: inner, earliest: newLeaders(removal, false), args: make([]types.Value, len(params))}
	for _, param := range params {
		a.kinds = append(a.kinds, param.Kind)
	}
	return a
}

func (a *orderedDistinct) Add(group int32, args []types.Value, order []byte, weight int64) {
	id, _ := a.seen.add(group, args[0], weight)
	before := a.earliest.leader(id)
	a.buf = state.Seal(state.AppendRow(append(a.buf[:0], order...), a.kinds, args), len(order))
	a.earliest.add(id, a.buf, weight)
	if after := a.earliest.leader(id); after != before {
		a.pass(group, before, -1)
		a.pass(group, after, 1)
	}
}

func (a *orderedDistinct) pass(group int32, entry string, weight int64) {
	if entry == "" {
		return
	}
	order, row := state.Unseal(entry)
	state.DecodeRow(row, a.kinds, a.args)
	a.buf = append(a.buf[:0], order...)
	a.Accumulator.Add(group, a.args, a.buf, weight)
}

func (a *orderedDistinct) Reset(group int32) {
	for id := range a.seen.all(group) {
		a.earliest.Reset(id)
	}
	a.seen.reset(group)
	a.Accumulator.Reset(group)
}

func (a *orderedDistinct) Bytes() int64 {
	return a.seen.bytes() + a.earliest.Bytes() + a.Accumulator.Bytes()
}
