//go:build !purego

package csv

import "golang.org/x/sys/cpu"

// markSegment appends the offsets of the marks in text, which starts at offset. There must be room
// in marks for as many as text has bytes.
func markSegment(marks []int32, text []byte, offset int32, delimiter byte) []int32 {
	if size := len(text) &^ 63; size > 0 && cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasPOPCNT {
		room := marks[len(marks) : len(marks)+size]
		marks = marks[:len(marks)+markAVX2(&room[0], &text[0], size, offset, delimiter)]
		text, offset = text[size:], offset+int32(size)
	}
	return markWords(marks, text, offset, delimiter)
}

// markAVX2 writes the offsets of the marks in size bytes of text, a positive multiple of 64, and
// returns their number. It may overwrite any of the first size elements of marks.
//
//go:noescape
func markAVX2(marks *int32, text *byte, size int, offset int32, delimiter byte) int
