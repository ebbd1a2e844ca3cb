package source

import (
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// horizon is the time by which stored rows expire. Progress alone will not do, since one row with a mistyped year moves it for good.
// So its witnesses, which are the rows and any progress beyond them, are heard a few at a time, and only the earliest of those is sure.
type horizon struct {
	now    int64 // as the last witnesses have it
	sure   int64 // never goes back
	newest int64 // of all witnesses

	witnesses        int64 // since sure was last judged
	earliest, latest int64 // of those
}

func horizonAt(time int64) horizon { return horizon{now: time, sure: time, newest: time} }

// hear takes the time of a row of a stream.
func (z *horizon) hear(stream *plan.Stream, time int64) {
	if z.witnesses++; z.witnesses == 1 {
		z.earliest, z.latest = time, time
	}
	z.earliest, z.latest, z.newest = min(z.earliest, time), max(z.latest, time), max(z.newest, time)
	if time > z.now || time < expiryOf(stream, z.now) {
		z.now = max(time, z.sure)
	}
	if z.witnesses > fewRows {
		z.sure, z.witnesses = max(z.sure, z.earliest), 0
		z.now = max(z.sure, min(z.now, z.latest))
	}
}

// advance takes a stream's progress.
func (z *horizon) advance(stream *plan.Stream, progress int64) {
	if progress > z.newest && progress != plan.Forever {
		z.hear(stream, progress)
	}
}

// expiry returns the time before which rows seem to have expired, and that before which they surely have.
func (z *horizon) expiry(stream *plan.Stream, progress int64) (seems, surely int64) {
	return expiryOf(stream, min(progress, z.now)), expiryOf(stream, min(progress, z.sure))
}

func expiryOf(stream *plan.Stream, time int64) int64 {
	if stream.Retain == plan.Forever || time == plan.Forever {
		return plan.MinTime
	}
	return plan.Later(time, -stream.Retain)
}

func (z *horizon) save(to checkpoint.Scope) {
	to.Write("horizon").Int(z.now).Int(z.sure).Int(z.newest).Int(z.witnesses).Int(z.earliest).Int(z.latest).End()
}

// readHorizon undoes save. If none was saved, the progress is taken as sure.
func readHorizon(from checkpoint.Scope, progress int64) horizon {
	r := from.Read("horizon")
	if !r.Next() {
		return horizonAt(progress)
	}
	return horizon{r.Int(), r.Int(), r.Int(), r.Int(), r.Int(), r.Int()}
}
