package state

import (
	"iter"
	"math"
	"slices"

	"github.com/streamsql/streamsql/internal/base/invariants"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/data/types"
)

// IDs hands out the integers from 0, reusing those that were freed.
type IDs struct {
	audits invariants.Pacer
	next   int32
	free   []int32
}

// New returns an id that is not in use.
func (p *IDs) New() int32 {
	if last := len(p.free) - 1; last >= 0 {
		id := p.free[last]
		p.free = p.free[:last]
		return id
	}
	p.next++
	return p.next - 1
}

// Free takes an id back.
func (p *IDs) Free(id int32) {
	p.free = append(p.free, id)
	if invariants.Enabled {
		p.audit()
	}
}

// Len returns the number in use.
func (p *IDs) Len() int { return int(p.next) - len(p.free) }

// Bytes returns the memory held.
func (p *IDs) Bytes() int64 { return SizeOf(p.free) }

// Heap stores byte strings by id. It never overwrites a byte: when freed strings outweigh live ones,
// it copies the live ones to new chunks and leaves the old chunks to the collector.
type Heap struct {
	audits     invariants.Pacer
	ids        IDs
	places     []place
	chunks     [][]byte
	live, dead int64
	held       int64 // by the chunks, which also have room that no string fitted
}

type place struct{ chunk, offset, size uint32 }

const freed = math.MaxUint32 // as a place's chunk

// Put stores a copy of b.
func (h *Heap) Put(b []byte) int32 {
	id := h.ids.New()
	h.places = Extend(h.places, id)
	h.places[id] = h.store(b)
	h.live += int64(len(b))
	return id
}

func (h *Heap) store(b []byte) place {
	const smallest, largest = 256, 256 << 10
	last := len(h.chunks) - 1
	if last < 0 || len(b) > cap(h.chunks[last])-len(h.chunks[last]) {
		size := max(len(b), smallest, int(min(h.live/4+h.dead, largest)))
		h.chunks = append(h.chunks, newChunk(size, h.held))
		h.held += CapacityOf(h.chunks[last+1])
		last++
	}
	offset := len(h.chunks[last])
	h.chunks[last] = append(h.chunks[last], b...)
	return place{uint32(last), uint32(offset), uint32(len(b))}
}

// newChunk returns room for size bytes, and for as many more as the allocator would waste, in a container that holds so many.
func newChunk(size int, held int64) []byte {
	const page = 8 << 10
	if held < 4*memory.Large || size < 8*page {
		return slices.Grow([]byte(nil), size)
	}
	return memory.MakeLasting[byte](0, (size+page-1)&^(page-1))
}

// Get returns a stored string.
func (h *Heap) Get(id int32) string {
	p := h.places[id]
	return types.View(h.chunks[p.chunk][p.offset : p.offset+p.size])
}

// Fetch brings the strings of some ids into the cache, and overwrites the ids. Those that are not in use do no harm.
func (h *Heap) Fetch(ids []int32) {
	Fetch(ids, h.places, func(p *place) int32 {
		if p.chunk == freed || p.size == 0 {
			return -1
		}
		return int32(h.chunks[p.chunk][p.offset])
	})
}

// Free forgets a string, and lets its id be reused.
func (h *Heap) Free(id int32) {
	if invariants.Enabled {
		h.auditFree(id)
	}
	size := int64(h.places[id].size)
	h.places[id].chunk = freed
	h.ids.Free(id)
	h.live -= size
	h.dead += size
	const slack = 64 << 10
	if h.dead > h.live+slack+int64(len(h.places)) {
		h.compact()
	}
}

// compact empties a large heap's chunks in several passes, so that it never holds all live strings twice.
func (h *Heap) compact() {
	const mostPasses, leastInPass = 8, 4 << 20
	old, passes := len(h.chunks), int(min(1+h.live/leastInPass, mostPasses))
	h.chunks, h.dead, h.held = append(h.chunks, []byte{}), 0, 0 // The empty one keeps new strings out of the old.
	for pass := range passes {
		start, end := uint32(old*pass/passes), uint32(old*(pass+1)/passes)
		for id, p := range h.places {
			if start <= p.chunk && p.chunk < end {
				h.places[id] = h.store(h.chunks[p.chunk][p.offset : p.offset+p.size])
			}
		}
		clear(h.chunks[start:end])
	}
	h.chunks = slices.Delete(h.chunks, 0, old)
	for id := range h.places {
		if p := &h.places[id]; p.chunk != freed {
			p.chunk -= uint32(old)
		}
	}
}

// Len returns the number of strings.
func (h *Heap) Len() int { return h.ids.Len() }

// All yields the ids in use, ascending. The loop may free them.
func (h *Heap) All() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for id := range h.places {
			if h.places[id].chunk != freed && !yield(int32(id)) {
				return
			}
		}
	}
}

// Bytes returns the memory held.
func (h *Heap) Bytes() int64 { return h.held + SizeOf(h.places) + h.ids.Bytes() }
