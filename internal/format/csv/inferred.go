package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// findHeading goes to the first record of a file whose columns are not listed.
func (in *input) findHeading() (heading, *decode.Fault) {
	top, closer, fault := in.Top(func(again *decode.Input) *decode.Fault { return in.config.input(again).prepare() })
	if fault != nil {
		return heading{}, fault
	}
	defer closer.Close()
	end, whole := 0, false
	for lines, size := 0, 0; lines < sniffedLines && size < headerBytes && end < commentBytes; {
		next, fault := top.PeekRecord(end, decode.LineSplitter{})
		if fault != nil && end == 0 {
			return heading{}, fault
		}
		if next == end {
			whole = fault == nil
			break
		}
		if isComment, _ := in.config.comment(top.Pending[end:next]); !isComment && !decode.IsBlank(top.Pending[end:next], ' ') {
			lines, size = lines+1, size+next-end
		}
		end = next
	}
	text := withLineEnd(top.Pending[:end:end])
	if first, _, _ := bytes.Cut(text, []byte{'\n'}); bytes.Count(first, []byte{0}) > len(first)/3 {
		why := in.Layout.CheckText("the first line", string(first))
		return heading{}, why.Fault()
	}
	h, fault := sniff(text, whole, in.dialects(), in.config)
	if fault != nil {
		return h, fault
	}
	if h.fields == nil {
		h.dialect = in.dialects()[0]
	}
	in.Has(h.end)
	if h.end = min(h.end, len(in.Pending)); h.isHeader {
		h.line = in.withRowNames(h.line)
	}
	return h, nil
}

// columnNames returns the name of each field of a file, given the columns that the source has so far.
// It may find that what looked like a header is a record.
func (h *heading) columnNames(known []decode.Field, config *settings) ([]string, *decode.Fault) {
	index := decode.IndexFields(known)
	isKnown := func(name string) bool { number, _ := index.Find(name); return number >= 0 }
	names, taken := make([]string, len(h.fields)), map[string]bool{}
	if h.isHeader {
		for i, name := range h.fields {
			if !taken[name] {
				names[i], taken[name] = name, true
			}
		}
	}
	isNumbered := len(known) > 0 && known[len(known)-1].Name == numbered(len(known)-1)
	isSurelyHeader := h.isHeader && (h.hasValues || config.Header == WithHeader)
	if len(known) > 0 && len(names) > 0 && !slices.ContainsFunc(names, isKnown) && !isSurelyHeader {
		if len(names) != len(known) && !isNumbered {
			return nil, decode.Faultf("leave the file out, or give it a header", "the file has none of the columns of those before it, and starts with %s",
				diag.Quote(strings.Join(h.fields, string(rune(h.delimiter)))))
		}
		h.isHeader = false
		clear(names)
		for i := range min(len(names), len(known)) {
			names[i] = known[i].Name
		}
	}
	for i := range names {
		if names[i] == "" {
			for names[i] = numbered(i); h.isHeader && taken[names[i]]; {
				names[i] += "_"
			}
		}
	}
	return names, nil
}

func numbered(position int) string { return fmt.Sprint("column", position+1) }

// startInferred finds the header of a file whose columns have been inferred, and matches them with it.
func (in *input) startInferred() *decode.Fault {
	h, fault := in.findHeading()
	if fault != nil {
		return fault
	}
	fields := in.config.Fields
	if _, reach := h.filled(); !h.isHeader && len(h.fields) > len(fields) && reach <= len(fields) {
		h.fields = h.fields[:len(fields)]
	}
	names, fault := h.columnNames(fields, in.config)
	if fault == nil {
		fault = in.useHeading(h)
	}
	if fault != nil {
		return fault
	}
	file := &in.csv
	file.positions, _ = decode.MatchNames(fields, names)
	// Empty fields at the end have no column, so they must stay empty.
	_, named := h.filled()
	file.width = max(named, slices.Max(file.positions)+1)
	taken := make([]bool, len(names))
	for _, position := range file.positions {
		if position >= 0 {
			taken[position] = true
		}
	}
	for position, name := range names[:file.width] {
		if !taken[position] {
			if why := in.config.NoteNewColumn(name, in.File.Live); why.Cause != "" {
				return why.Fault()
			}
		}
	}
	return nil
}
