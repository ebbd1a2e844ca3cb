package decode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
)

// A splitter finds where records end. It is shown each byte of a file once, in order.
type splitter interface {
	// split scans data[from:], where data starts with a record, and returns the end of the last
	// whole record in it, or 0. A fault stands at the offset that is returned with it.
	split(data []byte, from int) (int, *Fault)
	// finish returns the fault, if any, of a file that ends after the bytes shown so far.
	finish() *Fault
}

// lineSplitter splits formats that have a record on each line.
type lineSplitter struct{}

func (lineSplitter) split(data []byte, from int) (int, *Fault) {
	if last := bytes.LastIndexByte(data[from:], '\n'); last >= 0 {
		return from + last + 1, nil
	}
	return 0, nil
}

func (lineSplitter) finish() *Fault { return nil }

// layout is what the start of a file says about its records.
type layout struct {
	format    Format
	firstLine int64 // the line after the header, or after the rows that are skipped
	delimiter byte  // of CSV
	width     int   // of CSV: the fields in a record
	positions []int // of CSV: where in a record each field of the schema is
	hasHeader bool
	freeForm  bool // of JSON: records may share a line or span several
}

// Input cuts one file into blocks. It is not safe for concurrent use.
type Input struct {
	config   *Config
	source   io.Reader
	live     bool
	layout   layout
	splitter splitter // nil until the layout is known
	pending  []byte   // read, but in no block yet
	scanned  int      // how much of pending the splitter has seen
	readSize int
	err      error // why nothing more can be read

	from       Place // where the first block starts
	offset     int64 // of pending, as in a Place
	unended    bool  // as in a Place
	transcoded bool
}

// NewInput returns an Input that has not read anything yet. A live source may pause at any point,
// so a block is cut from whatever a read gives instead of being filled first.
func NewInput(source io.Reader, format Format, live bool, config *Config) *Input {
	const firstRead = 4 << 10 // Reads start small so that a small file needs little memory.
	return &Input{
		config: config, source: source, live: live,
		layout: layout{format: format, firstLine: 1}, readSize: min(firstRead, config.BlockSize),
	}
}

// Next reads the next block into the memory of data. Its error is io.EOF or a *Fault.
func (in *Input) Next(data []byte) ([]byte, error) {
	if in.splitter == nil {
		fault := in.start()
		if fault == nil && in.from.Offset > 0 {
			fault = in.moveOn()
		}
		if fault != nil {
			fault.Dropped = len(in.pending) > 0
			in.splitter, in.pending, in.err = lineSplitter{}, nil, fault
		}
	}
	data = append(data[:0], in.pending...)
	cut := in.scan(&data)
	for cut == 0 && in.err == nil {
		data = in.fill(data)
		cut = in.scan(&data)
	}
	if errors.Is(in.err, io.EOF) {
		cut, in.unended = len(data), cut < len(data)
		if fault := in.splitter.finish(); fault != nil {
			in.err = fault
		}
	}
	if cap(in.pending) > 4*in.config.BlockSize {
		in.pending = nil // One long record must not keep its memory for as long as the input lasts.
	}
	in.pending = append(in.pending[:0], data[cut:]...)
	in.scanned, in.offset = in.scanned-cut, in.offset+int64(cut)
	if cut > 0 {
		return data[:cut], nil
	}
	var fault *Fault
	if errors.As(in.err, &fault) {
		fault.Line, fault.Dropped = in.layout.firstLine, fault.Dropped || len(in.pending) > 0
	}
	return data[:0], in.err
}

// scan shows the splitter the new bytes of data and returns the end of the last whole record.
// At a fault it drops the bytes that follow.
func (in *Input) scan(data *[]byte) (cut int) {
	for in.scanned < len(*data) {
		// The splitter sees no further than a record may reach, so a longer one cannot hide in a block.
		reach := min(len(*data), cut+in.config.MaxRecordSize+1)
		end, fault := in.splitter.split((*data)[cut:reach], in.scanned-cut)
		cut, in.scanned = cut+end, reach
		if fault == nil && reach-cut > in.config.MaxRecordSize {
			fault = in.tooLong()
		}
		if fault != nil {
			*data, in.scanned, in.err = (*data)[:cut], cut, fault
		}
	}
	return cut
}

func (in *Input) tooLong() *Fault {
	hint := "raise the option max_record_size"
	if in.layout.format == CSV || in.layout.format == TSV {
		hint = "look for a quote that is never closed, or " + hint
	}
	return faultf(hint, "the record is longer than the limit of %s", sizeText(in.config.MaxRecordSize))
}

func sizeText(size int) string {
	switch {
	case size%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", size>>20)
	case size%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", size>>10)
	}
	return count(size, "byte")
}

// fill appends more of the source to data, or sets in.err, or both.
func (in *Input) fill(data []byte) []byte {
	start, end := len(data), len(data)+in.readSize
	data = slices.Grow(data, in.readSize)
	for len(data) < end && in.err == nil && (len(data) == start || !in.live) {
		n, err := in.source.Read(data[len(data):end])
		data, in.err = data[:len(data)+n], err
	}
	if len(data) == end {
		in.readSize = min(4*in.readSize, in.config.BlockSize)
	}
	var fault *Fault
	if in.err != nil && !errors.Is(in.err, io.EOF) && !errors.As(in.err, &fault) {
		in.err = &Fault{Cause: in.err.Error()}
	}
	return data
}

// start reads up to the first record, and settles the layout and the splitter.
func (in *Input) start() *Fault {
	if fault := in.detectEncoding(); fault != nil {
		return fault
	}
	if in.layout.format != JSON && in.layout.format != Debezium || !in.hasPrefix("[") { // An array needs no lines.
		in.detectLineEnds()
	}
	for range in.config.SkipRows {
		end, fault := in.peekRecord(0, lineSplitter{})
		if fault != nil {
			return fault
		}
		if end == 0 {
			break
		}
		in.skip(end)
	}
	switch in.layout.format {
	case CSV, TSV:
		return in.startCSV()
	case Regex:
		in.splitter = lineSplitter{}
	case JSON, Debezium:
		in.startJSON()
	}
	return nil
}

// has reads until n bytes are pending, and reports whether there are that many.
func (in *Input) has(n int) bool {
	for len(in.pending) < n && in.err == nil {
		in.pending = in.fill(in.pending)
	}
	return len(in.pending) >= n
}

// peekRecord reads until the record at pending[start] is whole and returns its end, which is start
// if the file has no more.
func (in *Input) peekRecord(start int, records splitter) (int, *Fault) {
	end := start
	for in.has(end + 1) {
		from := end
		end = len(in.pending)
		if at := bytes.IndexByte(in.pending[from:], '\n'); at >= 0 {
			end = from + at + 1
		}
		whole, _ := records.split(in.pending[start:end], from-start)
		if end-start-min(whole, 1) > in.config.MaxRecordSize { // The newline does not count.
			return start, in.tooLong()
		}
		if whole > 0 {
			return end, nil
		}
	}
	var fault *Fault
	if errors.As(in.err, &fault) {
		return start, fault
	}
	return end, nil
}

// skip drops the first n pending bytes.
func (in *Input) skip(n int) {
	in.layout.firstLine += countLines(in.pending[:n])
	in.pending, in.offset = in.pending[n:], in.offset+int64(n)
}

func countLines(text []byte) int64 { return int64(bytes.Count(text, []byte{'\n'})) }
