package spill

import "math/bits"

// filter is a Bloom filter of hashes whose bits lie in one word, so that a test waits for memory once.
type filter []uint64

// bitsForEach lets about one in two hundred other hashes through.
const bitsForEach = 16

// newFilter returns one for so many hashes. Its size can be halved some times.
func newFilter(count int) filter {
	words := max(1, count*bitsForEach/64)
	step := 1 << max(0, bits.Len(uint(words))-4)
	return make(filter, (words+step-1)/step*step)
}

// word goes by the high bits of a hash, so sorted ones fill the filter from start to end. The mask goes by the low ones.
func (f filter) word(hash uint64) *uint64 {
	at, _ := bits.Mul64(hash, uint64(len(f)))
	return &f[at]
}

func maskOf(hash uint64) uint64 {
	return 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63) | 1<<(hash>>24&63)
}

func (f filter) add(hash uint64) { *f.word(hash) |= maskOf(hash) }

func (f filter) mayHave(hash, mask uint64) bool { return *f.word(hash)&mask == mask }

// halved returns a filter of half the size, which lets more through. The size must be even.
func (f filter) halved() filter {
	half := make(filter, len(f)/2)
	for i := range half {
		half[i] = f[2*i] | f[2*i+1]
	}
	return half
}

// fitted returns a filter that is no larger than so many hashes need.
func (f filter) fitted(count int) filter {
	for len(f)%2 == 0 && 64*len(f) >= 2*bitsForEach*count {
		f = f.halved()
	}
	return f
}
