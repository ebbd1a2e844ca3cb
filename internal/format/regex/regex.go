// Package regex is the format regex: each line is a record, whose fields are the named groups of a pattern.
package regex

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/option"
)

// Format is the format regex.
var Format = format.Format{Name: "regex", Reader: func() decode.Format { return new(reader) }}

// reader is the options for reading lines by a pattern. It is a decode.Format.
type reader struct{ Pattern *regexp.Regexp }

func (*reader) FormatName() string { return "regex" }

func (r *reader) Settings() []option.Setting {
	return []option.Setting{option.Func("pattern", func(o option.Option) (err error) {
		if r.Pattern, err = regexp.Compile(o.Value); err != nil {
			reason := strings.TrimPrefix(err.Error(), "error parsing regexp: ")
			return diag.Errorf(o.Pos, "the pattern is not a valid regular expression: %s", diag.Excerpt(reason))
		}
		return nil
	})}
}

func (r *reader) Check(s decode.Schema, given option.List, chosen bool) error {
	pattern := given.Find("pattern")
	if pattern == nil && chosen {
		return diag.Errorf(given.Find("format").Pos, "the format regex needs the option pattern").
			WithHint(`give each column a named group, as in pattern = '(?P<status>\d+)'`)
	} else if pattern == nil {
		return nil
	}
	positions, _ := decode.MatchNames(s.Fields, r.Pattern.SubexpNames())
	if missing := slices.Index(positions, -1); missing >= 0 {
		name := s.Fields[missing].Name
		err := diag.Errorf(pattern.Pos, "the pattern has no group for the column %s", name)
		err.Hint = cmp.Or(diag.DidYouMean(name, r.Pattern.SubexpNames()), "name one, as in (?P<"+name+`>\S+)`)
		return err
	}
	if !chosen {
		return diag.Errorf(pattern.Pos, "the option pattern is only for the format regex").WithHint("set format = 'regex'")
	}
	return nil
}

// Start implements decode.Format.
func (*reader) Start(in *decode.Input) *decode.Fault {
	fault := in.Prepare("")
	in.Splitter = decode.LineSplitter{}
	return fault
}

// StartSurvey implements decode.Format.
func (r *reader) StartSurvey(in *decode.Input, _ []decode.Field, _ types.Column) (decode.Names, *decode.Fault) {
	var names []string
	for _, group := range r.Pattern.SubexpNames() {
		if group != "" && !slices.Contains(names, group) {
			names = append(names, group)
		}
	}
	return decode.Names{Fields: names, InTable: len(names)}, r.Start(in)
}

// StartMessages implements decode.Format.
func (*reader) StartMessages(*decode.Input) {}

// scanner reads each line as a record whose fields are the named groups of a pattern.
type scanner struct {
	config  *decode.Config
	pattern *regexp.Regexp
	fields  []int // for each group, its field or -1; the branches of a pattern may repeat a name
	cells   []decode.Span
}

// NewScanner implements decode.Format.
func (options *reader) NewScanner(config *decode.Config, _ *decode.Layout) decode.Scanner {
	r := &scanner{config: config, pattern: options.Pattern, cells: make([]decode.Span, len(config.Fields))}
	names := decode.IndexFields(config.Fields)
	for _, group := range r.pattern.SubexpNames() {
		field, _ := names.Find(group)
		r.fields = append(r.fields, field)
	}
	return r
}

func (r *scanner) Scan(t *decode.Table) int32 {
	return t.EachLine(func(at decode.Row) {
		line := t.View(at.Span)
		match := r.pattern.FindStringSubmatchIndex(line)
		if match == nil {
			t.AddBadRow(at, r.config.Fields, decode.Problem{Cause: "the line does not match the pattern: " + diag.Quote(line)})
			return
		}
		for i := range r.cells {
			r.cells[i] = decode.NullCell()
		}
		for group, field := range r.fields {
			start, end := match[2*group], match[2*group+1]
			if field >= 0 && start >= 0 && r.cells[field].IsNull() && !r.config.SpellsNull(line[start:end]) {
				r.cells[field] = decode.Span{Start: at.Start + int32(start), End: at.Start + int32(end)}
			}
		}
		t.AddRow(at, r.config.Fields, r.cells)
	})
}

func (*scanner) Frame(messages []decode.Message) {
	for i := range messages {
		if bytes.IndexByte(messages[i].Text, '\n') >= 0 {
			messages[i].Why = decode.SeveralLines()
		}
	}
}
