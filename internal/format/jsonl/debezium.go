package jsonl

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// An envelope has a slot for each field of "before", one for each field of "after", and then these.
const (
	opSlot = iota
	beforeSlot
	afterSlot
	payloadSlot
	schemaSlot
	sourceSlot
	madeSlot
	timeSlot
)

// envelopes is what reading Debezium's envelopes needs besides the reading of JSON.
type envelopes struct {
	source sourceReader
	values logicalReader
	made   int // the slot that has ts_us
	op     []byte
}

func (r *records) wantEnvelope() {
	r.envelopes = &envelopes{source: newSourceReader(r.config), values: newLogicalReader(r.config), made: madeSlot}
	for _, image := range []string{"before", "after"} {
		r.keys.within(image).meet = r.meetKey
		for i, field := range r.config.Fields {
			if i == r.config.Time || i == r.config.Op {
				r.slotNames = append(r.slotNames, field.Name)
			} else {
				r.want(r.keys.within(image), field)
			}
		}
	}
	for _, name := range []string{"op", "before", "after", "payload", "schema", "source", "ts_us"} {
		r.want(&r.keys, decode.Field{Column: types.Column{Name: name}, Used: true})
	}
	if r.config.Time >= 0 {
		r.want(&r.keys, r.config.Fields[r.config.Time])
		if strings.EqualFold(r.config.Fields[r.config.Time].Name, "ts_us") {
			r.envelopes.made = timeSlot
		}
	}
	r.keys.member("payload").nested = &r.keys
}

// addChange adds the rows of the envelope that was just scanned, or says why it cannot.
func (r *records) addChange(t *decode.Table, at decode.Row) decode.Problem {
	fields := len(r.config.Fields)
	before, after, envelope := r.scanner.slots, r.scanner.slots[fields:], r.scanner.slots[2*fields:]
	firstByte := func(slot int) byte {
		if envelope[slot].End == 0 {
			return 'n'
		}
		return t.Text[envelope[slot].Start]
	}
	opCell := r.cell(t, &envelope[opSlot])
	if opCell.IsNull() {
		if payload := envelope[payloadSlot]; payload.End != 0 && isNotice(t.View(payload.Span)) || isNotice(t.View(at.Span)) {
			return decode.Problem{}
		}
		return decode.Problem{Cause: "the record has no op", Hint: "a Debezium record has the keys op, before and after"}
	}
	op := t.View(opCell)
	adds, removes := op == "c" || op == "r" || op == "u", (op == "u" || op == "d") && firstByte(beforeSlot) != 'n'
	switch {
	case op == "m":
		return decode.Problem{}
	case !adds && op != "d" && op != "t":
		return decode.Problem{Cause: "the op " + diag.Quote(op) + " is not one of c, r, u, d, t and m"}
	case adds && firstByte(afterSlot) != '{':
		return decode.Problem{Cause: "the op " + diag.Quote(op) + " needs an object under after"}
	case removes && firstByte(beforeSlot) != '{':
		return decode.Problem{Cause: "the op " + diag.Quote(op) + " needs an object or null under before"}
	case op == "d" && !removes:
		return decode.Problem{
			Cause: "this delete has no before, so it does not say which row has gone",
			Hint:  "give the table a primary key and declare it as the PRIMARY KEY of " + r.config.Name + ", or give the table REPLICA IDENTITY FULL",
		}
	}
	if adds && !slices.ContainsFunc(after[:fields], func(s slot) bool { return s.End != 0 }) {
		if keys := r.unmatchedKeys(r.keys.within("after"), t.Text[envelope[afterSlot].Start:envelope[afterSlot].End]); keys != "" {
			return decode.Problem{Cause: "no key under after matches a column of " + r.config.Name + "; the keys are " + keys, Hint: "name the columns after the keys"}
		}
	}
	if why := r.envelopes.values.useSchema(t.View(envelope[schemaSlot].Span)); why.Cause != "" {
		return why
	}
	event := decode.Event{Op: op[0]}
	event.Made, _ = convert.ParseInt(t.View(envelope[r.envelopes.made].Span))
	r.envelopes.source.read(&event, t, envelope[sourceSlot], envelope[beforeSlot], envelope[afterSlot])
	if event.Op == 't' {
		clear(before[:fields])
	}
	if event.Removes = removes || event.Op == 't'; event.Removes {
		r.addImage(t, at, event, before)
	}
	if event.Removes, event.Paired = false, removes; adds {
		r.addImage(t, at, event, after)
	}
	return decode.Problem{}
}

// addImage adds one row of an event.
func (r *records) addImage(t *decode.Table, at decode.Row, event decode.Event, image []slot) {
	config := r.config
	r.fillCells(t, image)
	for i, cell := range r.cells {
		if cell.IsNull() {
			continue
		}
		if isPlaceholder(t.View(cell)) {
			r.cells[i], event.Unchanged = decode.NullCell(), append(event.Unchanged, i)
			continue
		}
		value, converted, err := r.envelopes.values.convert(i, t.Text[image[i].Start], t.View(cell))
		if err != nil {
			known := diag.At(diag.Pos{}, err)
			t.Reject(len(t.Rows), decode.Problem{Cause: "column " + config.Fields[i].Name + ": " + known.Cause, Hint: known.Hint})
		} else if converted {
			r.cells[i], t.Typed = decode.NullCell(), append(t.Typed, decode.TypedCell{Row: len(t.Rows), Field: i, Value: value})
		}
	}
	if config.Time >= 0 {
		r.cells[config.Time] = r.cell(t, &r.scanner.slots[2*len(config.Fields)+timeSlot])
	}
	r.envelopes.op = event.Append(r.envelopes.op[:0])
	r.cells[config.Op] = t.AddCell(types.View(r.envelopes.op[:1]))
	t.Typed = append(t.Typed, decode.TypedCell{Row: len(t.Rows), Field: config.Op, Value: types.Value{S: string(r.envelopes.op)}})
	t.AddRow(at, config.Fields, r.cells)
}

// isNotice reports whether a record with no op is one of those that Debezium sends beside changes:
// a tombstone, a heartbeat, the beginning or end of a transaction, or a change of schema.
func isNotice(record string) bool {
	var keys map[string]any
	if json.Unmarshal([]byte(record), &keys) != nil {
		return false
	}
	has := func(key string) bool {
		_, found := keys[key]
		return found
	}
	if (keys["status"] == "BEGIN" || keys["status"] == "END") && has("id") || has("ddl") && has("source") {
		return true
	}
	for key := range keys {
		if key != "ts_ms" && key != "ts_us" && key != "ts_ns" {
			return false
		}
	}
	return keys == nil || has("ts_ms")
}
