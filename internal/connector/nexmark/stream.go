package nexmark

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// BatchRows is a good number of rows to generate at once.
const BatchRows = 2048

// Stream generates one stream, or the table side.
type Stream struct {
	Name    string
	Columns []types.Column
	Rows    int64

	layout layout
}

// Streams returns person, auction and bid and, for the standard schema, side. They share memory,
// so only one goroutine at a time may use any of them.
func Streams(c Config) ([]*Stream, error) {
	c, err := c.resolved()
	if err != nil {
		return nil, err
	}
	m := newMarket(c)
	layouts := m.standardLayouts
	if c.Schema == StreamMill {
		layouts = m.streamMillLayouts
	}
	var streams []*Stream
	for _, l := range layouts() {
		s := &Stream{Name: l.name, Rows: sideRows, layout: l}
		if !s.IsTable() {
			s.Rows = c.Events/eventsPerRound*l.perRound + min(max(c.Events%eventsPerRound-l.first, 0), l.perRound)
		}
		for _, column := range l.columns {
			s.Columns = append(s.Columns, column.Column)
		}
		streams = append(streams, s)
	}
	return streams, nil
}

// IsTable reports whether s is the table side, which does not depend on the number of events.
func (s *Stream) IsTable() bool { return s.Name == sideName }

// Fill replaces the contents of v with a column's values for the rows in [start, end), counted from 0.
func (s *Stream) Fill(v *vector.Vector, column int, start, end int64) {
	c := &s.layout.columns[column]
	v.Kind = c.Type.Kind
	v.Truncate(0)
	if c.text != nil {
		v.Texts = appendValues(v.Texts, c.text, &s.layout, start, end)
	} else {
		v.Ints = appendValues(v.Ints, c.number, &s.layout, start, end)
	}
}

func appendValues[T any](values []T, value func(event int64) T, l *layout, start, end int64) []T {
	round, place := start/l.perRound, start%l.perRound
	for range end - start {
		values = append(values, value(round*eventsPerRound+l.first+place))
		if place++; place == l.perRound {
			round, place = round+1, 0
		}
	}
	return values
}
