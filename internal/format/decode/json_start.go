package decode

import (
	"bytes"
	"errors"
	"io"
	"strings"
)

// startJSON tells JSON Lines from an array, from objects that are spread over lines, and from a wrapper:
// an object that holds the records in an array.
func (in *Input) startJSON() *Fault {
	in.skipSpace()
	in.splitter = lineSplitter{}
	switch given := in.config.Records; {
	case given != nil && *given != "":
		in.useValues(&valueSplitter{wrapper: wrapper{path: strings.Split(*given, ".")}})
	case in.hasPrefix("["):
		in.useValues(&valueSplitter{})
	case in.hasPrefix("{"):
		top, closer, fault := in.top()
		if fault != nil {
			return fault
		}
		defer closer.Close()
		top.skipSpace()
		object, overLines := top.peekObject()
		if key, found := top.wrapperKey(object); found && given == nil && in.file.Format == JSON {
			in.useValues(&valueSplitter{wrapper: wrapper{path: []string{key}, detected: true}})
		} else if overLines {
			in.useValues(&valueSplitter{})
		}
	}
	return nil
}

func (in *Input) useValues(values *valueSplitter) { in.splitter, in.layout.freeForm = values, true }

func (in *Input) skipSpace() {
	for in.has(1) && isSpace(in.pending[0]) {
		in.skip(1)
	}
}

// peekObject returns the first object, or as much of it as a record may have, and whether it is spread
// over lines. A first line that is only cut short must not make one record of all the others.
func (in *Input) peekObject() (object []byte, overLines bool) {
	end, fault := in.peekRecord(0, lineSplitter{})
	if fault != nil {
		return in.pending, false
	}
	line := bytes.TrimSpace(in.pending[:end])
	if last := len(line) - 1; last < 0 || line[last] != '{' && line[last] != '[' && (line[last] != ',' || in.file.Live) {
		return line, false
	}
	var value valueEnd
	for seen := 0; seen <= in.config.MaxRecordSize && in.has(seen+1); {
		if end := value.find(in.pending, seen); end >= 0 {
			return in.pending[:end], len(line) == 1 || isJSONObject(in.pending[:end])
		}
		seen = len(in.pending)
	}
	return in.pending, len(line) == 1
}

// wrapperKey returns the key of an object's one array of objects, if it has no column. Where no columns are
// listed, the file must be no JSON Lines, and the array all that the object has or the object all that the file has.
func (in *Input) wrapperKey(object []byte) (key string, found bool) {
	var columns keySet
	for _, field := range in.config.Fields {
		columns.addColumn(field.Name, -1)
	}
	var arrays, empty []string
	own, inner := map[string]bool{}, 0
	s := jsonScanner{text: object, maxNesting: in.config.MaxNesting}
	for name, value := range s.members() {
		if own[strings.Clone(name)] = true; !in.config.Inferred && columns.find(name) != nil {
			return "", false
		}
		if first := s.skipSpace(int(value.start) + 1); s.peek(int(value.start)) == '[' && s.peek(first) == '{' {
			arrays, inner = append(arrays, strings.Clone(name)), first
		} else if s.peek(int(value.start)) == '[' && s.peek(first) == ']' {
			empty = append(empty, strings.Clone(name))
		}
	}
	isDocument := func() bool { return !in.file.HasLines && !in.file.Live && in.endsAfter(len(object)) }
	if arrays == nil && !in.file.HasLines && (!in.config.Inferred || len(own) == 1 && isDocument()) {
		arrays = empty
	}
	if len(arrays) != 1 || in.config.Inferred && (in.file.HasLines || len(own) > 1 && !isDocument()) {
		return "", false
	}
	// An order that has an id, as each of its items has, is a record itself.
	s.text = object[inner:]
	for name := range s.members() {
		if in.config.Inferred && inner > 0 && own[name] && name != arrays[0] {
			return "", false
		}
	}
	return arrays[0], true
}

// endsAfter reports whether only white space follows some pending bytes, or they are too many for a record.
func (in *Input) endsAfter(size int) bool {
	for at := size; at <= in.config.MaxRecordSize; at++ {
		if !in.has(at + 1) {
			return errors.Is(in.err, io.EOF)
		}
		if !isSpace(in.pending[at]) {
			return false
		}
	}
	return true
}
