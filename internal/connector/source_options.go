package connector

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// sourcePlan is a source whose URI and options have been checked.
type sourcePlan struct {
	endpoint    Endpoint
	config      decode.Config
	format      decode.Format
	hasFormat   bool // if not, each file's extension decides
	partitioned bool

	follows, startsAtEnd bool
	maxConnections       int
}

func planSource(e Endpoint, s Schema) (*sourcePlan, error) {
	if err := checkSourceURI(e, s.Name); err != nil {
		return nil, err
	}
	p := &sourcePlan{
		endpoint: e, maxConnections: defaultConnections,
		config: decode.NewConfig(s),
	}
	for i, option := range e.Options {
		if slices.ContainsFunc(e.Options[:i], func(earlier Option) bool { return earlier.Name == option.Name }) {
			return nil, diag.Errorf(option.Pos, "the option %s is given twice", option.Name)
		}
		if err := p.set(option); err != nil {
			return nil, diag.At(option.Pos, err)
		}
	}
	return p, p.checkTogether()
}

func (p *sourcePlan) set(option Option) (err error) {
	config := &p.config
	switch option.Name {
	case "format":
		p.format, err = sourceFormat(option)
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
		if quotes, err = option.truth(); quotes {
			config.Quoting = decode.WithQuotes
		}
	case "comment":
		config.Comment = option.Value
	case "short_rows":
		config.ShortRows, err = option.truth()
	case "records":
		config.Records = &option.Value
	case "year":
		config.Year, err = option.between(1, 9999)
	case "header":
		var present bool
		config.Header = decode.NoHeader
		if present, err = option.truth(); present {
			config.Header = decode.WithHeader
		}
	case "skip_rows":
		config.SkipRows, err = option.between(0, 1<<31-1)
	case "decimal_separator":
		if option.Value != "." && option.Value != "," {
			return option.invalid("'.' or ','")
		}
		config.DecimalSeparator = option.Value[0]
	case "encoding":
		if config.Encoding = decode.EncodingNamed(option.Value); config.Encoding == nil {
			return option.invalid("an encoding such as utf-8, utf-16le, windows-1252 or shift_jis", "utf-8", "utf-16le", "utf-16be", "latin1", "windows-1252", "shift_jis", "macintosh")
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
		p.partitioned, err = option.truth()
	case "max_record_size":
		config.MaxRecordSize, err = option.size(decode.LargestRecordSize)
	case "max_nesting":
		config.MaxNesting, err = option.between(1, decode.LargestNesting)
	case "follow":
		p.follows, err = option.truth()
	case "start":
		if p.startsAtEnd = strings.EqualFold(option.Value, "end"); !p.startsAtEnd && !strings.EqualFold(option.Value, "beginning") {
			return option.invalid("'beginning' or 'end'", "beginning", "end")
		}
	case "max_connections":
		p.maxConnections, err = option.between(1, 1<<20)
	default:
		return unknownSourceOption(option)
	}
	return err
}

func unknownSourceOption(option Option) error {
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
func (p *sourcePlan) checkTogether() error {
	at := func(name string) diag.Pos {
		return p.endpoint.Options[slices.IndexFunc(p.endpoint.Options, func(o Option) bool { return o.Name == name })].Pos
	}
	switch {
	case p.config.Escape != 0 && (p.config.Escape == p.config.Delimiter || p.config.Delimiter == 0 && strings.IndexByte(",;\t|", p.config.Escape) >= 0):
		return diag.Errorf(at("escape"), "the escape could be the delimiter").WithHint("set the option delimiter to another character")
	case p.startsAtEnd && !p.follows:
		return diag.Errorf(at("start"), "start = 'end' is only for a file that is followed").WithHint("set follow = true")
	case p.format == decode.Regex && p.config.Pattern == nil:
		return diag.Errorf(at("format"), "the format regex needs the option pattern").
			WithHint(`give each column a named group, as in pattern = '(?P<status>\d+)'`)
	case p.format != decode.Regex && p.config.Pattern != nil:
		return diag.Errorf(at("pattern"), "the option pattern is only for the format regex").WithHint("set format = 'regex'")
	case p.format == decode.Debezium && p.config.Op < 0:
		return diag.Errorf(at("format"), "the format debezium holds changes, but %s is not a relation", p.config.Name).
			WithHint("declare it as CREATE RELATION %s (…) ORDER BY ts_ms INT MILLISECONDS", p.config.Name)
	}
	return nil
}

func sourceFormat(option Option) (decode.Format, error) {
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
	return 0, option.invalid("csv, tsv, jsonl, regex or debezium", "csv", "tsv", "jsonl", "regex", "debezium")
}

func sourceDelimiter(option Option) (byte, error) {
	switch value := option.Value; {
	case value == `\t` || strings.EqualFold(value, "tab"):
		return '\t', nil
	case len(value) == 1 && value[0] < 0x80 && !strings.ContainsAny(value, "\x00\"\r\n"):
		return value[0], nil
	}
	return 0, option.invalid(`one ASCII character other than a quote or a line end, or '\t'`)
}

func sourcePattern(option Option, fields []Field) (*regexp.Regexp, error) {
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

// invalid returns the error for a value that is not what is wanted, suggesting the nearest of values.
func (o Option) invalid(wanted string, values ...string) error {
	err := diag.Errorf(o.Pos, "the option %s must be %s, not %s", o.Name, wanted, diag.Quote(o.Value))
	err.Hint = diag.DidYouMean(o.Value, values)
	return err
}

func (o Option) truth() (bool, error) {
	value, err := convert.Parse(types.Bool, o.Value)
	if err != nil {
		return false, o.invalid("true or false", "true", "false")
	}
	return value.IsTrue(), nil
}

func (o Option) between(least, most int) (int, error) {
	n, err := strconv.Atoi(o.Value)
	if err != nil || n < least || n > most {
		return 0, o.invalid(fmt.Sprintf("a whole number from %d to %d", least, most))
	}
	return n, nil
}

// size reads a number of bytes, such as 4096 or 64MiB.
func (o Option) size(most int) (int, error) {
	size, err := memory.Parse(o.Value)
	if err != nil || size > memory.Size(most) {
		return 0, o.invalid("a size such as '64MiB', up to " + memory.Size(most).String())
	}
	return int(size), nil
}
