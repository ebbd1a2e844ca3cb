package memory

import (
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"unsafe"
)

// Large is the size from which one allocation matters to a limit.
const Large = 2 << 20

// Make is make([]T, length, capacity) for a slice that replaces a smaller one. The slices of an operator
// double together, sooner than the collector frees their old copies. So where a large one would take the
// process past the runtime's memory limit, if it has one, the collection that this would start comes first.
func Make[T any](length, capacity int) []T {
	var element T
	if bytes := int64(capacity) * int64(unsafe.Sizeof(element)); bytes >= Large {
		makeRoom(bytes)
		return MakeLasting[T](length, capacity)
	}
	return make([]T, length, capacity)
}

// MakeLasting is make([]T, length, capacity) for a part of some large state.
func MakeLasting[T any](length, capacity int) []T {
	s := make([]T, length, capacity)
	if OwnsHeap.Load() {
		preferHugePages(unsafe.Pointer(unsafe.SliceData(s)), uintptr(capacity)*unsafe.Sizeof(*new(T)))
	}
	return s
}

// OwnsHeap lets the pages of the heap be chosen for speed. Only a program that has the process to itself sets it.
var OwnsHeap atomic.Bool

func makeRoom(bytes int64) {
	used := metric("/memory/classes/total:bytes") - metric("/memory/classes/heap/released:bytes") - metric("/memory/classes/heap/free:bytes")
	if used+bytes > metric("/gc/gomemlimit:bytes") {
		runtime.GC()
	}
}

// HeapExceeds reports whether the heap is past a limit even when its garbage is collected. So as not to
// collect over and over, it does so only if the last collection left that much, or the heap is a tenth past.
func HeapExceeds(limit int64) bool {
	const live, all = "/gc/heap/live:bytes", "/memory/classes/heap/objects:bytes"
	if heap := metric(all); heap <= limit || heap <= limit+limit/10 && metric(live) <= limit {
		return false
	}
	runtime.GC()
	return metric(live) > limit
}

func metric(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// HeapLimit is what the whole heap may hold, or 0. Only a program that has the process to itself sets it.
var HeapLimit atomic.Int64
