package vector

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/streamsql/streamsql/internal/data/types"
)

// change is one row of a batch, with nothing left implicit.
type change struct {
	values       [3]types.Value
	time, weight int64
	origin       Origin
	raw          string
}

func newTestBatch() *Batch {
	return NewBatch([]types.Kind{types.KindInt, types.KindDecimal, types.KindText})
}

// randomChange rarely uses the optional slices, so that batches with and without each get mixed.
func randomChange(random *rand.Rand) change {
	n := random.Int64N(100)
	c := change{values: [3]types.Value{{N: n}, {N: -n}, {S: "text"[:n%5]}}, time: n, weight: 1}
	switch choice := random.IntN(24); choice {
	case 0, 1, 2:
		c.values[choice] = types.Null()
	case 3:
		c.values[1] = types.Value{N: -1, S: "nine byte"}
	case 4:
		c.weight = n - 50
	case 5:
		c.origin = NewOrigin(1, n)
	}
	return c
}

func randomBatch(random *rand.Rand) (*Batch, []change) {
	b, changes := newTestBatch(), make([]change, 1+random.IntN(5))
	for i := range changes {
		changes[i] = randomChange(random)
		b.Append(changes[i].values[:], changes[i].time, changes[i].weight, changes[i].origin)
	}
	if random.IntN(6) == 0 {
		for i := range changes {
			changes[i].raw = "record"[i:]
			b.Raw = append(b.Raw, changes[i].raw)
		}
	}
	return b, changes
}

func checkBatch(t *testing.T, b *Batch, want []change) {
	t.Helper()
	lengths := []int{len(b.Weights), len(b.Origins), len(b.Raw)}
	for _, v := range b.Columns {
		lengths = append(lengths, len(v.Ints), len(v.Texts), len(v.Nulls))
	}
	if len(b.Columns[0].Ints) != len(want) || len(b.Columns[1].Ints) != len(want) || len(b.Columns[2].Texts) != len(want) ||
		slices.ContainsFunc(lengths, func(n int) bool { return n != 0 && n != len(want) }) {
		t.Fatalf("the slices have lengths %v, for %d rows", lengths, len(want))
	}
	got := make([]change, b.Len())
	for i := range got {
		got[i] = change{time: b.Times[i], weight: b.Weight(i), origin: b.Origin(i)}
		if b.Load(i, got[i].values[:]); len(b.Raw) > 0 {
			got[i].raw = b.Raw[i]
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}

func TestBatchAgainstSlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	b, view := newTestBatch(), new(Batch)
	var want []change
	for range 30_000 {
		from, changes := randomBatch(random)
		end := random.IntN(len(changes) + 1)
		start, cut := random.IntN(end+1), random.IntN(len(want)+1)
		switch random.IntN(6) {
		case 0:
			c := randomChange(random)
			b.Append(c.values[:], c.time, c.weight, c.origin)
			want = append(want, c)
		case 1:
			b.AppendRange(from, start, end)
			want = append(want, changes[start:end]...)
		case 2:
			rows := make([]int32, end)
			for i := range rows {
				rows[i] = random.Int32N(int32(len(changes)))
				want = append(want, changes[rows[i]])
			}
			b.AppendRows(from, rows)
		case 3:
			checkBatch(t, view.View(from, start, end), changes[start:end])
			b.AppendRange(view, 0, view.Len())
			want = append(want, changes[start:end]...)
		case 4:
			b.Truncate(cut)
			want = want[:cut]
		case 5:
			b.DropFirst(cut)
			want = want[cut:]
		}
		checkBatch(t, b, want)
		checkBatch(t, from, changes)
	}
}

func TestInstantEnd(t *testing.T) {
	b := Batch{Times: []int64{1, 1, 2, 5, 5, 5}}
	for start, want := range []int{2, 2, 3, 6, 6, 6} {
		if got := b.InstantEnd(start); got != want {
			t.Errorf("InstantEnd(%d) = %d, want %d", start, got, want)
		}
	}
}

func TestOrigin(t *testing.T) {
	if o := NewOrigin(70_000, 1<<lineBits-1); o.File() != 70_000 || o.Line() != 1<<lineBits-1 {
		t.Errorf("got file %d, line %d", o.File(), o.Line())
	}
}
