package scalar

import (
	"math"
	"strings"
	"unicode"

	"github.com/streamsql/streamsql/internal/data/types"
)

func textForms() []form {
	one, two := takes(aText), takes(aText, aText)
	return []form{
		{names: "||", takes: takes(anyAsText, anyAsText), gives: types.Text, build: concat},
		{names: "concat", takes: takes(anyAsText), repeats: true, gives: types.Text, lax: true, build: concat},
		{names: "length char_length character_length", takes: one, gives: types.Int, safe: true, run: length},
		{names: "octet_length", takes: one, gives: types.Int, safe: true, run: func(args []types.Value) (types.Value, error) { return intResult(len(args[0].S)) }},
		{names: "lower", takes: one, gives: types.Text, safe: true, build: changingCase(unicode.LowerCase)},
		{names: "upper", takes: one, gives: types.Text, safe: true, build: changingCase(unicode.UpperCase)},
		{names: "trim btrim", takes: two, optional: 1, gives: types.Text, safe: true, run: trimming(strings.Trim)},
		{names: "ltrim", takes: two, optional: 1, gives: types.Text, safe: true, run: trimming(strings.TrimLeft)},
		{names: "rtrim", takes: two, optional: 1, gives: types.Text, safe: true, run: trimming(strings.TrimRight)},
		{
			names: "substr substring", takes: takes(aText, anInt, anInt), optional: 1, gives: types.Text,
			run: substring, prepare: safeIf(2, func(count int64) bool { return count >= 0 }),
		},
		{names: "left", takes: takes(aText, anInt), gives: types.Text, safe: true, run: left},
		{names: "right", takes: takes(aText, anInt), gives: types.Text, safe: true, run: right},
		{names: "position", takes: two, gives: types.Int, safe: true, run: finding(0)},
		{names: "strpos instr", takes: two, gives: types.Int, safe: true, run: finding(1)},
		{names: "contains", takes: two, gives: types.Bool, safe: true, run: testingText(strings.Contains)},
		{names: "starts_with", takes: two, gives: types.Bool, safe: true, run: testingText(strings.HasPrefix)},
		{names: "ends_with", takes: two, gives: types.Bool, safe: true, run: testingText(strings.HasSuffix)},
		{names: "replace", takes: takes(aText, aText, aText), gives: types.Text, build: replace},
		{names: "split_part", takes: takes(aText, aText, anInt), gives: types.Text, run: splitPart, prepare: safeIf(2, isNotZero)},
		{names: "split_index", takes: takes(aText, aText, anInt), gives: types.Text, safe: true, run: splitIndex},
	}
}

// concat joins its arguments. The S of a NULL is empty, so it adds nothing.
func concat(out *builder, args []types.Value) (types.Value, error) {
	for i := range args {
		out.add(args[i].S)
	}
	return out.result()
}

func length(args []types.Value) (types.Value, error) { return intResult(countCharacters(args[0].S)) }

func changingCase(to int) buildFunc {
	return func(out *builder, args []types.Value) (types.Value, error) {
		if hasCase(args[0].S, to) {
			return args[0], nil
		}
		return out.keep(appendInCase(out.buf, args[0].S, to)), nil
	}
}

func trimming(trim func(s, characters string) string) Func {
	return func(args []types.Value) (types.Value, error) {
		if len(args) == 1 {
			return textResult(trim(args[0].S, " "))
		}
		return textResult(trim(args[0].S, args[1].S))
	}
}

// substring gives the characters at the positions from start, which may lie before the first.
func substring(args []types.Value) (types.Value, error) {
	s, start := args[0].S, args[1].N
	first := max(start, 1)
	s = s[skipCharacters(s, first-1):]
	if len(args) == 2 {
		return textResult(s)
	}
	if args[2].N < 0 {
		return fail(errorf("a substring cannot have the negative length %d", args[2].N).
			WithHint("write greatest(length, 0) to get empty text instead"))
	}
	end, ok := AddInt(start, args[2].N)
	if !ok {
		end = math.MaxInt64
	}
	return textResult(s[:skipCharacters(s, max(end, first)-first)])
}

func left(args []types.Value) (types.Value, error) {
	s, count := args[0].S, args[1].N
	if count < 0 {
		count += int64(countCharacters(s))
	}
	return textResult(s[:skipCharacters(s, count)])
}

func right(args []types.Value) (types.Value, error) {
	s, count := args[0].S, args[1].N
	if count < 0 {
		return textResult(s[skipCharacters(s, -max(count, -math.MaxInt64)):])
	}
	return textResult(s[skipCharacters(s, int64(countCharacters(s))-count):])
}

// finding returns a Func that looks for the argument at one index in the other.
func finding(needle int) Func {
	return func(args []types.Value) (types.Value, error) {
		before, _, found := strings.Cut(args[1-needle].S, args[needle].S)
		if !found {
			return intResult(0)
		}
		return intResult(countCharacters(before) + 1)
	}
}

func testingText(test func(s, part string) bool) Func {
	return func(args []types.Value) (types.Value, error) { return types.FromBool(test(args[0].S, args[1].S)), nil }
}

func replace(out *builder, args []types.Value) (types.Value, error) {
	s, old, replacement := args[0].S, args[1].S, args[2].S
	at := strings.Index(s, old)
	if at < 0 || old == "" {
		return args[0], nil
	}
	for ; at >= 0; at = strings.Index(s, old) {
		out.add(s[:at])
		out.add(replacement)
		s = s[at+len(old):]
	}
	out.add(s)
	return out.result()
}

func splitPart(args []types.Value) (types.Value, error) {
	s, delimiter, number := args[0].S, args[1].S, args[2].N
	index := number - 1
	switch {
	case number == 0:
		return fail(errorf("split_part has no part 0").WithHint("it counts from 1, or from -1 at the end; split_index counts from 0"))
	case number < 0 && delimiter == "":
		index = number + 1
	case number < 0:
		index = number + 1 + int64(strings.Count(s, delimiter))
	}
	part, _ := partAt(s, delimiter, index)
	return textResult(part)
}

func splitIndex(args []types.Value) (types.Value, error) {
	part, found := partAt(args[0].S, args[1].S, args[2].N)
	return types.Value{S: part, Null: !found}, nil
}

// partAt returns the part of s that follows index delimiters. An empty delimiter splits nothing.
func partAt(s, delimiter string, index int64) (string, bool) {
	switch {
	case index < 0 || delimiter == "" && index > 0:
		return "", false
	case delimiter == "":
		return s, true
	case len(delimiter) == 1:
		return partBetweenBytes(s, delimiter[0], index)
	}
	for ; index > 0; index-- {
		var found bool
		if _, s, found = strings.Cut(s, delimiter); !found {
			return "", false
		}
	}
	s, _, _ = strings.Cut(s, delimiter)
	return s, true
}
