package operator

import (
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// withholder is an operator that can keep its relation to itself, in place of giving its changes.
type withholder interface {
	kept
	timed
	stateful
	// giveAll inserts all rows of the relation.
	giveAll(time int64)
}

// atEnd makes a withholder give its rows at the last instant of its input.
type atEnd struct {
	withholder
	query    *query
	progress int64 // of the input
}

// maybeAtEnd returns op, which gives its rows at the end if the plan says so.
func (q *query) maybeAtEnd(op kept, wanted bool) kept {
	if !wanted {
		return op
	}
	return &atEnd{withholder: op.(withholder), query: q, progress: plan.MinTime}
}

// Progress stays at or before the instant that may turn out to be the last.
func (e *atEnd) Progress(t int64) {
	e.progress = max(e.progress, t)
	e.complete(plan.Later(t, -1))
	e.withholder.Progress(min(e.query.LastInstant(t), e.query.Env.Ceiling))
}

func (e *atEnd) End(last int64) {
	e.complete(last)
	e.giveAll(min(e.query.LastInstant(e.progress), last))
	e.withholder.Progress(e.progress)
	e.withholder.End(last)
}
