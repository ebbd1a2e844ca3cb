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
	return Lengthen(s, int(id)+1)
}

// Lengthen pads s with zeros to n elements. It doubles, where append would copy a long slice over and over.
func Lengthen[T any](s []T, n int) []T {
	if n > cap(s) {
		return append(make([]T, 0, max(n, 2*cap(s))), s...)[:n]
	}
	clear(s[len(s):n])
	return s[:n]
}
