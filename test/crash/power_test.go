package crash

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

func TestPowerCut(t *testing.T) {
	random := rand.New(rand.NewPCG(*seed, 2))
	var files map[string][]byte
	var sink string
	var book *ledger
	refusals, steps := 0, int64(0)
	for cut := range *crashes {
		if cut%livesOfFolder == 0 {
			files, sink, book = nil, filepath.Join(t.TempDir(), "tens.csv"), new(ledger)
		}
		o, before := &outage{book: book, sink: sink, random: random}, book.total
		if err := errors.Join(o.live(t, files), book.err); err != nil {
			t.Fatalf("after cut %d: %v", cut, err)
		}
		files, refusals, steps = o.remains, refusals+o.refusals, steps+book.total-before
	}
	if t.Logf("%d cuts; %d steps acknowledged; the disk was full for %d calls", *crashes, steps, refusals); steps == 0 || refusals == 0 {
		t.Error("the test has not done its work")
	}
}

// outage is a life that ends with a cut in the power, and in which the disk is full now and then. The engine goes on for a
// moment after the cut, but nothing that it then does or says counts.
type outage struct {
	book   *ledger
	sink   string
	random *rand.Rand

	remains  map[string][]byte
	refusals int
}

func (o *outage) live(t *testing.T, files map[string][]byte) error {
	dir := t.TempDir()
	defer os.RemoveAll(dir)
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return err
		}
	}
	ctx, cut := context.WithCancel(t.Context())
	defer cut()
	var hasBegun atomic.Bool
	l := life{state: dir, sink: o.sink, seed: o.random.Uint64()}
	d, calls, full, sunk := newDisk(dir, o.random), 1+o.random.IntN([]int{20, 600, 600}[o.random.IntN(3)]), 0, []byte(nil)
	d.before = func() bool {
		if calls--; calls == 0 {
			cut()
			o.remains = d.remains()
			sunk, _ = os.ReadFile(o.sink)
		}
		if full--; hasBegun.Load() && o.random.IntN(200) == 0 {
			full = o.random.IntN(20)
		}
		o.refusals += min(1, max(0, full))
		return full > 0
	}
	defer checkpoint.Mount(dir, d)()
	l.found = func(steps []int64) {
		if hasBegun.Store(true); ctx.Err() == nil {
			o.book.found(steps)
		}
	}
	l.taken = func(client int, step int64) {
		d.Lock()
		defer d.Unlock()
		if ctx.Err() == nil {
			o.book.taken(client, step)
		}
	}
	return errors.Join(l.live(ctx), os.WriteFile(o.sink, sunk, 0o600))
}
