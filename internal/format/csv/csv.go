// Package csv is the formats csv and tsv.
//
// Reading starts with a look at the top of a file, for its dialect and its header: a headerSearch if the columns
// are listed, and a sniffer if they are not. A splitter then finds where records end, and a scanner cuts each block
// into cells. Both go by the methods of dialect, so they agree.
package csv

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/encode"
	"github.com/streamsql/streamsql/internal/format/option"
)

// Format is the format csv, and Tabs is tsv.
var (
	Format = format.Format{
		Name: "csv", Extensions: []string{".csv"}, HasHeader: true,
		Reader: func() decode.Format { return &reader{Comment: "#"} },
		Writer: func() encode.Format { return &writer{delimiter: ','} },
	}
	Tabs = format.Format{
		Name: "tsv", Extensions: []string{".tsv", ".tab"}, HasHeader: true,
		Reader: func() decode.Format { return &reader{Comment: "#", Tabs: true} },
		Writer: func() encode.Format { return &writer{delimiter: '\t'} },
	}
)

// Header says whether a CSV file has a line of column names.
type Header uint8

// The choices of Header.
const (
	DetectHeader Header = iota
	WithHeader
	NoHeader
)

// reader is the options for reading CSV. It is a decode.Format.
type reader struct {
	Tabs      bool // the delimiter is a tab, unless one is given
	Delimiter byte // zero to detect it
	Escape    byte
	Quoting   Quoting
	Header    Header
	Comment   string // starts a line above the header that is passed over
	ShortRows bool
}

func (r *reader) FormatName() string {
	if r.Tabs {
		return "tsv"
	}
	return "csv"
}

func (r *reader) Settings() []option.Setting {
	return []option.Setting{
		option.Parsed("delimiter", &r.Delimiter, character),
		option.Either("quotes", &r.Quoting, WithQuotes, NoQuotes),
		option.Parsed("escape", &r.Escape, func(o option.Option) (byte, error) {
			if o.Value == `"` { // A quote is doubled in any case.
				return 0, nil
			}
			return character(o)
		}),
		option.Either("header", &r.Header, WithHeader, NoHeader),
		option.Text("comment", &r.Comment),
		option.Flag("short_rows", &r.ShortRows),
	}
}

func character(o option.Option) (byte, error) {
	switch value := o.Value; {
	case value == `\t` || strings.EqualFold(value, "tab"):
		return '\t', nil
	case len(value) == 1 && value[0] < 0x80 && !strings.ContainsAny(value, "\x00\"\r\n"):
		return value[0], nil
	}
	return 0, o.Invalid(`one ASCII character other than a quote or a line end, or '\t'`)
}

func (r *reader) Check(_ decode.Schema, given option.List, _ bool) error {
	if r.Escape != 0 && (r.Escape == r.Delimiter || r.Delimiter == 0 && strings.IndexByte(",;\t|", r.Escape) >= 0) {
		return diag.Errorf(given.Find("escape").Pos, "the escape could be the delimiter").WithHint("set the option delimiter to another character")
	}
	return nil
}

// settings is all that says how to read a file.
type settings struct {
	*decode.Config
	*reader
}

// input is a file whose start is being read.
type input struct {
	*decode.Input
	config *settings
	csv    layout
}

func (r *reader) input(in *decode.Input) *input {
	in.LongHint = "look for a quote that is never closed"
	return &input{in, &settings{in.Config, r}, layout{dialect: dialect{delimiter: r.Delimiter}}}
}

func (in *input) prepare() *decode.Fault {
	fault := in.Prepare("")
	if fault == nil {
		in.skipSeparatorLine()
	}
	return fault
}

// settle hands the layout that has been found to the decoders.
func (in *input) settle() {
	in.Layout.Delimiter, in.Layout.Header, in.Layout.Own = in.csv.delimiter, in.csv.header, new(in.csv)
	if in.csv.isLoose() && in.File.Reopen != nil {
		in.Watch = in.awaitQuote
	}
}

// Start implements decode.Format.
func (r *reader) Start(file *decode.Input) *decode.Fault {
	in := r.input(file)
	fault := in.prepare()
	switch {
	case fault != nil:
	case in.config.Inferred && in.File.Reopen != nil:
		fault = in.startInferred()
	default:
		fault = in.startListed()
	}
	if fault == nil {
		in.settle()
	}
	return fault
}

// StartSurvey implements decode.Format.
func (r *reader) StartSurvey(file *decode.Input, known []decode.Field, time types.Column) (names decode.Names, fault *decode.Fault) {
	in := r.input(file)
	var h heading
	if fault = in.prepare(); fault == nil {
		h, fault = in.findHeading()
	}
	if len(h.fields) > decode.MostColumns {
		return names, decode.TooManyColumns()
	}
	if fault == nil {
		names.Fields, fault = h.columnNames(known, in.config)
	}
	if fault == nil {
		fault = in.useHeading(h)
	}
	if fault != nil {
		return names, fault
	}
	// As under a column list, a time that is given a type but is no column is a record's first field.
	isTime := func(name string) bool { return strings.EqualFold(name, time.Name) }
	if !h.isHeader && len(known) == 0 && len(names.Fields) > 0 && time.Type != types.Unknown && !slices.ContainsFunc(names.Fields, isTime) {
		names.Fields[0] = time.Name
	}
	for _, name := range h.fields {
		names.Unnamed = append(names.Unnamed, h.isHeader && name == "")
	}
	_, names.InTable = h.filled()
	in.csv.positions = inOrder(len(names.Fields))
	in.settle()
	return names, nil
}

// StartMessages implements decode.Format. Messages have no header, and by default they have commas.
func (r *reader) StartMessages(file *decode.Input) {
	in := r.input(file)
	width := len(in.config.Fields)
	in.csv = layout{dialect: in.dialects()[0], positions: inOrder(width), least: width, width: width, most: width, hasNullRows: in.config.Time < 0 && width > 1}
	if r.ShortRows {
		in.csv.least = 1
	}
	in.settle()
}

// NewScanner implements decode.Format.
func (r *reader) NewScanner(config *decode.Config, file *decode.Layout) decode.Scanner {
	return &scanner{layout: file, config: &settings{config, r}}
}
