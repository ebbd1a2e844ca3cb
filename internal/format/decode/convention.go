package decode

import (
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// convention is how one column of one file writes what could be read in two ways: the mark that starts a
// fraction, or the order of day and month. It is settled once, so that no two values are read differently.
type convention uint8

const (
	unsettled  convention = 0
	undecided  convention = '?' // the evidence allows both
	point      convention = '.'
	comma      convention = ','
	dayFirst   convention = 'd'
	monthFirst convention = 'm'
)

// clue is what one value says: it shows the convention, as 2,5 does, or it depends on it, as 2,500 does.
// Then doubts is the mark that it has, or dayFirst for a date.
type clue struct{ shows, doubts convention }

var noClue clue

func dateClue(text string) clue {
	switch order, needed := convert.DateOrderOf(text); {
	case order == convert.DayFirst:
		return clue{shows: dayFirst}
	case order == convert.MonthFirst:
		return clue{shows: monthFirst}
	case needed:
		return clue{doubts: dayFirst}
	}
	return noClue
}

// dateOrder returns the order to read a date by. With no convention, that serves a date that needs none.
func (c convention) dateOrder() convert.DateOrder {
	if c == monthFirst {
		return convert.MonthFirst
	}
	return convert.DayFirst
}

// evidence is the clues of a column so far.
type evidence struct {
	shown              convention // by the first that shows one
	point, comma, date bool       // some value doubts that
}

func (e *evidence) add(c clue) {
	if e.shown == unsettled {
		e.shown = c.shows
	}
	e.point, e.comma, e.date = e.point || c.doubts == point, e.comma || c.doubts == comma, e.date || c.doubts == dayFirst
}

// verdict returns a column's convention. Others is the mark that the file's other numbers agree on, if they
// do, and whole says that the column is declared to have no fractions.
func (e *evidence) verdict(others convention, delimiter byte, whole bool) convention {
	// Semicolons are what is written where the comma is taken.
	european := delimiter == ';'
	switch {
	case e.shown != unsettled:
		return e.shown
	case e.date:
		return undecided
	case e.comma && european && !whole:
		return comma
	case others == point || others == comma && (e.comma || european || whole):
		return others
	case e.comma && whole && !european && !e.point:
		return point
	case e.comma || others == comma || european || whole:
		return undecided
	}
	return point
}

// agreedMark returns the decimal mark that some columns show, unless they differ or show none.
func agreedMark(columns []evidence) (agreed convention) {
	for _, e := range columns {
		if e.shown == point || e.shown == comma {
			if agreed != unsettled && agreed != e.shown {
				return unsettled
			}
			agreed = e.shown
		}
	}
	return agreed
}

// settle returns the convention of a column that has none yet, given the clue of its next value.
func (c *converter) settle(field int, next clue) convention {
	h := c.file.history
	if c.turn.await(); h.convention(field) != unsettled {
		return h.convention(field)
	}
	whole := c.config.Fields[field].Type.Kind == types.KindInt && !c.config.Inferred
	var own evidence
	own.add(next)
	verdict := own.verdict(unsettled, c.file.Delimiter, whole)
	if h.file.Reopen != nil && next.shows == unsettled {
		verdict = h.lookAhead(field, next, c.file.Delimiter, whole)
	}
	// What a sample took for fractions are thousands, so only a full survey can tell whether the column has any.
	if c.config.Sampled && next.doubts == point && verdict == comma && c.config.Fields[field].Type.Kind != types.KindInt {
		verdict = undecided
	}
	if verdict != undecided || !h.file.Live && h.file.Reopen != nil { // Otherwise a later value may still show it.
		h.conventions[field].Store(uint32(verdict))
	}
	return verdict
}
