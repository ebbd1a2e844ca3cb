package decode

import "github.com/streamsql/streamsql/internal/diag"

// jsonRecords reads each JSON object as a record, or as a Debezium envelope.
type jsonRecords struct {
	config    *Config
	debezium  bool
	keys      keySet
	slotNames []string // the first are the schema's fields
	scanner   jsonScanner
	cells     []span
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
	return t.eachLine(func(at row) { r.addRecord(t, at) })
}

func (r *jsonRecords) addRecord(t *table, at row) {
	s := &r.scanner
	s.text, s.why, s.repeated = t.text[:at.end], problem{}, -1
	clear(s.slots)
	start := s.skipSpace(int(at.start))
	end := s.value(start, 0, &r.keys)
	switch {
	case end == failed:
	case s.skipSpace(end) < len(s.text):
		s.why = problem{"the JSON value is followed by " + diag.Quote(string(s.text[end:])), "put each record on a line of its own"}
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
		r.cells[i] = r.cell(t, slots[i])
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
