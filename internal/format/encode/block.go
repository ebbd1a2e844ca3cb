package encode

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

const (
	// blockSize is about how many bytes go to the destination at once: enough to make a system
	// call or a change of goroutine cheap, and few enough to stay in the processor's cache.
	blockSize = 256 << 10
	// mostRuns bounds the calls whose rows wait in one block. Each string keeps alive the whole
	// piece of input that it points into, so a selective query must not gather thousands of them.
	mostRuns = 16
)

// block is a stretch of the output: lines that are encoded, then rows that wait to be.
// It belongs to one goroutine at a time.
type block struct {
	lines    []byte
	rows     int // in lines
	runs     []run
	runBytes int // an estimate of what the runs will add to lines
	outputs  []blockOutput

	layouts [][]types.Column
	format  LineFormat
}

// blockOutput is what a block keeps for one output. It is empty until that output has a row.
type blockOutput struct {
	encoder *Line
	waiting []vector.Vector
	rows    int // in waiting
}

// run is a range of an output's waiting rows.
type run struct{ output, start, end int }

func newBlock(outputs [][]types.Column, format LineFormat) *block {
	return &block{outputs: make([]blockOutput, len(outputs)), layouts: outputs, format: format}
}

func (b *block) output(n int) *blockOutput {
	o := &b.outputs[n]
	if o.encoder == nil {
		o.encoder = b.format.NewLine(b.layouts[n])
		o.waiting = make([]vector.Vector, len(b.layouts[n]))
	}
	return o
}

func (b *block) isFull() bool {
	return len(b.lines)+b.runBytes >= blockSize || len(b.runs) >= mostRuns
}

// encodeNow adds rows as lines. No rows may be waiting, or these would overtake them.
func (b *block) encodeNow(output int, columns []vector.Vector, start, end int) {
	b.lines = b.output(output).encoder.appendRows(b.lines, columns, start, end)
	b.rows += end - start
}

// encodeLater adds a shallow copy of rows, which will take about size bytes.
func (b *block) encodeLater(output int, columns []vector.Vector, start, end, size int) {
	o := b.output(output)
	for c := range o.waiting {
		o.waiting[c].AppendRange(&columns[c], start, end)
	}
	b.runs = append(b.runs, run{output, o.rows, o.rows + end - start})
	o.rows += end - start
	b.runBytes += size
}

// finish turns the waiting rows into lines, and lets go of their strings.
func (b *block) finish() {
	for _, r := range b.runs {
		b.encodeNow(r.output, b.outputs[r.output].waiting, r.start, r.end)
	}
	for _, r := range b.runs {
		o := &b.outputs[r.output]
		for c := range o.waiting {
			clear(o.waiting[c].Texts)
			o.waiting[c].Truncate(0)
		}
		o.rows = 0
	}
	b.runs, b.runBytes = b.runs[:0], 0
}

// reset empties a finished block. It keeps its memory, unless a huge row has swollen it.
func (b *block) reset() {
	b.lines, b.rows = b.lines[:0], 0
	if cap(b.lines) > 16*blockSize {
		b.lines = nil
	}
}

// nextPiece returns the end of a range of rows from start that is one row or fits in a block, and
// an estimate of its size once encoded.
func nextPiece(columns []vector.Vector, start, limit int) (end, size int) {
	const mostRows, bytesPerValue = 1024, 10
	for rows := min(limit-start, mostRows); ; rows /= 2 {
		end, size = start+rows, rows*len(columns)*bytesPerValue
		for c := range columns {
			if texts := columns[c].Texts; len(texts) > 0 {
				for _, text := range texts[start:end] {
					size += len(text)
				}
			}
		}
		if size <= blockSize || rows == 1 {
			return end, size
		}
	}
}
