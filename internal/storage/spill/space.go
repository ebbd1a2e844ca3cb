// Package spill keeps state on disk when memory is short.
//
// All that it writes is runs: files of sorted entries that never change, in blocks with checksums. A Sorter merges runs to
// sort more than fits, and a Store looks keys up in them through Bloom filters, as a log-structured merge tree does.
// Whoever holds state has a Claim, which says when to let go of it.
//
// No file outlives its process, so the format may change freely. A failure of the disk aborts, as diag.Must does.
package spill

import (
	"math"
	"math/bits"
	"sync"
	"sync/atomic"
)

// Space is the memory and the disk that the jobs of one run or engine share. Any goroutine may use it.
type Space struct {
	folder    string
	diskLimit func() int64

	limit, allowed  atomic.Int64 // of memory: for everything, and for the claims together
	claimed, claims atomic.Int64 // bytes, and the claims that have any
	stores          atomic.Int64 // that have runs
	stored          atomic.Int64 // bytes on disk
}

// NewSpace returns one that puts up to so many bytes in a folder. Without those it takes one for temporary files, and most of what is free there.
func NewSpace(folder string, diskLimit int64) *Space {
	s := &Space{folder: folder}
	s.diskLimit = sync.OnceValue(func() int64 {
		if diskLimit > 0 {
			return diskLimit
		}
		return freeBytes(s.place()) / 5 * 4
	})
	s.allowed.Store(math.MaxInt64)
	return s
}

// Allow tells the limit on memory, and how much of that is held by what cannot spill. A quarter is left for spilling itself, and for sudden growth.
func (s *Space) Allow(limit, held int64) {
	s.limit.Store(limit)
	s.allowed.Store(limit/4*3 - held)
}

// Claimed returns the memory of all that could spill.
func (s *Space) Claimed() int64 { return s.claimed.Load() }

// Room is one job's part of a Space.
type Room struct {
	space *Space

	mutex   sync.Mutex
	files   map[*file]struct{}
	closers []func()
	stored  atomic.Int64
	peak    atomic.Int64
}

// NewRoom returns an empty one.
func (s *Space) NewRoom() *Room { return &Room{space: s, files: map[*file]struct{}{}} }

// Close gives back the room's claims, and its files as soon as no snapshot needs them. Nothing may be using it. It may be nil.
func (r *Room) Close() {
	if r == nil {
		return
	}
	r.mutex.Lock()
	files, closers := r.files, r.closers
	r.files, r.closers = map[*file]struct{}{}, nil
	r.mutex.Unlock()
	for f := range files {
		f.release()
	}
	for _, closer := range closers {
		closer()
	}
}

func (r *Room) onClose(closer func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.closers = append(r.closers, closer)
}

// Stored returns the bytes on disk, now and at most. The room may be nil.
func (r *Room) Stored() (now, most int64) {
	if r == nil {
		return 0, 0
	}
	return r.stored.Load(), r.peak.Load()
}

// Buffer returns the bytes that one step of spilling, or of reading back, may work on. For a nil room that is all.
func (r *Room) Buffer() int {
	const least, most = 64 << 10, 32 << 20
	if r == nil {
		return math.MaxInt
	} else if Eager {
		now, _ := r.Stored()
		return 100 + int(now)
	}
	return int(min(max(r.space.limit.Load()/16, least), most))
}

// Claim is the memory of one holder that can spill. It is for one goroutine. The nil Claim never yields.
type Claim struct {
	*Room
	holds   func() int64
	bytes   int64
	isStuck bool
	asked   uint
}

// NewClaim returns an empty one, or nil for a nil room.
func (r *Room) NewClaim() *Claim {
	if r == nil {
		return nil
	}
	c := &Claim{Room: r}
	r.onClose(c.GiveUp)
	return c
}

// Weigh brings the claim up to date, as after spilling.
func (c *Claim) Weigh() { c.note(c.holds()) }

func (c *Claim) note(bytes int64) {
	if c.isStuck || bytes == c.bytes {
		return
	}
	c.space.claims.Add(min(bytes, 1) - min(c.bytes, 1))
	c.space.claimed.Add(bytes - c.bytes)
	c.bytes = bytes
}

// MustYield reports whether some of the holder's bytes are to be spilled now. The larger claims go first.
func (c *Claim) MustYield(movable int64) bool {
	if c == nil || c.isStuck {
		return false
	}
	c.Weigh()
	if Eager { // Ever more seldom, or a long test would take too long.
		c.asked++
		return c.asked%(1<<max(0, bits.Len(c.asked)-3)) == 0
	}
	s := c.space
	excess, limit, claims := s.claimed.Load()-s.allowed.Load(), s.limit.Load(), max(1, s.claims.Load())
	isWorthIt := movable >= limit/max(64, 8*claims)
	return excess > 0 && isWorthIt && (c.bytes*claims >= s.claimed.Load() || excess > limit/16)
}

// IsPressed reports whether MustYield is worth asking even though nothing has grown.
func (c *Claim) IsPressed() bool {
	return c != nil && !c.isStuck && (Eager || c.space.claimed.Load() > c.space.allowed.Load())
}

// GiveUp is for a holder that finds it cannot spill after all. Its memory then counts against the limit as any other.
func (c *Claim) GiveUp() {
	c.note(0)
	c.isStuck = true
}

// Excuse comes before any other use, and tells the claim how to find all that its holder holds. It returns nil for a nil claim, and otherwise
// a function that says how much of that need not count against the limit, since it is about to be spilled if it must be.
func (c *Claim) Excuse(holds func() int64) func(bytes int64) int64 {
	const least = 1 << 20 // Between two looks at its claim, a holder takes a batch of rows.
	if c == nil {
		return nil
	}
	c.holds = holds
	return func(bytes int64) int64 {
		if c.note(bytes); c.isStuck {
			return 0
		} else if limit := c.space.limit.Load(); limit > 0 {
			return min(bytes, max(limit, least))
		}
		return bytes
	}
}
