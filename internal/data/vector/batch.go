package vector

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/invariants"
	"github.com/streamsql/streamsql/internal/data/types"
)

// Batch is a run of changes in time order. It may span many instants, and an instant many batches.
type Batch struct {
	Columns []Vector
	Times   []int64  // each row's instant, in ticks
	Weights []int64  // copies of each row inserted, or deleted if negative; empty when all are 1
	Origins []Origin // empty when no row has one
	Raw     []string // each row's record as it was read; empty unless rejected rows are kept
}

// Origin is the file and line that a row came from, for messages. Zero means none.
type Origin uint64

const lineBits = 40

// NewOrigin returns the origin for a line of the run's n-th file, counted from 1.
func NewOrigin(file int, line int64) Origin { return Origin(file)<<lineBits | Origin(line) }

// File returns the number of the file.
func (o Origin) File() int { return int(o >> lineBits) }

// Line returns the line in the file.
func (o Origin) Line() int64 { return int64(o & (1<<lineBits - 1)) }

// NewBatch returns an empty batch with columns of the given kinds.
func NewBatch(kinds []types.Kind) *Batch {
	b := &Batch{Columns: make([]Vector, len(kinds))}
	for i, kind := range kinds {
		b.Columns[i].Kind = kind
	}
	return b
}

// Len returns the number of rows.
func (b *Batch) Len() int { return len(b.Times) }

// Weight returns the weight of row i.
func (b *Batch) Weight(i int) int64 {
	if len(b.Weights) == 0 {
		return 1
	}
	return b.Weights[i]
}

// Origin returns the origin of row i.
func (b *Batch) Origin(i int) Origin {
	if len(b.Origins) == 0 {
		return 0
	}
	return b.Origins[i]
}

// Load copies row i into the start of row.
func (b *Batch) Load(i int, row []types.Value) {
	for c := range b.Columns {
		row[c] = b.Columns[c].At(i)
	}
}

// InstantEnd returns the end of the run of rows that share the instant of row start.
func (b *Batch) InstantEnd(start int) int {
	end := start + 1
	for end < len(b.Times) && b.Times[end] == b.Times[start] {
		end++
	}
	return end
}

// Append adds a row.
func (b *Batch) Append(row []types.Value, time, weight int64, origin Origin) {
	for c := range b.Columns {
		if v, value := &b.Columns[c], &row[c]; !value.Null && len(v.Nulls) == 0 && v.Kind.SortsAsInt() {
			v.Ints = append(v.Ints, value.N)
		} else {
			v.Append(*value)
		}
	}
	b.Commit(time, weight, origin)
}

// AppendSlots adds a value to each column, for Commit to complete.
func (b *Batch) AppendSlots(slots []*types.Value) {
	for c, slot := range slots {
		switch v := &b.Columns[c]; {
		case slot.Null || len(v.Nulls) > 0 || v.Kind.Layout() == types.AsBig:
			v.Append(*slot)
		case v.Kind.Layout() == types.AsString:
			v.Texts = append(v.Texts, slot.S)
		default:
			v.Ints = append(v.Ints, slot.N)
		}
	}
}

// Commit completes a row whose values have been appended to the columns.
func (b *Batch) Commit(time, weight int64, origin Origin) {
	if weight != 1 || len(b.Weights) > 0 {
		b.fillWeights(b.Len())
		b.Weights = append(b.Weights, weight)
	}
	if origin != 0 || len(b.Origins) > 0 {
		b.Origins = append(padded(b.Origins, b.Len()), origin)
	}
	if len(b.Raw) > 0 {
		b.Raw = append(b.Raw, "")
	}
	b.Times = append(b.Times, time)
}

// RawAt returns the record of row i, if it was kept.
func (b *Batch) RawAt(i int) string {
	if len(b.Raw) == 0 {
		return ""
	}
	return b.Raw[i]
}

// SetLastRaw sets the record of the last row.
func (b *Batch) SetLastRaw(raw string) {
	if raw != "" {
		b.Raw = padded(b.Raw, b.Len())
		b.Raw[b.Len()-1] = raw
	}
}

// SetLastWeight sets the weight of the last row.
func (b *Batch) SetLastWeight(weight int64) {
	b.fillWeights(b.Len())
	b.Weights[b.Len()-1] = weight
}

// Pick makes b show the rows of from with only the given columns. Like View, it copies no values.
func (b *Batch) Pick(from *Batch, columns []int) *Batch {
	picked := b.Columns[:0]
	for _, c := range columns {
		picked = append(picked, from.Columns[c])
	}
	*b = *from
	b.Columns = picked
	return b
}

// AppendRange adds the rows of from in [start, end).
func (b *Batch) AppendRange(from *Batch, start, end int) {
	if invariants.Enabled {
		b.assertTakes(from)
	}
	have := b.Len()
	for c := range b.Columns {
		b.Columns[c].AppendRange(&from.Columns[c], start, end)
	}
	b.Times = appendRange(b.Times, have, from.Times, start, end)
	b.Origins = appendRange(b.Origins, have, from.Origins, start, end)
	b.Raw = appendRange(b.Raw, have, from.Raw, start, end)
	if len(from.Weights) > 0 {
		b.fillWeights(have)
		b.Weights = append(b.Weights, from.Weights[start:end]...)
	} else if len(b.Weights) > 0 {
		b.fillWeights(b.Len())
	}
}

// AppendRows adds the given rows of from.
func (b *Batch) AppendRows(from *Batch, rows []int32) {
	if invariants.Enabled {
		b.assertTakes(from)
	}
	have := b.Len()
	for c := range b.Columns {
		b.Columns[c].AppendRows(&from.Columns[c], rows)
	}
	b.Times = appendRows(b.Times, have, from.Times, rows)
	b.Origins = appendRows(b.Origins, have, from.Origins, rows)
	b.Raw = appendRows(b.Raw, have, from.Raw, rows)
	if len(from.Weights) > 0 {
		b.fillWeights(have)
		b.Weights = appendRows(b.Weights, have, from.Weights, rows)
	} else if len(b.Weights) > 0 {
		b.fillWeights(b.Len())
	}
}

func (b *Batch) fillWeights(n int) {
	for len(b.Weights) < n {
		b.Weights = append(b.Weights, 1)
	}
}

// View makes b show the rows of from in [start, end), without copying them. Nothing may be
// appended to a view.
func (b *Batch) View(from *Batch, start, end int) *Batch {
	columns := b.Columns[:0]
	for c := range from.Columns {
		columns = append(columns, from.Columns[c].Slice(start, end))
	}
	*b = Batch{
		Columns: columns, Times: from.Times[start:end:end], Weights: slice(from.Weights, start, end),
		Origins: slice(from.Origins, start, end), Raw: slice(from.Raw, start, end),
	}
	return b
}

// Truncate keeps the first n rows, and the memory for more.
func (b *Batch) Truncate(n int) {
	for c := range b.Columns {
		b.Columns[c].Truncate(n)
	}
	b.Times, b.Weights = truncate(b.Times, n), truncate(b.Weights, n)
	b.Origins, b.Raw = truncate(b.Origins, n), truncate(b.Raw, n)
}

// Clear is Truncate(0) for a batch that is no view. It also lets go of the texts, of which each may keep a whole block of input alive.
func (b *Batch) Clear() {
	for c := range b.Columns {
		clear(b.Columns[c].Texts)
	}
	clear(b.Raw)
	b.Truncate(0)
}

// DropFirst removes the first n rows.
func (b *Batch) DropFirst(n int) {
	for c := range b.Columns {
		v := &b.Columns[c]
		v.Ints, v.Texts, v.Nulls = dropFirst(v.Ints, n), dropFirst(v.Texts, n), dropFirst(v.Nulls, n)
	}
	b.Times, b.Weights = dropFirst(b.Times, n), dropFirst(b.Weights, n)
	b.Origins, b.Raw = dropFirst(b.Origins, n), dropFirst(b.Raw, n)
}

func dropFirst[T any](s []T, n int) []T {
	if len(s) == 0 {
		return s
	}
	return slices.Delete(s, 0, n)
}
