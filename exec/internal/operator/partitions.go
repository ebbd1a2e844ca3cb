package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// partitions keeps a list of rows for each key.
type partitions struct {
	key        plan.Columns
	keyColumns []int
	keys       state.Index
	rows       state.Rows
	lists      []state.List
	sizes      []int64
	lookup     state.Lookup
	buffer     []byte
}

func newPartitions(input, keys plan.Columns) partitions {
	return partitions{key: keys, keyColumns: input.Indexes(keys)}
}

// begin starts on a batch.
func (p *partitions) begin(b *vector.Batch) { p.lookup.Begin(&p.keys, b, p.keyColumns) }

// add appends row i of the batch to its key's list.
func (p *partitions) add(b *vector.Batch, i int) (key, row int32, first bool) {
	key, first = p.keyOf(i)
	return key, p.push(key, b, i), first
}

func (p *partitions) keyOf(i int) (key int32, first bool) {
	key, first = p.lookup.Insert(i)
	if first {
		p.lists, p.sizes = state.Extend(p.lists, key), state.Extend(p.sizes, key)
	}
	return key, first
}

func (p *partitions) push(key int32, b *vector.Batch, i int) (row int32) {
	p.sizes[key]++
	p.buffer = state.AppendFrom(p.buffer[:0], b.Columns, i)
	return p.rows.Push(&p.lists[key], p.buffer)
}

// takeOldest removes a key's first row, and the key with its last one.
func (p *partitions) takeOldest(key int32) string {
	p.sizes[key]--
	if p.sizes[key] == 0 {
		p.keys.Delete(key)
	}
	return p.rows.Take(&p.lists[key], p.lists[key].First())
}

func (p *partitions) bytes() int64 {
	return p.keys.Bytes() + p.rows.Bytes() + state.SizeOf(p.lists) + state.SizeOf(p.sizes)
}

func (p *partitions) layout() layout {
	return layout{parts: []keyedPart{{name: "rows"}}, keys: []plan.Columns{p.key}, indexes: []*state.Index{&p.keys}}
}

func (p *partitions) dropKeys() { *p = partitions{key: p.key, keyColumns: p.keyColumns} }

// listRows gives a key's rows, oldest first, each with the number that stands for its time.
func (p *partitions) listRows(key int32, add func(flow.Change), time func(first bool) int64) {
	for row := p.lists[key].First(); row >= 0; row = p.rows.Next(row) {
		add(timedRow(time(row == p.lists[key].First()), p.rows.Get(row)))
	}
}

func (p *partitions) saveRows(to stateScope, time func(key int32) int64) {
	to.saveChanges("rows", func(add func(flow.Change)) {
		for key := range to.Keys(&p.keys) {
			p.listRows(key, add, func(bool) int64 { return time(key) })
		}
	})
}

func (p *partitions) addSaved(b *vector.Batch) (key, row int32, first bool) {
	p.begin(b)
	return p.add(b, 0)
}

func timeless(int32) int64 { return 0 }
