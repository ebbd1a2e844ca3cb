package checkpoint

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/streamsql/streamsql/internal/base/diag"
)

func TestStreamedRowsComeBackInOrderAndAreCheckedWhenRead(t *testing.T) {
	const each = 400_000 // more than a block
	dir, s, next := t.TempDir(), new(Snapshot), int64(0)
	count := func(w *Writer) {
		for range each {
			w.Int(next).End()
			next++
		}
	}
	count(s.Part("rows"))
	s.Stream(func() {
		count(s.Part("rows"))
		s.Later("rows", count)
		count(s.Part("rows"))
	})
	store := must(Open(dir))
	defer store.Close()
	check(t, store.Save(s))
	saved := must(store.Load(nil))
	var n int64
	for r := saved.Part("rows"); r.Next(); n++ {
		if got := r.Int(); got != n {
			t.Fatalf("row %d is %d", n, got)
		}
	}
	if n != 4*each || len(s.parts) != 1 {
		t.Errorf("got %d rows, and %d parts were kept in memory", n, len(s.parts))
	}
	path := filepath.Join(dir, fileName(1))
	data := must(os.ReadFile(path))
	data[1000]++
	check(t, os.WriteFile(path, data, 0o600))
	wantError(t, diag.CatchAbort(func() { saved.Part("rows").Next() }), "checksum")
}
