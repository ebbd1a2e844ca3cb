package encode

import (
	"io"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// Format is a way to spell rows.
type Format uint8

// The formats. TSV is CSV with a tab for its delimiter.
const (
	CSV Format = iota
	JSONLines
	Table
)

// Options says how to write. The zero Options is CSV with commas and no header, on one goroutine.
type Options struct {
	Format      Format
	Header      bool // CSV starts with the first output's column names; a table has headings
	Continues   bool // CSV goes after what an earlier Writer wrote, so it has no header
	Delimiter   byte // of CSV: ASCII, and no quote or line end; zero is a comma
	Spreadsheet bool // CSV text that looks like a formula gets an apostrophe in front
	Workers     int  // how many goroutines may encode at once
}

// Writer writes the rows of one or more outputs in the order in which it gets them. The bytes do
// not depend on how the rows are cut into batches, nor on the number of workers.
//
// A Writer is used by one goroutine at a time. Once the destination has failed, nothing more is
// written to it and its error is returned as it is, at the latest by the next Flush or Close.
type Writer interface {
	// Write adds the rows of b, which have the columns of the given output. It reads only
	// b.Columns and b.Len(), and keeps nothing of b but the bytes of its strings.
	Write(output int, b *vector.Batch) error
	// Flush returns when the destination has been given every row.
	Flush() error
	// Close flushes and stops all goroutines, also after an error. It leaves the destination open.
	Close() error
	// Delivered returns the number of rows that the destination has taken whole. It follows Flush or Close.
	Delivered() int64
}

// NewWriter returns a Writer for outputs with the given columns. It calls to.Write from any
// goroutine, but never from two at once.
func NewWriter(to io.Writer, outputs [][]types.Column, options Options) Writer {
	counted := &destination{to: to, quotes: options.Format == CSV}
	if options.Format == Table {
		return newTableWriter(counted, outputs, options.Header)
	}
	return newLineWriter(counted, outputs, options)
}
