package jsonl

import (
	"bytes"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// records reads each JSON object as a record, or as a Debezium envelope.
type records struct {
	config    *decode.Config
	file      *decode.Layout
	own       *fileFacts // of the file that the keys were met in
	debezium  bool
	keys      keySet
	slotNames []string // the first are the schema's fields
	scanner   scanner
	cells     []decode.Span
	members   []memberSlots
	used      []int      // of the fields
	shapes    []shape    // the last that fitted comes first
	marks     []int32    // of the block
	envelopes *envelopes // if debezium
}

func (r *records) Scan(t *decode.Table) int32 {
	// What a key means may depend on its file, if that can be read ahead.
	if own := r.file.Own.(*fileFacts); r.own == nil || own != r.own && (own.reopens || r.own.reopens) {
		r.begin(own)
	}
	if t.IsJSON = true; r.file.FreeForm {
		return r.scanValues(t)
	}
	return r.scanLines(t)
}

// begin forgets the keys that have been met.
func (r *records) begin(own *fileFacts) {
	config := r.config
	*r = records{config: config, file: r.file, own: own, debezium: r.debezium, cells: make([]decode.Span, len(config.Fields))}
	if r.debezium {
		r.wantEnvelope()
	} else {
		r.keys.meet = r.meetKey
		for i, field := range config.Fields {
			if r.want(&r.keys, field); field.Used {
				r.used = append(r.used, i)
			}
		}
		r.wantMembers()
	}
	r.scanner = scanner{slots: make([]slot, len(r.slotNames)), maxNesting: config.MaxNesting}
}

// meetKey implements keySet.meet. Inference makes a column of each spelling of a key, so it allows no other.
func (r *records) meetKey(key string, found *member) *member {
	if found != nil && found.how != decode.Exactly && (r.config.Inferred || r.own.rivals()[key]) {
		found = nil
	}
	if found != nil && found.column != "" {
		r.config.Warn.NoteKey(key, found.column)
	} else if found == nil && r.refusal(key).Cause != "" {
		return &member{slot: -1, refused: true}
	}
	return found
}

// refusal says why a key that matches no column makes its record bad, if it does.
func (r *records) refusal(key string) decode.Problem {
	switch {
	case !r.file.IsValid(key):
		return r.file.Invalid("the key", key)
	case len(r.config.Fields) == 0: // A survey is still to find them.
	case r.config.Inferred:
		return r.config.NoteNewColumn(key, r.own.live)
	default:
		r.config.Warn.NoteKey(key, "")
	}
	return decode.Problem{}
}

// want gives the next slot to a field. An unused field fills none, but still claims its key.
func (r *records) want(keys *keySet, field decode.Field) {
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

// scan scans the value at text[start] and returns the offset after it, or failed.
func (r *records) scan(text []byte, start int) int {
	s := &r.scanner
	s.text, s.why, s.matched, s.tied, s.refused = text, decode.Problem{}, false, false, false
	clear(s.slots)
	return s.value(start, 0, &r.keys)
}

// scanWhole scans a value that must take up the rest of text.
func (r *records) scanWhole(text []byte, start int) {
	if end := r.scan(text, start); end != failed && r.scanner.skipSpace(end) < len(text) {
		r.scanner.why = decode.Problem{Cause: "the JSON value is followed by " + diag.Quote(string(text[end:])), Hint: "put each record on a line of its own"}
	}
}

// addRecord adds the rows of the value at start, which was just scanned.
func (r *records) addRecord(t *decode.Table, at decode.Row, start int) {
	s := &r.scanner
	switch {
	case s.why.Cause != "":
	case r.debezium && s.text[start] == 'n':
		return
	case s.text[start] != '{':
		s.why = decode.Problem{Cause: "the record is not a JSON object: " + diag.Quote(string(s.text[start:]))}
	case (s.tied || s.refused || !s.matched && !r.debezium) && r.checkKeys(start):
	case r.debezium:
		s.why = r.addChange(t, at)
	default:
		r.addRow(t, at)
	}
	if s.why.Cause != "" {
		t.AddBadRow(at, r.config.Fields, s.why)
	}
}

// addRow adds that of the scanner's slots.
func (r *records) addRow(t *decode.Table, at decode.Row) {
	t.Rows = append(t.Rows, at)
	for _, field := range r.used {
		r.cells[field] = r.cell(t, &r.scanner.slots[field])
		t.Cells[field] = append(t.Cells[field], r.cells[field])
	}
	r.addMembers(t)
}

// checkKeys reports whether the keys of the record that was just scanned make it bad, and says why.
func (r *records) checkKeys(start int) (bad bool) {
	s := &r.scanner
	if tied := slices.IndexFunc(s.slots, func(s slot) bool { return s.tied }); tied >= 0 {
		s.why = decode.Problem{Cause: "two keys match the column " + r.slotNames[tied], Hint: "keys match without their case, spaces and punctuation"}
		return true
	}
	record := scanner{text: s.text[start:], maxNesting: s.maxNesting}
	for key := range record.members() {
		if found := r.keys.find(key); found != nil && found.refused {
			s.why = r.refusal(key)
			return true
		}
	}
	if s.refused && r.config.Inferred {
		s.why = decode.Problem{Cause: "an object has a key that is not among the fields that were inferred for it", Hint: "list the columns of " + r.config.Name}
	} else if s.refused {
		s.why = decode.Problem{Cause: "a key is not valid in the file's encoding", Hint: decode.NameTheEncoding}
	} else if keys := r.unmatchedKeys(&r.keys, record.text); keys != "" && !r.config.Inferred {
		s.why = decode.Problem{
			Cause: "no key matches a column of " + r.config.Name + "; the keys are " + keys,
			Hint:  `name the columns after the keys, a nested one as "outer.inner"; or name an array of records with the option records`,
		}
	}
	return s.why.Cause != ""
}

// unmatchedKeys lists the first keys of an object, or returns "" if one of them is wanted.
func (r *records) unmatchedKeys(wanted *keySet, object []byte) string {
	var keys []string
	scanner := scanner{text: object, maxNesting: r.config.MaxNesting}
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
func (r *records) fillCells(t *decode.Table, slots []slot) {
	for i := range r.cells {
		r.cells[i] = r.cell(t, &slots[i])
	}
}

// cell returns the content of a string, and the JSON text of any other value.
func (r *records) cell(t *decode.Table, value *slot) decode.Span {
	if value.End == 0 || t.Text[value.Start] == 'n' {
		return decode.NullCell()
	}
	cell := value.Span
	if t.Text[value.Start] == '"' {
		cell = decode.Span{Start: value.Start + 1, End: value.End - 1}
		if value.escaped {
			start := len(t.Text) + 1
			t.Text = appendUnescaped(append(t.Text, '"'), t.Text[cell.Start:cell.End])
			cell = decode.Span{Start: int32(start), End: int32(len(t.Text))}
		}
	}
	if r.config.SpellsNull(t.View(cell)) {
		return decode.NullCell()
	}
	return cell
}

func (r *records) Frame(messages []decode.Message) {
	for i := range messages {
		messages[i].Text, messages[i].Why = onOneLine(messages[i].Text, r.config.MaxNesting)
	}
}

// onOneLine replaces newlines with spaces. It checks the value first, because that would also
// mend a string that is broken over lines.
func onOneLine(text []byte, maxNesting int) ([]byte, decode.Problem) {
	if bytes.IndexByte(text, '\n') < 0 || decode.IsBlank(text, ' ') {
		return bytes.TrimLeft(text, " \t\r\n"), decode.Problem{}
	}
	s := scanner{text: text, maxNesting: maxNesting}
	switch end := s.value(s.skipSpace(0), 0, nil); {
	case end == failed:
		return nil, s.why
	case s.skipSpace(end) < len(text):
		return nil, decode.SeveralLines()
	}
	return bytes.ReplaceAll(text, []byte{'\n'}, []byte{' '}), decode.Problem{}
}

// Survey implements decode.RecordSurveyor.
func (r *records) Survey(s *decode.Survey, t *decode.Table, records []decode.Row, block decode.Origin) {
	for _, record := range records {
		if record.IsNull() {
			continue
		}
		scanner, at := scanner{text: t.Text[record.Start:record.End], maxNesting: r.config.MaxNesting}, block.Of(record)
		for key, value := range scanner.members() {
			switch column, text := s.Field(keyName(key)), scanner.text[value.Start:value.End]; {
			case column == nil:
				return
			case text[0] == 'n' || column.IsSettled():
			case text[0] != '"':
				column.Add(types.View(text), decode.JSONLiteral, s, at)
			case scanner.escaped:
				column.Add(types.View(appendUnescaped(nil, text[1:len(text)-1])), decode.JSONString, s, at)
			default:
				column.Add(types.View(text[1:len(text)-1]), decode.JSONString, s, at)
			}
		}
	}
}
