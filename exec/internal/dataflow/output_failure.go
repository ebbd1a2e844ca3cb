package dataflow

import (
	"cmp"
	"errors"
	"slices"
	"syscall"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// check deals with what a call of a sink has returned. A failure ends the queries that write to that sink, and the
// job goes on for the sake of the others.
func (o *Outputs) check(s *Sink, err error) {
	if err == nil {
		return
	}
	s.failed = true
	if !o.outlives(s, err) {
		diag.Must(err)
	}
	o.Failure = cmp.Or(o.Failure, err)
	o.job.Warn(err.Error() + "; the other queries go on, and the run will fail when it ends")
	for _, query := range s.queries {
		// One that is merged must still keep time for the others, and one that feeds a stream has readers.
		if root := o.roots[query]; root != nil && o.mergers[query] == nil {
			root.Shut()
			delete(o.roots, query)
		}
	}
}

// outlives reports whether the job should go on without a sink that has failed.
func (o *Outputs) outlives(s *Sink, err error) bool {
	switch {
	case !o.Isolated || len(s.queries) == 0: // It may take rejected rows, which must not be lost.
		return false
	case s.Endpoint.URI == Standard && errors.Is(err, syscall.EPIPE), o.job.Env.Context.Err() != nil: // Whoever started the run wants no more.
		return false
	}
	isEnded := func(query *plan.Query) bool {
		return slices.ContainsFunc(o.Sinks, func(s *Sink) bool { return s.failed && slices.Contains(s.queries, query) })
	}
	return slices.ContainsFunc(o.Sinks, func(other *Sink) bool {
		return slices.ContainsFunc(other.queries, func(query *plan.Query) bool { return !isEnded(query) })
	})
}
