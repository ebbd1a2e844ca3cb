package connector

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/encode"
)

const (
	stdoutURI  = "-"
	discardURI = "discard:"
	sinkKinds  = "a sink is a file, '-' for standard output, tcp://, kafka:// or 'discard:'"
)

// sinkSpec is what an endpoint says about a sink, before the run's settings fill the gaps.
type sinkSpec struct {
	path        string // empty unless it is a file
	address     string // empty unless it is a socket
	format      string // empty if neither an option nor the extension names one
	delimiter   byte
	spreadsheet bool
	header      bool
	headerSet   *Option // the option that set header, if any
	needsCSV    *Option // an option that only CSV and TSV have, if any
}

func parseSink(e Endpoint) (sinkSpec, error) {
	path, err := sinkPath(e)
	if err != nil {
		return sinkSpec{}, err
	}
	spec := sinkSpec{path: path, format: sinkFormatOf(path)}
	if hasTCPScheme(e.URI) {
		if spec.address, err = peerAddress(e); err != nil {
			return spec, err
		}
	}
	for i := range e.Options {
		option := &e.Options[i]
		if slices.ContainsFunc(e.Options[:i], func(o Option) bool { return o.Name == option.Name }) {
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

// sinkPath returns the file that a URI names, or "" for the sinks that are no file.
func sinkPath(e Endpoint) (string, error) {
	scheme, _, isURL := strings.Cut(e.URI, "://")
	switch {
	case e.URI == stdoutURI || e.URI == discardURI || hasTCPScheme(e.URI):
		return "", nil
	case isURL && strings.EqualFold(scheme, "kafka"):
		return "", withoutKafka(e)
	case strings.TrimSpace(e.URI) == "":
		return "", diag.Errorf(e.Pos, "the sink's URI is empty").WithHint(sinkKinds)
	case isURL && !strings.Contains(scheme, "/"):
		return "", diag.Errorf(e.Pos, "writing to %s:// is not supported", diag.Excerpt(scheme)).WithHint(sinkKinds)
	case strings.HasPrefix(e.URI, discardURI) || strings.HasPrefix(e.URI, nexmarkScheme):
		return "", diag.Errorf(e.Pos, "cannot write to %s", diag.Quote(e.URI)).WithHint(sinkKinds)
	case strings.HasSuffix(e.URI, "/"):
		return "", diag.Errorf(e.Pos, "the sink %s names a folder", diag.Quote(e.URI)).WithHint("name a file in it")
	case filepath.IsAbs(e.URI):
		return e.URI, nil
	}
	return filepath.Join(e.Dir, e.URI), nil
}

func (s *sinkSpec) set(o *Option) (err error) {
	switch o.Name {
	case "format":
		s.format = strings.ToLower(o.Value)
		return checkSinkFormat(s.format)
	case "delimiter":
		s.needsCSV = o
		s.delimiter, err = sourceDelimiter(*o)
	case "spreadsheet":
		if s.spreadsheet, err = o.truth(); s.spreadsheet {
			s.needsCSV = o
		}
	case "header":
		s.headerSet = o
		s.header, err = o.truth()
	default:
		unknown := diag.Errorf(o.Pos, "a sink has no option %s", diag.Excerpt(o.Name))
		return withChoices(unknown, o.Name, []string{"format", "delimiter", "header", "spreadsheet"})
	}
	return err
}

func checkSinkFormat(name string) error {
	formats := []string{"csv", "tsv", "jsonl", "table"}
	if slices.Contains(formats, name) {
		return nil
	}
	return withChoices(diag.Errorf(diag.Pos{}, "there is no output format %s", diag.Quote(name)), name, formats)
}

// withChoices gives err a hint: the choice that is near to an unknown name, or else all of them.
func withChoices(err *diag.Error, name string, choices []string) error {
	if err.Hint = diag.DidYouMean(name, choices); err.Hint == "" {
		err.Hint = "choose from " + strings.Join(choices, ", ")
	}
	return err
}

// encoding settles how the outputs are written.
func (s *sinkSpec) encoding(outputs [][]types.Column, settings SinkSettings) (encode.Options, error) {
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
		fallback == "table" && (s.path != "" || s.address != ""),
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
