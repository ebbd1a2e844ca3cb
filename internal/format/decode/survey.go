package decode

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/data/types"
)

// MostColumns bounds what is inferred; a source with more has the fault TooManyColumns.
const MostColumns = 10_000

// Survey infers the columns of a source from its files. A Decoder whose schema is Inferred reads every record
// that the survey saw as it was read here, and finds any other bad that would have changed the outcome.
type Survey struct {
	time    types.Column
	columns []*Tally
	byName  map[string]*Tally
	partial bool // some record was left unread

	// These are of the current file.
	config    Config
	values    ValueReader
	delimiter byte

	Records int
	Bytes   int64 // of those records

	// Unless they are 0, no more than about so many bytes are read, or than so many records.
	MostBytes   int64
	MostRecords int
}

// NewSurvey returns a survey of no files yet. Time is the column that holds the time, if one does, with its
// type if that is given.
func NewSurvey(time types.Column) *Survey { return &Survey{time: time, byName: map[string]*Tally{}} }

// IsPartial reports whether a limit has kept the survey from seeing every record.
func (s *Survey) IsPartial() bool { return s.partial }

func (s *Survey) isFull() bool {
	s.partial = s.partial || s.MostBytes > 0 && s.Bytes >= s.MostBytes || s.MostRecords > 0 && s.Records >= s.MostRecords
	return s.partial
}

// Add reads a file, which must have Reopen. A fault after its first record is left for the run to report in
// its place. Name is what messages call it. The config's Fields are ignored.
func (s *Survey) Add(name string, file File, config Config) *Fault {
	if s.isFull() {
		return nil
	}
	config.Schema, config.BlockSize = Schema{Name: config.Name, Time: -1, Op: -1, Inferred: true}, 64<<10
	s.config, s.values = config, NewValueReader(&config)
	in, closer := file.Reread(&config)
	defer closer.Close()
	columns, fault := s.start(in, &config)
	if fault != nil {
		fault.Line = in.Layout.firstLine
		return fault
	}
	s.delimiter = in.Layout.Delimiter
	config.BlockSize = min(config.BlockSize, blockSizeFor(len(config.Fields)))
	decoder, at, before := NewDecoder(&config), Origin{file: name, line: in.Layout.firstLine}, s.Records
	var firstBad *Fault
	for err := decoder.take(in); !errors.Is(err, io.EOF); err = decoder.take(in) {
		if fault, ok := errors.AsType[*Fault](err); ok && firstBad == nil {
			firstBad = fault
		}
		if err != nil || s.isFull() {
			break
		}
		t := &decoder.table
		s.Bytes += int64(len(t.Text))
		lines := decoder.scan()
		if len(t.bad) > 0 && firstBad == nil {
			firstBad = &Fault{Line: at.line + int64(t.Rows[t.bad[0].row].Line), Cause: t.bad[0].Cause, Hint: t.bad[0].Hint}
		}
		if s.addRows(decoder, columns, at); len(s.columns) > MostColumns {
			return TooManyColumns()
		}
		at.line += int64(lines)
	}
	if s.endFile(); len(s.columns) == 0 && s.Records == before {
		return firstBad
	}
	return nil
}

func TooManyColumns() *Fault {
	return Faultf("", "the records have more than %d different fields", MostColumns)
}

// start goes to a file's first record. It returns the column of each field that all records have, and
// sets the config to read them all.
func (s *Survey) start(in *Input, config *Config) (columns []*Tally, fault *Fault) {
	found, fault := in.File.Format.StartSurvey(in, s.fields(), s.time)
	if fault != nil {
		return nil, fault
	}
	names := found.Fields
	columns = make([]*Tally, len(names))
	positions, _ := MatchNames(s.fields(), names)
	for known, position := range positions {
		if position >= 0 {
			columns[position] = s.columns[known]
		}
	}
	for position, name := range names {
		if columns[position] == nil {
			columns[position] = s.column(name)
			columns[position].unnamed = found.Unnamed != nil && found.Unnamed[position]
		}
		columns[position].inTable = columns[position].inTable || position < found.InTable
		config.Fields = append(config.Fields, Field{Column: types.Column{Name: name, Type: types.Text}, Used: true})
	}
	return columns, nil
}

func (s *Survey) isTime(name string) bool {
	return s.time.Name != "" && strings.EqualFold(name, s.time.Name)
}

func (s *Survey) fields() []Field {
	fields := make([]Field, len(s.columns))
	for i, column := range s.columns {
		fields[i].Name = column.name
	}
	return fields
}

// column returns the column that has exactly the given name, adding it if need be.
func (s *Survey) column(name string) *Tally {
	column := s.byName[name]
	if column == nil {
		column = &Tally{name: strings.Clone(name), mayBeTime: s.isTime(name)}
		s.byName[column.name], s.columns = column, append(s.columns, column)
	}
	return column
}

// Origin is where a block starts.
type Origin struct {
	file string
	line int64
}

// Of returns where a row of the block is.
func (p Origin) Of(at Row) Origin { return Origin{p.file, p.line + int64(at.Line)} }

func (s *Survey) addRows(decoder *Decoder, columns []*Tally, at Origin) {
	t := &decoder.table
	rows := len(t.Rows)
	if s.MostRecords > 0 && rows > s.MostRecords-s.Records {
		rows, s.partial = s.MostRecords-s.Records, true
	}
	s.Records += rows
	for _, bad := range t.bad {
		if bad.row < rows {
			t.Rows[bad.row].Span = NullCell()
			s.Records--
		}
	}
	for i, column := range columns {
		for row := 0; row < rows && !column.IsSettled(); row++ {
			if cell := t.Cells[i][row]; !cell.IsNull() {
				column.Add(t.View(cell), anyText, s, at.Of(t.Rows[row]))
			}
		}
	}
	if records, ok := decoder.scanner.(RecordSurveyor); ok {
		records.Survey(s, t, t.Rows[:rows], at)
	}
}

// Field returns the column of a field that a record names, or nil once there are too many.
func (s *Survey) Field(name string) *Tally {
	if len(s.columns) > MostColumns {
		return nil
	}
	column := s.column(name)
	column.inTable = true
	return column
}

// endFile applies each column's convention, which holds for one file.
func (s *Survey) endFile() {
	var numbers []evidence
	for _, column := range s.columns {
		if column.ruledOut&asDouble == 0 {
			numbers = append(numbers, column.evidence)
		}
	}
	others := agreedMark(numbers)
	for _, column := range s.columns {
		verdict := column.evidence.verdict(others, s.delimiter, false)
		if s.config.DecimalSeparator != 0 && !column.evidence.date {
			verdict = convention(s.config.DecimalSeparator)
		}
		column.endFile(verdict, s.partial)
	}
}

// Columns returns what has been inferred. Empty fields at the end of each line are no columns.
func (s *Survey) Columns() (all []InferredColumn) {
	columns := s.columns
	for len(columns) > 0 && !columns[len(columns)-1].inTable && !columns[len(columns)-1].hasText {
		columns = columns[:len(columns)-1]
	}
	// Of names that differ only in case, the time is the one that is spelled as in ORDER BY.
	isExact := slices.ContainsFunc(columns, func(c *Tally) bool { return c.name == s.time.Name })
	for _, column := range columns {
		if column.mayBeTime && (!isExact || column.name == s.time.Name) {
			all = append(all, column.asTime(s))
		} else {
			all = append(all, column.inferred(s.partial))
		}
	}
	return all
}
