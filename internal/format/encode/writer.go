package encode

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// fewRows is the size of batch below which encoding costs no more than copying for a worker would.
const fewRows = 16

// lineWriter writes CSV or JSON lines. It works alone until the output has filled a block, so
// that a small or slow output starts no goroutine.
type lineWriter struct {
	*destination
	workers int
	block   *block    // the one being filled
	pipe    *pipeline // nil while working alone
	opening bool      // the next row is the first line of a CSV file
	err     error
}

func newLineWriter(to *destination, outputs [][]types.Column, options Options) *lineWriter {
	w := &lineWriter{destination: to, workers: options.Workers, block: newBlock(outputs, options)}
	if w.opening = options.Format == CSV && !options.Continues; w.opening && options.Header && len(outputs) > 0 {
		dialect := newCSVDialect(options)
		w.block.lines, w.opening = dialect.quoteOpening(dialect.appendHeader(nil, outputs[0])), false
	}
	return w
}

func (w *lineWriter) Write(output int, b *vector.Batch) error {
	start := 0
	if w.opening && b.Len() > 0 {
		w.block.encodeNow(output, b.Columns, 0, 1)
		w.block.lines = w.block.output(output).encoder.csv.quoteOpening(w.block.lines)
		start, w.opening = 1, false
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
		w.pipe = startPipeline(w.destination, w.workers, w.block)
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
		w.err = w.deliver(w.block.lines, w.block.rows)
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
