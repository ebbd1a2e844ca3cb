package decode

import (
	"bytes"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// A header is looked for in this many lines, besides blank ones, and no further than this many bytes.
const (
	headerLines = 10
	headerBytes = 1 << 20
)

// reading is a line as it is split by one of the possible delimiters.
type reading struct {
	delimiter byte
	fields    []string
}

// startCSV finds the delimiter and the header. It reads no further than the line that decides.
func (in *Input) startCSV() *Fault {
	delimiters := in.possibleDelimiters()
	names := indexFields(in.config.Fields)
	var first []reading
	var fitting []byte // for each line, the delimiters that give it the right number of fields
	for start, lines := 0, 0; lines < headerLines && start <= headerBytes; {
		end, fault := in.peekRecord(start, &csvSplitter{delimiters: delimiters})
		if fault != nil && lines == 0 {
			return fault
		}
		if end == start {
			break
		}
		line := in.pending[start:end]
		if len(bytes.Trim(line, delimiters+" \t\r\n")) == 0 {
			if start = end; lines == 0 && isBlank(line, ' ') {
				in.skip(end)
				start = 0
			}
			continue
		}
		// Cut at its commas, a JSON object could pass for a record of TEXT fields.
		if lines == 0 && len(delimiters) > 1 && len(in.config.Fields) > 1 && isJSONObject(line) {
			return faultf("set format = 'jsonl'", "the file is read as CSV, but holds JSON")
		}
		readings := readingsOf(line, delimiters)
		if header, ok := bestHeader(readings, names); ok && in.config.Header != NoHeader {
			in.skip(start)
			return in.useHeader(header, end-start)
		}
		if lines++; lines == 1 {
			first = readings
			if delimiter, ok := in.bestRecord(readings); ok && in.config.Header != WithHeader {
				in.usePositions(delimiter)
				return nil
			}
		}
		for _, r := range readings {
			if len(r.fields) == len(in.config.Fields) {
				fitting = append(fitting, r.delimiter)
			}
		}
		if start = end; in.config.Header == NoHeader && len(delimiters) == 1 {
			break
		}
	}
	if in.config.Header == WithHeader && len(first) > 0 {
		return in.missingColumn(0, slices.MaxFunc(first, func(a, b reading) int { return len(a.fields) - len(b.fields) }).fields)
	}
	in.usePositions(slices.MaxFunc([]byte(delimiters), func(a, b byte) int {
		return bytes.Count(fitting, []byte{a}) - bytes.Count(fitting, []byte{b})
	}))
	return nil
}

func isJSONObject(line []byte) bool {
	s := jsonScanner{text: bytes.TrimSpace(line), maxNesting: DefaultNesting}
	return s.peek(0) == '{' && s.value(0, 0, nil) == len(s.text)
}

// possibleDelimiters returns the delimiters to try, the most likely first.
func (in *Input) possibleDelimiters() string {
	switch {
	case in.config.Delimiter != 0:
		return string(rune(in.config.Delimiter))
	case in.layout.format == TSV:
		return "\t"
	}
	return ",;\t|"
}

// readingsOf splits a line by the first delimiter, and by each other one that it holds.
func readingsOf(line []byte, delimiters string) (readings []reading) {
	for i, delimiter := range []byte(delimiters) {
		if i > 0 && bytes.IndexByte(line, delimiter) < 0 {
			continue
		}
		if fields := splitFields(line, delimiter); i == 0 || len(fields) > 1 {
			readings = append(readings, reading{delimiter, fields})
		}
	}
	return readings
}

// bestHeader returns the reading that names the most columns, if any names one.
func bestHeader(readings []reading, names *nameIndex) (best reading, found bool) {
	most := 0
	for _, r := range readings {
		named := 0
		for _, field := range r.fields {
			if number, _ := names.find(field); number >= 0 {
				named++
			}
		}
		if named > most || named == most && len(r.fields) > len(best.fields) {
			best, most = r, named
		}
	}
	return best, most > 0
}

// bestRecord returns the delimiter under which a line reads as a record, if there is one. Unused
// fields count too, so that the layout of a file does not depend on the query.
func (in *Input) bestRecord(readings []reading) (delimiter byte, found bool) {
	values := newConverter(in.config)
	for _, r := range readings {
		if len(r.fields) != len(in.config.Fields) {
			continue
		}
		values.commaMayBeDecimal = r.delimiter != ','
		fits, hasDecimalComma := true, false
		for i, field := range in.config.Fields {
			if field.Type.Kind != types.KindText {
				_, why := values.parse(i, r.fields[i])
				fits = fits && why.cause == ""
				hasDecimalComma = hasDecimalComma || field.Type.IsNumber() && strings.Contains(r.fields[i], ",")
			}
		}
		// The line tea;2,5 holds a price of 2.5, not an item called tea;2.
		if fits && (!found || hasDecimalComma) {
			delimiter, found = r.delimiter, true
		}
	}
	return delimiter, found
}

func (in *Input) usePositions(delimiter byte) {
	positions := make([]int, len(in.config.Fields))
	for i := range positions {
		positions[i] = i
	}
	in.useLayout(delimiter, len(positions), positions)
}

// useHeader matches the columns with a header that takes up the first size pending bytes.
func (in *Input) useHeader(header reading, size int) *Fault {
	positions, repeated := matchNames(in.config.Fields, header.fields)
	if missing := slices.Index(positions, -1); missing >= 0 {
		var spare []string
		for position, name := range header.fields {
			if !slices.Contains(positions, position) {
				spare = append(spare, name)
			}
		}
		fault := in.missingColumn(missing, header.fields)
		if near := diag.DidYouMean(in.config.Fields[missing].Name, spare); near != "" {
			fault.Hint = near
		}
		return fault
	}
	if repeated >= 0 {
		return faultf("rename one of them in the file", "the header has two fields for the column %s", in.config.Fields[repeated].Name)
	}
	in.skip(size)
	in.layout.hasHeader = true
	in.useLayout(header.delimiter, len(header.fields), positions)
	return nil
}

func (in *Input) missingColumn(field int, header []string) *Fault {
	return faultf("declare the columns as the header names them, or match by position with header = false (and skip_rows to pass a header)",
		"the header lacks the column %s of %s; it has %s",
		in.config.Fields[field].Name, in.config.Name, diag.Quote(strings.Join(header, ", ")))
}

func (in *Input) useLayout(delimiter byte, width int, positions []int) {
	in.layout.delimiter, in.layout.width, in.layout.positions = delimiter, width, positions
	in.splitter = &csvSplitter{delimiters: string(rune(delimiter))}
}
