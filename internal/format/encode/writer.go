package encode

import (
	"io"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// fewRows is the size of batch below which encoding costs no more than copying for a worker would.
const fewRows = 16

// lineWriter writes a line for each row. It works alone until the output has filled a block, so
// that a small or slow output starts no goroutine.
type lineWriter struct {
	*Destination
	workers int
	block   *block                   // the one being filled
	pipe    *pipeline                // nil while working alone
	opening func(line []byte) []byte // nil unless the next row is the first line of a file
	err     error
}

// NewLineWriter is NewWriter for a LineFormat. A header names the columns of the first output.
func NewLineWriter(to io.Writer, outputs [][]types.Column, options Options) Writer {
	w := &lineWriter{Destination: &Destination{To: to}, workers: options.Workers, block: newBlock(outputs, options.Format.(LineFormat))}
	if len(outputs) == 0 {
		return w
	}
	line := w.block.output(0).encoder
	if w.quotes = line.Quotes; !options.Continues {
		w.opening = line.Opening
	}
	if options.Header && !options.Continues && line.Header != nil {
		w.block.lines = append(w.block.lines, line.Header...)
		w.open()
	}
	return w
}

// open respells the one line in the block, if it is the first of a file.
func (w *lineWriter) open() {
	if w.opening != nil {
		w.block.lines, w.opening = w.opening(w.block.lines), nil
	}
}

func (w *lineWriter) Write(output int, b *vector.Batch) error {
	start := 0
	if w.opening != nil && b.Len() > 0 {
		w.block.encodeNow(output, b.Columns, 0, 1)
		w.open()
		start = 1
	}
	for start < b.Len() && w.err == nil {
		end, size := nextPiece(b.Columns, start, b.Len())
		if w.pipe == nil || b.Len() < fewRows && len(w.block.runs) == 0 {
			w.block.encodeNow(output, b.Columns, start, end)
		} else {
			w.block.encodeLater(output, b.Columns, start, end, size)
		}
		if w.block.isFull() {
			w.send()
		}
		start = end
	}
	return w.err
}

// send starts the block on its way to the destination, and takes an empty one.
func (w *lineWriter) send() {
	if w.workers <= 1 {
		w.err = w.Flush()
		return
	}
	if w.pipe == nil {
		w.pipe = startPipeline(w.Destination, w.workers, w.block)
	}
	w.block, w.err = w.pipe.send()
}

func (w *lineWriter) Flush() error {
	if w.err != nil {
		return w.err
	}
	w.block.finish()
	if w.pipe != nil {
		w.err = w.pipe.drain()
	}
	if w.err == nil {
		w.err = w.Deliver(w.block.lines, w.block.rows)
	}
	w.block.reset()
	return w.err
}

func (w *lineWriter) Close() error {
	err := w.Flush()
	if w.pipe != nil {
		w.pipe.stop()
		w.pipe = nil
	}
	return err
}
