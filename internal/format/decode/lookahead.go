package decode

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// LookAheadReach is how far a file is read ahead for evidence against a reading that is likely anyway.
// Where no reading is, all of it is.
const LookAheadReach = 16 << 20

// scanAhead reads a file a second time, from a place, and shows visit the cells of each block for the
// wanted fields until that returns false. It returns the place that it came to, and whether that is the end.
func (h *history) scanAhead(from Place, wanted func(Field) bool, visit func(t *Table) bool) (_ Place, ended bool) {
	config := *h.config
	config.Fields, config.BlockSize, config.Warn = slices.Clone(config.Fields), blockSizeFor(len(config.Fields)), nil
	for i := range config.Fields {
		config.Fields[i].Used = wanted(config.Fields[i])
	}
	in, closer := h.file.Reread(&config)
	defer closer.Close()
	in.IsAhead = true
	in.StartAt(from)
	for decoder := NewDecoder(&config); decoder.take(in) == nil; {
		if decoder.scan(); !visit(&decoder.table) {
			return in.Place(), false
		}
	}
	return in.Place(), true // The run will report a fault when it comes to it.
}

// blockSizeFor bounds the memory of a table, which has a cell for each field of even the shortest record.
func blockSizeFor(fields int) int { return min(max(4<<20/max(fields, 1), 4<<10), 256<<10) }

// lookAhead returns a column's convention from all that the file says. Next is the clue of a value in it.
func (h *history) lookAhead(field int, next clue, delimiter byte, whole bool) convention {
	if h.evidence == nil {
		h.evidence = make([]evidence, len(h.config.Fields))
	}
	verdict := func() convention {
		own := h.evidence[field]
		own.add(next)
		return own.verdict(agreedMark(h.evidence), delimiter, whole)
	}
	read := 0
	if h.evidence[field].shown == unsettled && !h.readToEnd {
		hasConvention := func(f Field) bool {
			return f.Type.IsNumber() || (f.Type == types.Timestamp || f.Type == types.Date) && h.config.TimeFormat == ""
		}
		h.ahead, h.readToEnd = h.scanAhead(h.ahead, hasConvention, func(t *Table) bool {
			h.gather(t)
			if h.evidence[field] != (evidence{}) {
				read += len(t.Text)
			}
			return h.evidence[field].shown == unsettled && (read < LookAheadReach || verdict() == undecided)
		})
	}
	return verdict()
}

func (h *history) gather(t *Table) {
	for field, cells := range t.Cells {
		e, isNumber := &h.evidence[field], h.config.Fields[field].Type.IsNumber()
		for i := 0; i < len(cells) && e.shown == unsettled; i++ {
			if cells[i].IsNull() || t.formOf(cells[i]) == JSONLiteral {
				continue
			}
			if text := t.View(cells[i]); !isNumber {
				e.add(dateClue(text))
			} else if strings.ContainsAny(text, ".,") {
				if clue, ok := numberClue(strings.TrimSpace(text)); ok {
					e.add(clue)
				}
			}
		}
	}
}

// firstYear returns the year of a column's first time, which is written without one. The times at the
// start of the file bear on it, since they may span New Year or a leap day.
func (h *history) firstYear(field int, first string, parser *convert.TimeParser) int {
	const reach = 1 << 20
	written := h.file.Written
	if written.IsZero() {
		written = h.config.Now()
	}
	var texts []string
	if read, name := 0, h.config.Fields[field].Name; h.file.Reopen != nil {
		h.scanAhead(Place{}, func(f Field) bool { return f.Name == name }, func(t *Table) bool {
			for _, cell := range t.Cells[field] {
				if !cell.IsNull() && (texts == nil || t.View(cell) != texts[len(texts)-1]) {
					texts = append(texts, strings.Clone(t.View(cell)))
				}
			}
			read += len(t.Text)
			return read < reach
		})
	}
	if texts == nil {
		texts = []string{first}
	}
	return parser.FirstYear(texts, written.UnixMicro())
}

// ScanAhead reads a file that has Reopen a second time, from its start, and shows visit the rows of each block
// until that returns false. They have no cells.
func (in *Input) ScanAhead(visit func(*Table) bool) {
	in.Layout.history.scanAhead(Place{}, func(Field) bool { return false }, visit)
}
