// Package pgcopy reads and writes the three formats of COPY: text, CSV and binary.
package pgcopy

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
)

// Format is what the options of a COPY say.
type Format struct {
	IsBinary bool

	encoding                 string
	isCSV, hasHeader         bool
	delimiter, quote, escape byte
	null                     string
	forced                   map[string][]string // the columns of each option FORCE_…, which may be "*"
}

// ParseFormat reads the options, in parentheses or in the older spelling without them. It panics as a Scanner does.
func ParseFormat(s *pgsql.Scanner, isRead bool) *Format {
	f, given := &Format{forced: map[string][]string{}}, map[string]pgsql.Token{}
	s.Accept("with")
	isList := s.Accept("(")
	for more := isList || s.Kind != pgsql.End; more; more = isList && s.Accept(",") || !isList && s.Kind != pgsql.End {
		s.Accept("using")
		option := s.Token
		switch name := s.Name(); name {
		case "csv", "binary":
			given["format"] = option
		case "header", "freeze":
			if option.Text = "true"; isList && !s.Is(",", ")") {
				option.Text = s.Value()
			}
			given[name] = option
		case "format", "delimiter", "delimiters", "null", "quote", "escape", "encoding":
			s.Accept("as")
			given[strings.TrimSuffix(name, "s")] = s.Token
			s.Value()
		case "force_quote", "force_not_null", "force_null":
			if f.forced[name] = s.Names(); f.forced[name] == nil {
				s.Expect("*")
				f.forced[name] = []string{"*"}
			}
		default:
			panic(pgsql.Errorf(pgsql.Syntax, "COPY has no option %s", pgsql.Quote(name)).At(option).
				WithHint("there are FORMAT, DELIMITER, NULL, HEADER, QUOTE, ESCAPE, ENCODING, FORCE_QUOTE, FORCE_NULL and FORCE_NOT_NULL"))
		}
	}
	if isList {
		s.Expect(")")
	}
	f.settle(given, isRead)
	return f
}

func (f *Format) settle(given map[string]pgsql.Token, isRead bool) {
	refuse := func(name, wanted string) {
		panic(pgsql.Errorf(pgsql.BadSetting, "the %s of this COPY must be %s", strings.ToUpper(name), wanted).At(given[name]))
	}
	choose := func(name string, choices ...string) string {
		token, ok := given[name]
		if !ok {
			return choices[0]
		} else if !slices.Contains(choices, strings.ToLower(token.Text)) {
			refuse(name, "one of "+strings.Join(choices, ", "))
		}
		return strings.ToLower(token.Text)
	}
	character := func(name string, usual byte) byte {
		token, ok := given[name]
		if !ok {
			return usual
		} else if len(token.Text) != 1 || strings.ContainsAny(token.Text, "\x00\r\n") {
			refuse(name, "one ASCII character that ends no line")
		}
		return token.Text[0]
	}
	format := choose("format", "text", "csv", "binary")
	f.IsBinary, f.isCSV, f.delimiter, f.null = format == "binary", format == "csv", '\t', `\N`
	if f.isCSV {
		f.delimiter, f.null = ',', ""
	}
	if token, ok := given["null"]; ok {
		f.null = token.Text
	}
	encodings := []string{"utf8", "utf-8"}
	if isRead {
		encodings = append(encodings, "latin1", "latin2", "win1250", "win1251", "win1252", "windows-1252")
	}
	f.encoding = choose("encoding", encodings...)
	f.hasHeader = slices.Contains([]string{"true", "on", "1"}, choose("header", "false", "off", "0", "true", "on", "1"))
	f.delimiter, f.quote = character("delimiter", f.delimiter), character("quote", '"')
	f.escape = character("escape", f.quote)
	if f.delimiter == f.quote || strings.IndexByte(`."`+null+f.null, f.delimiter) >= 0 {
		refuse("delimiter", `none of . " \ N, and no part of QUOTE or NULL`)
	}
}

// forces returns for each column whether an option FORCE_… lists it.
func (f *Format) forces(option string, columns []string) []bool {
	listed := make([]bool, len(columns))
	for i, column := range columns {
		listed[i] = slices.ContainsFunc(f.forced[option], func(name string) bool { return name == "*" || strings.EqualFold(name, column) })
	}
	return listed
}
