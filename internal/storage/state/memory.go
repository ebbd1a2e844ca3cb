package state

import (
	"math/bits"
	"unsafe"

	"github.com/streamsql/streamsql/internal/base/memory"
)

// SizeOf returns the bytes that a growing slice needs. A large one that is nearly full counts twice, so
// that the limit on memory refuses its growth beforehand: afterwards the process has taken that and the old copy.
func SizeOf[T any](s []T) int64 {
	bytes := CapacityOf(s)
	if NearlyFull(bytes, len(s), cap(s)) {
		return 2 * bytes
	}
	return bytes
}

// CapacityOf returns the bytes that s holds on to.
func CapacityOf[T any](s []T) int64 {
	var element T
	return int64(cap(s)) * int64(unsafe.Sizeof(element))
}

// NearlyFull reports whether a container of some bytes is large, and may grow before it is next measured.
func NearlyFull(bytes int64, used, room int) bool {
	const rowsBetweenMeasurements = 1 << 16 // at most, with the lag of an exchange
	return bytes >= memory.Large && room-used <= min(room/8, max(rowsBetweenMeasurements, room/64))
}

// TextBytes estimates the length of some texts together. Of many it takes a sample, which is spread unevenly
// so that no pattern in them can hide.
func TextBytes(count int, text func(i int) string) (total int64) {
	const sample = 256
	if count <= sample {
		for i := range count {
			total += int64(len(text(i)))
		}
		return total
	}
	for i := range uint64(sample) {
		at, _ := bits.Mul64(i*0x9e3779b97f4a7c15, uint64(count)) // multiples of the golden ratio
		total += int64(len(text(int(at))))
	}
	return total * int64(count) / sample
}

// Extend returns s, lengthened with zeros if needed to have an element at id.
func Extend[T any](s []T, id int32) []T {
	if int(id) < len(s) {
		return s
	}
	return Lengthen(s, int(id)+1)
}

// Lengthen pads s with zeros to n elements. It doubles, where append would copy a long slice over and over.
func Lengthen[T any](s []T, n int) []T {
	if n > cap(s) {
		return append(memory.Make[T](0, max(n, 2*cap(s))), s...)[:n]
	}
	clear(s[len(s):n])
	return s[:n]
}
