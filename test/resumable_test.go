package test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"

	"github.com/streamsql/streamsql"
)

// queue gives the numbers up to its last, and then waits, ends or fails.
type queue struct {
	next, last   int
	then         func(context.Context) error
	acknowledged []string
	isClosed     bool
}

func (q *queue) Read(ctx context.Context, emit func(string, ...any) error) error {
	for ; q.next <= q.last; q.next++ {
		if err := emit(strconv.Itoa(q.next), q.next); err != nil {
			return err
		}
	}
	return q.then(ctx)
}

func (q *queue) Acknowledge(position string) error {
	if q.isClosed {
		return errors.New("it is closed")
	}
	q.acknowledged = append(q.acknowledged, position)
	return nil
}

func (q *queue) Close() error {
	q.isClosed = true
	return nil
}

func (q *queue) connectors(live bool) []streamsql.Connector {
	return []streamsql.Connector{streamsql.NewConnector(streamsql.Scheme{
		Name: "queue", Live: live,
		ResumeSource: func(_ context.Context, _ streamsql.Endpoint, position string) (streamsql.ResumableSource, error) {
			done, _ := strconv.Atoi(position)
			q.next, q.isClosed = done+1, false
			return q, nil
		},
	})}
}

func TestASourceInGoGoesOnFromItsPosition(t *testing.T) {
	const script = "STREAM s (n INT) SOURCE 'queue:'; SELECT ISTREAM(sum(n)) FROM s"
	wait := func(ctx context.Context) error { <-ctx.Done(); return nil }
	for _, live := range []bool{false, true} {
		q, options := &queue{last: 3, then: wait}, inFolder(t, nil)
		options.Connectors, options.NoHeader = q.connectors(live), true
		runUntilLine(t, options, script, "6")

		q.last, q.then = 4, func(context.Context) error { return errBroken }
		if _, err := runText(t.Context(), options, script); !errors.Is(err, errBroken) {
			t.Fatal(err)
		}
		if slices.Contains(q.acknowledged, "4") || !slices.Contains(q.acknowledged, "3") {
			t.Errorf("the positions %q have been acknowledged", q.acknowledged)
		}

		q.last, q.then = 5, func(context.Context) error { return nil }
		mustResume(t, options, script, "10\n15\n")
		if !live && !slices.Contains(q.acknowledged, "5") || !q.isClosed {
			t.Errorf("at the end the source is %+v", q)
		}
	}
}
