package state

import "unsafe"

// SizeOf returns the bytes that s holds on to.
func SizeOf[T any](s []T) int64 {
	var element T
	return int64(cap(s)) * int64(unsafe.Sizeof(element))
}

// Extend returns s, lengthened with zeros if needed to have an element at id.
func Extend[T any](s []T, id int32) []T {
	if int(id) < len(s) {
		return s
	}
	return lengthen(s, int(id)+1)
}

func lengthen[T any](s []T, n int) []T {
	if n > cap(s) {
		return append(Allocate[T](max(n, 2*cap(s)))[:0], s...)[:n]
	}
	clear(s[len(s):n])
	return s[:n]
}

// hugePage is the size of the pages that large state asks the system for.
const hugePage = 2 << 20

// Allocate returns n zeros. Many are put on huge pages if the system has them, since faults and misses
// in the page tables would otherwise cost as much as the work on them.
func Allocate[T any](n int) []T {
	s := make([]T, n)
	if size := SizeOf(s); size >= 2*hugePage {
		preferHugePages(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), size))
	}
	return s
}
