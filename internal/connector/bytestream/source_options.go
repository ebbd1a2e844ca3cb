package bytestream

import (
	"regexp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/format/decode"
)

const (
	UsualBlock    = 256 << 10 // fits a core's own cache
	SmallestBlock = 4 << 10
	// blockBudget is divided by the partitions and by the used fields, as the memory for decoded rows
	// grows with both.
	blockBudget = 16 << 20

	defaultConnections = 1024
)

// Source is a source whose URI and options have been checked.
type Source struct {
	Endpoint    connector.Endpoint
	Config      decode.Config
	Format      decode.Format
	hasFormat   bool // if not, each file's extension decides
	Partitioned bool

	Follows, StartsAtEnd bool
	MaxConnections       int
}

func NewSource(e connector.Endpoint, s connector.Schema) (*Source, error) {
	p := &Source{
		Endpoint: e, MaxConnections: defaultConnections,
		Config: decode.NewConfig(s),
	}
	for i, option := range e.Options {
		if slices.ContainsFunc(e.Options[:i], func(earlier connector.Option) bool { return earlier.Name == option.Name }) {
			return nil, diag.Errorf(option.Pos, "the option %s is given twice", option.Name)
		}
		if err := p.set(option); err != nil {
			return nil, diag.At(option.Pos, err)
		}
	}
	return p, p.checkTogether()
}

func (p *Source) set(option connector.Option) (err error) {
	config := &p.Config
	switch option.Name {
	case "format":
		p.Format, err = sourceFormat(option)
		p.hasFormat = true
	case "delimiter":
		config.Delimiter, err = sourceDelimiter(option)
	case "escape":
		if config.Escape = 0; option.Value != `"` { // A quote is doubled in any case.
			config.Escape, err = sourceDelimiter(option)
		}
	case "quotes":
		var quotes bool
		config.Quoting = decode.NoQuotes
		if quotes, err = option.Truth(); quotes {
			config.Quoting = decode.WithQuotes
		}
	case "comment":
		config.Comment = option.Value
	case "short_rows":
		config.ShortRows, err = option.Truth()
	case "records":
		config.Records = &option.Value
	case "year":
		config.Year, err = option.Between(1, 9999)
	case "header":
		var present bool
		config.Header = decode.NoHeader
		if present, err = option.Truth(); present {
			config.Header = decode.WithHeader
		}
	case "skip_rows":
		config.SkipRows, err = option.Between(0, 1<<31-1)
	case "decimal_separator":
		if option.Value != "." && option.Value != "," {
			return option.Invalid("'.' or ','")
		}
		config.DecimalSeparator = option.Value[0]
	case "encoding":
		if config.Encoding = decode.EncodingNamed(option.Value); config.Encoding == nil {
			return option.Invalid("an encoding such as utf-8, utf-16le, windows-1252 or shift_jis", "utf-8", "utf-16le", "utf-16be", "latin1", "windows-1252", "shift_jis", "macintosh")
		}
	case "null":
		config.Null = option.Value
	case "time_format":
		config.TimeFormat = option.Value
		_, err = convert.NewTimeParser(option.Value, nil)
	case "time_zone":
		config.TimeZone, err = convert.Zone(option.Value)
	case "pattern":
		config.Pattern, err = sourcePattern(option, config.Fields)
	case "partitioned":
		p.Partitioned, err = option.Truth()
	case "max_record_size":
		config.MaxRecordSize, err = option.Size(decode.LargestRecordSize)
	case "max_nesting":
		config.MaxNesting, err = option.Between(1, decode.LargestNesting)
	case "follow":
		p.Follows, err = option.Truth()
	case "start":
		if p.StartsAtEnd = strings.EqualFold(option.Value, "end"); !p.StartsAtEnd && !strings.EqualFold(option.Value, "beginning") {
			return option.Invalid("'beginning' or 'end'", "beginning", "end")
		}
	case "max_connections":
		p.MaxConnections, err = option.Between(1, 1<<20)
	default:
		return unknownSourceOption(option)
	}
	return err
}

func unknownSourceOption(option connector.Option) error {
	known := []string{
		"format", "delimiter", "quotes", "escape", "header", "skip_rows", "comment", "short_rows", "records", "decimal_separator",
		"encoding", "null", "time_format", "time_zone", "year", "pattern", "partitioned", "follow", "start", "idle_timeout", "max_jump",
		"max_record_size", "max_nesting", "max_connections",
	}
	err := diag.Errorf(option.Pos, "a source has no option %s", diag.Excerpt(option.Name))
	if err.Hint = diag.DidYouMean(option.Name, known); err.Hint == "" {
		err.Hint = "the options are " + strings.Join(known, ", ")
	}
	return err
}

// checkTogether checks the options that depend on each other.
func (p *Source) checkTogether() error {
	at := func(name string) diag.Pos {
		return p.Endpoint.Options[slices.IndexFunc(p.Endpoint.Options, func(o connector.Option) bool { return o.Name == name })].Pos
	}
	switch {
	case p.Config.Escape != 0 && (p.Config.Escape == p.Config.Delimiter || p.Config.Delimiter == 0 && strings.IndexByte(",;\t|", p.Config.Escape) >= 0):
		return diag.Errorf(at("escape"), "the escape could be the delimiter").WithHint("set the option delimiter to another character")
	case p.StartsAtEnd && !p.Follows:
		return diag.Errorf(at("start"), "start = 'end' is only for a file that is followed").WithHint("set follow = true")
	case p.Format == decode.Regex && p.Config.Pattern == nil:
		return diag.Errorf(at("format"), "the format regex needs the option pattern").
			WithHint(`give each column a named group, as in pattern = '(?P<status>\d+)'`)
	case p.Format != decode.Regex && p.Config.Pattern != nil:
		return diag.Errorf(at("pattern"), "the option pattern is only for the format regex").WithHint("set format = 'regex'")
	case p.Format == decode.Debezium && p.Config.Op < 0:
		return diag.Errorf(at("format"), "the format debezium holds changes, but %s is not a relation", p.Config.Name).
			WithHint("declare it as CREATE RELATION %s (…) ORDER BY ts_ms INT MILLISECONDS", p.Config.Name)
	}
	return nil
}

func sourceFormat(option connector.Option) (decode.Format, error) {
	switch strings.ToLower(option.Value) {
	case "csv":
		return decode.CSV, nil
	case "tsv":
		return decode.TSV, nil
	case "jsonl", "json", "ndjson":
		return decode.JSON, nil
	case "regex":
		return decode.Regex, nil
	case "debezium":
		return decode.Debezium, nil
	}
	return 0, option.Invalid("csv, tsv, jsonl, regex or debezium", "csv", "tsv", "jsonl", "regex", "debezium")
}

func sourceDelimiter(option connector.Option) (byte, error) {
	switch value := option.Value; {
	case value == `\t` || strings.EqualFold(value, "tab"):
		return '\t', nil
	case len(value) == 1 && value[0] < 0x80 && !strings.ContainsAny(value, "\x00\"\r\n"):
		return value[0], nil
	}
	return 0, option.Invalid(`one ASCII character other than a quote or a line end, or '\t'`)
}

func sourcePattern(option connector.Option, fields []connector.Field) (*regexp.Regexp, error) {
	pattern, err := regexp.Compile(option.Value)
	if err != nil {
		reason := strings.TrimPrefix(err.Error(), "error parsing regexp: ")
		return nil, diag.Errorf(option.Pos, "the pattern is not a valid regular expression: %s", diag.Excerpt(reason))
	}
	if missing := decode.FieldWithoutGroup(fields, pattern); missing >= 0 {
		name := fields[missing].Name
		err := diag.Errorf(option.Pos, "the pattern has no group for the column %s", name)
		if err.Hint = diag.DidYouMean(name, pattern.SubexpNames()); err.Hint == "" {
			err.Hint = "name one, as in (?P<" + name + `>\S+)`
		}
		return nil, err
	}
	return pattern, nil
}

// ConfigFor completes the plan's config for about that many partitions.
func (p *Source) ConfigFor(partitions int, endless bool, settings connector.Settings) *decode.Config {
	used := 1
	for _, field := range p.Config.Fields {
		if field.Used {
			used++
		}
	}
	settings.Apply(&p.Config, endless)
	p.Config.BlockSize = min(max(blockBudget/partitions/used, SmallestBlock), UsualBlock)
	return &p.Config
}

func (p *Source) FormatOf(path string) decode.Format {
	if p.hasFormat {
		return p.Format
	}
	return formatOfFile(path)
}

func formatOfFile(path string) decode.Format {
	switch ExtensionOf(path) {
	case ".tsv", ".tab":
		return decode.TSV
	case ".jsonl", ".ndjson", ".json":
		return decode.JSON
	}
	return decode.CSV
}

// Follows reports whether an endpoint has the option follow, whether or not its options are valid.
func Follows(e connector.Endpoint) bool {
	return slices.ContainsFunc(e.Options, func(o connector.Option) bool {
		follows, _ := o.Truth()
		return o.Name == "follow" && follows
	})
}
