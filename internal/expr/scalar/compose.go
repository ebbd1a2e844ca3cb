package scalar

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

// composeForms are the functions that make a text out of parts or characters.
func composeForms() []form {
	one, padded := takes(aText), takes(anyAsText, anInt, aText)
	return []form{
		{names: "lpad", takes: padded, optional: 1, gives: types.Text, inflates: true, build: padding(true)},
		{names: "rpad", takes: padded, optional: 1, gives: types.Text, inflates: true, build: padding(false)},
		{names: "concat_ws", takes: takes(aText, anyAsText), repeats: true, gives: types.Text, lax: true, build: concatWithSeparator},
		{names: "format", takes: takes(aText, anyAsText), optional: 1, repeats: true, gives: types.Text, lax: true, inflates: true, prepare: prepareFormat},
		{names: "repeat", takes: takes(aText, anInt), gives: types.Text, inflates: true, build: func(out *builder, args []types.Value) (types.Value, error) {
			out.repeat(args[0].S, args[1].N)
			return out.result()
		}},
		{names: "overlay", takes: takes(aText, aText, anInt, anInt), optional: 1, gives: types.Text, build: overlay},
		{names: "reverse", takes: one, gives: types.Text, safe: true, build: reverse},
		{names: "initcap", takes: one, gives: types.Text, safe: true, build: capitalize},
		{names: "translate", takes: takes(aText, aText, aText), gives: types.Text, prepare: withCompiled(1, 2, compileTranslation, (*translation).apply)},
		{names: "chr", takes: takes(anInt), gives: types.Text, run: character},
		{names: "ascii", takes: one, gives: types.Int, safe: true, run: func(args []types.Value) (types.Value, error) {
			first, size := utf8.DecodeRuneInString(args[0].S)
			return intResult(int(first) * min(size, 1))
		}},
	}
}

// repeat adds count copies of s, or none if count is negative.
func (b *builder) repeat(s string, count int64) {
	if s != "" && count > int64(maxText/len(s)) {
		b.tooLong = true
	}
	if count > 0 && !b.tooLong {
		b.add(strings.Repeat(s, int(count)))
	}
}

func padding(before bool) buildFunc {
	return func(out *builder, args []types.Value) (types.Value, error) {
		s, width, fill := args[0].S, max(args[1].N, 0), " "
		if len(args) == 3 {
			fill = args[2].S
		}
		lacking, each := width-int64(countCharacters(s)), int64(countCharacters(fill))
		if lacking <= 0 || each == 0 {
			return textResult(s[:skipCharacters(s, width)])
		}
		if !before {
			out.add(s)
		}
		out.repeat(fill, lacking/each)
		out.add(fill[:skipCharacters(fill, lacking%each)])
		if before {
			out.add(s)
		}
		return out.result()
	}
}

func concatWithSeparator(out *builder, args []types.Value) (types.Value, error) {
	if args[0].Null {
		return args[0], nil
	}
	separator := ""
	for _, arg := range args[1:] {
		if !arg.Null {
			out.add(separator)
			out.add(arg.S)
			separator = args[0].S
		}
	}
	return out.result()
}

func overlay(out *builder, args []types.Value) (types.Value, error) {
	s, start, count := args[0].S, args[2].N, int64(countCharacters(args[1].S))
	if len(args) == 4 {
		count = args[3].N
	}
	end, ok := AddInt(start-1, count)
	if start < 1 {
		return fail(errorf("overlay cannot start at %d", start).WithHint("positions count from 1"))
	} else if !ok {
		end = math.MaxInt64
	}
	out.add(s[:skipCharacters(s, start-1)])
	out.add(args[1].S)
	out.add(s[skipCharacters(s, end):])
	return out.result()
}

func reverse(out *builder, args []types.Value) (types.Value, error) {
	reversed := out.buf
	for s := args[0].S; s != ""; {
		_, size := utf8.DecodeLastRuneInString(s)
		reversed, s = append(reversed, s[len(s)-size:]...), s[:len(s)-size]
	}
	return out.keep(reversed), nil
}

func capitalize(out *builder, args []types.Value) (types.Value, error) {
	changed, to := out.buf, unicode.UpperCase
	for _, r := range args[0].S {
		if changed, to = utf8.AppendRune(changed, unicode.To(to, r)), unicode.UpperCase; unicode.IsLetter(r) || unicode.IsDigit(r) {
			to = unicode.LowerCase
		}
	}
	return out.keep(changed), nil
}

func character(args []types.Value) (types.Value, error) {
	if code := args[0].N; code <= 0 || code > unicode.MaxRune || !utf8.ValidRune(rune(code)) {
		return fail(errorf("no character has the code %d", code))
	}
	return textResult(string(rune(args[0].N)))
}

type translation struct {
	to  map[rune]string
	out builder
}

func compileTranslation(from, to string) (translation, error) {
	t := translation{to: map[rune]string{}}
	for _, r := range from {
		size := skipCharacters(to, 1)
		if _, taken := t.to[r]; !taken {
			t.to[r] = to[:size]
		}
		to = to[size:]
	}
	return t, nil
}

func (t *translation) apply(args []types.Value) (types.Value, error) {
	for s := args[0].S; s != ""; {
		r, size := utf8.DecodeRuneInString(s)
		text, changes := t.to[r]
		if !changes {
			text = s[:size]
		}
		t.out.add(text)
		s = s[size:]
	}
	return t.out.result()
}

// slot is some text of a format, and then the place of an argument unless its style is 0.
type slot struct {
	before     string
	style      byte
	arg, width int // a negative width pads on the right
}

var (
	specifier = regexp.MustCompile(`^%(?:([1-9]\d{0,8})\$)?(-?\d{1,9})?([sIL])`)
	plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
)

func compileFormat(text string, given int) (slots []slot, _ error) {
	for arg := 0; ; {
		at := strings.IndexByte(text, '%')
		if at < 0 {
			return append(slots, slot{before: text}), nil
		}
		if strings.HasPrefix(text[at:], "%%") {
			slots, text = append(slots, slot{before: text[:at+1]}), text[at+2:]
			continue
		}
		parts := specifier.FindStringSubmatch(text[at:])
		if parts == nil {
			return nil, errorf("format has no specifier %s", diag.Quote(text[at:at+skipCharacters(text[at:], 2)])).
				WithHint("write %%s for any value and %%%% for a percent sign; shape a number first with round or to_char")
		}
		if arg++; parts[1] != "" {
			arg, _ = strconv.Atoi(parts[1])
		}
		if arg > given {
			return nil, errorf("the format asks for value %d, but is given %d", arg, given)
		}
		width, _ := strconv.Atoi(parts[2])
		slots, text = append(slots, slot{text[:at], parts[3][0], arg, width}), text[at+len(parts[0]):]
	}
}

type formatter struct {
	slots []slot
	out   builder
}

func prepareFormat(c *call) error {
	if text, known := c.constant(0); known && len(c.args) > 1 && strings.Contains(text.S, "{}") && !strings.Contains(text.S, "%") {
		return errorf("this format uses none of its values").WithHint("write %%s in place of {}")
	}
	return withCompiled(0, noOption, func(text, _ string) (formatter, error) {
		slots, err := compileFormat(text, len(c.args)-1)
		return formatter{slots: slots}, err
	}, (*formatter).apply)(c)
}

func (f *formatter) apply(args []types.Value) (types.Value, error) {
	if args[0].Null {
		return args[0], nil
	}
	if slices.ContainsFunc(f.slots, func(s slot) bool { return s.style == 'I' && args[s.arg].Null }) {
		return fail(errorf("format cannot write NULL as a name, with %%I"))
	}
	for _, s := range f.slots {
		if f.out.add(s.before); s.style == 0 || f.out.tooLong {
			continue
		}
		text := args[s.arg].S
		switch {
		case s.style == 'L' && args[s.arg].Null:
			text = "NULL"
		case s.style == 'L':
			text = "'" + strings.ReplaceAll(text, "'", "''") + "'"
		case s.style == 'I' && !plainName.MatchString(text):
			text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		}
		length := countCharacters(text)
		f.out.repeat(" ", int64(s.width-length))
		f.out.add(text)
		f.out.repeat(" ", int64(-s.width-length))
	}
	return f.out.result()
}
