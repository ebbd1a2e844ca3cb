package encode

import (
	"io"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/option"
)

// Format is a way to spell rows, with its options.
type Format interface {
	// Settings declares the options that only this format has.
	Settings() []option.Setting
	// NewWriter is as the function of that name.
	NewWriter(to io.Writer, outputs [][]types.Column, options Options) Writer
}

// Options says how to write.
type Options struct {
	Format    Format
	Header    bool // the columns are named above the rows, if the format can
	Continues bool // the rows go after what an earlier Writer wrote
	Workers   int  // how many goroutines may encode at once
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
	return options.Format.NewWriter(to, outputs, options)
}
