package checkpoint

import (
	"encoding/binary"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Writer writes the rows of one part. A row is some values, in the encoding of package state, and is
// finished by End. The methods return the writer, so that a row can be written on one line.
type Writer struct {
	row   []byte
	block []byte // rows, each after its length
	count int    // of those
	spill func(block []byte, rows int) (reusable bool)
}

// Int adds an integer.
func (w *Writer) Int(n int64) *Writer {
	w.row = state.AppendInt(w.row, n)
	return w
}

// Bool adds a truth value, as 0 or 1.
func (w *Writer) Bool(b bool) *Writer { return w.Int(types.FromBool(b).N) }

// Text adds any bytes.
func (w *Writer) Text(s string) *Writer { return w.Value(types.KindText, types.Value{S: s}) }

// Value adds a value.
func (w *Writer) Value(kind types.Kind, v types.Value) *Writer {
	w.row = state.AppendValue(w.row, kind, v)
	return w
}

// Values adds one value for each kind.
func (w *Writer) Values(kinds []types.Kind, row []types.Value) *Writer {
	w.row = state.AppendRow(w.row, kinds, row)
	return w
}

// Encoded adds values that are encoded already.
func (w *Writer) Encoded(values string) *Writer {
	w.row = append(w.row, values...)
	return w
}

// mark starts a section. No value starts with this byte.
const mark = 0x04

// Section starts a run of values that a reader can pass over, or move, without knowing what they are.
func (w *Writer) Section() *Writer {
	w.row = append(w.row, mark)
	return w
}

// End finishes the row.
func (w *Writer) End() {
	const blockSize = 1 << 20
	w.block = AppendBlockRow(w.block, types.View(w.row))
	w.row, w.count = w.row[:0], w.count+1
	if len(w.block) >= blockSize {
		if w.flush(); w.block == nil {
			w.block = make([]byte, 0, blockSize+blockSize/16)
		}
	}
}

// Take returns the row in place of End, for a writer that belongs to no part. It is valid until the next value is added.
func (w *Writer) Take() (row string) {
	row, w.row = types.View(w.row), w.row[:0]
	return row
}

func (w *Writer) flush() {
	if w.count > 0 && !w.spill(w.block, w.count) {
		w.block = nil
	}
	w.block, w.count = w.block[:0], 0
}

// Row returns the one row that write adds values to, for a position that another part will hold as text.
func Row(write func(*Writer)) string {
	var w Writer
	write(&w)
	return string(w.row)
}

// Reader reads the rows of one part, with the calls that wrote them. A row that does not hold what is
// asked for makes it panic, which Catch turns into an error. Its strings stay valid for good.
type Reader struct {
	blocks []func() []byte
	block  string
	row    string
	change func(*Reader, *Writer)
}

// ReadRow returns a reader that is at the start of a row from Row.
func ReadRow(row string) *Reader { return &Reader{row: row} }

// ReadBlock returns a reader that is before the first row of a block from Snapshot.Blocks.
func ReadBlock(block []byte) *Reader { return &Reader{block: types.View(block)} }

// Next moves to the next row, and reports whether there is one.
func (r *Reader) Next() bool {
	for r.block == "" {
		if len(r.blocks) == 0 {
			return false
		}
		r.block, r.blocks = types.View(r.blocks[0]()), r.blocks[1:]
	}
	length, size := binary.Uvarint(types.Bytes(r.block))
	if size <= 0 {
		panic("a row has no length")
	}
	r.row, r.block = r.block[size:][:length], r.block[size:][length:]
	if r.change != nil {
		r.row = Row(func(w *Writer) { r.change(r, w) })
	}
	return true
}

// HasRows reports whether a reader that is only used through NextBlock has any left.
func (r *Reader) HasRows() bool { return len(r.blocks) > 0 }

// NextBlock takes some rows from r, and returns a reader of those.
func (r *Reader) NextBlock() *Reader {
	first := &Reader{blocks: r.blocks[:1]}
	r.blocks = r.blocks[1:]
	return first
}

// Changed returns a reader whose rows are what change writes, without End, for each of r's.
func (r *Reader) Changed(change func(*Reader, *Writer)) *Reader {
	return &Reader{blocks: r.blocks, block: r.block, change: change}
}

// Section passes the start of a section, if one is next.
func (r *Reader) Section() *Reader {
	if r.More() && r.row[0] == mark {
		r.row = r.row[1:]
	}
	return r
}

// Sections reads the rest of the row: its values before the first section, and those of each.
func (r *Reader) Sections() (head string, sections []string) {
	values := func() string {
		start := r.row
		for r.More() && r.row[0] != mark {
			r.Encoded(1)
		}
		return start[:len(start)-len(r.row)]
	}
	for head = values(); r.More(); {
		r.Section()
		sections = append(sections, values())
	}
	return head, sections
}

// Ints reads as many of the integers as the row still has, and leaves the others as they are. So a row that
// is read with it may gain integers at its end without a new format.
func (r *Reader) Ints(numbers ...*int64) {
	for i := 0; i < len(numbers) && r.More(); i++ {
		*numbers[i] = r.Int()
	}
}

// More reports whether the row has more values.
func (r *Reader) More() bool { return r.row != "" }

// Int reads an integer.
func (r *Reader) Int() (n int64) {
	n, r.row = state.DecodeInt(r.row)
	return n
}

// Bool reads a truth value.
func (r *Reader) Bool() bool { return r.Int() != 0 }

// Text reads bytes.
func (r *Reader) Text() string { return r.Value(types.KindText).S }

// Value reads a value.
func (r *Reader) Value(kind types.Kind) (v types.Value) {
	v, r.row = state.DecodeValue(r.row, kind)
	return v
}

// Values reads one value for each kind into row.
func (r *Reader) Values(kinds []types.Kind, row []types.Value) {
	r.row = state.DecodeRow(r.row, kinds, row)
}

// Encoded reads some values, and leaves them encoded.
func (r *Reader) Encoded(count int) string {
	start := r.row
	for range count {
		r.Value(types.KindInt) // A value's tag tells its length, whatever its kind.
	}
	return start[:len(start)-len(r.row)]
}

// Rest is Encoded for all that is left of the row.
func (r *Reader) Rest() (values string) {
	values, r.row = r.row, ""
	return values
}

// Pick reads the rest of the row, and writes those of its values that lie at the places, or NULL for a place of -1.
func (r *Reader) Pick(w *Writer, places []int) {
	var values []string
	for r.More() {
		values = append(values, r.Encoded(1))
	}
	for _, place := range places {
		if place < 0 {
			w.Value(types.KindInt, types.Null())
		} else {
			w.Encoded(values[place])
		}
	}
}
