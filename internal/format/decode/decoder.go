package decode

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/data/vector"
)

// Decoder holds one block at a time and turns it into a chunk. A chunk shares no memory with the
// block, so the same buffer, warm in the cache, serves every block. Each goroutine needs its own.
type Decoder struct {
	config  *Config
	file    Layout
	table   Table
	format  Format  // of the last block
	scanner Scanner // for that
	values  converter
}

// NewDecoder returns a Decoder for inputs that have the same config.
func NewDecoder(config *Config) *Decoder {
	d := &Decoder{config: config}
	d.values = newConverter(config, &d.file)
	return d
}

// Read takes the next block of in and returns its size. Its error is io.EOF or a *Fault. Without one,
// Decode must be called next, since the decoders of later blocks may wait for it.
func (d *Decoder) Read(in *Input) (int, error) {
	if err := d.take(in); err != nil {
		return 0, err
	}
	d.values.turn = in.nextTurn()
	return len(d.table.Text), nil
}

func (d *Decoder) take(in *Input) error {
	block, err := in.Next(d.table.Text)
	d.use(in)
	d.table.reset(block, len(d.config.Fields))
	return err
}

// Load takes a copy of a block that in.Next gave. Unlike Read it never waits, so inputs that are
// mostly idle can share a few decoders. The blocks of in must be decoded one at a time.
func (d *Decoder) Load(in *Input, block []byte) {
	d.use(in)
	d.table.reset(append(d.table.Text[:0], block...), len(d.config.Fields))
}

// Decode fills chunk, all but its File, from the block that was read, and returns the number of
// lines that the block ends. The chunk's line numbers do not count those of the blocks before it.
func (d *Decoder) Decode(chunk *Chunk) (lines int64) {
	defer d.values.turn.end()
	t, size := &d.table, len(d.table.Text)
	lines = int64(d.scan())
	d.convert(chunk)
	t.setTyped(chunk)
	chunk.Dialect = Dialect{Name: d.config.Name, Format: d.format.FormatName(), Header: d.file.Header}
	if d.file.Delimiter != 0 {
		chunk.Dialect.Delimiter = string(rune(d.file.Delimiter))
	}
	chunk.Lines, chunk.Raw, chunk.Bad = Resized(chunk.Lines, len(t.Rows)), chunk.Raw[:0], chunk.Bad[:0]
	for i, at := range t.Rows {
		chunk.Lines[i] = d.file.firstLine + int64(at.Line)
	}
	if d.config.KeepRaw {
		block := string(t.Text[:size])
		for _, at := range t.Rows {
			chunk.Raw = append(chunk.Raw, block[at.Start:at.End])
		}
	}
	if len(t.bad) > 0 {
		d.removeBadRows(chunk)
	}
	d.config.Warn.noteRecords(len(t.Rows))
	return lines
}

// convert fills the chunk's columns. Those that need the turn come last, so that it is held briefly.
func (d *Decoder) convert(chunk *Chunk) {
	chunk.Columns = Resized(chunk.Columns, len(d.config.Fields))
	var inTurn []int
	for i, field := range d.config.Fields {
		column := &chunk.Columns[i]
		column.Kind = field.Type.Kind
		column.Truncate(0)
		if field.Used && d.values.needsTurn(i) {
			inTurn = append(inTurn, i)
		} else if field.Used {
			d.values.convertColumn(&d.table, i, column)
		}
	}
	for _, i := range inTurn {
		d.values.turn.await()
		d.values.convertColumn(&d.table, i, &chunk.Columns[i])
	}
	chunk.History = ""
	if d.config.KeepHistory {
		d.values.turn.await()
		chunk.History = d.file.history.save()
	}
}

// scan fills the table and returns the number of lines in its block.
func (d *Decoder) scan() int32 { return d.scanner.Scan(&d.table) }

// use gets ready for a block of in.
func (d *Decoder) use(in *Input) {
	if d.file = in.Layout; d.format != in.File.Format {
		d.format, d.scanner = in.File.Format, in.File.Format.NewScanner(d.config, &d.file)
	}
}

// removeBadRows moves the bad records of the table from the chunk's rows to chunk.Bad.
func (d *Decoder) removeBadRows(chunk *Chunk) {
	t := &d.table
	slices.SortStableFunc(t.bad, func(a, b badRow) int { return cmp.Compare(a.row, b.row) })
	good := make([]int32, 0, len(t.Rows))
	bad := t.bad
	for i := 0; i < len(t.Rows); i++ {
		at := t.Rows[i]
		if len(bad) == 0 || t.Rows[bad[0].row] != at {
			good = append(good, int32(i))
			continue
		}
		raw := string(t.Text[at.Start:at.End])
		hint := cmp.Or(bad[0].Hint, d.file.CheckText("", raw).Hint)
		chunk.Bad = append(chunk.Bad, BadRecord{Before: len(good), Line: chunk.Lines[i], Cause: bad[0].Cause, Hint: hint, Raw: raw})
		// A record is good or bad as a whole, though it may have given two rows.
		for i+1 < len(t.Rows) && t.Rows[i+1] == at {
			i++
		}
		for len(bad) > 0 && bad[0].row <= i {
			bad = bad[1:]
		}
	}
	chunk.Lines, chunk.Raw = keepRows(chunk.Lines, good), keepRows(chunk.Raw, good)
	for i, column := range chunk.Columns {
		chunk.Columns[i] = vector.Vector{
			Kind: column.Kind, Ints: keepRows(column.Ints, good), Texts: keepRows(column.Texts, good), Nulls: keepRows(column.Nulls, good),
		}
	}
}

// keepRows moves the given rows to the front of values and drops the others. An empty slice stays so.
func keepRows[T any](values []T, rows []int32) []T {
	if len(values) == 0 {
		return values
	}
	for i, row := range rows {
		values[i] = values[row]
	}
	return values[:len(rows)]
}
