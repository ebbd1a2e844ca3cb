package distributed

import (
	"encoding/binary"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// parcel is some rows, in order, from one sender of a link to one key group.
type parcel struct {
	link, sender int
	sequence     int64 // among those of its sender
	stamp        int64 // a slot that no row is before, and that the runner's watermark cannot pass until it has arrived
	count        int
	first, last  int64 // the times of its rows
	// The sender's last parcel to each group has its final progress.
	ends     bool
	progress int64

	data []byte // all of it, encoded
	rows string // the end of that
}

// encode returns the parcel with the given rows, in new memory.
func (p parcel) encode(b *vector.Batch) []byte {
	if p.count = b.Len(); p.count > 0 {
		p.first, p.last = b.Times[0], b.Times[p.count-1]
	}
	header := checkpoint.Row(func(w *checkpoint.Writer) {
		w.Int(int64(p.link)).Int(int64(p.sender)).Int(p.sequence).Int(p.stamp).Int(int64(p.count)).Int(p.first).Int(p.last).Bool(p.ends).Int(p.progress)
	})
	data := append(make([]byte, 0, len(header)+sizeOf(b, 0)+64), header...)
	data = appendInts(appendInts(appendInts(data, b.Times), b.Weights), b.Origins)
	for _, v := range b.Columns {
		data = appendNulls(appendTexts(appendInts(data, v.Ints), v.Texts), v.Nulls)
	}
	return data
}

// sizeOf estimates the encoded size of the rows of a batch from start on.
func sizeOf(b *vector.Batch, start int) int {
	size := (b.Len() - start) * (2 + 3*len(b.Columns))
	for _, v := range b.Columns {
		for _, text := range v.Texts[min(start, len(v.Texts)):] {
			size += len(text)
		}
	}
	return size
}

// Each list is its length, which is 0 or the number of rows, and then its items. A number is
// its difference from the one before, since times and keys tend to be near each other.
func appendInts[T int64 | vector.Origin](data []byte, ints []T) []byte {
	data = binary.AppendUvarint(data, uint64(len(ints)))
	var previous T
	for _, n := range ints {
		data, previous = binary.AppendVarint(data, int64(n-previous)), n
	}
	return data
}

func appendTexts(data []byte, texts []string) []byte {
	data = binary.AppendUvarint(data, uint64(len(texts)))
	for _, text := range texts {
		data = append(binary.AppendUvarint(data, uint64(len(text))), text...)
	}
	return data
}

func appendNulls(data []byte, nulls []bool) []byte {
	if !slices.Contains(nulls, true) {
		return append(data, 0)
	}
	data = binary.AppendUvarint(data, uint64(len(nulls)))
	for _, null := range nulls {
		data = append(data, byte(types.FromBool(null).N))
	}
	return data
}

// readParcel reads all but the rows, and keeps data. Like the other readers here, it runs under checkpoint.Catch.
func readParcel(data []byte) *parcel {
	r := checkpoint.ReadRow(types.View(data))
	return &parcel{
		link: int(r.Int()), sender: int(r.Int()), sequence: r.Int(), stamp: r.Int(), count: int(r.Int()), first: r.Int(), last: r.Int(),
		ends: r.Bool(), progress: r.Int(), data: data, rows: r.Rest(),
	}
}

// decode returns the rows, whose text points into the parcel.
func (p *parcel) decode(kinds []types.Kind) *vector.Batch {
	b, r := vector.NewBatch(kinds), &listReader{rest: p.rows, count: p.count}
	b.Times, b.Weights, b.Origins = readInts[int64](r), readInts[int64](r), readInts[vector.Origin](r)
	whole := b.Len() == p.count && slices.IsSorted(b.Times)
	for c := range b.Columns {
		v := &b.Columns[c]
		v.Ints, v.Texts, v.Nulls = readInts[int64](r), r.texts(), r.nulls()
		whole = whole && (v.Kind.Layout() == types.AsString && len(v.Texts) == p.count || v.Kind.Layout() != types.AsString && len(v.Ints) == p.count)
	}
	if !whole || r.rest != "" {
		panic("a parcel has other columns")
	}
	return b
}

type listReader struct {
	rest  string
	count int
}

func (r *listReader) uvarint() uint64 {
	if first := r.rest[0]; first < 0x80 {
		r.rest = r.rest[1:]
		return uint64(first)
	}
	n, size := binary.Uvarint(types.Bytes(r.rest))
	if size <= 0 {
		panic("a number has no end")
	}
	r.rest = r.rest[size:]
	return n
}

func (r *listReader) length() int {
	length := r.uvarint()
	if length != 0 && length != uint64(r.count) || length > uint64(len(r.rest)) {
		panic("a list has the wrong length")
	}
	return int(length)
}

func readInts[T int64 | vector.Origin](r *listReader) []T {
	ints := make([]T, r.length())
	var previous T
	for i := range ints {
		zigzag := r.uvarint()
		previous += T(zigzag>>1 ^ -(zigzag & 1))
		ints[i] = previous
	}
	return ints
}

func (r *listReader) texts() []string {
	texts := make([]string, r.length())
	for i := range texts {
		length := r.uvarint()
		texts[i], r.rest = r.rest[:length], r.rest[length:]
	}
	return texts
}

func (r *listReader) nulls() []bool {
	nulls := make([]bool, r.length())
	for i := range nulls {
		nulls[i] = r.rest[i] != 0
	}
	r.rest = r.rest[len(nulls):]
	return nulls
}

// Rows returns the rows of a parcel, which point into it.
func (j *Job) Rows(data []byte) (rows *vector.Batch, err error) {
	err = checkpoint.Catch(func() {
		p := readParcel(data)
		rows = p.decode(j.Links[p.link].Exchange.Columns.Kinds())
	})
	return rows, err
}

// Time returns the runner's time for an instant of a stage, in milliseconds. It is not before the
// stamp of any parcel that has a row of that instant.
func (j *Job) Time(stage *plan.Stage, instant int64) int64 {
	s := j.slots(stage)
	slot := s.of(instant)
	return s.stamp(slot) + min(max(plan.Later(instant, -slot*s.ticks), 0), s.ticks-1)*s.millis/s.ticks
}
