package decode

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// lookAheadReach is how far a file is read ahead for evidence against a reading that is likely anyway.
// Where no reading is, all of it is.
const lookAheadReach = 16 << 20

// scanAhead reads a file a second time, from a place, and shows visit the cells of each block for the
// wanted fields until that returns false. It returns the place that it came to, and whether that is the end.
func (h *history) scanAhead(from Place, wanted func(Field) bool, visit func(t *table) bool) (_ Place, ended bool) {
	config := *h.config
	config.Fields, config.BlockSize, config.Warn = slices.Clone(config.Fields), blockSizeFor(len(config.Fields)), nil
	for i := range config.Fields {
		config.Fields[i].Used = wanted(config.Fields[i])
	}
	in, closer := h.file.reopen(&config)
	defer closer.Close()
	in.layout.history.rivals = func() map[string]bool { return nil } // Only the run needs to know.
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
			return f.Type.IsNumber() || f.Type.Kind == types.KindTimestamp && h.config.TimeFormat == ""
		}
		h.ahead, h.readToEnd = h.scanAhead(h.ahead, hasConvention, func(t *table) bool {
			h.gather(t)
			if h.evidence[field] != (evidence{}) {
				read += len(t.text)
			}
			return h.evidence[field].shown == unsettled && (read < lookAheadReach || verdict() == undecided)
		})
	}
	return verdict()
}

func (h *history) gather(t *table) {
	for field, cells := range t.cells {
		e, isNumber := &h.evidence[field], h.config.Fields[field].Type.IsNumber()
		for i := 0; i < len(cells) && e.shown == unsettled; i++ {
			if cells[i].isNull() || t.formOf(cells[i]) == jsonLiteral {
				continue
			}
			if text := t.view(cells[i]); !isNumber {
				e.add(dateClue(text))
			} else if strings.ContainsAny(text, ".,") {
				if clue, ok := numberClue(strings.TrimSpace(text)); ok {
					e.add(clue)
				}
			}
		}
	}
}

// rivalKeys returns the keys that some record at the start of a JSON file has beside a better match for the
// same column. They are other fields, and so fill that column in no record.
func (h *history) rivalKeys() map[string]bool {
	rivals, index := map[string]bool{}, indexFields(h.config.Fields)
	if h.file.Reopen == nil {
		return nil
	}
	read := 0
	h.scanAhead(Place{}, func(Field) bool { return false }, func(t *table) bool {
		for _, record := range t.rows {
			best, matches := map[int]match{}, map[string]match{}
			scanner := jsonScanner{text: t.text[record.start:record.end], maxNesting: h.config.MaxNesting}
			for key := range scanner.members() {
				if field, how := index.find(key); field >= 0 {
					best[field], matches[strings.Clone(key)] = max(best[field], how), how
				}
			}
			for key, how := range matches {
				if field, _ := index.find(key); how < best[field] {
					rivals[key] = true
				}
			}
		}
		read += len(t.text)
		return read < 16<<10
	})
	return rivals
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
		h.scanAhead(Place{}, func(f Field) bool { return f.Name == name }, func(t *table) bool {
			for _, cell := range t.cells[field] {
				if !cell.isNull() && (texts == nil || t.view(cell) != texts[len(texts)-1]) {
					texts = append(texts, strings.Clone(t.view(cell)))
				}
			}
			read += len(t.text)
			return read < reach
		})
	}
	if texts == nil {
		texts = []string{first}
	}
	return parser.FirstYear(texts, written.UnixMicro())
}
