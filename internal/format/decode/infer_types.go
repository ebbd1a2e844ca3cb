package decode

import (
	"math"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/types"
)

// typeChooser finds a column's type by reading its values as a Decoder would.
//
// It never chooses DECIMAL, which would round a later value that has more places than those it saw.
type typeChooser struct {
	values converter // has a field for each type that may be chosen
}

// The fields of a typeChooser, in the order in which they are tried.
const (
	asInt = iota
	asDouble
	asBool
	asTimestamp
)

func newTypeChooser(config Config, delimiter byte) *typeChooser {
	config.Fields = nil
	for _, t := range []types.Type{asInt: types.Int, asDouble: types.Double, asBool: types.Bool, asTimestamp: types.Timestamp} {
		config.Fields = append(config.Fields, Field{Column: types.Column{Type: t}})
	}
	c := &typeChooser{newConverter(&config)}
	c.values.commaMayBeDecimal = delimiter != 0 && delimiter != ','
	return c
}

func (c *typeChooser) choose(column guess, texts []string, time types.Column) types.Type {
	candidates := []int{asInt, asDouble, asBool, asTimestamp}
	switch isTime := strings.EqualFold(column.name, time.Name); {
	case isTime && time.Type != types.Unknown:
		return time.Type
	case isTime:
		candidates = []int{asTimestamp, asInt, asDouble}
	case column.isString:
		candidates = []int{asTimestamp}
	}
	// Any number reads as a count from 1970, so that format is taken to be meant for the time alone.
	isEpoch := strings.HasPrefix(strings.ToLower(c.values.config.TimeFormat), "epoch_")
	for _, as := range candidates {
		if (as != asTimestamp || !isEpoch || strings.EqualFold(column.name, time.Name)) && c.holds(as, texts) {
			return c.values.config.Fields[as].Type
		}
	}
	return types.Text
}

// isValue reports whether a field looks like data rather than like a column's name.
func (c *typeChooser) isValue(text string) bool {
	text = strings.TrimSpace(text)
	if _, why := c.values.parse(asDouble, text); why.cause == "" && strings.ContainsFunc(text, isDigit) {
		return true
	}
	return c.holds(asBool, []string{text}) || c.holds(asTimestamp, []string{text})
}

// holds reports whether a type loses nothing of any text, and some text speaks for it.
func (c *typeChooser) holds(as int, texts []string) (supported bool) {
	for _, text := range texts {
		value, why := c.values.parse(as, text)
		switch {
		case why.cause != "":
			return false
		case value.Null, as == asDouble && !strings.ContainsFunc(text, isDigit): // NaN and Inf could be words.
			continue
		case as == asInt && (isCode(text) || digitsOf(text) != digitsOf(strconv.FormatInt(value.N, 10))),
			as == asDouble && (isCode(text) || !keepsDigits(value.Float(), text)),
			as == asBool && !strings.EqualFold(text, strconv.FormatBool(value.IsTrue())):
			return false
		}
		supported = true
	}
	return supported
}

// isCode reports whether a number is written as postal codes and telephone numbers are.
func isCode(text string) bool {
	text = strings.TrimPrefix(text, "-")
	return len(text) > 1 && text[0] == '0' && isDigit(rune(text[1])) || strings.HasPrefix(text, "+") && digitsOf(text) == text[1:] || strings.Contains(text, " ")
}

// A DOUBLE keeps any number of so many digits, and none of more than so many.
const alwaysKept, mostKept = 15, 17

// keepsDigits reports whether f, which was read from text, has all of its digits.
func keepsDigits(f float64, text string) bool {
	if !strings.ContainsAny(text, ".,eE") {
		return len(digitsOf(text)) <= alwaysKept
	}
	significant := func(number string) string {
		mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
		return strings.Trim(digitsOf(mantissa), "0")
	}
	written := significant(text)
	spelled := func(places int) string { return significant(strconv.FormatFloat(math.Abs(f), 'e', places, 64)) }
	return written == spelled(-1) || len(written) <= mostKept && written == spelled(len(written)-1)
}

func digitsOf(text string) string {
	return strings.Map(func(r rune) rune {
		if isDigit(r) {
			return r
		}
		return -1
	}, text)
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }
