package nexmark

import "math/bits"

// dice is a source of random numbers: SplitMix64, whose state is cheap enough to make for each value.
type dice uint64

// roll returns 64 random bits.
func (d *dice) roll() uint64 {
	*d += 0x9e3779b97f4a7c15
	return scramble(uint64(*d))
}

func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// below returns a number in [0, n).
func (d *dice) below(n int64) int64 {
	high, _ := bits.Mul64(d.roll(), uint64(n))
	return int64(high)
}

// percent returns true that many times in a hundred.
func (d *dice) percent(chance int64) bool { return d.below(100) < chance }

const lowestPrice, highestPrice = 100, 100_000_000

// price returns a log-uniform price: one whose chance is inversely proportional to it. It draws a
// power of two, then a price up to twice that, and keeps the price with a chance of power/price.
// Unlike floating-point powers, this gives the same on every platform.
func (d *dice) price() int64 {
	const lowestPower, powers = 64, 21 // 64 << 21 is past highestPrice
	for {
		power := int64(lowestPower) << d.below(powers)
		price := power + d.below(power)
		if d.below(price) < power && lowestPrice <= price && price <= highestPrice {
			return price
		}
	}
}
