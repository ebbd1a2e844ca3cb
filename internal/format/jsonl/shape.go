package jsonl

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/marks"
)

// Most lines of a file differ from some earlier line only in their strings, numbers and words. Such a line has that
// one's shape, and needs no scanning: its keys are compared whole, and a list of all marks says where its values end.

var jsonMarks = marks.Set{Common: '"', Rare: '\\', From: 0, Through: ' ' - 1}

// shape is a line that has been scanned, without its values. The first frame comes before any, and each other after one.
type shape []frame

// frame is the keys and punctuation between two values.
type frame struct {
	text         []byte
	words, masks [2]uint64 // its first bytes
	marks, lead  int32     // how many it has, and the offset of the first
	slot         int       // that the value before it fills, or -1
}

const frameReach = 16 // the bytes that a frame's words cover

func newFrame(text []byte, slot int) frame {
	f := frame{text: slices.Clone(text), slot: slot}
	for i, c := range text[:min(len(text), frameReach)] {
		f.words[i/8] |= uint64(c) << (i % 8 * 8)
		f.masks[i/8] |= 0xff << (i % 8 * 8)
	}
	if found, _ := jsonMarks.Append(nil, text); len(found) > 0 {
		f.marks, f.lead = int32(len(found)), found[0]
	}
	return f
}

// shapeOf returns that of a valid line with its newline, which starts at an offset and has filled some slots. It
// returns nil if the line has an array, whose length would vary, or if a slot holds an object.
func shapeOf(text []byte, start int, slots []slot) shape {
	const mostFrames = 256
	var frames shape
	s, from, before, filled := scanner{text: text}, start, -1, 0
	for at := start; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = s.quoted(at) - 1
		case ':':
			value := s.skipSpace(at + 1)
			if text[value] == '[' || len(frames) == mostFrames {
				return nil
			} else if text[value] == '{' {
				continue
			}
			frames, from = append(frames, newFrame(text[from:value], before)), s.value(value, 0, nil)
			if before, at = slices.IndexFunc(slots, func(s slot) bool { return int(s.End) == from }), from-1; before >= 0 {
				filled++
			}
		}
	}
	for _, s := range slots {
		if s.End > 0 {
			filled--
		}
	}
	if filled < 0 || frames == nil {
		return nil
	}
	return append(frames, newFrame(text[from:], before))
}

// fit fills the scanner's slots from the line at an offset, if it has this shape. Next is the place of the line's
// first mark among all marks. It returns those two for the line that follows, or failed.
func (frames shape) fit(s *scanner, at int, all []int32, next int) (after, nextAfter int) {
	text := s.text
	for i := range frames {
		f := &frames[i]
		if i > 0 {
			start, escaped := at, false
			if text[at] != '"' {
				if at = int(all[next] - f.lead); !isShortNatural(text, start, at) && (at <= start || text[start]|0x20 == '{' || s.value(start, 0, nil) != at) {
					return failed, 0
				}
			} else if at, next = int(all[next+1])+1, next+2; text[at-1] != '"' {
				if at, escaped = s.quoted(start), true; at == failed {
					return failed, 0
				}
				for int(all[next]) < min(at, len(text)-1) {
					next++
				}
			}
			if f.slot >= 0 {
				held := &s.slots[f.slot]
				held.Start, held.End, held.escaped = int32(start), int32(at), escaped
			}
		}
		if rest := text[at:]; len(rest) <= max(frameReach, len(f.text)) ||
			(binary.LittleEndian.Uint64(rest)^f.words[0])&f.masks[0]|(binary.LittleEndian.Uint64(rest[8:])^f.words[1])&f.masks[1] != 0 ||
			len(f.text) > frameReach && !bytes.HasPrefix(rest, f.text) {
			return failed, 0
		}
		at, next = at+len(f.text), next+int(f.marks)
	}
	return at, next
}

// isShortNatural reports whether some of text is up to eight digits that JSON takes for a number.
func isShortNatural(text []byte, start, end int) bool {
	size := end - start
	if uint(size-1) >= 8 || end < 8 || text[start] == '0' && size > 1 {
		return false
	}
	return decode.EndsInDigits(text[end-8:end], int32(size))
}

// scanLines fills t from JSON Lines, and returns the number of lines.
func (r *records) scanLines(t *decode.Table) (line int32) {
	const mostShapes, mostLessons = 4, 8 // the latter for each block
	block, s := t.Text, &r.scanner
	r.marks, _ = jsonMarks.Append(r.marks[:0], block)
	r.marks = append(r.marks, int32(len(block)-1), int32(len(block)-1)) // A last line need not end.
	lessons, credit, hasFitted := 0, 2*mostLessons, false
	for start, next := 0, 0; start < len(block); line++ {
		end := failed
		for i := 0; i < len(r.shapes) && end == failed && credit > 0; i++ {
			if i > 0 || !hasFitted { // Otherwise it fills the same slots again.
				s.text = block
				clear(s.slots)
			}
			if after, nextAfter := r.shapes[i].fit(s, start, r.marks, next); after != failed {
				end, next, r.shapes[0], r.shapes[i] = after, nextAfter, r.shapes[i], r.shapes[0]
			}
		}
		if hasFitted = end != failed; hasFitted {
			r.addRow(t, decode.Row{Span: decode.WithoutReturn(block, decode.Span{Start: int32(start), End: int32(end - 1)}), Line: line})
			start, credit = end, credit+1
			continue
		}
		at, end := decode.LineAt(block, start)
		if at.Start < at.End && r.scanLine(t, decode.Row{Span: at, Line: line}) && int(at.Start) == start && end+frameReach < len(block) && lessons < mostLessons {
			lessons++
			if learned := shapeOf(block[:end], start, s.slots); learned != nil {
				r.shapes = slices.Insert(r.shapes[:min(len(r.shapes), mostShapes-1)], 0, learned)
			}
		}
		for next < len(r.marks) && int(r.marks[next]) < end {
			next++
		}
		start, credit = end, credit-1
	}
	return line
}

// scanLine adds the rows of a line that is not blank, and reports whether others of its shape need only addRow.
func (r *records) scanLine(t *decode.Table, at decode.Row) (isPlain bool) {
	start, s := int(at.Start), &r.scanner
	for decode.IsSpace(t.Text[start]) {
		start++
	}
	r.scanWhole(t.Text[:at.End], start)
	r.addRecord(t, at, start)
	return s.why.Cause == "" && s.matched && !s.tied && !s.refused && !r.debezium
}
