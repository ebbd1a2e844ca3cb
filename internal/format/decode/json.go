package decode

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// jsonRecords reads each JSON object as a record, or as a Debezium envelope.
type jsonRecords struct {
	config    *Config
	file      *layout
	history   *history // of the file that the keys were met in
	debezium  bool
	keys      keySet
	slotNames []string // the first are the schema's fields
	scanner   jsonScanner
	cells     []span
	envelopes *envelopes // if debezium
}

func newJSONRecords(config *Config, file *layout) *jsonRecords {
	r := &jsonRecords{config: config, file: file, history: file.history, debezium: file.format == Debezium, cells: make([]span, len(config.Fields))}
	if r.debezium {
		r.wantEnvelope()
	} else {
		r.keys.meet = r.meetKey
		for _, field := range config.Fields {
			r.want(&r.keys, field)
		}
	}
	r.scanner = jsonScanner{slots: make([]slot, len(r.slotNames)), maxNesting: config.MaxNesting}
	return r
}

// meetKey implements keySet.meet. Inference makes a column of each spelling of a key, so it allows no other.
func (r *jsonRecords) meetKey(key string, found *member) *member {
	if found != nil && found.how != exactly && (r.config.Inferred || r.history.rivals()[key]) {
		found = nil
	}
	if found != nil && found.column != "" {
		r.config.Warn.noteKey(key, found.column)
	} else if found == nil && r.refusal(key).cause != "" {
		return &member{slot: -1, refused: true}
	}
	return found
}

// refusal says why a key that matches no column makes its record bad, if it does.
func (r *jsonRecords) refusal(key string) problem {
	switch {
	case !r.file.isValid(key):
		return r.file.invalid("the key", key)
	case len(r.config.Fields) == 0: // A survey is still to find them.
	case r.config.Inferred:
		return r.config.noteNewColumn(key, r.history.file.Live)
	default:
		r.config.Warn.noteKey(key, "")
	}
	return problem{}
}

// want gives the next slot to a field. An unused field fills none, but still claims its key.
func (r *jsonRecords) want(keys *keySet, field Field) {
	slot := -1
	if field.Used {
		slot = len(r.slotNames)
	}
	if r.config.Inferred { // Its name is a key, and no path.
		keys.member(field.Name).slot = slot
	} else {
		keys.addColumn(field.Name, slot)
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
	s.text, s.why, s.matched, s.tied, s.refused = text, problem{}, false, false, false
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
	case (s.tied || s.refused || !s.matched && !r.debezium) && r.checkKeys(start):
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

// checkKeys reports whether the keys of the record that was just scanned make it bad, and says why.
func (r *jsonRecords) checkKeys(start int) (bad bool) {
	s := &r.scanner
	if tied := slices.IndexFunc(s.slots, func(s slot) bool { return s.tied }); tied >= 0 {
		s.why = problem{"two keys match the column " + r.slotNames[tied], "keys match without their case, spaces and punctuation"}
		return true
	}
	record := jsonScanner{text: s.text[start:], maxNesting: s.maxNesting}
	for key := range record.members() {
		if found := r.keys.find(key); found != nil && found.refused {
			s.why = r.refusal(key)
			return true
		}
	}
	if s.refused {
		s.why = problem{"a key is not valid in the file's encoding", nameTheEncoding}
	} else if keys := r.unmatchedKeys(&r.keys, record.text); keys != "" && !r.config.Inferred {
		s.why = problem{
			"no key matches a column of " + r.config.Name + "; the keys are " + keys,
			`name the columns after the keys, a nested one as "outer.inner"; or name an array of records with the option records`,
		}
	}
	return s.why.cause != ""
}

// unmatchedKeys lists the first keys of an object, or returns "" if one of them is wanted.
func (r *jsonRecords) unmatchedKeys(wanted *keySet, object []byte) string {
	var keys []string
	scanner := jsonScanner{text: object, maxNesting: r.config.MaxNesting}
	for key := range scanner.members() {
		if wanted.find(key) != nil {
			return ""
		}
		if len(keys) < 20 {
			keys = append(keys, diag.Quote(key))
		}
	}
	return strings.Join(keys, ", ")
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
			start := len(t.text) + 1
			t.text = appendUnescaped(append(t.text, '"'), t.text[cell.start:cell.end])
			cell = span{int32(start), int32(len(t.text))}
		}
	}
	if r.config.spellsNull(t.view(cell)) {
		return nullCell()
	}
	return cell
}
