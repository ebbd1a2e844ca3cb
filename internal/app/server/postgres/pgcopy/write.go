package pgcopy

import (
	"bytes"
	"encoding/binary"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
)

// Writer spells rows in a Format.
type Writer struct {
	format       *Format
	columns      []pgvalue.Column
	alwaysQuoted []bool
	special      string // what a field of CSV needs quotes for
	text         []byte
	started      bool
}

// NewWriter returns one for rows of the given columns.
func (f *Format) NewWriter(columns []pgvalue.Column) *Writer {
	return &Writer{format: f, columns: columns, alwaysQuoted: f.forces("force_quote", Names(columns)), special: string([]byte{f.delimiter, f.quote, '\r', '\n'})}
}

// Names returns those of some columns.
func Names(columns []pgvalue.Column) (names []string) {
	for _, column := range columns {
		names = append(names, column.Name)
	}
	return names
}

// Header returns the line of names, if there is to be one.
func (w *Writer) Header() (out []byte) {
	if !w.format.hasHeader || w.format.IsBinary {
		return nil
	}
	for _, column := range w.columns {
		out = append(w.appendField(out, []byte(column.Name), false), w.format.delimiter)
	}
	return append(out[:len(out)-1], '\n')
}

// Trailer returns what follows the last row, if anything does.
func (w *Writer) Trailer() []byte {
	if !w.format.IsBinary {
		return nil
	}
	return append(w.appendStart(nil), 0xff, 0xff)
}

// appendStart puts the signature in the same message as the first row, where clients look for it.
func (w *Writer) appendStart(out []byte) []byte {
	if !w.started {
		out, w.started = append(out, signature+"\x00\x00\x00\x00\x00\x00\x00\x00"...), true
	}
	return out
}

// AppendRow takes values as pgvalue.AppendField does.
func (w *Writer) AppendRow(out []byte, values []any) []byte {
	if w.format.IsBinary {
		out = binary.BigEndian.AppendUint16(w.appendStart(out), uint16(len(values)))
		for i, value := range values {
			out = pgvalue.AppendField(out, w.columns[i].Type, true, value)
		}
		return out
	}
	for i, value := range values {
		if i > 0 {
			out = append(out, w.format.delimiter)
		}
		if value == nil {
			out = append(out, w.format.null...)
		} else {
			w.text = pgvalue.AppendText(w.text[:0], w.columns[i].Type, value)
			out = w.appendField(out, w.text, w.alwaysQuoted[i])
		}
	}
	return append(out, '\n')
}

func (w *Writer) appendField(out, text []byte, isForced bool) []byte {
	f := w.format
	if f.isCSV && (isForced || string(text) == f.null || string(text) == `\.` || bytes.ContainsAny(text, w.special)) {
		return appendQuoted(out, text, f.quote, f.escape)
	} else if f.isCSV {
		return append(out, text...)
	}
	for _, c := range text {
		switch {
		case '\b' <= c && c <= '\r':
			out = append(out, '\\', "btnvfr"[c-'\b'])
		case c == '\\' || c == f.delimiter:
			out = append(out, '\\', c)
		default:
			out = append(out, c)
		}
	}
	return out
}
