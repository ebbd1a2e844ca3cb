package state

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/storage/spill"
)

// Pager moves the pages of some Arrays to disk when memory is short, the oldest first. It is for state that has no key
// to move by, as a table has none. It is for one goroutine at a time, even to read. The nil Pager moves nothing.
type Pager struct {
	claim  *spill.Claim
	excuse func(bytes int64) int64
	file   *spill.PageFile // nil until the arrays are in pages
	arrays []pageable
	buffer []byte

	grown  int64 // since the claim was last asked
	damage error // of a page that could not be read, which may have left a change half made
}

// pageable is an Array of any type, Links, Slots or Texts.
type pageable interface {
	Bytes() int64
	// page has it use pages from now on, unless it does. It may abort, and can then be called again.
	page(p *Pager)
	// evict lets go of half of its pages. With writes false, it leaves those that have changed.
	evict(writes bool)
}

// NewPager returns one that has a room to itself, or nil for a nil room.
func NewPager(room *spill.Room) *Pager {
	if room == nil {
		return nil
	}
	p := &Pager{claim: room.NewClaim()}
	p.excuse = p.claim.Excuse(p.bytes)
	return p
}

// Add puts some Arrays, Links, Slots or Texts in its care.
func (p *Pager) Add(arrays ...pageable) {
	if p != nil {
		p.arrays = append(p.arrays, arrays...)
	}
}

func (p *Pager) bytes() (total int64) {
	for _, a := range p.arrays {
		total += a.Bytes()
	}
	return total
}

// Excused returns how much of the arrays' memory does not count against the limit.
func (p *Pager) Excused() int64 {
	if p == nil {
		return 0
	}
	return p.excuse(p.bytes())
}

// Room returns the pager's, or nil.
func (p *Pager) Room() *spill.Room {
	if p == nil {
		return nil
	}
	return p.claim.Room
}

// HasPaged reports whether anything has gone to disk.
func (p *Pager) HasPaged() bool { return p != nil && p.file != nil }

func (p *Pager) mustYield(grown int64) bool {
	const askEvery = 32 << 10
	if p.grown += grown; p.grown < askEvery && !spill.Eager {
		return false
	}
	p.grown = 0
	return p.claim.MustYield(p.bytes())
}

// Expect comes before the arrays grow by about so many bytes, when nothing points into them and they are in order. It aborts if
// memory is short and the disk fails.
func (p *Pager) Expect(bytes int) {
	if p != nil && p.mustYield(int64(bytes)) {
		p.yield()
	}
}

// Offer is Expect for a change that cannot be given up. It leaves a failure for the next Expect to meet.
func (p *Pager) Offer(bytes int) {
	if p != nil && p.mustYield(int64(bytes)) {
		_ = diag.CatchAbort(p.yield)
	}
}

func (p *Pager) yield() {
	if p.Check(); p.file == nil {
		p.file = p.claim.NewPageFile()
	}
	for _, a := range p.arrays {
		a.page(p)
		a.evict(true)
	}
	p.claim.Weigh()
}

// Check aborts if the arrays may no longer be right.
func (p *Pager) Check() {
	if p != nil {
		diag.Must(p.damage)
	}
}

// makeRoom comes before a page is loaded, which may be in the middle of a change. So it leaves a failure to write for Expect to meet.
func (p *Pager) makeRoom(bytes int64) {
	if !p.mustYield(bytes) {
		return
	}
	for _, a := range p.arrays {
		if diag.CatchAbort(func() { a.evict(true) }) != nil {
			a.evict(false)
		}
	}
	p.claim.Weigh()
}

func (p *Pager) read(buffer []byte, from spill.Place) (block []byte) {
	p.Check()
	p.damage = diag.CatchAbort(func() { block = p.file.Get(buffer, from) })
	p.Check()
	return block
}
