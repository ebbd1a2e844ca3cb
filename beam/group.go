package sqlbeam

import (
	"context"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/timers"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/streamsql/streamsql/beam/internal/counters"
	"github.com/streamsql/streamsql/beam/internal/message"
)

func init() {
	register.DoFn7x1[context.Context, state.Provider, timers.Provider, string, []byte, func(*[]byte) bool, func(beam.EventTime, string, []byte), error](&groupFn{})
}

// groupFn is the stateful DoFn that runs a stage, with a key group for each key.
type groupFn struct {
	Hosted  hosted
	Cursor  state.Value[[]byte]
	Journal state.Bag[[]byte]
	Timer   timers.EventTime
}

func newGroupFn(stage hosted) *groupFn {
	return &groupFn{stage, state.MakeValueState[[]byte]("cursor"), state.MakeBagState[[]byte]("journal"), timers.InEventTime("progress")}
}

func (fn *groupFn) Setup() error { return fn.Hosted.setUp() }

func (fn *groupFn) ProcessElement(ctx context.Context, states state.Provider, clock timers.Provider, address string, parcel []byte,
	_ func(*[]byte) bool, _ func(beam.EventTime, string, []byte),
) error {
	defer fn.Hosted.count.AddTime(ctx, time.Now())
	return message.Mark(worker.Accept(fn.Hosted.key(address), groupState{ctx, fn, states, clock}, parcel))
}

func (fn *groupFn) OnTimer(ctx context.Context, states state.Provider, clock timers.Provider, address string, _ timers.Context,
	tables func(*[]byte) bool, emit func(beam.EventTime, string, []byte),
) error {
	defer fn.Hosted.count.AddTime(ctx, time.Now())
	fn.Hosted.count.Add(ctx, counters.Rounds, 1)
	return message.Mark(worker.Fire(fn.Hosted.key(address), groupState{ctx, fn, states, clock}, fn.Hosted.call(ctx, tables, emit)))
}

// groupState implements distributed.State.
type groupState struct {
	ctx    context.Context
	fn     *groupFn
	states state.Provider
	clock  timers.Provider
}

func (s groupState) Cursor() ([]byte, error) {
	cursor, _, err := s.fn.Cursor.Read(s.states)
	s.fn.Hosted.count.Add(s.ctx, counters.StateRead, len(cursor))
	return cursor, err
}

func (s groupState) SetCursor(cursor []byte) error {
	if cursor == nil {
		return s.fn.Cursor.Clear(s.states)
	}
	s.fn.Hosted.count.Add(s.ctx, counters.StateWritten, len(cursor))
	return s.fn.Cursor.Write(s.states, cursor)
}

func (s groupState) Journal() ([][]byte, error) {
	journal, _, err := s.fn.Journal.Read(s.states)
	for _, entry := range journal {
		s.fn.Hosted.count.Add(s.ctx, counters.StateRead, len(entry))
	}
	return journal, err
}

func (s groupState) Append(entry []byte) error {
	s.fn.Hosted.count.Add(s.ctx, counters.StateWritten, len(entry))
	return s.fn.Journal.Add(s.states, entry)
}

func (s groupState) ClearJournal() error { return s.fn.Journal.Clear(s.states) }

func (s groupState) SetTimer(fire, hold int64) {
	s.fn.Timer.Set(s.clock, time.UnixMilli(fire), timers.WithOutputTimestamp(time.UnixMilli(hold)))
}
