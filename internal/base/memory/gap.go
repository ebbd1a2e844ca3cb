package memory

// Gap keeps the small objects that are allocated after it out of the cache lines of those before it, for as long as it is kept.
// Two goroutines that write to one line, though to different objects, slow each other by half.
type Gap struct {
	plain    [][]byte
	pointers [][]*byte // The allocator keeps objects with pointers apart from the others.
}

// NewGap fills a line with objects of each size that the allocator does not align to one.
func NewGap() (g Gap) {
	const line, word = 64, 8
	for _, size := range []int{8, 16, 24, 32, 48, 80, 96, 112, 144, 160, 176, 208, 224, 240, 288, 352, 416, 480} {
		for range (line + size - 1) / size {
			g.plain, g.pointers = append(g.plain, make([]byte, size)), append(g.pointers, make([]*byte, size/word))
		}
	}
	return g
}
