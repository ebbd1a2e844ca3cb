package spill

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/base/diag"
)

func newRoom(t *testing.T, diskLimit int64) *Room {
	folder := t.TempDir()
	space := NewSpace(folder, diskLimit)
	space.Allow(1<<20, 0)
	room := space.NewRoom()
	t.Cleanup(func() {
		room.Close()
		if left, _ := os.ReadDir(folder); space.stored.Load() != 0 || space.stores.Load() != 0 || space.Claimed() != 0 || len(left) > 0 {
			t.Errorf("%d bytes and %d files are left", space.stored.Load(), len(left))
		}
	})
	return room
}

func TestSorterAgainstAStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{0, 1, 200, 900, 5000, 120_000} {
		sorter := newRoom(t, 0).NewSorter()
		var want, got [][2]string
		for i := range count {
			key := strings.Repeat("k", random.IntN(3)*random.IntN(6)) + fmt.Sprint(random.IntN(1+count/2))
			want = append(want, [2]string{key, fmt.Sprint(i, strings.Repeat(" ", random.IntN(2)*random.IntN(200)))})
			sorter.Add([]byte(want[i][0]), []byte(want[i][1]))
		}
		slices.SortStableFunc(want, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
		for key, value := range sorter.Drain {
			got = append(got, [2]string{key, value})
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d entries are not in order", count)
		}
	}
}

func TestMergeIsAStablePriorityQueue(t *testing.T) {
	random, room := rand.New(rand.NewPCG(5, 6)), newRoom(t, 0)
	var merge Merge
	var want [][2]string
	for round := range 400 {
		w := room.NewWriter()
		for key := range 1 + random.IntN(5) {
			entry := [2]string{fmt.Sprint(1000 + round/8 + 20*key), fmt.Sprint(round)}
			w.Add(entry[0], entry[1])
			want = append(want, entry)
		}
		merge.Add(w.Finish())
		slices.SortStableFunc(want, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
		if first := merge.First(); [2]string{first.Key, first.Value} != want[0] || len(merge.heap) > 40 {
			t.Fatalf("round %d: got %q of %d runs, want %q", round, first.Value, len(merge.heap), want[0])
		}
		merge.Pass()
		want = want[1:]
	}
}

func TestStoreAgainstAMap(t *testing.T) {
	random, room := rand.New(rand.NewPCG(3, 4)), newRoom(t, 0)
	store, cold := room.NewStore(), map[uint64]string{}
	for round := range 150 {
		hot, hashes := map[uint64]string{}, make([]uint64, random.IntN(400))
		for i := range hashes {
			hashes[i] = random.Uint64N(3000) * 0x9e3779b97f4a7c15
			hot[hashes[i]] = ""
		}
		for at, cell := range store.Take(hashes) {
			hot[hashes[at]] += strings.Clone(cell)
		}
		for hash, cell := range hot {
			if cell != cold[hash] {
				t.Fatalf("round %d: got %q, want %q", round, cell, cold[hash])
			}
			delete(cold, hash)
		}
		cells, release := store.Frozen()
		want, parts := slices.Sorted(maps.Values(cold)), room.NewSorter()
		for _, hash := range slices.Sorted(maps.Keys(hot)) {
			for range random.IntN(3) {
				part := fmt.Sprint(random.Uint64(), ",")
				cold[hash] += part
				parts.Add(Key(nil, hash), []byte(part))
			}
		}
		if !store.Put(parts, math.MaxInt64) || !slices.Equal(slices.Sorted(cells), want) {
			t.Fatalf("round %d: the frozen cells have changed", round)
		}
		release()
	}
	if len(store.runs) > 24 {
		t.Errorf("there are %d runs", len(store.runs))
	}
}

func putOne(store *Store, hash uint64, cell string, expires int64) bool {
	parts := store.room.NewSorter()
	parts.Add(Key(nil, hash), []byte(cell))
	return store.Put(parts, expires)
}

func TestRunsExpireOldestFirst(t *testing.T) {
	store := newRoom(t, 0).NewStore()
	for hash, expires := range []int64{20, 10} {
		putOne(store, uint64(hash), "cell", expires)
	}
	for now, want := range []int{15: 2, 20: 2, 21: 0} {
		if store.Expire(int64(now)); want > 0 && len(store.runs) != want || now == 21 && !store.IsEmpty() {
			t.Errorf("at %d there are %d runs", now, len(store.runs))
		}
	}
}

func TestACellThatCouldNotBeTakenIsRefused(t *testing.T) {
	if store := newRoom(t, 0).NewStore(); putOne(store, 1, strings.Repeat("x", 2<<20), 0) || !store.IsEmpty() {
		t.Error("it has been put")
	}
}

func TestDamageIsNotReadAsState(t *testing.T) {
	store := newRoom(t, 0).NewStore()
	putOne(store, 7, "balance 100", math.MaxInt64)
	if _, err := store.runs[0].file.system.WriteAt([]byte("9"), 18); err != nil {
		t.Fatal(err)
	}
	err := diag.CatchAbort(func() {
		for _, cell := range store.Take([]uint64{7}) {
			t.Errorf("got %q", cell)
		}
	})
	if !strings.Contains(fmt.Sprint(err), "damaged") {
		t.Errorf("got the error %v", err)
	}
}

func TestTheDiskHasALimit(t *testing.T) {
	store := newRoom(t, 1000).NewStore()
	if err := diag.CatchAbort(func() { putOne(store, 1, strings.Repeat("x", 1000), 0) }); !strings.Contains(fmt.Sprint(err), "passed the limit of 1000 bytes") {
		t.Errorf("got the error %v", err)
	}
}

func BenchmarkRun(b *testing.B) {
	const count = 2_000_000
	room, hashes := NewSpace(b.TempDir(), 0).NewRoom(), make([]uint64, count)
	defer room.Close()
	for i := range hashes {
		hashes[i] = rand.Uint64()
	}
	slices.Sort(hashes)
	store, key, value := room.NewStore(), []byte(nil), strings.Repeat("x", 24)
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			store.Clear()
			w, l := newWriter(room.create(), shortBlock), &lookup{filter: newFilter(count)}
			for _, hash := range hashes {
				key = Key(key, hash)
				w.Add(string(key), value)
				l.filter.add(hash)
			}
			store.add(w.Finish(), l)
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/count, "ns/entry")
	})
	b.Run("find", func(b *testing.B) {
		for b.Loop() {
			store.find(hashes[rand.IntN(count)])
		}
	})
}
