package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"
)

const (
	bufferSize = 256 << 10
	never      = math.MaxInt64 // the time of the record after the last
)

// Times are microseconds since 1970.
type (
	auction struct{ id, price, category, expires, time int64 }
	bid     struct{ auction, price, time int64 }
)

// records reads CSV as the generator writes it: a header, no quotes, no signs, and timestamps in UTC.
// It ends at the first fault, which it keeps in err.
type records struct {
	file *os.File
	from *bufio.Reader
	line []byte // what is left of it, with its newline
	err  error

	// Neighbouring timestamps mostly share their second, so the last one is remembered.
	secondText [len("2006-01-02T15:04:05")]byte
	second     int64
}

func openRecords(path string) (*records, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := &records{file: file, from: bufio.NewReaderSize(file, bufferSize)}
	r.next()
	return r, nil
}

func (r *records) auction() (a auction) {
	if !r.next() {
		return auction{time: never}
	}
	a.id = r.integer()
	r.skip() // the item's name
	r.skip() // the seller
	a.price, a.category, a.expires, a.time = r.integer(), r.integer(), r.timestamp(), r.timestamp()
	return a
}

func (r *records) bid() (b bid) {
	if !r.next() {
		return bid{time: never}
	}
	b.auction, b.price = r.integer(), r.integer()
	r.skip() // the bidder
	b.time = r.timestamp()
	return b
}

func (r *records) next() bool {
	if r.err != nil {
		return false
	}
	var err error
	if r.line, err = r.from.ReadSlice('\n'); err != nil && (len(r.line) > 0 || !errors.Is(err, io.EOF)) {
		r.err = fmt.Errorf("%s: cannot read a whole line: %w", r.file.Name(), err)
	}
	return err == nil
}

func (r *records) skip() { r.line = r.line[bytes.IndexByte(r.line, ',')+1:] }

func (r *records) integer() int64 {
	value, digits := leadingNumber(r.line)
	if digits == 0 || r.line[digits] != ',' {
		return r.fail("a number")
	}
	r.line = r.line[digits+1:]
	return value
}

func (r *records) timestamp() int64 {
	const width = len(r.secondText)
	if len(r.line) <= width {
		return r.fail("a timestamp")
	}
	if text := r.line[:width]; !bytes.Equal(text, r.secondText[:]) {
		parsed, err := time.Parse("2006-01-02T15:04:05", string(text))
		if err != nil {
			return r.fail("a timestamp")
		}
		r.secondText, r.second = [width]byte(text), parsed.UnixMicro()
	}
	rest := r.line[width:]
	var fraction int64
	if rest[0] == '.' {
		var digits int
		fraction, digits = leadingNumber(rest[1:])
		rest = rest[1+digits:]
		for ; digits < 6; digits++ {
			fraction *= 10
		}
	}
	if rest[0] != 'Z' {
		return r.fail("a timestamp in UTC")
	}
	r.line = rest[len("Z,"):]
	return r.second + fraction
}

func (r *records) fail(expected string) int64 {
	if r.err == nil {
		r.err = fmt.Errorf("%s: expected %s at %.40q", r.file.Name(), expected, r.line)
	}
	return 0
}

func leadingNumber(text []byte) (value int64, digits int) {
	for ; digits < len(text) && text[digits]-'0' <= 9; digits++ {
		value = value*10 + int64(text[digits]-'0')
	}
	return value, digits
}
