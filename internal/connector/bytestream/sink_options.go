package bytestream

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/encode"
)

// sinkSpec is what an endpoint says about a sink, before the run's settings fill the gaps.
type sinkSpec struct {
	shown       bool   // people may read it, so the run's format applies even if that is table
	format      string // empty if neither an option nor the extension names one
	delimiter   byte
	spreadsheet bool
	header      bool
	headerSet   *connector.Option // the option that set header, if any
	needsCSV    *connector.Option // an option that only CSV and TSV have, if any
}

func parseSink(e connector.Endpoint, path string, shown bool) (sinkSpec, error) {
	spec := sinkSpec{shown: shown, format: sinkFormatOf(path)}
	for i := range e.Options {
		option := &e.Options[i]
		if slices.ContainsFunc(e.Options[:i], func(o connector.Option) bool { return o.Name == option.Name }) {
			return spec, diag.Errorf(option.Pos, "the option %s is given twice", option.Name)
		}
		if err := spec.set(option); err != nil {
			return spec, diag.At(option.Pos, err)
		}
	}
	if err := checkExtension(e, path, spec.format != ""); err != nil {
		return spec, err
	}
	if o := spec.needsCSV; o != nil && (spec.format == "jsonl" || spec.format == "table") {
		return spec, diag.Errorf(o.Pos, "the format %s has no option %s", spec.format, o.Name).
			WithHint("remove it, or set format = 'csv'")
	}
	if spec.header && spec.format == "jsonl" {
		return spec, diag.Errorf(spec.headerSet.Pos, "the format jsonl has no header").
			WithHint("remove the option; every line names its columns")
	}
	return spec, nil
}

func (s *sinkSpec) set(o *connector.Option) (err error) {
	switch o.Name {
	case "format":
		s.format = strings.ToLower(o.Value)
		return checkSinkFormat(s.format)
	case "delimiter":
		s.needsCSV = o
		s.delimiter, err = sourceDelimiter(*o)
	case "spreadsheet":
		if s.spreadsheet, err = o.Truth(); s.spreadsheet {
			s.needsCSV = o
		}
	case "header":
		s.headerSet = o
		s.header, err = o.Truth()
	default:
		unknown := diag.Errorf(o.Pos, "a sink has no option %s", diag.Excerpt(o.Name))
		return unknown.WithChoices(o.Name, []string{"format", "delimiter", "header", "spreadsheet"})
	}
	return err
}

func checkSinkFormat(name string) error {
	formats := []string{"csv", "tsv", "jsonl", "table"}
	if slices.Contains(formats, name) {
		return nil
	}
	return diag.Errorf(diag.Pos{}, "there is no output format %s", diag.Quote(name)).WithChoices(name, formats)
}

// encoding settles how the outputs are written.
func (s *sinkSpec) encoding(outputs [][]types.Column, settings connector.SinkSettings) (encode.Options, error) {
	format := s.formatOr(settings.Format)
	if err := checkSinkFormat(format); err != nil {
		return encode.Options{}, err
	}
	options := encode.Options{Delimiter: s.delimiter, Spreadsheet: s.spreadsheet, Workers: settings.Workers}
	switch {
	case format == "jsonl":
		options.Format = encode.JSONLines
	case format == "table":
		options.Format = encode.Table
	case format == "tsv" && s.delimiter == 0:
		options.Delimiter = '\t'
	}
	options.Header = !settings.NoHeader && (len(outputs) == 1 || options.Format == encode.Table)
	if s.headerSet != nil {
		options.Header = s.header
	}
	if s.header && options.Format == encode.CSV && !haveSameNames(outputs) {
		return options, diag.Errorf(s.headerSet.Pos, "one header cannot name the columns of the %d queries that write here", len(outputs)).
			WithHint("give their columns the same names, or remove the option header")
	}
	return options, nil
}

// formatOr returns the sink's own format, or else the run's default if that suits the sink.
func (s *sinkSpec) formatOr(fallback string) string {
	switch {
	case s.format != "":
		return s.format
	case fallback == "",
		fallback == "table" && !s.shown,
		fallback != "tsv" && s.needsCSV != nil:
		return "csv"
	}
	return fallback
}

func haveSameNames(outputs [][]types.Column) bool {
	for _, columns := range outputs {
		if !slices.EqualFunc(columns, outputs[0], func(a, b types.Column) bool { return strings.EqualFold(a.Name, b.Name) }) {
			return false
		}
	}
	return true
}
