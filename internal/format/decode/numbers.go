package decode

import (
	"encoding/binary"
	"strings"

	"github.com/streamsql/streamsql/internal/convert"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// readInts reads cells up to the first that is not an optional sign and digits, and returns their
// number. With the bytes before a cell in reach, up to eight digits take no branch on their length.
func readInts(values []int64, cells []span, text []byte) int {
	values = values[:len(cells)]
	for i, cell := range cells {
		if size := cell.end - cell.start; uint32(size-1) < 8 && cell.end >= 8 {
			// The cell is at the top of the word, and the bytes before it become leading zeros.
			word := binary.LittleEndian.Uint64(text[cell.end-8:cell.end]) ^ '0'*lowBits
			word &= ^uint64(0) << ((64 - 8*size) & 63)
			if (word|(word+0x76*lowBits))&highBits == 0 {
				word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
				word = (word*100 + word>>16) & 0x0000ffff0000ffff
				values[i] = int64(uint32(word*10000 + word>>32))
				continue
			}
		}
		if cell.isNull() {
			return i
		}
		var ok bool
		if values[i], ok = convert.ParseInt(types.View(text[cell.start:cell.end])); !ok {
			return i
		}
	}
	return len(cells)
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
	return plain, !strings.Contains(fraction, separator)
}

// tidyNumber rewrites what spreadsheets and data frames add to a number without making it ambiguous:
// a typographic minus, spaces or apostrophes between thousands, and a fraction of zeros on an INT.
func tidyNumber(t types.Type, text string) string {
	text = strings.Replace(strings.TrimSpace(text), "\u2212", "-", 1)
	whole, fraction := text, ""
	if mark := strings.IndexAny(text, ".,"); mark >= 0 {
		whole, fraction = text[:mark], text[mark:]
	}
	// Three zeros could be thousands.
	if t.Kind == types.KindInt && fraction != "" && len(fraction) != len(".000") && strings.Trim(fraction[1:], "0") == "" {
		fraction = ""
	}
	grouped := strings.Map(func(r rune) rune {
		if strings.ContainsRune(" \u00a0\u202f'\u2019", r) {
			return ','
		}
		return r
	}, whole)
	if plain, ok := appendPlainNumber(nil, grouped, '.'); ok {
		return string(plain) + fraction
	}
	return text
}
