//go:build !amd64 || purego

package decode

func readNaturals(values []int64, cells []Span, text []byte) int {
	return readNaturalsByWords(values, cells, text)
}
