package decode

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/data/types"
)

const mostColumns = 10_000

// Survey infers the columns of a source from its files. A Decoder whose schema is Inferred reads every record
// that the survey saw as it was read here, and finds any other bad that would have changed the outcome.
type Survey struct {
	time    types.Column
	columns []*tally
	byName  map[string]*tally
	partial bool // some record was left unread

	// These are of the current file.
	config    Config
	values    valueReader
	delimiter byte

	Records int
	Bytes   int64 // of those records

	// Unless they are 0, no more than about so many bytes are read, or than so many records.
	MostBytes   int64
	MostRecords int
}

// NewSurvey returns a survey of no files yet. Time is the column that holds the time, if one does, with its
// type if that is given.
func NewSurvey(time types.Column) *Survey { return &Survey{time: time, byName: map[string]*tally{}} }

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
	s.config, s.values = config, newValueReader(&config)
	in, closer := file.reopen(&config)
	defer closer.Close()
	columns, fault := s.start(in, &config)
	if fault != nil {
		fault.Line = in.layout.firstLine
		return fault
	}
	s.delimiter = in.layout.csv.delimiter
	config.BlockSize = min(config.BlockSize, blockSizeFor(len(config.Fields)))
	decoder, at, before := NewDecoder(&config), place{file: name, line: in.layout.firstLine}, s.Records
	var firstBad *Fault
	for err := decoder.take(in); !errors.Is(err, io.EOF); err = decoder.take(in) {
		if fault, ok := errors.AsType[*Fault](err); ok && firstBad == nil {
			firstBad = fault
		}
		if err != nil || s.isFull() {
			break
		}
		t := &decoder.table
		s.Bytes += int64(len(t.text))
		lines := decoder.scan()
		if len(t.bad) > 0 && firstBad == nil {
			firstBad = &Fault{Line: at.line + int64(t.rows[t.bad[0].row].line), Cause: t.bad[0].cause, Hint: t.bad[0].hint}
		}
		if s.addRows(t, columns, at); len(s.columns) > mostColumns {
			return tooManyColumns()
		}
		at.line += int64(lines)
	}
	if s.endFile(); len(s.columns) == 0 && s.Records == before {
		return firstBad
	}
	return nil
}

func tooManyColumns() *Fault {
	return faultf("", "the records have more than %d different fields", mostColumns)
}

// start goes to a file's first record. Unless that is JSON, it returns the column of each of its fields, and
// sets the config to read them all.
func (s *Survey) start(in *Input, config *Config) (columns []*tally, fault *Fault) {
	var names []string
	var header []string
	named := 0
	switch in.file.Format {
	case CSV, TSV:
		var h heading
		if fault = in.prepare(); fault == nil {
			h, fault = in.findHeading()
		}
		if len(h.fields) > mostColumns {
			return nil, tooManyColumns()
		}
		if fault == nil {
			names, fault = h.columnNames(s.fields(), config)
		}
		if fault == nil {
			fault = in.useHeading(h)
		}
		// As under a column list, a time that is given a type but is no column is a record's first field.
		if !h.isHeader && len(s.columns) == 0 && len(names) > 0 && s.time.Type != types.Unknown && !slices.ContainsFunc(names, s.isTime) {
			names[0] = s.time.Name
		}
		if _, named = h.filled(); h.isHeader {
			header = h.fields
		}
		in.layout.csv.positions = inOrder(len(names))
	case Regex:
		for _, group := range config.Pattern.SubexpNames() {
			if group != "" && !slices.Contains(names, group) {
				names = append(names, group)
			}
		}
		named, fault = len(names), in.start()
	default:
		fault = in.start()
	}
	if fault != nil {
		return nil, fault
	}
	columns = make([]*tally, len(names))
	positions, _ := matchNames(s.fields(), names)
	for known, position := range positions {
		if position >= 0 {
			columns[position] = s.columns[known]
		}
	}
	for position, name := range names {
		if columns[position] == nil {
			columns[position] = s.column(name)
			columns[position].unnamed = header != nil && header[position] == ""
		}
		columns[position].inTable = columns[position].inTable || position < named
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
func (s *Survey) column(name string) *tally {
	column := s.byName[name]
	if column == nil {
		column = &tally{name: strings.Clone(name), mayBeTime: s.isTime(name)}
		s.byName[column.name], s.columns = column, append(s.columns, column)
	}
	return column
}

// place is where a block starts.
type place struct {
	file string
	line int64
}

func (s *Survey) addRows(t *table, columns []*tally, at place) {
	rows := len(t.rows)
	if s.MostRecords > 0 && rows > s.MostRecords-s.Records {
		rows, s.partial = s.MostRecords-s.Records, true
	}
	s.Records += rows
	for _, bad := range t.bad {
		if bad.row < rows {
			t.rows[bad.row].span = nullCell()
			s.Records--
		}
	}
	for i, column := range columns {
		for row := 0; row < rows && !column.isSettled(); row++ {
			if cell := t.cells[i][row]; !cell.isNull() {
				column.add(t.view(cell), anyText, s, place{at.file, at.line + int64(t.rows[row].line)})
			}
		}
	}
	for row := 0; t.isJSON && row < rows && len(s.columns) <= mostColumns; row++ {
		if record := t.rows[row]; !record.isNull() {
			s.addMembers(t.text[record.start:record.end], place{at.file, at.line + int64(record.line)})
		}
	}
}

func (s *Survey) addMembers(record []byte, at place) {
	scanner := jsonScanner{text: record, maxNesting: s.config.MaxNesting}
	for key, value := range scanner.members() {
		column := s.column(keyName(key))
		column.inTable = true
		switch text := record[value.start:value.end]; {
		case text[0] == 'n' || column.isSettled():
		case text[0] != '"':
			column.add(types.View(text), jsonLiteral, s, at)
		case scanner.escaped:
			column.add(types.View(appendUnescaped(nil, text[1:len(text)-1])), jsonString, s, at)
		default:
			column.add(types.View(text[1:len(text)-1]), jsonString, s, at)
		}
		if len(s.columns) > mostColumns {
			return
		}
	}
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
	isExact := slices.ContainsFunc(columns, func(c *tally) bool { return c.name == s.time.Name })
	for _, column := range columns {
		if column.mayBeTime && (!isExact || column.name == s.time.Name) {
			all = append(all, column.asTime(s))
		} else {
			all = append(all, column.inferred(s.partial))
		}
	}
	return all
}
