package eval

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Key encodes the values of some slots, so that they can be hashed or sorted.
type Key struct {
	slots      Slots
	kinds      []types.Kind
	directions []state.Direction
	plain      []bool // the value is an ascending integer
	buffer     []byte
}

// Key returns the key of some columns. It can be decoded.
func (s *Scope) Key(columns plan.Columns) *Key { return s.SortKey(plan.Ascending(columns)) }

// SortKey returns a key whose bytes sort in the given order.
func (s *Scope) SortKey(order plan.Order) *Key {
	k := &Key{}
	for _, key := range order {
		k.slots, k.kinds = append(k.slots, s.Slot(key.Column)), append(k.kinds, key.Column.Type.Kind)
		k.directions, k.plain = append(k.directions, key.Direction), append(k.plain, !key.Descending && key.Column.Type.Kind.SortsAsInt())
	}
	return k
}

// Len returns the number of values.
func (k *Key) Len() int { return len(k.slots) }

// Append appends the current values to buf.
func (k *Key) Append(buf []byte) []byte {
	for i, slot := range k.slots {
		if k.plain[i] && !slot.Null {
			buf = state.AppendInt(buf, slot.N)
		} else {
			buf = k.directions[i].Append(buf, k.kinds[i], *slot)
		}
	}
	return buf
}

// Bytes returns the current values, until the next call.
func (k *Key) Bytes() []byte {
	k.buffer = k.Append(k.buffer[:0])
	return k.buffer
}

// Packed is Bytes for values that need not sort.
func (k *Key) Packed() []byte {
	buf := k.buffer[:0]
	for i, slot := range k.slots {
		if k.plain[i] && !slot.Null {
			buf = state.AppendInt(buf, slot.N)
		} else {
			buf = state.PackValue(buf, k.kinds[i], *slot)
		}
	}
	k.buffer = buf
	return buf
}

// Decode fills the slots from the start of encoded, and returns the rest.
func (k *Key) Decode(encoded string) string {
	for i, slot := range k.slots {
		if k.plain[i] && !state.StartsNull(encoded) {
			slot.N, encoded = state.DecodeInt(encoded)
			slot.Null = false
		} else {
			*slot, encoded = state.DecodeValue(encoded, k.kinds[i])
		}
	}
	return encoded
}

// Calls is the state of some built-in aggregates, for any number of groups.
type Calls struct {
	calls []builtIn
}

type builtIn struct {
	aggregate.Accumulator
	renew  func() aggregate.Accumulator
	pos    diag.Pos
	slots  Slots
	args   []types.Value
	filter *types.Value
	order  *Key
}

// Calls returns empty state for calls whose rows leave in the given way.
func (s *Scope) Calls(calls []plan.BuiltIn, removal aggregate.Removal) *Calls {
	return &Calls{plan.Map(calls, func(call plan.BuiltIn) builtIn {
		renew := func() aggregate.Accumulator { return call.Func.New(removal) }
		b := builtIn{Accumulator: renew(), renew: renew, pos: call.Pos, slots: s.Slots(call.Args), args: make([]types.Value, len(call.Args))}
		if call.Filter != nil {
			b.filter = s.Slot(call.Filter)
		}
		if call.Func.Ordered {
			b.order = s.SortKey(call.Order)
		}
		return b
	})}
}

// ResetAll empties all groups, and gives back their memory.
func (c *Calls) ResetAll() {
	for i := range c.calls {
		c.calls[i].Accumulator = c.calls[i].renew()
	}
}

// Add adds weight copies of the row in the slots to a group, or removes them.
func (c *Calls) Add(group int32, weight int64) {
	for i := range c.calls {
		call := &c.calls[i]
		if call.filter != nil && !call.filter.IsTrue() {
			continue
		}
		for a, slot := range call.slots {
			call.args[a] = *slot
		}
		var order []byte
		if call.order != nil {
			order = call.order.Bytes()
		}
		call.Add(group, call.args, order, weight)
	}
}

// AppendPartials appends a group's partial results to row.
func (c *Calls) AppendPartials(row []types.Value, group int32) []types.Value {
	for i := range c.calls {
		row = append(row, c.calls[i].Accumulator.(aggregate.Splittable).Partial(group))
	}
	return row
}

// AppendResults appends a group's results to row. One that overflows is a Fault, and NULL in row.
func (c *Calls) AppendResults(row []types.Value, group int32) (_ []types.Value, fault *Fault) {
	for i := range c.calls {
		value, err := c.calls[i].Result(group)
		if err != nil {
			value, fault = types.Null(), &Fault{Err: diag.At(c.calls[i].pos, err)}
		}
		row = append(row, value)
	}
	return row, fault
}

// MustAppendResults is AppendResults that panics with the Fault.
func (c *Calls) MustAppendResults(row []types.Value, group int32) []types.Value {
	row, fault := c.AppendResults(row, group)
	if fault != nil {
		panic(fault)
	}
	return row
}

// Reset empties a group.
func (c *Calls) Reset(group int32) {
	for i := range c.calls {
		c.calls[i].Reset(group)
	}
}

// Bytes returns the memory held.
func (c *Calls) Bytes() (total int64) {
	for i := range c.calls {
		total += c.calls[i].Bytes()
	}
	return total
}
