package decode

import (
	"strings"

	"github.com/streamsql/streamsql/internal/diag"
)

// jsonRecords reads each JSON object as a record, or as a Debezium envelope.
type jsonRecords struct {
	config    *Config
	debezium  bool
	keys      keySet
	slotNames []string // the first are the schema's fields
	scanner   jsonScanner
	cells     []span
	envelopes *envelopes // if debezium
}

func newJSONRecords(config *Config, format Format) *jsonRecords {
	r := &jsonRecords{config: config, debezium: format == Debezium, cells: make([]span, len(config.Fields))}
	if r.debezium {
		r.wantEnvelope()
	} else {
		for _, field := range config.Fields {
			r.want(&r.keys, field)
		}
	}
	r.scanner = jsonScanner{slots: make([]slot, len(r.slotNames)), maxNesting: config.MaxNesting}
	return r
}

// want gives the next slot to a field. An unused field fills none, but still claims its key.
func (r *jsonRecords) want(keys *keySet, field Field) {
	if field.Used {
		keys.addColumn(field.Name, len(r.slotNames))
	} else {
		keys.addColumn(field.Name, -1)
	}
	r.slotNames = append(r.slotNames, field.Name)
}

// scanLines fills t from JSON Lines, and returns the number of lines.
func (r *jsonRecords) scanLines(t *table) int32 {
	return t.eachLine(func(at row) {
		start := int(at.start)
		for isSpace(t.text[start]) {
			start++
		}
		r.scanWhole(t.text[:at.end], start)
		r.addRecord(t, at, start)
	})
}

// scan scans the value at text[start] and returns the offset after it, or failed.
func (r *jsonRecords) scan(text []byte, start int) int {
	s := &r.scanner
	s.text, s.why, s.repeated = text, problem{}, -1
	clear(s.slots)
	return s.value(start, 0, &r.keys)
}

// scanWhole scans a value that must take up the rest of text.
func (r *jsonRecords) scanWhole(text []byte, start int) {
	if end := r.scan(text, start); end != failed && r.scanner.skipSpace(end) < len(text) {
		r.scanner.why = problem{"the JSON value is followed by " + diag.Quote(string(text[end:])), "put each record on a line of its own"}
	}
}

// addRecord adds the rows of the value at start, which was just scanned.
func (r *jsonRecords) addRecord(t *table, at row, start int) {
	s := &r.scanner
	switch {
	case s.why.cause != "":
	case r.debezium && s.text[start] == 'n':
		return
	case s.text[start] != '{':
		s.why = problem{cause: "the record is not a JSON object: " + diag.Quote(string(s.text[start:]))}
	case s.repeated >= 0:
		s.why = problem{"two keys match the column " + r.slotNames[s.repeated], "keys match without their case, spaces and punctuation"}
	case r.debezium:
		s.why = r.addChange(t, at)
	default:
		r.fillCells(t, s.slots)
		t.addRow(at, r.config.Fields, r.cells)
	}
	if s.why.cause != "" {
		t.addBadRow(at, r.config.Fields, s.why)
	}
}

// fillCells sets a cell for each field from the first of slots.
func (r *jsonRecords) fillCells(t *table, slots []slot) {
	for i := range r.cells {
		cell := r.cell(t, slots[i])
		// A decimal comma applies to strings alone, so a JSON number is given one to match.
		if r.config.DecimalSeparator == ',' && r.config.Fields[i].Type.IsNumber() && cell == slots[i].span {
			cell = t.addCell(strings.Replace(t.view(cell), ".", ",", 1))
		}
		r.cells[i] = cell
	}
}

// cell returns the content of a string, and the JSON text of any other value.
func (r *jsonRecords) cell(t *table, value slot) span {
	if value.end == 0 || t.text[value.start] == 'n' {
		return nullCell()
	}
	cell := value.span
	if t.text[value.start] == '"' {
		cell = span{value.start + 1, value.end - 1}
		if value.escaped {
			start := len(t.text)
			t.text = appendUnescaped(t.text, t.text[cell.start:cell.end])
			cell = span{int32(start), int32(len(t.text))}
		}
	}
	if r.config.spellsNull(t.view(cell)) {
		return nullCell()
	}
	return cell
}
