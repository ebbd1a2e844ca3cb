package decode

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// InferredColumn is a column as a Survey finds it.
type InferredColumn struct {
	types.Column
	Tick    int64 // of a time that is an INT: its unit in microseconds, unless that is the second
	Untyped bool  // as in Field; only a partial survey sets it
	Empty   bool  // it has no value at all

	// Doubt says why the column is TEXT although it looks like something else, and Unusable why it cannot be the time.
	Doubt, Unusable *diag.Error
	// Unnamed says that the header has no name for it, and Respelled that its type rests on marks for gaps,
	// on a convention, or on the size of a time.
	Unnamed, Respelled bool
}

// typeSet is some of the types that can be inferred.
type typeSet uint8

const (
	asInt typeSet = 1 << iota
	asDouble
	asDecimal
	asBool
	asTimestamp
	asAny = asInt | asDouble | asDecimal | asBool | asTimestamp
)

// Tally is what the values of one column say about its type.
type Tally struct {
	name      string
	unnamed   bool // its name has been made up
	inTable   bool // some file has a name for it, or a field after it that has one
	mayBeTime bool

	hasText, hasValue bool // some field is not empty; some is a value that speaks for a type
	ruledOut          typeSet
	evidence          evidence // in the current file
	undecided         bool     // some file leaves its convention open
	places            int      // of its longest fraction
	respelled         bool

	// Among the first: the values that some type takes, the texts that none does, and those of them that are amounts or dates all the same.
	values, words, amounts int
	hasCode                bool
	firstWord              string // with its place
	clocks                 int    // the words that are times of day
	oddClock               string // the first of those that is out of its order as text, with its place

	isFlat bool      // some value is no object or array of JSON
	nested *outliner // of the values, unless it isFlat

	// Of a column that may be the time:
	times       int       // the values that are timestamps
	counts      []float64 // the first that are numbers
	hasFraction bool
}

// Whether a column of TEXT is mostly values is judged by this many.
const judgedValues = 1000

// IsSettled reports whether no more values could change the outcome.
func (t *Tally) IsSettled() bool {
	return t.ruledOut == asAny && t.values+t.words >= judgedValues && !t.mayBeTime && t.isFlat
}

// Add counts a value that is not NULL.
func (t *Tally) Add(text string, form Form, s *Survey, at Origin) {
	t.addNested(text, form)
	if t.hasText = true; !t.mayBeTime || len(t.counts) >= judgedValues {
		if fits, clue := shortNumber(text); fits != 0 && form != JSONString && s.config.Null == "" && s.config.DecimalSeparator != ',' {
			if form == JSONLiteral && clue != noClue {
				fits, clue = asDouble, noClue
			}
			t.note(fits|asDecimal, clue)
			if point := strings.IndexByte(text, '.'); point >= 0 {
				t.places = max(t.places, len(text)-point-1)
			}
			t.hasFraction = t.hasFraction || fits&asInt == 0 || clue.doubts == point
			return
		}
	}
	if text = strings.TrimSpace(text); s.config.IsNull(text) || isSpreadsheetError(text) {
		t.respelled = t.respelled || text != "" && !isAnyOf(text, "null", `\n`, s.config.Null)
		return
	}
	fits, clue, isCode := t.judge(text, form, s)
	if fits == asDouble && !strings.ContainsAny(text, "0123456789") && form != JSONLiteral { // NaN and Inf could be words.
		t.ruledOut |= asAny &^ fits
		return
	}
	if t.note(fits, clue); fits == 0 {
		t.noteWord(text, isCode, at)
	}
}

// noteWord counts a text that makes the column TEXT. A code such as 01234 is meant to.
func (t *Tally) noteWord(text string, isCode bool, at Origin) {
	t.values, t.words, t.hasCode = t.values-1, t.words+1, t.hasCode || isCode
	bare := strings.TrimFunc(text, func(r rune) bool {
		return unicode.Is(unicode.Sc, r) || strings.ContainsRune("%()-", r) || unicode.IsSpace(r)
	})
	if _, isNumber := numberClue(bare); isNumber && bare != text || isShortDate(text) {
		t.amounts++
	}
	cite := func() string { return fmt.Sprintf("%s at %s:%d", diag.Quote(text), diag.Escape(at.file), at.line) }
	if t.firstWord == "" {
		t.firstWord = cite()
	}
	if strings.IndexByte(text, ':') < 0 {
		return
	}
	if parts := clockTime.FindStringSubmatch(text); parts != nil {
		if t.clocks++; t.oddClock == "" && (len(parts[1]) == 1 || parts[2] != "") {
			t.oddClock = cite()
		}
	}
}

// clockTime captures the hour, and any AM or PM.
var clockTime = regexp.MustCompile(`^(\d\d?):[0-5]\d(?::[0-5]\d(?:\.\d+)?)? ?((?i:[ap]m)?)$`)

// isShortDate reports whether a text starts as 31.12.25 and 1/5/26 do, whose year could be either end.
func isShortDate(text string) bool {
	date, _, _ := strings.Cut(text, " ")
	parts := strings.FieldsFunc(date, func(r rune) bool { return r == '/' || r == '.' })
	return len(parts) == 3 && len(parts[2]) == 2 && !slices.ContainsFunc(parts, func(part string) bool { return len(part) > 2 || digitsOf(part) != part }) &&
		(strings.Contains(date, "/") || len(date) == len("31.12.25"))
}

func (t *Tally) note(fits typeSet, clue clue) {
	t.hasValue, t.ruledOut, t.values = true, t.ruledOut|asAny&^fits, t.values+1
	t.evidence.add(clue)
}

// shortNumber is judge for the usual spelling of a number. It returns no types for any other text.
func shortNumber(text string) (typeSet, clue) {
	whole, rest := cutDigits(strings.TrimPrefix(text, "-"))
	switch {
	case whole == "" || len(text) > alwaysKept || whole[0] == '0' && len(whole) > 1:
	case rest == "":
		return asInt | asDouble, noClue
	case rest[0] == '.':
		if fraction, rest := cutDigits(rest[1:]); rest == "" && len(fraction) == 3 && len(whole) <= 3 && whole != "0" {
			return asInt | asDouble, clue{doubts: point}
		} else if rest == "" {
			return asDouble, clue{shows: point}
		}
	}
	return 0, noClue
}

// judge returns the types that a text fits by some convention, and what it says about that. It reports
// whether the text is a code: digits that no number would keep.
func (t *Tally) judge(text string, form Form, s *Survey) (fits typeSet, _ clue, code bool) {
	// Any number reads as a count from 1970, so that format is taken to be meant for the time alone.
	if (t.ruledOut&asTimestamp == 0 || t.values < judgedValues || t.mayBeTime) && (t.mayBeTime || !s.values.times.IsEpoch()) && s.values.isTime(text) {
		t.times++
		if fits = asTimestamp; s.config.TimeFormat == "" {
			t.respelled = t.respelled || len(text) < 5 || !IsDigit(text[3]) || IsDigit(text[4])
			return fits, dateClue(text), false
		}
	}
	clue, isNumber := numberClue(text)
	switch {
	case !isNumber && isTruth(text) && form != JSONString:
		return asBool, noClue, false
	case !isNumber:
		if value, err := convert.Parse(types.Double, text); err == nil && isNonFinite(value) {
			return asDouble, noClue, false
		}
		return fits, noClue, false
	case form == JSONLiteral:
		clue = noClue
	}
	mark := point
	if clue.shows == comma || clue.doubts == comma {
		mark = comma
	}
	var buffer [32]byte
	digits, _ := appendPlainNumber(buffer[:0], text, mark)
	plain := string(digits)
	t.respelled = t.respelled || clue.doubts == comma || clue.shows == comma && s.delimiter == ','
	value, err := convert.Parse(types.Double, plain)
	_, isInt := convert.ParseInt(plain)
	if t.hasFraction = t.hasFraction || !isInt; t.mayBeTime && err == nil && len(t.counts) < judgedValues {
		t.counts = append(t.counts, value.Float())
	}
	if form == JSONString || isCode(text) {
		return fits, noClue, isCode(text)
	}
	if isInt || clue.doubts != unsettled {
		fits |= asInt
	}
	if err == nil && keepsDigits(value.Float(), text) {
		fits |= asDouble
	} else {
		t.respelled = true
	}
	if places, ok := placesOf(plain); ok {
		fits, t.places = fits|asDecimal, max(t.places, places)
	}
	return fits, clue, true
}

// endFile rules out what the file's convention does.
func (t *Tally) endFile(verdict convention, partial bool) {
	e := t.evidence
	switch {
	case e.date && verdict == undecided:
		t.ruledOut, t.undecided = t.ruledOut|asTimestamp, true
	case e.point && verdict != comma || e.comma && verdict != point:
		t.ruledOut |= asInt
	}
	// Unless it is the usual one, what the rest of the file shows could make whole numbers of them, or fractions.
	t.undecided = t.undecided || partial && e.shown == unsettled && (e.comma || e.point && verdict != point)
	t.evidence = evidence{}
}

// inferred gives the column the first type that fits all of its values.
func (t *Tally) inferred(partial bool) InferredColumn {
	column := InferredColumn{Column: types.Column{Name: t.name, Type: types.Text}, Untyped: partial && (!t.hasValue || t.undecided), Empty: !t.hasValue, Unnamed: t.unnamed, Respelled: t.respelled}
	switch left := asAny &^ t.ruledOut; {
	case !t.hasValue:
	case t.nested != nil:
		column.Type, column.Untyped = t.nested.root.inferred()
		column.Untyped = column.Untyped && partial
	case left&asInt != 0:
		column.Type = types.Int
	case left&asDouble != 0:
		column.Type = types.Double
	case left&asDecimal != 0:
		column.Type = types.Decimal(t.places)
	case left&asBool != 0:
		column.Type = types.Bool
	case left&asTimestamp != 0:
		column.Type = types.Timestamp
	case t.words > 0 && !t.hasCode && t.values+t.amounts > t.words-t.amounts:
		column.Doubt = diag.Errorf(diag.Pos{}, "the column %s is TEXT only because of values such as %s", diag.Excerpt(t.name), t.firstWord).
			WithHint("mend those, set the option null or time_format, or convert the column with TRY_CAST")
	case t.oddClock != "" && t.clocks > t.values+t.words-t.clocks:
		column.Doubt = diag.Errorf(diag.Pos{}, "the column %s is TEXT, because times such as %s have no date", diag.Excerpt(t.name), t.oddClock).
			WithHint("read them with a time_format such as 'H:mm' or 'h:mm a', or CAST the column AS INTERVAL")
	case t.words == 0 && t.undecided && t.times > 0:
		column.Doubt = diag.Errorf(diag.Pos{}, "the column %s is TEXT, because its dates do not show whether the day or the month comes first", diag.Excerpt(t.name)).
			WithHint("say so with a time_format such as 'dd/MM/yyyy'")
	}
	return column
}

// asTime gives the column a type that a stream's time can have. What does not fit that is a bad row, whose
// error can say more than that the column is TEXT.
func (t *Tally) asTime(s *Survey) InferredColumn {
	column := InferredColumn{Column: types.Column{Name: t.name, Type: s.time.Type}}
	if s.time.Type == types.Timestamp || s.time.Type == types.Unknown && (t.times >= len(t.counts) || t.times > 0 && s.config.TimeFormat != "") {
		column.Type = types.Timestamp
		return column
	}
	if column.Type = types.Int; len(t.counts) == 0 {
		return column
	}
	// The middle one is not swayed by a wild value.
	middle := slices.Sorted(slices.Values(t.counts))[len(t.counts)/2]
	scale, isEpoch := convert.EpochScale(middle)
	switch {
	case s.time.Type == types.Unknown && !slices.ContainsFunc(t.counts, func(count float64) bool { return !spellsDate(count) }):
		column.Unusable = diag.Errorf(diag.Pos{}, "the times in %s, such as %.0f, could be dates or counts", diag.Excerpt(t.name), middle).
			WithHint("set a time_format such as 'yyyyMMdd' or 'yyyyMMddHHmmss', or write ORDER BY %s INT", diag.Excerpt(t.name))
	case isEpoch && scale >= 0 && (!t.hasFraction || s.time.Type == types.Int):
		if scale < 6 {
			column.Tick = int64(math.Pow10(scale))
		}
	case isEpoch && s.time.Type == types.Unknown:
		column.Type, column.Respelled = types.Timestamp, true
	case middle >= 1e11 || t.hasFraction && s.time.Type == types.Unknown:
		column.Unusable = diag.Errorf(diag.Pos{}, "the size of the times in %s, such as %s, does not show their unit", diag.Excerpt(t.name), convert.AppendDouble(nil, middle)).
			WithHint("set time_format to 'epoch_s', 'epoch_ms', 'epoch_us', 'epoch_ns' or a pattern such as 'yyyyMMddHHmmss'; save a spreadsheet's dates as text")
	}
	return column
}

// spellsDate reports whether a number's digits are those of a recent date, perhaps with its hour, minute and second.
func spellsDate(count float64) bool {
	const layout = "20060102150405"
	digits := strconv.FormatFloat(count, 'f', -1, 64)
	if len(digits) < len("20060102") || len(digits) > len(layout) {
		return false
	}
	date, err := time.Parse(layout[:len(digits)], digits)
	return err == nil && date.Year() >= 1900 && date.Year() <= 2100
}
