package aggregate

import (
	"math"
	"math/bits"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

const (
	exactLimit   = 256 // the most values that are counted one by one
	registerBits = 14  // the standard error is 1.04 / √registers, or 0.8%
	registers    = 1 << registerBits
	highestRank  = 64 - registerBits + 1
)

// approxCount is approx_count_distinct. It counts hashes up to exactLimit, and beyond it estimates
// their number with HyperLogLog. If rows never leave, a group with a sketch needs nothing else.
// Otherwise it keeps the hashes too, so as to undo them and give the same answer.
type approxCount struct {
	removes  bool
	groups   perGroup[approxGroup]
	hashes   valueBags
	cells    valueBags // if removes, how many hashes of a group with a sketch fall in each cell
	sketches perGroup[sketch]
	ids      state.IDs // of sketches
}

type approxGroup struct {
	hashes int32 // the number of its members in approxCount.hashes
	sketch int32 // an id, plus 1
}

func (a *approxCount) Add(group int32, args []types.Value, _ []byte, weight int64) {
	if !args[0].Null && weight != 0 {
		a.addHash(group, fixedHash(args[0]), weight)
	}
}

func (a *approxCount) addHash(group int32, hash uint64, weight int64) {
	g := a.groups.at(group)
	if g.sketch != 0 && !a.removes {
		a.sketches[g.sketch-1].raise(cellOf(hash))
		return
	}
	_, change := a.hashes.add(group, types.Value{N: int64(hash)}, weight)
	g.hashes += int32(change)
	switch {
	case g.hashes <= exactLimit:
		a.dropSketch(group)
	case g.sketch == 0:
		a.startSketch(group)
	case change != 0:
		a.update(group, cellOf(hash), change)
	}
}

// fixedHash is the same on every run and platform. Changing it changes results, and spoils checkpoints.
func fixedHash(value types.Value) uint64 {
	const golden, fnvPrime = 0x9e3779b97f4a7c15, 0x100000001b3
	hash := state.Scramble(uint64(value.N) + golden)
	for i := range len(value.S) {
		hash = (hash ^ uint64(value.S[i])) * fnvPrime
	}
	return state.Scramble(hash)
}

func (a *approxCount) startSketch(group int32) {
	id := a.ids.New()
	a.groups[group].sketch = id + 1
	*a.sketches.at(id) = sketch{}
	a.sketches[id].withRank[0] = registers
	for member := range a.hashes.all(group) {
		a.update(group, cellOf(uint64(a.hashes.value(member).N)), 1)
	}
	if !a.removes {
		a.hashes.reset(group)
	}
}

// update tells a group's sketch that a hash has come or gone.
func (a *approxCount) update(group int32, c cell, change int64) {
	s := &a.sketches[a.groups[group].sketch-1]
	if a.removes {
		a.cells.add(group, c.value(), change)
	}
	if change > 0 {
		s.raise(c)
		return
	}
	for c.rank = s.ranks[c.register]; c.rank > 0; c.rank-- {
		if id, _ := a.cells.find(group, c.value()); id >= 0 {
			break
		}
	}
	s.set(c)
}

func (a *approxCount) dropSketch(group int32) {
	if id := a.groups.get(group).sketch; id != 0 {
		a.ids.Free(id - 1)
		a.cells.reset(group)
		a.groups[group].sketch = 0
	}
}

func (a *approxCount) Result(group int32) (types.Value, error) {
	g := a.groups.get(group)
	if g.sketch == 0 {
		return types.Value{N: int64(g.hashes)}, nil
	}
	return types.Value{N: max(a.sketches[g.sketch-1].estimate(), exactLimit+1)}, nil
}

func (a *approxCount) Reset(group int32) {
	a.dropSketch(group)
	a.hashes.reset(group)
	a.groups.take(group)
}

func (a *approxCount) Bytes() int64 {
	return state.SizeOf(a.groups) + a.hashes.bytes() + a.cells.bytes() + state.SizeOf(a.sketches) + a.ids.Bytes()
}

// cell is all that a sketch takes from a hash: its first bits choose a register, and its rank is
// the place of the first 1 among the others.
type cell struct {
	register uint16
	rank     uint8
}

func cellOf(hash uint64) cell {
	return cell{uint16(hash >> (64 - registerBits)), uint8(min(bits.LeadingZeros64(hash<<registerBits)+1, highestRank))}
}

func (c cell) value() types.Value { return types.Value{N: int64(c.register)<<8 | int64(c.rank)} }

// sketch is a HyperLogLog: the highest rank seen in each register.
type sketch struct {
	ranks    [registers]uint8
	withRank [highestRank + 1]uint16 // how many registers have each rank
}

func (s *sketch) raise(c cell) {
	if c.rank > s.ranks[c.register] {
		s.set(c)
	}
}

func (s *sketch) set(c cell) {
	s.withRank[s.ranks[c.register]]--
	s.withRank[c.rank]++
	s.ranks[c.register] = c.rank
}

// estimate uses Ertl's estimator, which needs no table of biases, without its correction for counts
// near 2^64. Products are converted explicitly so that no platform fuses them with a sum.
func (s *sketch) estimate() int64 {
	harmonic := 0.0
	for rank := highestRank; rank > 0; rank-- {
		harmonic = float64((harmonic + float64(s.withRank[rank])) / 2)
	}
	// Empty registers count for x + x² + 2x⁴ + 4x⁸ + …, where x is their share, which is below 1.
	x := float64(float64(s.withRank[0]) / registers)
	empty := x
	for factor := 1.0; x > 1e-20; factor *= 2 {
		x *= x
		empty += float64(x * factor)
	}
	estimate := registers * registers / (2 * math.Ln2) / (harmonic + float64(registers*empty))
	return int64(math.Round(min(estimate, 1<<62)))
}
