package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// A pipe may never end, so a survey waits only so long for its next rows, and for its end.
const (
	longestSilence = time.Second
	longestPipe    = 3 * time.Second
)

// fileTime is the largest time in the file that is being read.
type fileTime struct {
	number  int
	largest int64
}

func (f *fileTime) note(origin vector.Origin, time int64) {
	if origin.File() != f.number || time > f.largest {
		*f = fileTime{origin.File(), time}
	}
}

// need is the least LATENESS that lets some rows in: as they come, and with each file as a partition.
type need struct{ together, apart int64 }

// disorder measures the rows of one partition, and keeps none.
type disorder struct {
	need
	largest int64
	file    fileTime
	ahead   int64 // the time of the last row if that was beyond max_jump, or else plan.MinTime
}

// measure adds the rows from start on to the timeline's disorder, except those that no LATENESS lets in.
func (t *timeline) measure(b *vector.Batch, start int) {
	if t.disorder == nil {
		t.disorder = &disorder{largest: t.largest, file: t.file, ahead: plan.MinTime}
		if t.jumped.Len() > 0 {
			t.disorder.ahead = t.jumped.Columns[t.timeColumn()].Ints[0]
		}
	}
	d, times, most := t.disorder, &b.Columns[t.timeColumn()], t.furthest()
	for i := start; i < b.Len(); i++ {
		time := times.At(i)
		if time.Null || time.N > most || time.N < -most {
			continue
		}
		jumps := func() bool {
			return t.MaxJump > 0 && d.largest != plan.MinTime && time.N > plan.Later(d.largest, t.MaxJump)
		}
		if jumps() && d.ahead != plan.MinTime {
			d.add(b.Origin(i), d.ahead)
		}
		if d.ahead = time.N; !jumps() {
			d.ahead = plan.MinTime
			d.add(b.Origin(i), time.N)
		}
	}
}

func (d *disorder) add(origin vector.Origin, time int64) {
	d.largest = max(d.largest, time)
	d.file.note(origin, time)
	d.together, d.apart = max(d.together, plan.Later(d.largest, -time)), max(d.apart, plan.Later(d.file.largest, -time))
}

// survey reads the rest of an input that has failed.
type survey struct {
	need
	ctx      context.Context
	waker    *Waker
	deadline time.Time // zero until it has had to wait
	partial  bool      // it has given up before the end
}

// Survey reads a stream's feeds to their end, after a late row has stopped one, and gives that row
// a hint that holds for all of them. The feeds are of no more use then.
func (s *Stream) Survey(ctx context.Context, waker *Waker, late *flow.BadRow, feeds []Feed) {
	counted := *s.Stats
	v := survey{ctx: ctx, waker: waker}
	for _, feed := range feeds {
		v.walk(feed, nil)
	}
	*s.Stats = counted
	if v.together <= s.Lateness {
		return // It is not the order of the rows that made this one late.
	}
	clause := func(lateness int64) string {
		if lateness > plan.MaxInstant {
			return "LATENESS UNBOUNDED"
		}
		return "LATENESS " + s.Clock.Spell(lateness)
	}
	hint := fmt.Sprintf("declare %s with %s to let all its rows in", s.Name, clause(v.together))
	switch {
	case v.partial:
		hint = fmt.Sprintf("declare %s with %s to let in the rows so far; the input was not read to its end", s.Name, clause(v.together))
	case v.apart <= s.Lateness:
		hint = "each file is in order by itself: merge them with the option partitioned = true, or " + hint
	case v.apart < v.together:
		hint += fmt.Sprintf("; %s is enough if the option partitioned = true merges the files", clause(v.apart))
	}
	late.Err.Hint = hint
}

// walk measures what a feed has yet to give. The timeline is the one that its rows would pass through.
func (v *survey) walk(feed Feed, t *timeline) {
	switch feed := feed.(type) {
	case *timed:
		v.walk(feed.input, feed.timeline)
	case *Chain:
		for ; len(feed.feeds) > 0; feed.moveOn() {
			v.walk(feed.feeds[0], t)
		}
	case *Tracker:
		feed.admit()
		for _, p := range feed.partitions {
			if !p.ended && p.records != nil {
				v.walk(p.records, p.timeline)
			}
		}
	case *link:
		feed.records.lenient = true
		v.read(feed, t)
	case *Literals:
		v.read(feed, t)
		v.apart = max(v.apart, t.disorder.together) // Statements are no files.
	}
}

func (v *survey) read(feed Feed, t *timeline) {
	t.measure(vector.NewBatch(t.Kinds), 0)
	for !v.partial {
		b, _, err := feed.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			t.measure(b, 0)
		}
		v.partial = !goesOn(err) || v.ctx.Err() != nil || err != nil && !v.await()
	}
	v.together, v.apart = max(v.together, t.disorder.together), max(v.apart, t.disorder.apart)
}

// await reports whether a pipe may have more.
func (v *survey) await() bool {
	if v.deadline.IsZero() {
		v.deadline = time.Now().Add(longestPipe)
	}
	return time.Now().Before(v.deadline) && v.waker.Await(longestSilence)
}
