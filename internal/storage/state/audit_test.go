//go:build invariants

package state

import (
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/base/invariants"
)

// samples are sound containers, each with the entries a, b and c.
type samples struct {
	ids          IDs
	heap         Heap
	index        Index
	links        Links
	list, second List
	forest       Forest
	root         Tree
	timers       Timers
}

func newSamples() *samples {
	s := new(samples)
	for i, key := range [][]byte{{'a'}, {'b'}, {'c'}} {
		s.ids.New()
		s.heap.Put(key)
		s.index.Insert(key)
		s.links.Append(&s.list, int32(i))
		s.forest.Add(&s.root, key, 1)
		s.timers.Set(int64(i), int32(i))
	}
	return s
}

func TestEachAssertionCanFail(t *testing.T) {
	touchTree := func(s *samples) { s.forest.Add(&s.root, []byte(s.forest.key(s.root)), 1) }
	for want, misuse := range map[string]func(*samples){
		"never handed out":        func(s *samples) { s.ids.Free(3) },
		"an id is freed twice":    func(s *samples) { s.ids.Free(1); s.ids.Free(1) },
		"a string is freed twice": func(s *samples) { s.heap.Free(1); s.heap.Free(1) },
		"a heap miscounts":        func(s *samples) { s.heap.live++; s.heap.Free(1) },
		"not in the hash table":   func(s *samples) { s.index.Delete(1); s.index.Delete(1) },
		"one slot for each key":   func(s *samples) { s.index.keys.Free(0); s.index.Delete(1) },
		"cannot find":             func(s *samples) { s.index.words[0]++; s.index.Delete(1) },
		"not linked":              func(s *samples) { s.links.Remove(&s.list, 1); s.links.Remove(&s.list, 1) },
		"disagree":                func(s *samples) { s.links.Append(&s.list, 1) },
		"in another list":         func(s *samples) { s.links.Remove(&s.second, 1) },
		"lost more copies":        func(s *samples) { s.forest.Add(&s.root, []byte("b"), -2) },
		"keys are out of order": func(s *samples) {
			children := &s.forest.nodes[s.root].child
			children[0], children[1] = children[1], children[0]
			touchTree(s)
		},
		"priorities":              func(s *samples) { s.forest.nodes[s.root].priority = 0; touchTree(s) },
		"a tree miscounts":        func(s *samples) { s.forest.nodes[s.root].total++; touchTree(s) },
		"no entry of this rank":   func(s *samples) { s.forest.At(s.root, 3) },
		"an empty queue":          func(*samples) { new(Queue).Pop() },
		"timers are out of order": func(s *samples) { s.timers.heap[0].time = 9; s.timers.Pop() },
	} {
		s := newSamples()
		if got := invariants.Catch(func() { misuse(s) }); !strings.Contains(string(got), want) {
			t.Errorf("got the violation %q, want one with %q", string(got), want)
		}
	}
}

func TestALargeContainerIsAuditedInTime(t *testing.T) {
	const size = 10_000
	var timers Timers
	for i := range int32(size) {
		timers.Set(int64(i), i)
	}
	pops := 0
	got := invariants.Catch(func() {
		for ; pops < size/2; pops++ {
			timers.heap[len(timers.heap)/2].time = -1
			timers.Pop()
		}
	})
	if got == "" || pops < size/10 {
		t.Errorf("got the violation %q after %d pops, want one that is put off, but not for ever", string(got), pops)
	}
}
