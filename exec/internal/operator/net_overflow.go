package operator

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// An instant with more rows than fit in memory goes through an external sort. The last of them stays pending, so the instant is seen to be open.

// relieve moves pending rows to the sorter, from when the claim first says so until the instant ends.
func (o *net) relieve() {
	last := o.pending.Len() - 1
	if last < 1 || o.overflow == nil && !o.claim.MustYield(o.Bytes()) {
		return
	} else if o.overflow == nil {
		o.overflow = o.claim.NewSorter()
	}
	o.sortPending(last)
	rest := vector.NewBatch(o.kinds)
	rest.AppendRange(o.pending, last, last+1)
	o.pending, o.source, o.rows, o.inserted, o.deleted = rest, nil, nil, nil, nil
	o.claim.Weigh()
}

// sortPending adds the first few pending rows to the sorter. An entry's key is the visible columns, and its value the rest of the change.
func (o *net) sortPending(count int) {
	var key, value []byte
	b := o.pending
	for i := range count {
		key, value = key[:0], o.appendHead(value[:0], b, i, b.Weight(i))
		for _, c := range o.visible {
			key = state.AppendValue(key, o.kinds[c], b.Columns[c].At(i))
		}
		for _, c := range o.hidden {
			value = state.AppendFrom(value, b.Columns[c:c+1], i)
		}
		o.overflow.Add(key, value)
		o.overflowDeletes = o.overflowDeletes || b.Weight(i) < 0
		o.Work(1)
	}
}

func (*net) appendHead(entry []byte, b *vector.Batch, i int, weight int64) []byte {
	return state.PackValue(state.AppendInt(state.AppendInt(entry, weight), int64(b.Origin(i))), types.KindText, types.Value{S: b.RawAt(i)})
}

// commitHead completes a row of a batch from what appendHead wrote, and returns what follows that.
func commitHead(to *vector.Batch, time int64, entry string) (rest string) {
	weight, rest := state.DecodeInt(entry)
	origin, rest := state.DecodeInt(rest)
	raw, rest := state.DecodeValue(rest, types.KindText)
	to.Commit(time, weight, vector.Origin(origin))
	to.SetLastRaw(raw.S)
	return rest
}

// appendEntry undoes sortPending for one row.
func (o *net) appendEntry(to *vector.Batch, time int64, key, value string) {
	value = commitHead(to, time, value)
	for _, c := range o.visible {
		var v types.Value
		v, key = state.DecodeValue(key, o.kinds[c])
		if to.Columns[c].Len() < to.Len() { // A column may be shown twice.
			to.Columns[c].Append(v)
		}
	}
	for _, c := range o.hidden {
		value = state.DecodeInto(value, to.Columns[c:c+1])
	}
}

// outputOverflow is output for the pending instant, if that has overflowed. The rows come back in the order of
// their visible columns, in which they cancel. If that is not the order of output, they are sorted once more.
func (o *net) outputOverflow() {
	time, lot, last := o.pending.Times[0], vector.NewBatch(o.kinds), ""
	o.sortPending(o.pending.Len())
	var resorter *spill.Sorter
	if len(o.op.Order) > 0 || o.overflowDeletes && o.op.Mode != plan.IStream && o.op.Mode != plan.DStream {
		resorter = o.claim.NewSorter()
	}
	finish := func() {
		if resorter == nil {
			o.output(lot, 0, lot.Len())
			o.send()
		} else {
			o.resort(resorter, lot)
		}
		lot.Clear()
	}
	for key, value := range o.overflow.Drain {
		if key == last && lot.Len() > 0 && len(o.hidden) == 0 {
			weight, _ := state.DecodeInt(value)
			lot.SetLastWeight(lot.Weight(lot.Len()-1) + weight)
			continue
		} else if key != last && lot.Len() >= o.Size() {
			finish()
		}
		o.appendEntry(lot, time, key, value)
		last = key
	}
	finish()
	if o.overflow, o.overflowDeletes = nil, false; resorter != nil {
		o.outputResorted(resorter, time)
	}
}

// resort adds the net changes of some rows to a sorter, under their sign and their sort keys.
func (o *net) resort(to *spill.Sorter, lot *vector.Batch) {
	var key, value []byte
	o.source = lot
	o.consolidate(0, lot.Len())
	for sign, rows := range [][]netRow{o.deleted, o.inserted} {
		if o.op.Mode == [...]plan.OutputMode{plan.IStream, plan.DStream}[sign] {
			continue
		}
		for _, r := range rows {
			key = append(key[:0], byte(sign))
			for i, by := range o.op.Order {
				key = by.Append(key, o.kinds[o.sortPlaces[i]], lot.Columns[o.sortPlaces[i]].At(int(r.row)))
			}
			value = state.AppendFrom(o.appendHead(value[:0], lot, int(r.row), r.copies), lot.Columns, int(r.row))
			to.Add(key, value)
		}
	}
}

func (o *net) outputResorted(from *spill.Sorter, time int64) {
	o.source = vector.NewBatch(o.kinds)
	for key, value := range from.Drain {
		state.DecodeInto(commitHead(o.source, time, value), o.source.Columns)
		row := o.source.Len() - 1
		o.choose([]netRow{{int32(row), o.source.Weight(row)}}, "-+"[key[0]:][:1])
		if o.source.Len() >= o.Size() {
			o.gather()
			o.source.Clear()
		}
	}
	o.gather()
}

func (o *net) saveOverflow(to stateScope) {
	entries, release := o.overflow.Frozen()
	to.Snapshot.Defer(release)
	time, b := o.pending.Times[0], vector.NewBatch(o.kinds)
	to.WriteLater("changes", func(w *checkpoint.Writer) {
		for key, value := range entries {
			if o.appendEntry(b, time, key, value); b.Len() >= o.Size() {
				flow.WriteBatch(w, b, 0)
				b.Clear()
			}
		}
		flow.WriteBatch(w, b, 0)
	})
}
