package decode

import (
	"strings"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// ValueReader tells what a text could be by any convention, for those who look at a file before it is decoded.
type ValueReader struct{ times *convert.TimeParser }

func NewValueReader(config *Config) ValueReader {
	times, _ := convert.NewTimeParser(config.TimeFormat, config.TimeZone) // Config has a valid format.
	return ValueReader{times}
}

// Reads reports whether a text could be a value of a type.
func (v ValueReader) Reads(t types.Type, text string) bool {
	if _, isNumber := numberClue(text); isNumber && t.IsNumber() {
		return true
	}
	if t.Kind == types.KindTimestamp || t == types.Date && v.isTime(text) {
		return v.isTime(text)
	}
	_, err := convert.Parse(t, text)
	return err == nil
}

func (v ValueReader) isTime(text string) bool {
	const leapYear = 2000
	v.times.Order = dateClue(text).shows.dateOrder()
	if v.times.LacksYear() {
		year := v.times.FirstYear([]string{text}, convert.Midnight(leapYear+1, 1, 0))
		_, err := v.times.ParseNext(text, new(convert.Series), year)
		return err == nil
	}
	_, err := v.times.Parse(text)
	return err == nil
}

// KindOf returns KindDouble for any number, KindBool, KindTimestamp, or else KindText.
func (v ValueReader) KindOf(text string) types.Kind {
	switch _, isNumber := numberClue(text); {
	case isNumber:
		return types.KindDouble
	case isTruth(text):
		return types.KindBool
	case strings.ContainsAny(text, "0123456789") && v.isTime(text):
		return types.KindTimestamp
	}
	return types.KindText
}

// IsValue reports whether a field looks like data rather than like a column's name.
func (v ValueReader) IsValue(text string) bool { return v.KindOf(text) != types.KindText }

func isTruth(text string) bool { return isAnyOf(text, "true", "false") }

// IsMissing reports whether a text is one of the usual marks for a gap among values.
func IsMissing(text string) bool {
	return isAnyOf(text, "na", "n/a", "#n/a", "#nv", "none", "null", `\n`, "-")
}

// isSpreadsheetError reports whether a text is what a spreadsheet shows for a formula that has failed.
func isSpreadsheetError(text string) bool {
	return isAnyOf(text, "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!")
}

func isAnyOf(text string, words ...string) bool {
	for _, word := range words {
		if len(text) == len(word) && strings.EqualFold(text, word) {
			return true
		}
	}
	return false
}

// IsNull reports whether a text without spaces around it stands for NULL in a column that is not TEXT.
func (c *Config) IsNull(text string) bool {
	return text == "" || c.SpellsNull(text) || c.Inferred && IsMissing(text) || c.Null == "" && (text == `\N` || strings.EqualFold(text, "null"))
}
