package pgcopy

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
)

// signature starts the binary format. Four bytes of flags follow, and the length of an extension.
const signature = "PGCOPY\n\xff\r\n\x00"

// BinaryRows yields the rows of the binary format, in one slice, up to the first error. A value can have up to most bytes.
func BinaryRows(from io.Reader, columns []pgvalue.Column, most int) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		r := binaryReader{in: bufio.NewReaderSize(from, 1<<16), columns: columns, most: most, values: make([]any, len(columns))}
		err := r.header()
		for err == nil {
			if err = r.row(); err == nil && !yield(r.values, nil) {
				return
			}
		}
		if errors.Is(err, io.ErrUnexpectedEOF) {
			yield(nil, pgsql.Errorf(pgsql.BadCopy, "the data ends after %d whole rows, in the middle of the next", r.rows))
		} else if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

type binaryReader struct {
	in      *bufio.Reader
	columns []pgvalue.Column
	most    int
	values  []any
	rows    int
	long    []byte
}

// take returns the next bytes, which last until it is called again.
func (r *binaryReader) take(count int) (data []byte, err error) {
	if count > r.most {
		return nil, pgsql.Errorf(pgsql.OverLimit, "a value of this COPY is longer than the limit of %d bytes", r.most)
	} else if count > r.in.Size() {
		r.long = slices.Grow(r.long[:0], count)[:count]
		data = r.long
		_, err = io.ReadFull(r.in, data)
	} else if data, err = r.in.Peek(count); err == nil {
		_, err = r.in.Discard(count)
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return data, err
}

// field returns nil for NULL.
func (r *binaryReader) field() ([]byte, error) {
	length, err := r.take(4)
	if err != nil || int32(binary.BigEndian.Uint32(length)) < 0 {
		return nil, err
	}
	return r.take(int(binary.BigEndian.Uint32(length)))
}

func (r *binaryReader) header() error {
	start, err := r.take(len(signature) + 4)
	if errors.Is(err, io.ErrUnexpectedEOF) || err == nil && string(start[:len(signature)+2]) != signature+"\x00\x00" {
		return pgsql.Errorf(pgsql.BadCopy, "the data does not start as the binary format of COPY does")
	} else if err == nil {
		_, err = r.field()
	}
	return err
}

// row returns io.EOF after the last.
func (r *binaryReader) row() error {
	if _, err := r.in.Peek(1); err != nil {
		return err
	}
	word, err := r.take(2)
	if err != nil {
		return err
	}
	if count := int(int16(binary.BigEndian.Uint16(word))); count == -1 {
		if _, err := r.in.Peek(1); err != nil {
			return err
		}
		return pgsql.Errorf(pgsql.BadCopy, "there is data after the mark of its end")
	} else if count != len(r.columns) {
		return pgsql.Errorf(pgsql.BadCopy, "row %d has %d values, but there are %d columns", r.rows+1, count, len(r.columns))
	}
	for i, column := range r.columns {
		data, err := r.field()
		if err != nil {
			return err
		} else if r.values[i], err = pgvalue.Decode(column.Type, true, data); err != nil {
			return pgsql.Errorf(pgsql.BadBinary, "row %d, column %s: %v", r.rows+1, pgsql.Quote(column.Name), err)
		}
		r.values[i] = pgvalue.Plain(r.values[i])
	}
	r.rows++
	return nil
}
