package checkpoint

import (
	"iter"
	"math"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/storage/spill"
)

// Archive keeps some parts of one operator in segments, by key, so that a checkpoint writes only the keys that have
// changed. It belongs to whoever takes a checkpoint, and then to whoever stores that.
type Archive struct {
	Shape
	files    *segmentFiles
	segments []segment // oldest first
	isBehind bool      // some changes that were taken for it have not been stored
	merge    *merge    // may be nil
	failedAt int       // the number of segments when a merge last failed, or 0
}

// Shape is what must be the same for an operator to use an archive's cells as they are.
type Shape struct {
	Parts []string // their names, by their places in a cell
	Keys  string   // where those are in the rows
}

// NewArchive returns an empty one.
func (s *Store) NewArchive(shape Shape) *Archive { return &Archive{Shape: shape, files: s.segments} }

// segment is what a checkpoint says of one.
type segment struct {
	spill.Footprint
	number   int64
	replaced int64 // about how many keys of older segments it hides
	expires  int64
	isOwn    bool // the checkpoint before does not need it
}

func (s *segment) numbers() []*int64 {
	return []*int64{&s.number, &s.Bytes, &s.IndexAt, &s.Blocks, &s.Sum, &s.Keys, &s.Whole, &s.replaced, &s.expires}
}

// archivesPart has a row for each archive of a checkpoint.
const archivesPart = "archives"

// IsWhole reports whether the archive has all that has been taken for it, undamaged. If not, it has to give way to a new one. It may be nil.
func (a *Archive) IsWhole() bool { return a != nil && !a.isBehind }

// Addition is the entries of a new segment.
type Addition struct {
	Entries        iter.Seq2[string, string]
	Keys, Replaced int  // about how many it has, if any will be looked up; and how many of those older segments have
	GoesOn         bool // it is one more piece of the one before
	// Expires is called after the entries have been read, and returns the time after which they mean nothing.
	Expires func() int64
}

// Archive has the parts of an archive stand for this scope's own, once some functions have added to it. Those are called as
// the snapshot is stored, and may write other parts. Time has reached now.
func (s Scope) Archive(a *Archive, now int64, adders ...func(others Scope, add func(Addition))) {
	a.isBehind = true
	s.Snapshot.afterwards(func(to *Snapshot) {
		start := time.Now()
		isDamaged := a.settle(now)
		for _, adder := range adders {
			adder(Scope{Snapshot: to, Prefix: s.Prefix}, func(more Addition) { a.add(more, s.Snapshot) })
		}
		a.isBehind = isDamaged
		a.save(to.Part(archivesPart).Text(s.Prefix))
		a.files.saving, a.files.took = append(a.files.saving, a), a.files.took+time.Since(start)
	})
}

func (a *Archive) add(more Addition, to *Snapshot) {
	added := segment{number: a.files.reserve(), replaced: int64(more.Replaced)}
	added.Footprint = a.files.write(added.number, more.Entries, more.Keys, to.checkWanted)
	if added.Whole, added.expires = added.number, more.Expires(); more.GoesOn {
		added.Whole = a.segments[len(a.segments)-1].Whole
	}
	a.segments = append(a.segments, added)
}

// settle puts the result of a merge in place of its inputs, and drops the oldest segments if they have expired.
func (a *Archive) settle(now int64) (isDamaged bool) {
	switch m := a.merge; {
	case m == nil:
	case !m.hasFinished():
		return false
	case m.err != nil:
		a.failedAt, isDamaged = len(a.segments), m.isDamaged
	default:
		a.segments, a.failedAt = slices.Replace(a.segments, m.first, m.first+len(m.inputs), m.output), 0
	}
	a.merge = nil
	for len(a.segments) > 0 && (a.segments[0].expires < now || a.segments[0].Keys == 0) {
		a.segments = a.segments[1:]
	}
	return isDamaged
}

// ripe returns where the segments start that are due to be merged, or -1. All are, once half of their keys are hidden. Otherwise
// one is when those after it are fifteen times its size, so a key is written once for each power of sixteen. Pieces count as one.
func (a *Archive) ripe() int {
	const leastBytes, growth = 1 << 20, 15
	var keys, replaced, newer, size int64
	first := -1
	for i, s := range slices.Backward(a.segments) {
		if size += max(s.Bytes, leastBytes); s.Whole == s.number {
			if newer >= growth*size {
				first = i
			}
			newer, size = newer+size, 0
		}
		if keys += s.Keys; i > 0 {
			replaced += s.replaced
		}
	}
	if len(a.segments) < 2*a.failedAt { // The disk may be full, and each try fills it again.
		return -1
	} else if len(a.segments) > 2 && 2*replaced > keys {
		return 0
	}
	return first
}

func (a *Archive) expires() int64 {
	latest := int64(math.MinInt64)
	for _, s := range a.segments {
		latest = max(latest, s.expires)
	}
	return latest
}

func (a *Archive) save(w *Writer) {
	w.Text(a.Keys).Int(int64(len(a.Parts)))
	for _, name := range a.Parts {
		w.Text(name)
	}
	for _, s := range a.segments {
		for _, n := range s.numbers() {
			w.Int(*n)
		}
		w.Bool(!a.files.needed[s.number])
	}
	w.End()
}

func readArchive(r *Reader) *Archive {
	a := &Archive{Shape: Shape{Keys: r.Text()}}
	for range r.Int() {
		a.Parts = append(a.Parts, r.Text())
	}
	for r.More() {
		var s segment
		for _, n := range s.numbers() {
			*n = r.Int()
		}
		s.isOwn = r.Bool()
		a.segments = append(a.segments, s)
	}
	return a
}
