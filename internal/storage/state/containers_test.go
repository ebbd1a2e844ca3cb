package state

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// churn is enough steps for a container that never reused memory to break the bound below.
const churn = 40_000

func newRandom() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

// randomKey returns one of count keys, among them an empty one.
func randomKey(random *rand.Rand, count int) string {
	n := random.IntN(count)
	return strings.Repeat(strconv.Itoa(n)+"/", n%41)
}

func checkBytes(t *testing.T, held int64) {
	t.Helper()
	if held <= 0 || held > 200<<10 {
		t.Errorf("%d bytes are held after churn", held)
	}
}

func TestHeap(t *testing.T) {
	var h Heap
	random, want := newRandom(), map[int32]string{}
	var handedOut, copies []string
	for range churn {
		id := random.Int32N(200)
		if text, ok := want[id]; ok {
			handedOut, copies = append(handedOut, h.Get(id)), append(copies, text)
			h.Free(id)
			delete(want, id)
			continue
		}
		text := randomKey(random, 1000)
		buf := []byte(text)
		want[h.Put(buf)] = text
		clear(buf)
	}
	if !slices.Equal(handedOut, copies) {
		t.Error("a string that was handed out is not what was stored")
	}
	if ids := slices.Collect(h.All()); h.Len() != len(want) || !slices.Equal(ids, slices.Sorted(maps.Keys(want))) {
		t.Errorf("Len is %d and the ids are %v, for %d strings", h.Len(), ids, len(want))
	}
	checkBytes(t, h.Bytes())
}

func TestSlotsWithCollisions(t *testing.T) {
	var s Slots
	random, hashes := newRandom(), map[int32]uint32{}
	for range churn {
		id, hash := random.Int32N(40), random.Uint32N(12)-6 // These wrap around the end of the table.
		if old, ok := hashes[id]; ok {
			s.Remove(old, id)
			delete(hashes, id)
		} else {
			s.Add(hash, id)
			hashes[id] = hash
		}
		want, got := maps.Clone(hashes), map[int32]uint32{}
		maps.DeleteFunc(want, func(_ int32, other uint32) bool { return other != hash })
		probe := s.Probe(hash)
		for found := s.Next(&probe); found >= 0; found = s.Next(&probe) {
			got[found] = hash
		}
		if !maps.Equal(got, want) {
			t.Fatalf("found %v, want %v", got, want)
		}
	}
	checkBytes(t, s.Bytes())
}

func TestIndex(t *testing.T) {
	var x, twin Index
	random, ids := newRandom(), map[string]int32{}
	for range churn {
		key := randomKey(random, 300)
		want, present := ids[key]
		if found := x.Find([]byte(key)); (found >= 0) != present || present && found != want {
			t.Fatalf("Find(%q) = %d; want %d, %v", key, found, want, present)
		}
		id, added := x.Insert([]byte(key))
		if twinID, _ := twin.Insert([]byte(key)); added == present || x.Key(id) != key || twinID != id {
			t.Fatalf("Insert(%q) = %d, %v, and %d under another seed", key, id, added, twinID)
		}
		if ids[key] = id; random.IntN(2) == 0 {
			x.Delete(id)
			twin.Delete(id)
			delete(ids, key)
		}
	}
	if x.Len() != len(ids) || !slices.Equal(slices.Collect(x.All()), slices.Sorted(maps.Values(ids))) {
		t.Error("Len or All disagrees with the map")
	}
	checkBytes(t, x.Bytes())
}

func TestBag(t *testing.T) {
	var b Bag
	random, want := newRandom(), map[string]int64{}
	for range churn {
		key := randomKey(random, 300)
		weight := random.Int64N(3) - 1 - want[key]
		if want[key] += weight; want[key] == 0 {
			delete(want, key)
		}
		if _, count := b.Add([]byte(key), weight); count != want[key] || b.Count([]byte(key)) != count || b.Len() != len(want) {
			t.Fatalf("%q has %d copies, want %d", key, count, want[key])
		}
	}
	if !maps.Equal(maps.Collect(b.All()), want) {
		t.Error("All disagrees with the map")
	}
	checkBytes(t, b.Bytes())
}

func TestRows(t *testing.T) {
	var r Rows
	var lists [3]List
	var want [3][]int32
	random, texts := newRandom(), map[int32]string{}
	for range churn {
		n, text := random.IntN(len(lists)), randomKey(random, 300)
		list, at := &lists[n], random.IntN(len(want[n])+1)
		switch choice := random.IntN(40); {
		case choice == 0:
			r.Clear(list)
			want[n] = nil
		case choice < 20 && at < len(want[n]):
			if got := r.Take(list, want[n][at]); got != texts[want[n][at]] {
				t.Fatalf("took %q, want %q", got, texts[want[n][at]])
			}
			want[n] = slices.Delete(want[n], at, at+1)
		case choice < 30:
			id := r.Push(list, []byte(text))
			want[n], texts[id] = append(want[n], id), text
		default:
			id := r.Put([]byte(text))
			r.InsertAfter(list, append([]int32{-1}, want[n]...)[at], id)
			want[n], texts[id] = slices.Insert(want[n], at, id), text
		}
		forward, backward := walk(list.First(), r.Next), walk(list.Last(), r.Previous)
		slices.Reverse(backward)
		if !slices.Equal(forward, want[n]) || !slices.Equal(backward, want[n]) || list.Empty() != (len(want[n]) == 0) {
			t.Fatalf("the list is %v forward and %v backward, want %v", forward, backward, want[n])
		}
	}
	checkBytes(t, r.Bytes())
}

func walk(id int32, step func(int32) int32) (ids []int32) {
	for ; id >= 0; id = step(id) {
		ids = append(ids, id)
	}
	return ids
}

func TestForest(t *testing.T) {
	var f Forest
	var trees [3]Tree
	var sorted [3][]string // each key as often as it was added
	random := newRandom()
	for range churn {
		n, key, weight := random.IntN(len(trees)), randomKey(random, 60), 1+random.IntN(2)
		at, present := slices.BinarySearch(sorted[n], key)
		switch {
		case random.IntN(500) == 0:
			f.Clear(&trees[n])
			sorted[n] = nil
		case present && random.IntN(5) > 0:
			f.Add(&trees[n], []byte(key), -1)
			sorted[n] = slices.Delete(sorted[n], at, at+1)
		default:
			f.Add(&trees[n], []byte(key), int64(weight))
			sorted[n] = slices.Insert(sorted[n], at, slices.Repeat([]string{key}, weight)...)
		}
		checkTree(t, &f, trees[n], sorted[n], randomKey(random, 60))
	}
	checkBytes(t, f.Bytes())
}

func checkTree(t *testing.T, f *Forest, tree Tree, want []string, from string) {
	at, _ := slices.BinarySearch(want, from)
	total, distinct := f.Before(tree, from)
	if f.Total(tree) != int64(len(want)) || total != int64(at) || int(distinct) != len(slices.Compact(slices.Clone(want[:at]))) {
		t.Fatalf("%d entries, %d and %d before %q, in %q", f.Total(tree), total, distinct, from, want)
	}
	const enough = 5
	var got []string
	finished := f.Ascend(tree, from, func(key string, count int64) bool {
		for range count {
			if found, copies := f.At(tree, int64(at+len(got))); found != key || copies != count {
				t.Fatalf("At gives %d of %q, and Ascend %d of %q", copies, found, count, key)
			}
			got = append(got, key)
		}
		return len(got) < enough
	})
	if finished != (len(want)-at < enough) || len(got) < min(enough, len(want)-at) || !slices.Equal(got, want[at:at+len(got)]) {
		t.Fatalf("Ascend from %q gives %q, %v in %q", from, got, finished, want)
	}
}

func TestForestStaysShallowOnSortedKeys(t *testing.T) {
	var f Forest
	var tree Tree
	for n := range int64(churn) {
		f.Add(&tree, AppendInt(nil, n), 1)
	}
	var depth func(Tree) int
	depth = func(t Tree) int {
		if t == 0 {
			return 0
		}
		return 1 + max(depth(f.nodes[t].child[0]), depth(f.nodes[t].child[1]))
	}
	if got := depth(tree); got > 60 {
		t.Errorf("the depth is %d", got)
	}
}

func TestQueue(t *testing.T) {
	type entry struct {
		time int64
		row  string
	}
	var q Queue
	var waiting, got, want []entry
	random := newRandom()
	for range churn {
		if len(waiting) > 0 && random.IntN(20) < 11 {
			got, want, waiting = append(got, entry{q.Time(), q.Pop()}), append(want, waiting[0]), waiting[1:]
		} else {
			added := entry{int64(random.Uint64()), strings.Repeat(randomKey(random, 300), 1+random.IntN(50)/49*30)}
			q.Push(added.time, []byte(added.row))
			waiting = append(waiting, added)
		}
		if q.Empty() != (len(waiting) == 0) {
			t.Fatalf("Empty is %v with %d entries", q.Empty(), len(waiting))
		}
	}
	if !slices.Equal(got, want) {
		t.Error("the entries that came out are not those that went in")
	}
	q.Push(0, nil)
	checkBytes(t, q.Bytes())
}

func TestTimers(t *testing.T) {
	var timers Timers
	var want []timer
	random := newRandom()
	for id := range int32(churn) {
		time := random.Int64N(20)
		due := len(want) > 0 && want[0].time <= time
		if timers.Due(time) != due {
			t.Fatalf("Due(%d) is %v with %v", time, !due, want)
		}
		if !due || len(want) < 30 && random.IntN(2) == 0 {
			timers.Set(time, id)
			want = append(want, timer{time: time, id: id})
			slices.SortStableFunc(want, func(a, b timer) int { return cmp.Compare(a.time, b.time) })
			continue
		}
		if gotTime, gotID := timers.Pop(); gotTime != want[0].time || gotID != want[0].id {
			t.Fatalf("popped %d at %d, want %+v", gotID, gotTime, want[0])
		}
		want = want[1:]
	}
	checkBytes(t, timers.Bytes())
}
