package uda

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// frame is one call with OVER, for all partitions.
//
// A row enters in two steps, so that a failed row can be taken back: try does all that may fail, and
// commit does the rest.
type frame struct {
	plan.OverCall
	results
	keepsRows bool // false if no row ever leaves, and none is needed again
	tooOld    func(arrived, now int64) bool

	key        *eval.Key
	keyPlaces  []int // among the input's columns
	keys       state.Index
	partitions []partition
	byAge      state.List // the partitions, least recently used first
	ages       state.Links

	// An entry is a row's time, its handle in inwindow, and then its part of row.
	entries state.Rows
	inputs  eval.Slots
	row     []types.Value // the call's inputs and the row's number, as slots of a scope of their own
	rowKey  *eval.Key
	buffer  []byte

	function frameFunction
	entering // the row between try and commit
}

type partition struct {
	rows             state.List
	size, seen, time int64
	instance         int32
}

type entering struct {
	partition, entry int32 // the first is -1 if no row is entering
	first            bool
	time, leaving    int64
}

// frameFunction is what a frame computes. The current row, or the one leaving, is in the frame's row.
type frameFunction interface {
	// try is given the row that enters. It returns the row's handle in inwindow, if any.
	try(f *frame, p *partition) types.Value
	// count is given each row that has entered or left.
	count(f *frame, weight int64)
	// answer sets the frame's results.
	answer(f *frame, id int32)
	free(f *frame, id int32)
	// save adds what it keeps for a partition to the current row, and restore reads that.
	save(f *frame, id int32, w *checkpoint.Writer)
	restore(f *frame, id int32, r *checkpoint.Reader)
}

func (c *compiler) frame(call plan.OverCall) *frame {
	f := &frame{OverCall: call, key: c.scope.Key(call.Partition), results: results{slots: c.scope.Slots(call.Results)}}
	f.partition, f.keepsRows = -1, call.Rows != plan.Forever || call.Range != plan.Forever
	f.tooOld = func(arrived, now int64) bool {
		return call.Range != plan.Forever && plan.Later(arrived, call.Range) <= now
	}
	number, inputs, own := &plan.Column{Type: types.Int}, plan.Columns{}.With(call.Args...), eval.NewScope()
	if call.BuiltIn != nil {
		inputs = call.BuiltIn.Reads()
	}
	f.inputs, f.row, f.rowKey = c.scope.Slots(inputs), own.Row(inputs.With(number)), own.Key(inputs.With(number))
	switch {
	case call.BuiltIn != nil:
		builtIn, removal := *call.BuiltIn, aggregate.Never
		builtIn.Order = slices.Concat(builtIn.Order, plan.Ascending(plan.Columns{number}))
		if f.keepsRows {
			removal = aggregate.InOrder
		}
		f.function = &builtInFrame{Calls: own.Calls([]plan.BuiltIn{builtIn}, removal)}
	case call.Routine == nil:
		f.function, f.keepsRows, f.Rows, f.Peers = lagFrame{own.Slots(call.Args), c.scope.Slot(call.Args[1])}, true, min(call.Rows, call.Lag), false
	case call.Routine.Incremental() || !f.keepsRows && onlyReportsAtEnd(call.Routine):
		f.function = &incrementalFrame{
			routine: c.routine(call.Routine), args: own.Slots(call.Args), ofPeers: map[int32][]types.Value{}, spoiled: map[frameRow]bool{},
		}
	default:
		f.function, f.keepsRows = &rerunFrame{run: c.freshRun(call.Routine), args: own.Slots(call.Args)}, true
	}
	return f
}

// load puts an entry's values in the frame's row.
func (f *frame) load(entry int32) (handle types.Value) {
	_, rest := state.DecodeInt(f.entries.Get(entry))
	handle, rest = state.DecodeValue(rest, types.KindInt)
	f.rowKey.Decode(rest)
	return handle
}

func (f *frame) loadCurrent(p *partition) {
	f.inputs.AppendTo(f.row[:0])
	f.row[len(f.row)-1].N = p.seen
}

func (f *frame) try(time int64) {
	id, first := f.keys.Insert(f.key.Bytes())
	if first {
		f.partitions = state.Extend(f.partitions, id)
		f.partitions[id] = partition{instance: -1}
		f.ages.Append(&f.byAge, id)
	}
	p := &f.partitions[id]
	f.entering = entering{partition: id, entry: -1, first: first, time: time}
	for entry := p.rows.First(); entry >= 0; entry = f.entries.Next(entry) {
		if arrived, _ := state.DecodeInt(f.entries.Get(entry)); p.size-f.leaving <= f.Rows && !f.tooOld(arrived, time) {
			break
		}
		f.leaving++
	}
	f.loadCurrent(p)
	handle := f.function.try(f, p)
	if f.keepsRows {
		f.loadCurrent(p)
		f.buffer = f.rowKey.Append(state.AppendValue(state.AppendInt(f.buffer[:0], time), types.KindInt, handle))
		f.entry = f.entries.Push(&p.rows, f.buffer)
	}
}

func (f *frame) commit() {
	p := &f.partitions[f.partition]
	for range f.leaving {
		f.load(p.rows.First())
		f.function.count(f, -1)
		f.entries.Take(&p.rows, p.rows.First())
	}
	f.loadCurrent(p)
	f.function.count(f, 1)
	p.seen, p.time = p.seen+1, f.time
	if f.keepsRows {
		p.size += 1 - f.leaving
	}
	// A partition whose rows have all grown too old is as good as new, unless a body has state for it.
	if f.Range != plan.Forever && p.instance < 0 {
		f.ages.Remove(&f.byAge, f.partition)
		f.ages.Append(&f.byAge, f.partition)
		for oldest := f.byAge.First(); oldest != f.partition && f.tooOld(f.partitions[oldest].time, f.time); oldest = f.byAge.First() {
			f.free(oldest)
		}
	}
	f.partition, f.leaving = -1, 0
}

func (f *frame) forget() {
	switch {
	case f.partition < 0:
	case f.first:
		f.free(f.partition)
	case f.entry >= 0:
		f.entries.Take(&f.partitions[f.partition].rows, f.entry)
	}
	f.partition, f.leaving = -1, 0
}

func (f *frame) free(id int32) {
	f.function.free(f, id)
	f.entries.Clear(&f.partitions[id].rows)
	f.ages.Remove(&f.byAge, id)
	f.keys.Delete(id)
}

func (f *frame) bytes() int64 {
	total := f.keys.Bytes() + state.SizeOf(f.partitions) + f.ages.Bytes() + f.entries.Bytes()
	if builtIn, ok := f.function.(*builtInFrame); ok {
		total += builtIn.Bytes() + state.SizeOf(builtIn.ofPeers)
	}
	return total
}
