package dataflow

import (
	"context"
	"errors"
	"io"
	"slices"
	"sort"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// driver pushes the rows of one feed into the operators.
type driver struct {
	feed   source.Feed
	out    *flow.Outlet
	stream *source.Stream
	chain  *source.Chain // behind the feed; may be nil

	rows           *vector.Batch // read, and from next on not yet pushed
	next           int
	horizon        int64 // the feed's progress after those rows
	reached        int64 // the latest time that has been pushed
	waiting, ended bool
	paused         bool  // see source.ErrPaused
	lastGave       int64 // the count of all rows read, when its feed last gave some
	endless        bool
	receives       bool // what it is given cannot be read again
	failure        error

	// With a live source: for each query on this driver those that it waits for, and the rows that this one has
	// given since a query last waited for it.
	peers [][]*driver
	ahead int

	view vector.Batch
}

// read reads a driver's feed once. All that it read before must have been pushed.
func (s *scheduler) read(d *driver) {
	s.letGo(d)
	outer := s.Env.Profile.Charge(&d.out.Spent)
	rows, progress, err := s.next(d.feed)
	s.Env.Profile.Charge(outer)
	d.rows, d.next, d.waiting, d.paused = nil, 0, errors.Is(err, source.ErrWaiting), errors.Is(err, source.ErrPaused)
	switch {
	case err == nil || d.waiting:
		if d.rows, d.horizon = rows, max(d.horizon, progress); rows != nil && rows.Len() > 0 {
			d.lastGave = s.Stats.Read
		}
	case s.Env.Context.Err() != nil:
		diag.Must(context.Cause(s.Env.Context))
	case !errors.Is(err, io.EOF):
		d.failure = err
	case s.StopAtEnd || s.isReleasing:
		d.ended = true
	default:
		d.ended = true
		d.out.End(plan.Forever)
	}
}

// push passes on the rows up to and including the instant through, and then that progress.
func (d *driver) push(through int64, size int) {
	if d.ended {
		return
	}
	d.out.Ceiling = max(d.out.Ceiling, through)
	if d.rows != nil && d.out.Unordered {
		d.pushAll(size)
	} else if d.rows != nil {
		times := d.rows.Times
		for end := sort.Search(len(times), func(i int) bool { return times[i] > through }); d.next < end; {
			stop := min(end, d.next+size)
			d.stream.Stats.Unused -= int64(stop - d.next)
			d.out.Push(d.view.View(d.rows, d.next, stop))
			d.next, d.reached = stop, times[stop-1]
			if stop < end {
				d.out.Progress(d.reached)
			}
		}
	}
	d.reached = max(d.reached, plan.Later(through, -1))
	d.out.Progress(through)
}

// pushAll passes on rows whose progress is only a watermark.
func (d *driver) pushAll(size int) {
	for d.next < d.rows.Len() {
		rows := d.view.View(d.rows, d.next, min(d.rows.Len(), d.next+size))
		d.next, d.reached = d.next+rows.Len(), max(d.reached, slices.Max(rows.Times))
		d.out.Ceiling = max(d.out.Ceiling, d.reached)
		d.stream.Stats.Unused -= int64(rows.Len())
		d.out.Push(rows)
	}
}

// savedDriver keeps the rows that a driver has read and not pushed.
type savedDriver struct{ *driver }

func (d savedDriver) Save(to checkpoint.Scope) {
	d.out.Save(to.Write("numbers").Int(d.horizon).Int(d.reached).Bool(d.ended)).End()
	if d.stream.Pauses {
		to.Write("last gave").Int(d.lastGave).End()
	}
	if d.rows != nil {
		flow.WriteBatch(to.Write("rows"), d.rows, d.next)
	}
}

func (d savedDriver) Restore(from checkpoint.Scope) {
	saved := from.Read("numbers")
	saved.Next()
	d.horizon, d.reached, d.ended = saved.Int(), saved.Int(), saved.Bool()
	d.out.Restore(saved)
	if saved := from.Read("last gave"); saved.Next() {
		d.lastGave = saved.Int()
	}
	d.rows, d.stream.Restored = d.stream.ReadRows(from.Read("rows"), len(d.stream.Kinds)), append(d.stream.Restored, d.out)
}
