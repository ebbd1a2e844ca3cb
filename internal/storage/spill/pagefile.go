package spill

import (
	"encoding/binary"
	"math/bits"
)

// PageFile keeps blocks that are replaced one by one, as the pages of a table are. A block's room is its size
// rounded up by at most an eighth, and goes to another of that size once it is freed. It is for one goroutine at a time.
type PageFile struct {
	room *Room
	file *file
	free map[int64][]int64 // offsets, by their room
}

// Place is where a block is. The zero Place has none.
type Place struct{ offset, size int64 }

// IsZero reports whether it has no block.
func (p Place) IsZero() bool { return p.size == 0 }

func (p Place) room() int64 {
	step := int64(1) << max(3, bits.Len64(uint64(p.size))-4)
	return (p.size + step - 1) &^ (step - 1)
}

// NewPageFile returns an empty one, which is deleted when the room is closed.
func (r *Room) NewPageFile() *PageFile { return &PageFile{room: r, free: map[int64][]int64{}} }

// Put writes a block, which it may append to. The one at the old place is then gone, unless it aborts.
func (p *PageFile) Put(block []byte, old Place) Place {
	if p.file == nil {
		p.file = p.room.create()
	}
	place := Place{p.file.size, int64(len(block)) + checksumSize}
	room := place.room()
	if len(p.free[room]) == 0 {
		p.file.grow(room)
		p.free[room] = append(p.free[room], place.offset)
	}
	last := len(p.free[room]) - 1
	place.offset = p.free[room][last]
	_, err := p.file.system.WriteAt(binary.LittleEndian.AppendUint32(block, checksum(block, place.offset)), place.offset)
	p.room.space.check(err)
	p.free[room] = p.free[room][:last]
	p.Free(old)
	return place
}

// Free forgets the block at a place, if there is one.
func (p *PageFile) Free(at Place) {
	if !at.IsZero() {
		p.free[at.room()] = append(p.free[at.room()], at.offset)
	}
}

// Get reads a block, into a buffer if that has room.
func (p *PageFile) Get(buffer []byte, from Place) []byte {
	return p.file.read(buffer, from.offset, from.offset+from.size)
}
