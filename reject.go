package streamsql

import (
	"sync"

	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// RejectedRow is a bad row that has been skipped. A field that is not known is empty.
type RejectedRow struct {
	// Source and Line are as in a RowError.
	Source string
	Line   int64
	// Reason says what was wrong. Query is the Place of the query that skipped the row, or empty if none got it.
	Reason, Query string
	// Repeat says that the record has been given before, for another query of the same Run or for another of its results.
	Late, Repeat bool

	// Raw is the record, with its bytes as they were read. That of a row which was inserted is a JSON object.
	Raw string
	// Stream names the stream, relation or table that the record was read for. Format, Delimiter and Header say how;
	// Format is empty if the record is not whole.
	Stream, Format, Delimiter, Header string
	// Values stands in for Raw where a row has no record, as a computed one has not. It is a JSON object.
	Values string
}

// MarshalJSON gives the row as a line of Options.Rejects has it, for the format rejects to read.
func (r RejectedRow) MarshalJSON() ([]byte, error) { return rejects.Record(r).AppendJSON(nil), nil }

// oneAtATime returns a host's handler in the form that any goroutine of the engine may call.
func oneAtATime(handler func([]RejectedRow) error) func([]rejects.Record) error {
	if handler == nil {
		return nil
	}
	var mutex sync.Mutex
	return func(records []rejects.Record) error {
		mutex.Lock()
		defer mutex.Unlock()
		return handler(plan.Map(records, func(r rejects.Record) RejectedRow { return RejectedRow(r) }))
	}
}
