package decode

import (
	"encoding/binary"
	"strings"

	"github.com/streamsql/streamsql/internal/convert"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// shortInt reads a cell that is an optional sign and digits. With the bytes around the cell in
// reach, up to eight digits take no branch that depends on their number.
func shortInt(text []byte, cell span) (int64, bool) {
	size := cell.end - cell.start
	if uint32(size-1) < 8 && cell.end >= 8 {
		// The cell is at the top of the word, and the bytes before it become leading zeros.
		word := (binary.LittleEndian.Uint64(text[cell.end-8:]) ^ '0'*lowBits) & (^uint64(0) << ((64 - 8*size) & 63))
		if (word|(word+0x76*lowBits))&highBits == 0 {
			word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
			word = (word*100 + word>>16) & 0x0000ffff0000ffff
			return int64(uint32(word*10000 + word>>32)), true
		}
	}
	if size == 0 {
		return 0, false
	}
	return convert.ParseInt(types.View(text[cell.start:cell.end]))
}

// parseNumber reads a number that may have a decimal comma, or its thousands set apart.
func (c *converter) parseNumber(t types.Type, text string) (types.Value, error) {
	marks := c.decimalMarks(t, text)
	if marks == "" {
		value, err := convert.Parse(t, text)
		if err != nil && strings.Contains(text, ",") && strings.Trim(text, "+-0123456789, ") == "" {
			err = diag.At(diag.Pos{}, err).
				WithHint("set decimal_separator = ',' if the comma starts a fraction, or '.' if it sets thousands apart")
		}
		return value, err
	}
	text = strings.TrimSpace(text)
	for _, mark := range []byte(marks) {
		var ok bool
		if c.digits, ok = appendPlainNumber(c.digits[:0], text, mark); !ok {
			continue
		}
		value, err := convert.Parse(t, types.View(c.digits))
		if err != nil {
			// The message must show the value as the file has it.
			known := diag.At(diag.Pos{}, err)
			known.Cause = strings.Replace(known.Cause, diag.Quote(string(c.digits)), diag.Quote(text), 1)
			return value, known
		}
		return value, nil
	}
	err := diag.Errorf(diag.Pos{}, "cannot read %s as %s", diag.Quote(text), t)
	if c.config.DecimalSeparator != 0 {
		err.Hint = "the option decimal_separator is " + diag.Quote(marks)
	}
	return types.Value{}, err
}

// decimalMarks returns the characters that may start the fraction of text, the most likely first,
// or "" if text is to be read as it stands.
func (c *converter) decimalMarks(t types.Type, text string) string {
	commas := strings.Count(text, ",")
	switch {
	case c.config.DecimalSeparator == ',':
		return ","
	case commas == 0:
		return ""
	case c.config.DecimalSeparator == '.':
		return "."
	case commas > 1 || strings.Contains(text, "."):
		return ".," // At most one of them fits 1,234,567 or 1.234,5.
	case c.commaMayBeDecimal && t.Kind != types.KindInt:
		return ","
	}
	return ""
}

// appendPlainNumber appends text with a point in place of the decimal mark, and without the other
// of point and comma. It reports false unless that other one sets groups of three digits apart.
func appendPlainNumber(plain []byte, text string, mark byte) ([]byte, bool) {
	point, separator := ".", ","
	if mark == ',' {
		point, separator = separator, point
	}
	whole, fraction, hasFraction := strings.Cut(text, point)
	group, whole, more := strings.Cut(whole, separator)
	if digits := strings.TrimLeft(group, "+-"); more && (digits == "" || len(digits) > 3 || digits[0] == '0') {
		return plain, false
	}
	for plain = append(plain, group...); more; plain = append(plain, group...) {
		if group, whole, more = strings.Cut(whole, separator); len(group) != 3 || strings.Trim(group, "0123456789") != "" {
			return plain, false
		}
	}
	if hasFraction {
		plain = append(append(plain, '.'), fraction...)
	}
	return plain, true
}
