package decode

import (
	"regexp"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// FieldWithoutGroup returns the first field for which pattern has no named group, or -1.
func FieldWithoutGroup(fields []Field, pattern *regexp.Regexp) int {
	positions, _ := matchNames(fields, pattern.SubexpNames())
	return slices.Index(positions, -1)
}

// regexRecords reads each line as a record whose fields are the named groups of a pattern.
type regexRecords struct {
	config *Config
	fields []int // for each group, its field or -1; the branches of a pattern may repeat a name
	cells  []span
}

func newRegexRecords(config *Config) *regexRecords {
	r := &regexRecords{config: config, cells: make([]span, len(config.Fields))}
	names := indexFields(config.Fields)
	for _, group := range config.Pattern.SubexpNames() {
		field, _ := names.find(group)
		r.fields = append(r.fields, field)
	}
	return r
}

// scan fills t and returns the number of lines.
func (r *regexRecords) scan(t *table) int32 {
	return t.eachLine(func(at row) {
		line := t.view(at.span)
		match := r.config.Pattern.FindStringSubmatchIndex(line)
		if match == nil {
			t.addBadRow(at, r.config.Fields, problem{cause: "the line does not match the pattern: " + diag.Quote(line)})
			return
		}
		for i := range r.cells {
			r.cells[i] = nullCell()
		}
		for group, field := range r.fields {
			start, end := match[2*group], match[2*group+1]
			if field >= 0 && start >= 0 && r.cells[field].isNull() && !r.config.spellsNull(line[start:end]) {
				r.cells[field] = span{at.start + int32(start), at.start + int32(end)}
			}
		}
		t.addRow(at, r.config.Fields, r.cells)
	})
}
