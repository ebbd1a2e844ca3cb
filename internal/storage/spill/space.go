// Package spill keeps state on disk when memory is short.
//
// All that it writes is runs: files of sorted entries that never change, in blocks with checksums. A Sorter merges runs to
// sort more than fits, and a Store looks keys up in them through Bloom filters, as a log-structured merge tree does.
// Whoever holds state has a Claim, which says when to let go of it.
//
// Pebble's tables would serve as runs, but took three times as long to write and to seek in (BenchmarkRun has our side), and 9 MB of binary.
//
// Only a segment outlives its process. A failure of the disk aborts, as diag.Must does.
package spill

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"sync"
	"sync/atomic"
)

// Space is the memory and the disk that the jobs of one run or engine share. Any goroutine may use it.
type Space struct {
	folder    string
	diskLimit func() int64
	// obstacle returns why the folder is of no use, or "". It is first asked when something is about to spill.
	obstacle func() string

	quota
	stores atomic.Int64 // that have runs
	stored atomic.Int64 // bytes on disk
}

// quota is a limit on memory, and the claims on it.
type quota struct {
	limit, allowed  atomic.Int64 // for everything, or 0 if there is none; and for the claims together
	claimed, claims atomic.Int64 // bytes, and the claims that have any
}

// Allow tells the limit on memory, and how much of that is held by what cannot spill. A quarter is left for spilling itself, and for sudden growth.
func (q *quota) Allow(limit, held int64) {
	q.allowed.Store(limit/4*3 - held)
	q.limit.Store(limit)
}

// Claimed returns the memory of all that could spill.
func (q *quota) Claimed() int64 { return q.claimed.Load() }

func (q *quota) change(before, now int64) {
	q.claims.Add(min(now, 1) - min(before, 1))
	q.claimed.Add(now - before)
}

func (q *quota) isPassed() bool { return q.limit.Load() > 0 && q.claimed.Load() > q.allowed.Load() }

// picks reports whether a claim of so many bytes, some of which can move, has to yield.
func (q *quota) picks(bytes, movable int64) bool {
	claimed, limit, claims := q.claimed.Load(), q.limit.Load(), max(1, q.claims.Load())
	isWorthIt := movable >= limit/max(64, 8*claims)
	return q.isPassed() && isWorthIt && (bytes*claims >= claimed || claimed-q.allowed.Load() > limit/16)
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
	s.obstacle = sync.OnceValue(func() string {
		probe, err := createNameless(s.place())
		if err != nil {
			return fmt.Sprintf("%s cannot be written to (%v)", s.place(), causeOf(err))
		} else if _ = probe.Close(); diskLimit == 0 && s.diskLimit() < s.Claimed() {
			return s.place() + " has too little room"
		}
		return ""
	})
	return s
}

// Room is one job's part of a Space. It may have a limit on memory of its own.
type Room struct {
	space *Space
	main  *Room // of an annex
	*share

	mutex   sync.Mutex
	files   map[*file]struct{}
	closers []func()
	stored  atomic.Int64
	peak    atomic.Int64
	// borrowed is the bytes of segments that have not been read. They are the checkpoint's, so no limit counts them.
	borrowed atomic.Int64
}

// share is what a room has in common with its annexes.
type share struct {
	quota
	obstacle atomic.Pointer[string]
}

// NewRoom returns an empty one.
func (s *Space) NewRoom() *Room {
	return &Room{space: s, share: new(share), files: map[*file]struct{}{}}
}

// NewBeside returns another room of r's space, or nil if r is.
func (r *Room) NewBeside() *Room {
	if r == nil {
		return nil
	}
	return r.space.NewRoom()
}

// NewAnnex returns a part of r whose disk is also counted by itself, and that is closed with r at the latest. It is nil if r is.
func (r *Room) NewAnnex() *Room {
	if r == nil {
		return nil
	}
	annex := r.space.NewRoom()
	annex.main, annex.share = r, r.share
	r.OnClose(annex.Close)
	return annex
}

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

// OnClose has Close call a function.
func (r *Room) OnClose(closer func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.closers = append(r.closers, closer)
}

// Stored returns the bytes on disk, now and at most. The room may be nil.
func (r *Room) Stored() (now, most int64) {
	if r == nil {
		return 0, 0
	}
	return r.stored.Load() + r.borrowed.Load(), r.peak.Load()
}

// Obstacle returns why the last claim that gave up did, or "". The room may be nil.
func (r *Room) Obstacle() string {
	if r == nil || r.obstacle.Load() == nil {
		return ""
	}
	return *r.obstacle.Load()
}

// memoryLimit returns the lower of the two limits, or 0 if there is none.
func (r *Room) memoryLimit() int64 {
	own, shared := r.limit.Load(), r.space.limit.Load()
	return cmp.Or(min(own, shared), own, shared)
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
	return int(min(max(r.memoryLimit()/16, least), most))
}

// IsLarge reports whether a copy of so much state is a burden.
func (r *Room) IsLarge(bytes int64) bool {
	const large, partOfLimit = 16 << 20, 32
	return Eager || bytes >= large || r.memoryLimit() > 0 && bytes >= r.memoryLimit()/partOfLimit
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
	r.OnClose(c.withdraw)
	return c
}

// Weigh brings the claim up to date, as after spilling.
func (c *Claim) Weigh() { c.note(c.holds()) }

func (c *Claim) note(bytes int64) {
	if c.isStuck || bytes == c.bytes {
		return
	}
	c.change(c.bytes, bytes)
	c.space.change(c.bytes, bytes)
	c.bytes = bytes
}

// MustYield reports whether some of the holder's bytes are to be spilled now. The larger claims go first.
func (c *Claim) MustYield(movable int64) bool {
	if c == nil || c.isStuck {
		return false
	}
	if c.Weigh(); Eager { // Ever more seldom, or a long test would take too long.
		c.asked++
		return c.asked%(1<<max(0, bits.Len(c.asked)-3)) == 0
	} else if !c.space.picks(c.bytes, movable) && !c.picks(c.bytes, movable) {
		return false
	} else if obstacle := c.space.obstacle(); obstacle != "" {
		c.GiveUp(obstacle) // The state may yet fit.
	}
	return !c.isStuck
}

// IsPressed reports whether MustYield is worth asking even though nothing has grown.
func (c *Claim) IsPressed() bool {
	return c != nil && !c.isStuck && (Eager || c.space.isPassed() || c.isPassed())
}

// GiveUp is for a holder that finds it cannot spill after all, and says why. Its memory then counts against the limit as any other.
func (c *Claim) GiveUp(obstacle string) {
	c.obstacle.Store(&obstacle)
	c.withdraw()
}

func (c *Claim) withdraw() {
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
		} else if limit := c.memoryLimit(); limit > 0 {
			return min(bytes, max(limit, least))
		}
		return bytes
	}
}
