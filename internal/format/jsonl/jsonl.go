// Package jsonl is the formats jsonl and debezium.
//
// Records are lines, the elements of an array, or objects that follow one another; the start of a file shows which.
// A scanner checks the grammar of each and notes where the wanted values are, without building them. A Debezium
// envelope is such a record, whose images become rows.
package jsonl

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/encode"
	"github.com/streamsql/streamsql/internal/format/option"
)

// Format is the format jsonl, and Debezium that of its envelopes.
var (
	Format = format.Format{
		Name: "jsonl", Aliases: []string{"json", "ndjson"}, Extensions: []string{".jsonl", ".ndjson", ".json"},
		Reader: func() decode.Format { return new(reader) },
		Writer: func() encode.Format { return writer{} },
	}
	Debezium = format.Format{Name: "debezium", Reader: func() decode.Format { return &reader{Envelopes: true} }}
)

// reader is the options for reading JSON. It is a decode.Format.
type reader struct {
	Envelopes bool    // each record is an event of Debezium
	Records   *string // the path to the array that holds the records; nil to detect it, and empty for none
}

func (r *reader) FormatName() string {
	if r.Envelopes {
		return "debezium"
	}
	return "jsonl"
}

func (r *reader) Settings() []option.Setting {
	return []option.Setting{option.Parsed("records", &r.Records, func(o option.Option) (*string, error) { return &o.Value, nil })}
}

func (r *reader) Check(s decode.Schema, given option.List, chosen bool) error {
	if chosen && r.Envelopes && s.Op < 0 {
		return diag.Errorf(given.Find("format").Pos, "the format debezium holds changes, but %s is not a relation", s.Name).
			WithHint("declare it as CREATE RELATION %s (…) ORDER BY ts_ms INT MILLISECONDS", s.Name)
	}
	return nil
}

// fileFacts is what is known of one file, besides its Layout.
type fileFacts struct {
	live, reopens bool
	rivals        func() map[string]bool // see rivalKeys
}

// input is a file whose start is being read.
type input struct{ *decode.Input }

// NewScanner implements decode.Format.
func (r *reader) NewScanner(config *decode.Config, file *decode.Layout) decode.Scanner {
	return &records{config: config, file: file, debezium: r.Envelopes}
}

// StartMessages implements decode.Format.
func (r *reader) StartMessages(in *decode.Input) {
	file := &fileFacts{live: in.File.Live, reopens: in.File.Reopen != nil, rivals: func() map[string]bool { return nil }}
	if file.reopens && !in.IsAhead { // Only the run needs to know.
		file.rivals = sync.OnceValue(func() map[string]bool { return rivalKeys(in) })
	}
	in.Layout.Own = file
}

// StartSurvey implements decode.Format.
func (r *reader) StartSurvey(in *decode.Input, _ []decode.Field, _ types.Column) (decode.Names, *decode.Fault) {
	return decode.Names{}, r.Start(in)
}

func prepare(in *decode.Input) *decode.Fault { return in.Prepare("[") } // An array needs no lines.

// Start implements decode.Format. It tells JSON Lines from an array, from objects that are spread over lines,
// and from a wrapper: an object that holds the records in an array.
func (r *reader) Start(file *decode.Input) *decode.Fault {
	if fault := prepare(file); fault != nil {
		return fault
	}
	r.StartMessages(file)
	in := input{file}
	in.skipSpace()
	in.Splitter = decode.LineSplitter{}
	switch given := r.Records; {
	case given != nil && *given != "":
		in.useValues(&valueSplitter{wrapper: wrapper{path: strings.Split(*given, ".")}})
	case in.File.Extension != ".json" && in.startsAsALog():
	case in.HasPrefix("["):
		in.useValues(&valueSplitter{})
	case in.HasPrefix("{"):
		again, closer, fault := in.Top(prepare)
		if fault != nil {
			return fault
		}
		defer closer.Close()
		top := input{again}
		top.skipSpace()
		object, overLines := top.peekObject()
		if key, found := top.wrapperKey(object); found && given == nil && !r.Envelopes {
			in.useValues(&valueSplitter{wrapper: wrapper{path: []string{key}, detected: true}})
		} else if overLines {
			in.useValues(&valueSplitter{})
		}
	}
	return nil
}

// startsAsALog reports whether the input starts as "[INFO]" or "[2026-03-14" does, which is no array of records.
func (in input) startsAsALog() bool {
	const longestYear = 4
	if !in.HasPrefix("[") {
		return false
	}
	at := 1
	for at <= longestYear && in.Has(at+1) && decode.IsDigit(in.Pending[at]) {
		at++
	}
	return in.Has(at+1) && (at == 1 && 'A' <= in.Pending[at] && in.Pending[at] <= 'Z' || at > 1 && strings.IndexByte("-/:", in.Pending[at]) >= 0)
}

func (in input) useValues(values *valueSplitter) { in.Splitter, in.Layout.FreeForm = values, true }

func (in input) skipSpace() {
	for in.Has(1) && decode.IsSpace(in.Pending[0]) {
		in.Skip(1)
	}
}

// peekObject returns the first object, or as much of it as a record may have, and whether it is spread
// over lines. A first line that is only cut short must not make one record of all the others.
func (in input) peekObject() (object []byte, overLines bool) {
	end, fault := in.PeekRecord(0, decode.LineSplitter{})
	if fault != nil {
		return in.Pending, false
	}
	line := bytes.TrimSpace(in.Pending[:end])
	if last := len(line) - 1; last < 0 || line[last] != '{' && line[last] != '[' && (line[last] != ',' || in.File.Live) {
		return line, false
	}
	var value valueEnd
	for seen := 0; seen <= in.Config.MaxRecordSize && in.Has(seen+1); {
		if end := value.find(in.Pending, seen); end >= 0 {
			return in.Pending[:end], len(line) == 1 || IsObject(in.Pending[:end])
		}
		seen = len(in.Pending)
	}
	return in.Pending, len(line) == 1
}

// wrapperKey returns the key of an object's one array of objects, if it has no column. Where no columns are
// listed, the file must be no JSON Lines, and the array all that the object has or the object all that the file has.
func (in input) wrapperKey(object []byte) (key string, found bool) {
	var columns keySet
	for _, field := range in.Config.Fields {
		columns.addColumn(field.Name, -1)
	}
	var arrays, empty []string
	own, inner := map[string]bool{}, 0
	s := scanner{text: object, maxNesting: in.Config.MaxNesting}
	for name, value := range s.members() {
		if own[strings.Clone(name)] = true; !in.Config.Inferred && columns.find(name) != nil {
			return "", false
		}
		if first := s.skipSpace(int(value.Start) + 1); s.peek(int(value.Start)) == '[' && s.peek(first) == '{' {
			arrays, inner = append(arrays, strings.Clone(name)), first
		} else if s.peek(int(value.Start)) == '[' && s.peek(first) == ']' {
			empty = append(empty, strings.Clone(name))
		}
	}
	hasLines := in.File.Extension == ".jsonl" || in.File.Extension == ".ndjson"
	isDocument := func() bool { return !hasLines && !in.File.Live && in.endsAfter(len(object)) }
	if arrays == nil && !hasLines && (!in.Config.Inferred || len(own) == 1 && isDocument()) {
		arrays = empty
	}
	if len(arrays) != 1 || in.Config.Inferred && (hasLines || len(own) > 1 && !isDocument()) {
		return "", false
	}
	// An order that has an id, as each of its items has, is a record itself.
	s.text = object[inner:]
	for name := range s.members() {
		if in.Config.Inferred && inner > 0 && own[name] && name != arrays[0] {
			return "", false
		}
	}
	return arrays[0], true
}

// endsAfter reports whether only white space follows some pending bytes, or they are too many for a record.
func (in input) endsAfter(size int) bool {
	for at := size; at <= in.Config.MaxRecordSize; at++ {
		if !in.Has(at + 1) {
			return errors.Is(in.Err, io.EOF)
		}
		if !decode.IsSpace(in.Pending[at]) {
			return false
		}
	}
	return true
}
