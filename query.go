package streamsql

import (
	"context"
	"iter"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/planner"
)

// Query is a query that an Engine has started. It is safe for many goroutines, and each of its rows
// goes to one reader.
//
// A query whose rows are not read falls behind, and then holds back what feeds it, Stream.Insert
// included. So read it, or stop it.
type Query struct {
	inner  job.Query
	header header
}

func newQuery(inner job.Query) *Query {
	return &Query{inner: inner, header: header{columns: inner.Plan().Output, clock: inner.Plan().Clock}}
}

// ID returns the query's number in its engine, from 1.
func (q *Query) ID() int { return q.inner.ID() }

// Live reports whether the query reads a source that never ends, or a stream that is fed while it runs.
func (q *Query) Live() bool { return q.inner.Live() }

// Plan returns how the query runs.
func (q *Query) Plan() *planner.Query { return new(opaque.Seal[planner.Query](q.inner.Plan())) }

// Text returns the statement that the query comes from.
func (q *Query) Text() string { return q.Plan().Text() }

// Changes reports whether the rows are the changes of a relation. Each then starts with the column _op,
// which is "+" for a row that enters and "-" for one that leaves.
func (q *Query) Changes() bool { return q.Plan().Changes() }

// Columns returns those of the rows, or nil if they go to a stream, a table or a TARGET instead.
func (q *Query) Columns() []catalog.Column {
	if q.inner.Plan().Sink != plan.Stdout {
		return nil
	}
	return q.Plan().Columns()
}

// Rows yields the rows as they come, until the query ends. If it failed, the last pair has the error.
// Leaving the loop early stops the query.
func (q *Query) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		defer q.Stop()
		for b, first := q.inner.Take(true); b != nil; b, first = q.inner.Take(true) {
			for i := first; i < b.Len(); i++ {
				if !yield(Row{&q.header, b, i}, nil) {
					q.inner.Return(b, i+1)
					return
				}
			}
			q.inner.Return(b, b.Len())
		}
		if err := q.Wait(); err != nil {
			yield(Row{}, err)
		}
	}
}

// Ready yields the rows that are there now. It never waits, and leaving the loop keeps the rest for later.
func (q *Query) Ready() iter.Seq[Row] {
	return func(yield func(Row) bool) {
		// A batch that was begun earlier comes before the one with all the rest.
		for more, begun := true, true; more && begun; {
			b, read := q.inner.Take(false)
			if b == nil {
				return
			}
			begun = read > 0
			func() {
				defer func() { q.inner.Return(b, read) }()
				for more && read < b.Len() {
					read++
					more = yield(Row{&q.header, b, read - 1})
				}
			}()
		}
	}
}

// Await waits until some rows are Ready, or the query has ended. It reports whether there are any, and otherwise gives what
// Wait does, or the cause of ctx, which leaves the query as it is.
func (q *Query) Await(ctx context.Context) (bool, error) {
	if hasRows, err := q.inner.Await(ctx); hasRows || err != nil {
		return hasRows, err
	}
	return false, q.Wait()
}

// Each calls f for each row until the query ends, and returns the query's error. An error from f stops
// the query, and is returned instead.
func (q *Query) Each(f func(Row) error) error {
	for row, err := range q.Rows() {
		if err == nil {
			err = f(row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Structs is Query.Rows, with each row scanned into a T: a struct, or for a single column, a value.
// An error is the last thing that it yields.
func Structs[T any](q *Query) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var value, zero T
		for row, err := range q.Rows() {
			if value = zero; err == nil {
				err = row.Scan(&value)
			}
			if !yield(value, err) || err != nil {
				return
			}
		}
	}
}

// Stop ends the query where it is, closing no window, and returns when it has. Rows that it has given
// can still be read.
func (q *Query) Stop() { q.inner.Stop(nil) }

// Finish is Stop for a query that is to lose nothing. It first takes all rows that its streams have accepted, even those that
// wait out a LATENESS, unless it would close a window on them. Unread results do not hold it up. It returns what Wait does,
// or if ctx is done first, stops the query and returns the cause of that.
func (q *Query) Finish(ctx context.Context) error {
	if err := q.inner.Finish(ctx); err != nil {
		q.Stop()
		return err
	}
	return q.Wait()
}

// Wait returns when the query has ended, with the error that it failed with, if any. It reads no rows.
func (q *Query) Wait() error {
	<-q.inner.Done()
	return public(q.inner.Err())
}

func (q *Query) ended() bool {
	select {
	case <-q.inner.Done():
		return true
	default:
		return false
	}
}

// Status returns how the query was doing a moment ago. It is exact after Engine.Sync and after the end.
func (q *Query) Status() QueryStatus {
	report := q.inner.Report()
	status := queryStatusOf(report.QueryStatus)
	status.Ended, status.Stats, status.SpilledBytes = report.Ended, Stats(report.Stats), report.SpilledBytes
	status.Progress, status.Due = instantOf(q.header.clock, report.Progress), instantOf(q.header.clock, report.Due)
	return status
}

// Operators returns the work of each operator of the Plan, as of Status. Operators on tables have
// only a count of rows, and only in a result on tables.
func (q *Query) Operators() map[planner.Node]OperatorStatus {
	all := map[planner.Node]OperatorStatus{}
	for _, op := range q.inner.Report().Operators {
		all[opaque.Seal[planner.Node](plan.Place{Query: q.inner.Plan(), Node: op.Node})] = OperatorStatus{op.Rows, op.Time, op.StateBytes, op.SpilledBytes}
	}
	return all
}
