package decode

import (
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// An envelope has a slot for each field of "before", one for each field of "after", and then these.
const (
	opSlot = iota
	beforeSlot
	afterSlot
	payloadSlot
	timeSlot
)

func (r *jsonRecords) wantEnvelope() {
	for _, image := range []string{"before", "after"} {
		for i, field := range r.config.Fields {
			if i == r.config.Time || i == r.config.Op {
				r.slotNames = append(r.slotNames, field.Name)
			} else {
				r.want(r.keys.within(image), field)
			}
		}
	}
	for _, name := range []string{"op", "before", "after", "payload"} {
		r.want(&r.keys, Field{Column: types.Column{Name: name}, Used: true})
	}
	if r.config.Time >= 0 {
		r.want(&r.keys, r.config.Fields[r.config.Time])
	}
	r.keys.member("payload").nested = &r.keys
}

// addChange adds the rows of the envelope that was just scanned, or says why it cannot.
func (r *jsonRecords) addChange(t *table, at row) problem {
	fields := len(r.config.Fields)
	before, after, envelope := r.scanner.slots, r.scanner.slots[fields:], r.scanner.slots[2*fields:]
	firstByte := func(slot int) byte {
		if envelope[slot].end == 0 {
			return 'n'
		}
		return t.text[envelope[slot].start]
	}
	opCell := r.cell(t, envelope[opSlot])
	if opCell.isNull() {
		if envelope[payloadSlot].end != 0 && firstByte(payloadSlot) == 'n' {
			return problem{}
		}
		return problem{"the record has no op", "a Debezium record has the keys op, before and after"}
	}
	op := t.view(opCell)
	adds, removes := op == "c" || op == "r" || op == "u", (op == "u" || op == "d") && firstByte(beforeSlot) != 'n'
	switch {
	case !adds && op != "d":
		return problem{cause: "the op " + diag.Quote(op) + " is not one of c, r, u and d"}
	case adds && firstByte(afterSlot) != '{':
		return problem{cause: "the op " + diag.Quote(op) + " needs an object under after"}
	case removes && firstByte(beforeSlot) != '{':
		return problem{cause: "the op " + diag.Quote(op) + " needs an object or null under before"}
	}
	add := func(sign string, image []slot) {
		r.fillCells(t, image)
		if r.config.Time >= 0 {
			r.cells[r.config.Time] = r.cell(t, envelope[timeSlot])
		}
		r.cells[r.config.Op] = t.addCell(sign)
		t.addRow(at, r.config.Fields, r.cells)
	}
	if removes {
		add("-", before)
	}
	if adds {
		add("+", after)
	}
	return problem{}
}
