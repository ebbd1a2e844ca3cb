package decode

import (
	"bytes"
	"cmp"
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
	format     Format
	firstLine  int64 // the line after the header, or after the rows that are skipped
	transcoded bool
	csv        csvLayout
	freeForm   bool // of JSON: records may share a line or span several
	history    *history
}

func (l *layout) public(name string) Layout {
	format := [...]string{CSV: "csv", TSV: "tsv", JSON: "jsonl", Regex: "regex", Debezium: "debezium"}[l.format]
	if l.format != CSV && l.format != TSV {
		return Layout{Name: name, Format: format}
	}
	return Layout{Name: name, Format: format, Delimiter: string(rune(l.csv.delimiter)), Header: l.csv.header}
}

// Input cuts one file into blocks. It is not safe for concurrent use.
type Input struct {
	config   *Config
	source   io.Reader
	file     File
	layout   layout
	splitter splitter // nil until the layout is known
	pending  []byte   // read, but in no block yet
	scanned  int      // how much of pending the splitter has seen
	readSize int
	err      error           // why nothing more can be read
	hasQuote bool            // of a tab file: one has come
	decoding []chan struct{} // the turns that may not have ended

	from    Place // where the first block starts
	offset  int64 // of pending, as in a Place
	unended bool  // as in a Place
}

// NewInput returns an Input that has not read anything yet.
func NewInput(source io.Reader, file File, config *Config) *Input {
	const firstRead = 4 << 10 // Reads start small so that a small file needs little memory.
	in := &Input{config: config, source: source, file: file, readSize: min(firstRead, config.BlockSize)}
	in.layout = layout{format: file.Format, firstLine: 1, history: newHistory(file, config)}
	in.layout.csv.delimiter = config.Delimiter
	return in
}

// Next reads the next block into the memory of data. Its error is io.EOF or a *Fault.
func (in *Input) Next(data []byte) ([]byte, error) {
	if in.splitter == nil {
		fault := in.start()
		if fault == nil && in.from.Offset > 0 {
			fault = in.moveOn()
		}
		if fault != nil {
			fault.Dropped = string(in.pending)
			in.splitter, in.pending, in.err = lineSplitter{}, nil, fault
		}
		if len(in.pending) > 4*in.config.BlockSize { // A long look at the start must not make one huge block.
			in.source = in.unread()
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
		fault.Line, fault.Dropped = in.layout.firstLine, cmp.Or(fault.Dropped, string(in.pending))
	}
	return data[:0], in.err
}

// scan shows the splitter the new bytes of data and returns the end of the last whole record.
// At a fault it drops the bytes that follow.
func (in *Input) scan(data *[]byte) (cut int) {
	if file := &in.layout.csv; file.isLoose() && !in.hasQuote && in.file.Reopen != nil && bytes.IndexByte((*data)[in.scanned:], '"') >= 0 {
		in.hasQuote, file.quoting = true, in.settleQuotes()
		in.splitter = &csvSplitter{dialect: file.dialect}
	}
	for in.scanned < len(*data) {
		// The splitter sees no further than a record may reach, so a longer one cannot hide in a block.
		reach := min(len(*data), cut+in.config.MaxRecordSize+1)
		end, fault := in.splitter.split((*data)[cut:reach], in.scanned-cut)
		cut, in.scanned = cut+end, reach
		if fault == nil && reach-cut > in.config.MaxRecordSize {
			fault = in.tooLong()
		}
		if fault != nil {
			fault.Dropped = string((*data)[cut:])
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
	for len(data) < end && in.err == nil && (len(data) == start || !in.file.Live) {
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
	if fault := in.prepare(); fault != nil {
		return fault
	}
	switch format := in.layout.format; {
	case format == Regex:
		in.splitter = lineSplitter{}
	case format == JSON || format == Debezium:
		return in.startJSON()
	case in.config.Inferred && in.file.Reopen != nil:
		return in.startInferred()
	default:
		return in.startListed()
	}
	return nil
}

// prepare makes the source give lines of UTF-8, from the first that is not to be skipped.
func (in *Input) prepare() *Fault {
	if fault := in.decodeText(); fault != nil {
		return fault
	}
	format := in.layout.format
	if format != JSON && format != Debezium || !in.hasPrefix("[") { // An array needs no lines.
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
	if format == CSV || format == TSV {
		in.skipSeparatorLine()
	}
	return nil
}

// top returns an input that has been prepared as this one has, for a look at the start that decides the layout.
// What a live input has given so far depends on when one looks, so if its columns are inferred, all look at
// what inference saw.
func (in *Input) top() (*Input, io.Closer, *Fault) {
	if !in.file.Live || !in.config.Inferred || in.file.Reopen == nil {
		return in, io.NopCloser(nil), nil
	}
	again, closer := in.file.reopen(in.config)
	if fault := again.prepare(); fault != nil {
		closer.Close()
		return nil, nil, fault
	}
	return again, closer, nil
}

// has reads until n bytes are pending, and reports whether there are that many.
func (in *Input) has(n int) bool {
	for len(in.pending) < n && in.err == nil {
		in.pending = in.fill(in.pending)
	}
	return len(in.pending) >= n
}

// hasPrefix reads no more than it takes to tell, so that a short first line is not held up.
func (in *Input) hasPrefix(prefix string) bool {
	for i := range len(prefix) {
		if !in.has(i+1) || in.pending[i] != prefix[i] {
			return false
		}
	}
	return true
}

func (in *Input) skipPrefix(prefix string) bool {
	found := in.hasPrefix(prefix)
	if found {
		in.skip(len(prefix))
	}
	return found
}

// peekRecord reads until the record at pending[start] is whole and returns its end, which is start
// if the file has no more.
func (in *Input) peekRecord(start int, records splitter) (int, *Fault) {
	end := start
	for in.has(end + 1) {
		from := end
		end = min(len(in.pending), start+in.config.MaxRecordSize+1) // The newline does not count.
		if at := bytes.IndexByte(in.pending[from:end], '\n'); at >= 0 {
			end = from + at + 1
		}
		if whole, _ := records.split(in.pending[start:end], from-start); whole > 0 {
			return start + whole, nil
		}
		if end-start > in.config.MaxRecordSize {
			return start, in.tooLong()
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
