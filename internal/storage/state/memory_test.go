package state

import (
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/base/memory"
)

func TestGrowthIsCountedBeforeItHappens(t *testing.T) {
	var slots Slots
	var list []int64
	grown := 0
	for id := range int32(1 << 20) {
		counted, held := [2]int64{slots.Bytes(), SizeOf(list)}, [2]int64{CapacityOf(slots.slots.Flat), CapacityOf(list)}
		slots.Add(uint32(id)*0x9e3779b1, id)
		list = Extend(list, id)
		for i, now := range [2]int64{CapacityOf(slots.slots.Flat), CapacityOf(list)} {
			if now > held[i] && held[i] >= memory.Large {
				if grown++; counted[i] != now {
					t.Errorf("container %d grew to %d bytes while it counted as %d", i, now, counted[i])
				}
			}
		}
	}
	if half := list[:len(list)/2]; grown < 4 || SizeOf(half) != CapacityOf(half) {
		t.Errorf("they grew %d times, and a list that is half full counts as %d of %d bytes", grown, SizeOf(half), CapacityOf(half))
	}
}

func TestALargeHeapCountsItsChunksAndKeepsItsStrings(t *testing.T) {
	const count = 600
	var h Heap
	text := func(i int) string { return strings.Repeat(string(rune('a'+i%26)), 70_000+i) }
	var ids []int32
	for i := range count {
		ids = append(ids, h.Put([]byte(text(i))))
	}
	full := h.Bytes()
	for i, id := range ids {
		if i%3 != 0 {
			h.Free(id)
		}
	}
	var chunks int64
	for _, chunk := range h.chunks {
		chunks += int64(cap(chunk))
	}
	if h.Bytes() < chunks || h.Bytes() > full*2/3 {
		t.Errorf("it counts %d bytes, has %d, and counted %d when full", h.Bytes(), chunks, full)
	}
	for i := 0; i < count; i += 3 {
		if h.Get(ids[i]) != text(i) {
			t.Fatalf("string %d has changed", i)
		}
	}
}
