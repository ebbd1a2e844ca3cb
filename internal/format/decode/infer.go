package decode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// Columns are inferred from this many records, or from those that start within this many bytes.
const (
	sampleRecords = 1000
	sampleBytes   = 1 << 20
	mostColumns   = 10_000
)

// Inference is what the start of a file says about its columns. An empty file has none.
type Inference struct {
	Columns []types.Column
	Records int  // that the types are based on
	Unnamed bool // a field was left out, because the file gives it an empty name
}

// Infer reads the start of a file, and returns columns with which a Decoder reads it as it was read
// here. The config's Fields are ignored. Time is the column that holds the time, if one does, with
// its type if that is given.
//
// If the source may pause, hurry is not nil. It is called once a record has come, and from then on
// the source may fail instead of waiting. The error is a *Fault.
func Infer(source io.Reader, format Format, config Config, time types.Column, hurry func()) (Inference, error) {
	config.Fields, config.Time, config.Op, config.BlockSize = nil, -1, -1, 64<<10
	in := NewInput(source, format, hurry != nil, &config)
	if fault := in.startWithoutColumns(); fault != nil {
		return Inference{}, fault
	}
	s := &sample{format: format, freeForm: in.layout.freeForm, delimiters: in.possibleDelimiters(), config: config, time: time}
	s.config.SkipRows, s.config.Encoding = 0, EncodingNamed("utf-8") // Both have been applied.
	blocks := NewDecoder(&config)
	for len(s.text) < sampleBytes && (s.freeForm || countLines(s.text) <= sampleRecords) {
		_, err := blocks.Read(in)
		if err != nil && !errors.Is(err, io.EOF) && len(s.text) == 0 {
			return Inference{}, err
		} else if err != nil {
			break // The run will report a fault when it comes to it.
		}
		if s.text = append(s.text, blocks.table.text...); hurry != nil {
			if found, fault := s.infer(); fault != nil || found.Records > 0 {
				hurry()
				hurry = nil
			}
		}
	}
	found, fault := s.infer()
	if fault != nil {
		return found, fault
	}
	return found, nil
}

// startWithoutColumns is start, but leaves the header of CSV in the first block.
func (in *Input) startWithoutColumns() *Fault {
	format := in.layout.format
	if format != CSV && format != TSV {
		return in.start()
	}
	in.layout.format = Regex
	fault := in.start()
	in.layout.format = format
	in.splitter = &csvSplitter{delimiters: in.possibleDelimiters()}
	return fault
}

// sample is the first records of a file, whole and in UTF-8.
type sample struct {
	text       []byte
	format     Format
	freeForm   bool
	delimiters string
	config     Config
	time       types.Column
}

// guess is a column whose type is still to be found.
type guess struct {
	name     string
	isString bool // JSON has it in quotes, so it is not meant as a number or a truth value
}

func (s *sample) infer() (found Inference, fault *Fault) {
	config := s.config
	var guesses []guess
	switch s.format {
	case CSV, TSV:
		guesses, fault = s.csvColumns(&config)
	case Regex:
		guesses = groupColumns(config.Pattern.SubexpNames())
	default:
		guesses, fault = s.jsonColumns()
	}
	if len(guesses) > mostColumns {
		fault = faultf("", "the records have more than %d different fields", mostColumns)
	}
	var named []guess
	seen := map[string]bool{}
	for _, g := range guesses {
		if g.name == "" {
			found.Unnamed = true
			continue
		}
		if seen[strings.ToLower(g.name)] {
			return found, faultf("if the first line is no header, set header = false", "the header has the name %s twice", diag.Quote(g.name))
		}
		seen[strings.ToLower(g.name)] = true
		named = append(named, g)
		config.Fields = append(config.Fields, Field{Column: types.Column{Name: g.name, Type: types.Text}, Used: true})
	}
	if fault != nil || len(named) == 0 {
		return found, fault
	}
	values, file, fault := s.read(&config)
	if fault != nil {
		return found, fault
	}
	chooser := newTypeChooser(config, file.delimiter)
	for i, g := range named {
		config.Fields[i].Type = chooser.choose(g, values.texts[i], s.time)
		found.Columns = append(found.Columns, config.Fields[i].Column)
	}
	found.Records = values.records
	return found, s.checkDetection(config.Fields, file)
}

// checkDetection fails unless a run, which knows only the columns, will find the same layout.
func (s *sample) checkDetection(fields []Field, want layout) *Fault {
	config := s.config
	config.Fields = fields
	in := s.open(&config)
	if fault := in.start(); fault != nil {
		return fault
	}
	if got := in.layout; got.delimiter != want.delimiter || got.hasHeader != want.hasHeader || got.firstLine != want.firstLine {
		return faultf("set the options delimiter and header", "the file can be read in more than one way")
	}
	return nil
}

func (s *sample) open(config *Config) *Input {
	text := s.text
	if s.freeForm { // Its own brackets have been blanked.
		text = fmt.Appendf(nil, "[%s]", text)
	}
	return NewInput(bytes.NewReader(text), s.format, false, config)
}

// sampled holds, for each column, the values of the good records that are not NULL.
type sampled struct {
	texts   [][]string
	records int
}

// read decodes the sample with a config whose fields are all TEXT.
func (s *sample) read(config *Config) (sampled, layout, *Fault) {
	config.BlockSize = 4 << 10 // A block takes memory for each field of each record, even a missing one.
	in, decoder := s.open(config), NewDecoder(config)
	values := sampled{texts: make([][]string, len(config.Fields))}
	var chunk Chunk
	for seen := 0; seen < sampleRecords; seen += len(chunk.Lines) + len(chunk.Bad) {
		if _, err := decoder.Read(in); err != nil {
			fault, _ := errors.AsType[*Fault](err)
			return values, in.layout, fault
		}
		decoder.Decode(&chunk)
		rows := min(len(chunk.Lines), sampleRecords-values.records)
		values.records += rows
		for i, column := range chunk.Columns {
			for _, text := range column.Texts[:rows] {
				if text = strings.TrimSpace(text); text != "" {
					values.texts[i] = append(values.texts[i], text)
				}
			}
		}
	}
	return values, in.layout, nil
}
