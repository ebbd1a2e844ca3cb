// Package decode turns the bytes of a file, in any Format, into typed columns.
//
// The work has two steps. An Input cuts one file into blocks of whole records, which is cheap and
// must be done in order. A Decoder turns a block into a Chunk, which is most of the work and can be
// done for many blocks at once. A Format says where records end, and cuts a block into a Table of cells;
// those are converted here, column by column, in the same way for all. Where the blocks are cut changes
// no record's value, line or fault.
//
// Some values cannot be read by themselves: 1,250 needs its column's decimal mark, and a local time may need
// the times before it. A file's history holds what is settled. A decoder that needs more awaits its turn, and
// reads a file ahead if it can. A Survey infers the columns of files that have no list of them.
package decode

import (
	"fmt"
	"io"
	"time"

	"golang.org/x/text/encoding"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/option"
)

// Field is a field of the records that a source must give.
type Field struct {
	types.Column
	Used bool // if not, it is neither converted nor checked, and its vector stays empty

	Untyped bool // inference has seen nothing to tell its type by, so any value is bad

	// Wanted, if it is set for a ROW, is its type with NULL as the type of each field that nothing reads. Those fields are
	// not checked, and may be left NULL. With KeepsAll they are read if they can be, for a later script that resumes.
	Wanted   types.Type
	KeepsAll bool
}

// ReadAs returns the type that f is read as at first.
func (f Field) ReadAs() types.Type {
	if f.KeepsAll || f.Wanted == types.Unknown {
		return f.Type
	}
	return f.Wanted
}

// Schema says what to read from a source.
type Schema struct {
	Name   string  // of the stream, relation or table, for messages
	Fields []Field // in the order of a file with no header
	Time   int     // the field that holds the time, or -1
	Op     int     // of a changelog, the TEXT field _op; else -1

	Inferred bool // by a Survey, so a value that would have led it to another type is bad
	Sampled  bool // that saw only some of the records, so a column that it missed is bad too
	Partial  bool // a header that names nothing else may leave out fields other than the time, which are then NULL
}

// Chunk is a run of records, in the order of the input.
type Chunk struct {
	File    string // as shown in messages
	Columns []vector.Vector
	Lines   []int64  // the line on which each good record starts; its length is their number
	Raw     []string // each good record's text, if it is asked for
	Bad     []BadRecord
	Dialect Dialect

	// Position is the place just after these records, good and bad, if the run takes checkpoints and the
	// source can be resumed. The connector sets it. A chunk may have no records, and only move it.
	Position string
	History  string // for the Place in that position
}

// Dialect is what it takes to read a record again without its file, besides the options of its source.
type Dialect struct {
	Name              string // as in the Schema
	Format            string // as the option spells it; empty if the record is not whole
	Delimiter, Header string // empty where there is none
}

// BadRecord is a record that could not be read. It has no row in its chunk.
type BadRecord struct {
	Before int // the row that follows it
	Line   int64
	Cause  string // names the column and the value
	Hint   string
	Raw    string
}

// The usual limits, and the largest that they can be raised to.
const (
	DefaultRecordSize = 16 << 20
	LargestRecordSize = 512 << 20 // keeps the offsets into a block within 32 bits
	DefaultNesting    = 200
	LargestNesting    = 100_000 // keeps the JSON scanner's recursion within a goroutine's stack
)

// Config says how to read the files of a source. It must not change once it is in use.
type Config struct {
	Schema
	DecimalSeparator byte              // zero to detect it
	Encoding         encoding.Encoding // nil for UTF-8
	SkipRows         int
	Null             string // a spelling of NULL, besides the empty field
	TimeFormat       string
	TimeZone         *time.Location
	Year             int // of the first time, if the format has none; 0 to go by the file's date
	MaxRecordSize    int
	MaxNesting       int
	BlockSize        int  // the most bytes that are read at a time
	KeepRaw          bool // fills Chunk.Raw
	KeepHistory      bool // fills Chunk.History

	Now  func() time.Time
	Warn *Warnings // may be nil
}

// NewConfig returns the default Config for a schema.
func NewConfig(schema Schema) Config {
	return Config{Schema: schema, MaxRecordSize: DefaultRecordSize, MaxNesting: DefaultNesting, Now: time.Now}
}

// Settings declares the options that all formats have.
func (c *Config) Settings() []option.Setting {
	return []option.Setting{
		option.Number("skip_rows", &c.SkipRows, 0, 1<<31-1),
		option.Parsed("decimal_separator", &c.DecimalSeparator, func(o option.Option) (byte, error) {
			if o.Value != "." && o.Value != "," {
				return 0, o.Invalid("'.' or ','")
			}
			return o.Value[0], nil
		}),
		option.Parsed("encoding", &c.Encoding, encodingOf),
		option.Text("null", &c.Null),
		option.Parsed("time_format", &c.TimeFormat, func(o option.Option) (string, error) {
			_, err := convert.NewTimeParser(o.Value, nil)
			return o.Value, err
		}),
		option.Parsed("time_zone", &c.TimeZone, func(o option.Option) (*time.Location, error) { return convert.Zone(o.Value) }),
		option.Number("year", &c.Year, 1, 9999),
		option.Parsed("max_record_size", &c.MaxRecordSize, func(o option.Option) (int, error) { return o.Size(LargestRecordSize) }),
		option.Number("max_nesting", &c.MaxNesting, 1, LargestNesting),
	}
}

// File is what is known of an input before it is read.
type File struct {
	Format    Format
	Live      bool      // it may pause at any point, so a block is cut from whatever a read gives
	Extension string    // of its name, in lower case and without that of compression
	Written   time.Time // when it was last changed; zero if that is unknown

	// Reopen reads it again from the start, and is nil if nothing can. Of a live input it gives only
	// what inference saw.
	Reopen func() io.ReadCloser
}

// Reread returns a second Input of a file that has Reopen.
func (f File) Reread(config *Config) (*Input, io.Closer) {
	source := f.Reopen()
	f.Live = false
	return NewInput(source, f, config), source
}

// SpellsNull reports whether a text is the value of the option null.
func (c *Config) SpellsNull(text string) bool { return c.Null != "" && text == c.Null }

// Fault is a fault of a whole file. No record after it can be read.
type Fault struct {
	Line        int64 // not counting the lines of the blocks before it
	Cause, Hint string
	Dropped     string // the bytes that had been read, and are in no block
}

func (f *Fault) Error() string { return f.Cause }

// Faultf returns a Fault with a hint, which may be empty.
func Faultf(hint, format string, args ...any) *Fault {
	return &Fault{Cause: fmt.Sprintf(format, args...), Hint: hint}
}

// Count returns "1 field" or "3 fields".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
