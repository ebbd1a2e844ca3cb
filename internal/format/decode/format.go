package decode

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/option"
)

// Format is a way of writing records, with its options. It must not change once it is in use, and its value
// must be comparable. Its methods, and those of a Scanner, are called for a file or a block, never for a row.
type Format interface {
	// FormatName is the value of the option format that chooses it.
	FormatName() string
	// Settings declares the options that only this format has. A source accepts those of every format, since its
	// files may differ.
	Settings() []option.Setting
	// Check validates the options together, once they are set. Chosen says that the option format names this one.
	Check(s Schema, given option.List, chosen bool) error
	// Start reads up to a file's first record, and sets the input's Splitter, and what it can of its Layout.
	Start(in *Input) *Fault
	// StartSurvey is Start for a file whose fields are still to be found. Known is the columns of the files before it.
	StartSurvey(in *Input, known []Field, time types.Column) (Names, *Fault)
	// StartMessages sets the Layout of an input that has no start to look at.
	StartMessages(in *Input)
	// NewScanner returns a Scanner for one goroutine. File is the layout of whichever block it is given.
	NewScanner(config *Config, file *Layout) Scanner
}

// Scanner cuts blocks into cells.
type Scanner interface {
	// Scan fills a table from its text, and returns the number of lines that the text ends.
	Scan(t *Table) (lines int32)
	// Frame makes the text of each message one that reads as at most one record when a newline follows it, or
	// says why it cannot.
	Frame(messages []Message)
}

// Names is the fields that all records of a file have, in order. Where each record names its own there are none,
// and the Scanner is a RecordSurveyor.
type Names struct {
	Fields  []string
	Unnamed []bool // nil, or for each field, whether a header has left it without a name
	InTable int    // those after so many are columns only if they have a value
}

// RecordSurveyor is a Scanner of records that name their own fields.
type RecordSurveyor interface {
	// Survey shows s each field of some records of t. Those that are NULL are bad, and are passed over.
	Survey(s *Survey, t *Table, records []Row, block Origin)
}
