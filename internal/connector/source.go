// Package connector opens the URIs that a script reads and writes.
package connector

import (
	"context"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Endpoint is a URI with its options, from a script or a flag.
type Endpoint struct {
	Pos     diag.Pos // zero if it comes from a flag
	URI     string
	Dir     string // the folder that a relative path starts from; empty for the working folder
	Options []Option
}

// Option is one setting of an endpoint.
type Option struct {
	Pos         diag.Pos
	Name, Value string // Name is in lower case
}

// Field is a field of the records that a source must give.
type Field struct {
	types.Column
	Used bool // if not, it is neither converted nor checked, and its vector stays empty
}

// Schema says what to read from a source.
type Schema struct {
	Name   string  // of the stream, relation or table, for messages
	Fields []Field // in the order of a file with no header
	Time   int     // the field that holds the time, or -1
	Op     int     // of a changelog, the TEXT field _op; else -1
}

// Chunk is a run of records, in the order of the input.
type Chunk struct {
	File    string // as shown in messages
	Columns []vector.Vector
	Lines   []int64  // the line on which each good record starts; its length is their number
	Raw     []string // each good record's text, if Settings.KeepRaw
	Bad     []BadRecord
}

// BadRecord is a record that could not be read. It has no row in its chunk.
type BadRecord struct {
	Before int // the row that follows it
	Line   int64
	Cause  string // names the column and the value
	Hint   string
	Raw    string
}

// Reader reads one partition of a source, decoding ahead on other goroutines.
type Reader interface {
	// Next returns the next chunk, or io.EOF after the last. The chunk and its slices are the
	// caller's to read and change until it calls Next again; the bytes of its strings never change.
	// Next does not wait to fill a chunk when input is slow.
	Next(ctx context.Context) (*Chunk, error)
	// Close stops the reader's goroutines and releases its files.
	Close() error
}
