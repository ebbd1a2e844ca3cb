package flow

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// spelling is the Aligned that keeps all that there is to say of each row.
type spelling struct{ rows []string }

func (s *spelling) Take(_ int, b *vector.Batch, start, end int) {
	for i := start; i < end; i++ {
		s.rows = append(s.rows, fmt.Sprint(b.Times[i], b.Weight(i), b.Origin(i), b.RawAt(i), b.Columns[0].At(i), b.Columns[1].At(i)))
	}
}

func (*spelling) Progress(int64) {}
func (*spelling) End(int64)      {}

func TestRowsThatWaitLongComeBackWhole(t *testing.T) {
	kinds, random := []types.Kind{types.KindInt, types.KindText}, rand.New(rand.NewPCG(1, 2))
	var got, want, restored spelling
	aligner, time := NewAligner(&got), int64(-500)
	slow, fast := aligner.Add(kinds), aligner.Add(kinds)
	for range 300 {
		b, plain := vector.NewBatch(kinds), random.IntN(2) == 0
		for range 1 + random.IntN(300) {
			row := []types.Value{{N: random.Int64() >> random.IntN(64)}, {S: strings.Repeat("x\x00", random.IntN(100))}}
			if time += random.Int64N(2); plain {
				b.Append(row, time, 1, 0)
				continue
			}
			row[random.IntN(2)] = types.Null()
			b.Append(row, time, 2*random.Int64N(4)-3, vector.Origin(random.Uint64()))
			b.SetLastRaw(strings.Repeat("r", random.IntN(3)))
		}
		want.Take(0, b, 0, b.Len())
		fast.Push(b)
	}
	if fast.Waiting() != len(want.rows) || fast.backlog.rows == 0 {
		t.Fatalf("%d of %d rows wait, %d of them packed", fast.Waiting(), len(want.rows), fast.backlog.rows)
	}
	var snapshot checkpoint.Snapshot
	var saved checkpoint.Saved
	fast.Save(checkpoint.Scope{Snapshot: &snapshot}, "rows")
	saved.AddBytes(snapshot.Bytes())
	b := ReadBatch(saved.Part("rows"), kinds)
	restored.Take(0, b, 0, b.Len())
	slow.Progress(time / 2)
	slow.End(plan.Forever)
	if !slices.Equal(got.rows, want.rows) || !slices.Equal(restored.rows, want.rows) {
		t.Errorf("the %d rows passed on or the %d saved are not the %d pushed", len(got.rows), len(restored.rows), len(want.rows))
	}
}

func TestRowsThatWaitLongTakeLessThanTheirColumns(t *testing.T) {
	const batches, rows = 500, 1000
	kinds := []types.Kind{types.KindInt}
	aligner, b := NewAligner(new(spelling)), vector.NewBatch(kinds)
	aligner.Add(kinds)
	port := aligner.Add(kinds)
	for i := range int64(rows) {
		b.Append([]types.Value{{N: i}}, 1, 1, 0)
	}
	for range batches {
		port.Push(b)
	}
	if each := aligner.Bytes() / (batches * rows); each < 2 || each > 6 {
		t.Errorf("a row counts as %d bytes", each)
	}
}

func TestBuffersCountBeyondAnAllowanceThatJobsShare(t *testing.T) {
	budget := NewBudget(4<<20, nil)
	poll := func(env *Env) error { return diag.CatchAbort(env.Poll) }
	open := func(room int64) *Env {
		env := &Env{Context: t.Context(), Account: budget.Open(nil)}
		outlet := NewOutlet(env, nil, 1)
		outlet.KeepRoom(room)
		outlet.KeepRoom(room / 2)
		return env
	}
	first := open(freeBuffers)
	if err := poll(first); err != nil || first.PeakState != 0 || first.Account.IsTight(0) {
		t.Fatalf("within the allowance: got %v, and %d bytes of state", err, first.PeakState)
	}
	if err := poll(open(2 << 20)); err != nil || !first.Account.IsTight(0) {
		t.Fatalf("at half the limit: got %v, or the budget is not tight", err)
	}
	if err := poll(open(3 << 20)); err == nil || !strings.Contains(err.Error(), "buffers holds 21 MiB") {
		t.Fatalf("past the limit: got %v", err)
	}
	first.Account.Close()
	if err := poll(open(freeBuffers)); err != nil {
		t.Errorf("after the first job has closed: got %v", err)
	}
}
