package decode

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/streamsql/streamsql/internal/base/memory"
)

// Splitter finds where records end. It is shown each byte of a file once, in order.
type Splitter interface {
	// Split scans data[from:], where data starts with a record, and returns the end of the last
	// whole record in it, or 0. A fault stands at the offset that is returned with it.
	Split(data []byte, from int) (int, *Fault)
	// Finish returns the fault, if any, of a file that ends after the bytes shown so far.
	Finish() *Fault
}

// ArraySplitter is a Splitter whose records may be the elements of an array, which a Place must remember.
type ArraySplitter interface {
	// InArray reports whether the last end that was returned is inside the array.
	InArray() bool
	// Resume goes on from a place where a block was cut.
	Resume(inArray bool)
}

// QuoteSplitter is a Splitter whose records may have newlines in quotes, so that one stray quote would hold up all that follows.
type QuoteSplitter interface {
	// IsOpen reports whether the bytes shown so far end in quotes that have a newline.
	IsOpen() bool
	// GiveUp follows IsOpen, with the data after the last whole record. It returns the end of the line on which those
	// quotes began, and is to be shown what follows that again.
	GiveUp(data []byte) (end int)
}

// LineSplitter splits formats that have a record on each line.
type LineSplitter struct{}

func (LineSplitter) Split(data []byte, from int) (int, *Fault) {
	if last := bytes.LastIndexByte(data[from:], '\n'); last >= 0 {
		return from + last + 1, nil
	}
	return 0, nil
}

func (LineSplitter) Finish() *Fault { return nil }

// Layout is what the start of a file says about its records.
type Layout struct {
	firstLine  int64 // the line after the header, or after the rows that are skipped
	transcoded bool
	Delimiter  byte   // between fields, if there is one; it bears on what a comma in a number means
	Header     string // the line that names the fields, if there is one
	FreeForm   bool   // records may share a line or span several
	Own        any    // what else the format has found; it may be replaced, but never changed once a block has been cut
	history    *history
}

// Input cuts one file into blocks. It is not safe for concurrent use.
type Input struct {
	Config   *Config
	source   io.Reader
	File     File
	Layout   Layout
	Splitter Splitter // nil until the layout is known
	Pending  []byte   // read, but in no block yet
	scanned  int      // how much of pending the splitter has seen
	readSize int
	Err      error           // why nothing more can be read
	decoding []chan struct{} // the turns that may not have ended

	// Watch, if the format sets it, is shown the new bytes before the splitter is, and may replace that.
	Watch func(fresh []byte)
	// LongHint is what else to try, if a record is too long.
	LongHint string
	// IsAhead says that the file is being read a second time, only for a look at its cells.
	IsAhead bool

	from    Place // where the first block starts
	Offset  int64 // of pending, as in a Place
	unended bool  // as in a Place
	givesUp bool
}

// IsOpen reports whether the input's last bytes are lines that may all be part of one quoted field.
func (in *Input) IsOpen() bool {
	quotes, ok := in.Splitter.(QuoteSplitter)
	return ok && quotes.IsOpen()
}

// GiveUp has such quotes count as never closed. The source of a live input may call it during a Read, and return no bytes.
func (in *Input) GiveUp() { in.givesUp = true }

// NewInput returns an Input that has not read anything yet.
func NewInput(source io.Reader, file File, config *Config) *Input {
	const firstRead = 4 << 10 // Reads start small so that a small file needs little memory.
	in := &Input{Config: config, source: source, File: file, readSize: min(firstRead, config.BlockSize)}
	in.Layout = Layout{firstLine: 1, history: newHistory(file, config)}
	return in
}

// Next reads the next block into the memory of data. Its error is io.EOF or a *Fault.
func (in *Input) Next(data []byte) ([]byte, error) {
	if in.Splitter == nil {
		fault := in.File.Format.Start(in)
		if fault == nil && in.from.Offset > 0 {
			fault = in.moveOn()
		}
		if fault != nil {
			fault.Dropped = string(in.Pending)
			in.Splitter, in.Pending, in.Err = LineSplitter{}, nil, fault
		}
		if len(in.Pending) > 4*in.Config.BlockSize { // A long look at the start must not make one huge block.
			in.source = in.unread()
		}
	}
	data = append(data[:0], in.Pending...)
	cut := in.scan(&data)
	for cut == 0 && in.Err == nil {
		data = in.fill(data)
		cut = in.scan(&data)
	}
	// Where the run may pause before a last record that has no end, that is a block of its own.
	if errors.Is(in.Err, io.EOF) && in.scanned == len(data) && (cut == 0 || cut == len(data) || !in.Config.KeepHistory) {
		cut, in.unended = len(data), cut < len(data)
		if fault := in.Splitter.Finish(); fault != nil {
			in.Err = fault
		}
	}
	if cap(in.Pending) > 4*in.Config.BlockSize {
		in.Pending = nil // One long record must not keep its memory for as long as the input lasts.
	}
	in.Pending = append(in.Pending[:0], data[cut:]...)
	in.scanned, in.Offset = in.scanned-cut, in.Offset+int64(cut)
	if cut > 0 {
		return data[:cut], nil
	}
	var fault *Fault
	if errors.As(in.Err, &fault) {
		fault.Line, fault.Dropped = in.Layout.firstLine, cmp.Or(fault.Dropped, string(in.Pending))
	}
	return data[:0], in.Err
}

// scan shows the splitter the new bytes of data and returns the end of the last whole record.
// At a fault it drops the bytes that follow.
func (in *Input) scan(data *[]byte) (cut int) {
	if in.Watch != nil {
		in.Watch((*data)[in.scanned:])
	}
	if in.givesUp && in.IsOpen() {
		in.givesUp, in.scanned = false, in.Splitter.(QuoteSplitter).GiveUp(*data)
		return in.scanned // In a longer block, the decoder would look on for the quote.
	}
	for in.givesUp = false; in.scanned < len(*data); {
		// The splitter sees no further than a record may reach, so a longer one cannot hide in a block.
		reach := min(len(*data), cut+in.Config.MaxRecordSize+1)
		end, fault := in.Splitter.Split((*data)[cut:reach], in.scanned-cut)
		cut, in.scanned = cut+end, reach
		switch {
		case fault != nil || reach-cut <= in.Config.MaxRecordSize:
		case in.File.Live && in.IsOpen():
			in.scanned = cut + in.Splitter.(QuoteSplitter).GiveUp((*data)[cut:])
			return in.scanned
		default:
			fault = in.tooLong()
		}
		if fault != nil {
			fault.Dropped = string((*data)[cut:])
			*data, in.scanned, in.Err = (*data)[:cut], cut, fault
		}
	}
	return cut
}

func (in *Input) tooLong() *Fault {
	hint := "raise the option max_record_size"
	if in.LongHint != "" {
		hint = in.LongHint + ", or " + hint
	}
	return Faultf(hint, "the record is longer than the limit of %s", memory.Size(in.Config.MaxRecordSize))
}

// fill appends more of the source to data, or sets in.err, or both.
func (in *Input) fill(data []byte) []byte {
	start, end := len(data), len(data)+in.readSize
	data = slices.Grow(data, in.readSize)
	for len(data) < end && in.Err == nil && !in.givesUp && (len(data) == start || !in.File.Live) {
		n, err := in.source.Read(data[len(data):end])
		data, in.Err = data[:len(data)+n], err
	}
	if len(data) == end {
		in.readSize = min(4*in.readSize, in.Config.BlockSize)
	}
	var fault *Fault
	if in.Err != nil && !errors.Is(in.Err, io.EOF) && !errors.As(in.Err, &fault) {
		in.Err = &Fault{Cause: in.Err.Error()}
	}
	return data
}

// Prepare makes the source give lines of UTF-8, from the first that is not to be skipped. A file that
// starts with unlined, unless that is empty, needs no lines.
func (in *Input) Prepare(unlined string) *Fault {
	if fault := in.decodeText(); fault != nil {
		return fault
	}
	if unlined == "" || !in.HasPrefix(unlined) {
		in.detectLineEnds()
	}
	for range in.Config.SkipRows {
		end, fault := in.PeekRecord(0, LineSplitter{})
		if fault != nil {
			return fault
		}
		if end == 0 {
			break
		}
		in.Skip(end)
	}
	return nil
}

// Top returns an input that has been prepared as this one has, for a look at the start that decides the layout.
// What a live input has given so far depends on when one looks, so if its columns are inferred, all look at
// what inference saw.
func (in *Input) Top(prepare func(*Input) *Fault) (*Input, io.Closer, *Fault) {
	if !in.File.Live || !in.Config.Inferred || in.File.Reopen == nil {
		return in, io.NopCloser(nil), nil
	}
	again, closer := in.File.Reread(in.Config)
	if fault := prepare(again); fault != nil {
		closer.Close()
		return nil, nil, fault
	}
	return again, closer, nil
}

// Has reads until n bytes are pending, and reports whether there are that many.
func (in *Input) Has(n int) bool {
	for len(in.Pending) < n && in.Err == nil {
		in.Pending = in.fill(in.Pending)
	}
	return len(in.Pending) >= n
}

// HasPrefix reads no more than it takes to tell, so that a short first line is not held up.
func (in *Input) HasPrefix(prefix string) bool {
	for i := range len(prefix) {
		if !in.Has(i+1) || in.Pending[i] != prefix[i] {
			return false
		}
	}
	return true
}

func (in *Input) skipPrefix(prefix string) bool {
	found := in.HasPrefix(prefix)
	if found {
		in.Skip(len(prefix))
	}
	return found
}

// PeekRecord reads until the record at pending[start] is whole and returns its end, which is start
// if the file has no more.
func (in *Input) PeekRecord(start int, records Splitter) (int, *Fault) {
	end := start
	for in.Has(end + 1) {
		from := end
		end = min(len(in.Pending), start+in.Config.MaxRecordSize+1) // The newline does not count.
		if at := bytes.IndexByte(in.Pending[from:end], '\n'); at >= 0 {
			end = from + at + 1
		}
		if whole, _ := records.Split(in.Pending[start:end], from-start); whole > 0 {
			return start + whole, nil
		}
		if end-start > in.Config.MaxRecordSize {
			return start, in.tooLong()
		}
	}
	var fault *Fault
	if errors.As(in.Err, &fault) {
		return start, fault
	}
	return end, nil
}

// Skip drops the first n pending bytes.
func (in *Input) Skip(n int) {
	in.Layout.firstLine += CountLines(in.Pending[:n])
	in.Pending, in.Offset = in.Pending[n:], in.Offset+int64(n)
}

func CountLines(text []byte) int64 { return int64(bytes.Count(text, []byte{'\n'})) }
