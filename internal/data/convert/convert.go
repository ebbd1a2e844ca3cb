// Package convert turns values into text and back.
//
// These are the inner loops of reading and writing files, so the common forms cost no allocation.
// Errors are *diag.Error without a position, and keep no reference to the text that they quote.
package convert

import (
	"strconv"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

// Parse reads s as a value of type t. Spaces around anything but TEXT are ignored. A DECIMAL is
// rounded to its scale and must fit its precision. A TIMESTAMP has one of the forms that a
// TimeParser reads without a format, and is in UTC unless it has an offset.
func Parse(t types.Type, s string) (types.Value, error) {
	if t.Kind == types.KindText {
		return types.Value{S: s}, nil
	}
	s = trimSpace(s)
	var n int64
	var err error
	switch t.Kind {
	case types.KindInt, types.KindRef:
		n, err = parseInt(s)
	case types.KindDecimal:
		return parseDecimal(t, s)
	case types.KindDouble:
		return parseDouble(s)
	case types.KindBool:
		return parseBool(s)
	case types.KindTimestamp, types.KindDate:
		parser := TimeParser{Dates: t == types.Date}
		n, err = parser.Parse(s)
	case types.KindInterval, types.KindMonths:
		return parseInterval(t, s)
	case types.KindArray, types.KindRow, types.KindMap, types.KindJSON:
		return parseNested(t, s)
	default:
		err = unreadable(s, t)
	}
	return types.Value{N: n}, err
}

// Append appends the text of v, a value of type t that is not NULL. Parse reads it back.
func Append(buf []byte, t types.Type, v types.Value) []byte {
	switch t.Kind {
	case types.KindText:
		return append(buf, v.S...)
	case types.KindDecimal:
		return AppendDecimal(buf, v, t.Scale)
	case types.KindDouble:
		return AppendDouble(buf, v.Float())
	case types.KindBool:
		return strconv.AppendBool(buf, v.IsTrue())
	case types.KindTimestamp:
		return AppendTimestamp(buf, v.N)
	case types.KindInterval:
		return AppendInterval(buf, v.N)
	case types.KindDate:
		return appendSecond(buf, v.N)[:len(buf)+len(time.DateOnly)]
	case types.KindMonths:
		return appendMonths(buf, v.N)
	case types.KindArray, types.KindRow, types.KindMap, types.KindJSON:
		return appendJSON(buf, t, v)
	}
	return AppendInt(buf, v.N)
}

func parseBool(s string) (types.Value, error) {
	switch {
	case isAnyOf(s, "true", "t", "1", "yes", "y", "on"):
		return types.FromBool(true), nil
	case isAnyOf(s, "false", "f", "0", "no", "n", "off"):
		return types.FromBool(false), nil
	}
	return types.Value{}, unreadable(s, types.Bool).WithHint("write true or false, yes or no, or 1 or 0")
}

// isAnyOf reports whether s is one of the ASCII words, in any case.
func isAnyOf(s string, words ...string) bool {
	for _, word := range words {
		if len(s) == len(word) && strings.EqualFold(s, word) {
			return true
		}
	}
	return false
}

func trimSpace(s string) string {
	if s != "" && isGraphicASCII(s[0]) && isGraphicASCII(s[len(s)-1]) {
		return s
	}
	return strings.TrimSpace(s)
}

func isGraphicASCII(c byte) bool { return '!' <= c && c <= '~' }

func isDigit(c byte) bool { return c-'0' <= 9 }

func isLetter(c byte) bool { return c|0x20-'a' < 26 }

func unreadable(s string, t types.Type) *diag.Error {
	return diag.Errorf(diag.Pos{}, "cannot read %s as %s", diag.Quote(s), t)
}

func outOfRange(s string, t types.Type) *diag.Error {
	return diag.Errorf(diag.Pos{}, "%s is out of range for %s", diag.Quote(s), t)
}
