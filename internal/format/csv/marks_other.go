//go:build !amd64 || purego

package csv

// markSegment appends the offsets of the marks in text, which starts at offset.
func markSegment(marks []int32, text []byte, offset int32, delimiter byte) []int32 {
	return markWords(marks, text, offset, delimiter)
}
