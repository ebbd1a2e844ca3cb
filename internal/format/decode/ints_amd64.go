//go:build !purego

package decode

import "golang.org/x/sys/cpu"

// readNaturals is readNaturalsByWords for at least one cell.
func readNaturals(values []int64, cells []Span, text []byte) int {
	if !cpu.X86.HasAVX2 || len(text) < naturalReach {
		return readNaturalsByWords(values, cells, text)
	}
	_ = values[len(cells)-1]
	return naturalsAVX(&values[0], &cells[0], len(cells), &text[0], len(text))
}

//go:noescape
func naturalsAVX(values *int64, cells *Span, count int, text *byte, size int) int
