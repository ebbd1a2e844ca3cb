package checkpoint

import (
	"context"
	"io"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/storage/spill"
)

const segmentPrefix = "segment-"

// segmentFiles is the segments of a folder, and the merges that make new ones. It is used as its Store is.
type segmentFiles struct {
	Series
	room   *spill.Room // for sorting
	newest int64
	needed map[int64]bool // by the checkpoint that was last loaded or saved
	saving []*Archive     // in the checkpoint that is being saved
	took   time.Duration  // for those
	loaded *Saved         // whose segments are open; may be nil
	merges []*merge
}

// merge makes one segment of several, while checkpoints go on.
type merge struct {
	first  int // the place of the inputs in their archive
	inputs []segment
	cancel context.CancelFunc
	done   chan struct{}

	output    segment
	err       error
	isDamaged bool // an input is
}

func (s *Store) openSegments() error {
	s.segments = &segmentFiles{Series: Series{s, segmentPrefix}, room: spill.NewSpace(s.dir, math.MaxInt64).NewRoom(), needed: map[int64]bool{}}
	numbers, err := s.segments.Numbers()
	s.segments.newest = slices.Max(append(numbers, 0))
	return err
}

func (f *segmentFiles) reserve() int64 {
	f.newest++
	return f.newest
}

// write makes a segment that survives a crash, or else aborts, as poll may. Any goroutine may call it.
func (f *segmentFiles) write(number int64, entries iter.Seq2[string, string], mostKeys int, poll func()) (footprint spill.Footprint) {
	err := f.store.write(f.Name(number), func(out io.Writer) error {
		return diag.CatchAbort(func() { footprint = spill.WriteSegment(out, entries, mostKeys, poll) })
	})
	if err == nil {
		err = f.store.disk.SyncFolder(f.store.dir)
	}
	if err != nil {
		_ = f.store.disk.Remove(f.Path(number))
	}
	diag.Must(err)
	return footprint
}

func (f *segmentFiles) need(a *Archive) {
	for _, s := range a.segments {
		f.needed[s.number] = true
	}
}

func (f *segmentFiles) noteLoaded(saved *Saved) {
	f.loaded = &Saved{archives: saved.archives}
	for _, a := range saved.archives {
		a.files = f
		f.need(a.Archive)
	}
}

// noteSaved removes the files that neither the new checkpoint nor the one before needs, and starts the merges that are due.
func (f *segmentFiles) noteSaved() {
	f.stopMerges(func(m *merge) bool {
		return !slices.ContainsFunc(f.saving, func(a *Archive) bool { return a.merge == m })
	})
	others := f.needed
	f.needed = map[int64]bool{}
	for _, a := range f.saving {
		f.need(a)
	}
	for _, m := range f.merges {
		others[m.output.number] = true
	}
	f.Prune(func(number int64) bool { return f.needed[number] || others[number] })
	for _, a := range f.saving {
		if first := a.ripe(); first >= 0 && a.merge == nil {
			a.merge = f.startMerge(first, slices.Clone(a.segments[first:]))
		}
	}
}

func (f *segmentFiles) startMerge(first int, inputs []segment) *merge {
	ctx, cancel := context.WithCancel(context.Background())
	m := &merge{first: first, inputs: inputs, cancel: cancel, done: make(chan struct{}), output: segment{number: f.reserve()}}
	f.merges = append(f.merges, m)
	go func() {
		defer close(m.done)
		defer diag.Contain(&m.err)
		if m.err = diag.CatchAbort(func() { f.runMerge(ctx, m) }); m.err != nil {
			again := &openArchive{Archive: &Archive{segments: inputs}}
			m.isDamaged = again.openSegments(f.store.dir, func(segment) bool { return ctx.Err() == nil }) != nil
			again.close()
		}
	}()
	return m
}

// runMerge aborts if it fails. That leaves the inputs as they were.
func (f *segmentFiles) runMerge(ctx context.Context, m *merge) {
	inputs, keys, replaced := &openArchive{Archive: &Archive{segments: m.inputs}}, int64(0), int64(0)
	defer inputs.close()
	diag.Must(inputs.openSegments(f.store.dir, func(segment) bool { return false }))
	for _, s := range m.inputs {
		keys, replaced = keys+s.Keys, replaced+s.replaced
	}
	m.output.Footprint = f.write(m.output.number, func(yield func(key, value string) bool) {
		for key, value := range inputs.open.Entries(0, math.MaxUint64) {
			if (value != "" || m.first > 0) && !yield(key, value) {
				return
			}
		}
	}, int(keys), func() { diag.Must(ctx.Err()) })
	m.output.Whole = m.output.number
	m.output.expires, m.output.replaced = inputs.expires(), max(0, replaced-(keys-m.output.Keys))
}

func (m *merge) hasFinished() bool {
	select {
	case <-m.done:
		return true
	default:
		return false
	}
}

func (f *segmentFiles) stopMerges(isUnwanted func(*merge) bool) {
	f.merges = slices.DeleteFunc(f.merges, func(m *merge) bool {
		if !isUnwanted(m) {
			return false
		}
		m.cancel()
		<-m.done
		return true
	})
}

// closeLoaded leaves open only the segments that an operator still reads.
func (f *segmentFiles) closeLoaded() {
	if f.loaded != nil {
		f.loaded.closeArchives()
	}
}

func (f *segmentFiles) close() {
	f.stopMerges(func(*merge) bool { return true })
	f.closeLoaded()
	f.room.Close()
}
