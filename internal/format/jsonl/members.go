package jsonl

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// memberSlots is the slots that hold the members of a ROW column, in the order of decode.Table.Members.
type memberSlots struct{ field, start, end int }

// wantMembers has the scanner note the members of ROW columns too, so that their objects need not be read a second time.
func (r *records) wantMembers() {
	fields := r.config.Fields
	if !r.config.Inferred && slices.ContainsFunc(fields, func(f decode.Field) bool { return strings.Contains(f.Name, ".") }) {
		return // Such a column may want the same key.
	}
	for i, field := range fields {
		if start := len(r.slotNames); field.Used && field.Type.Kind == types.KindRow {
			r.wantFields(r.keys.member(field.Name), field.Name, field.ReadAs())
			r.members = append(r.members, memberSlots{i, start, len(r.slotNames)})
		}
	}
}

func (r *records) wantFields(parent *member, path string, row types.Type) {
	parent.nested = &keySet{meet: func(key string, found *member) *member {
		switch {
		case !r.config.Inferred || found != nil && found.how == decode.Exactly:
			return found
		case r.config.NoteNewColumn(path+"."+key, r.own.live).Cause != "":
			return &member{slot: -1, refused: true}
		}
		return nil
	}}
	for _, field := range row.Parts() {
		own := parent.nested.member(field.Name)
		if field.Type != types.Unknown {
			own.slot, r.slotNames = len(r.slotNames), append(r.slotNames, path+"."+field.Name)
		}
		if field.Type.Kind == types.KindRow {
			r.wantFields(own, path+"."+field.Name, field.Type)
		}
	}
}

// addMembers adds those of the record that was just scanned, for each ROW column that it has a value for.
func (r *records) addMembers(t *decode.Table) {
	for _, m := range r.members {
		if !r.cells[m.field].IsNull() {
			for at := m.start; at < m.end; at++ {
				t.Members[m.field] = append(t.Members[m.field], r.cell(t, &r.scanner.slots[at]))
			}
		}
	}
}
