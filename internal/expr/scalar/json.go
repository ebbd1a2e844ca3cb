package scalar

import (
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

const maxJSONNesting = 200

func jsonForms() []form {
	return []form{
		{names: "json_value", takes: takes(aText, aText), gives: types.Text, prepare: withCompiled(1, noOption, compileJSONPath, (*jsonPath).value)},
	}
}

type jsonPath struct {
	steps    []jsonStep
	document []byte // a copy for json.Valid
	out      builder
}

// jsonStep picks the member of an object with a key, or the element of an array at an index.
type jsonStep struct {
	key     string
	index   int
	isIndex bool
}

// compileJSONPath reads $ and then any of .key, ."key", ["key"], ['key'] and [index].
func compileJSONPath(text, _ string) (jsonPath, error) {
	var path jsonPath
	rest, ok := strings.CutPrefix(strings.TrimSpace(text), "$")
	for ok && rest != "" {
		var step jsonStep
		step, rest, ok = cutJSONStep(rest)
		path.steps = append(path.steps, step)
	}
	if !ok || len(path.steps) > maxJSONNesting {
		return jsonPath{}, errorf("cannot read the JSON path %s", diag.Quote(text)).
			WithHint(`write a path such as '$.items[0].name' or '$."first name"'`)
	}
	return path, nil
}

func cutJSONStep(s string) (step jsonStep, rest string, ok bool) {
	switch {
	case strings.HasPrefix(s, `."`):
		step.key, rest, ok = strings.Cut(s[2:], `"`)
	case strings.HasPrefix(s, `["`), strings.HasPrefix(s, `['`):
		step.key, rest, ok = strings.Cut(s[2:], s[1:2]+"]")
	case s[0] == '[':
		var digits string
		digits, rest, ok = strings.Cut(s[1:], "]")
		index, err := strconv.Atoi(digits)
		return jsonStep{index: index, isIndex: true}, rest, ok && err == nil && index >= 0
	case s[0] == '.':
		end := 1 + strings.IndexAny(s[1:]+".", ".[")
		step.key, rest = s[1:end], s[end:]
		ok = step.key != "" && !strings.ContainsAny(step.key, `*?()]"' `)
	}
	return step, rest, ok
}

// value gives the string, number or boolean at the path, and NULL for anything else.
func (p *jsonPath) value(args []types.Value) (types.Value, error) {
	s := skipJSONSpace(args[0].S)
	if _, nesting := skipJSONValue(s); nesting > maxJSONNesting {
		return fail(errorf("the JSON is nested more than %d deep", maxJSONNesting))
	}
	if p.document = append(p.document[:0], s...); !json.Valid(p.document) {
		return fail(errorf("json_value cannot read %s as JSON", diag.Quote(args[0].S)))
	}
	for i := 0; i < len(p.steps) && s != ""; i++ {
		s = p.follow(&p.steps[i], s)
	}
	if s == "" || s[0] == '{' || s[0] == '[' || s[0] == 'n' {
		return types.Null(), nil
	}
	end, _ := skipJSONValue(s)
	switch {
	case s[0] != '"':
		return textResult(s[:end])
	case strings.Contains(s[:end], `\`):
		return p.out.keep(appendUnescaped(p.out.buf, s[1:end-1])), nil
	}
	return textResult(s[1 : end-1])
}

// follow returns the text from the start of what a step picks in the valid JSON value at the start
// of s, or "". Of members with one key it picks the last.
func (p *jsonPath) follow(step *jsonStep, s string) (picked string) {
	if step.isIndex && s[0] != '[' || !step.isIndex && s[0] != '{' {
		return ""
	}
	for index := 0; s[0] != ']' && s[0] != '}'; index++ {
		if s = skipJSONSpace(s[1:]); s[0] == ']' || s[0] == '}' {
			break
		}
		if !step.isIndex {
			end := skipJSONString(s)
			key := s[1 : end-1]
			s = skipJSONSpace(skipJSONSpace(s[end:])[1:])
			if p.isKey(key, step.key) {
				picked = s
			}
		} else if index == step.index {
			return s
		}
		end, _ := skipJSONValue(s)
		s = skipJSONSpace(s[end:])
	}
	return picked
}

func (p *jsonPath) isKey(escaped, key string) bool {
	if !strings.Contains(escaped, `\`) {
		return escaped == key
	}
	p.document = appendUnescaped(p.document[:0], escaped)
	return string(p.document) == key
}

func skipJSONSpace(s string) string {
	for s != "" && isJSONSpace(s[0]) {
		s = s[1:]
	}
	return s
}

func isJSONSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// skipJSONValue returns the length of the value at the start of s, and how deep it nests. It ends
// on text that is not JSON too.
func skipJSONValue(s string) (end, nesting int) {
	for depth := 0; end < len(s); end++ {
		switch c := s[end]; {
		case c == '"':
			end += skipJSONString(s[end:]) - 1
		case c == '{' || c == '[':
			depth++
			nesting = max(nesting, depth)
		case depth == 0 && (c == ',' || c == '}' || c == ']' || isJSONSpace(c)):
			return end, nesting
		case c == '}' || c == ']':
			depth--
		}
	}
	return end, nesting
}

// skipJSONString returns the length, with its quotes, of the string at the start of s.
func skipJSONString(s string) int {
	for at := 1; at < len(s); at++ {
		switch s[at] {
		case '\\':
			at++
		case '"':
			return at + 1
		}
	}
	return len(s)
}

// appendUnescaped appends what the inside of a valid JSON string stands for.
func appendUnescaped(buf []byte, s string) []byte {
	for {
		plain, rest, found := strings.Cut(s, `\`)
		if buf = append(buf, plain...); !found {
			return buf
		}
		if rest[0] != 'u' {
			buf, s = append(buf, "\"\\/\b\f\n\r\t"[strings.IndexByte(`"\/bfnrt`, rest[0])]), rest[1:]
			continue
		}
		r := hexRune(rest[1:5])
		if s = rest[5:]; strings.HasPrefix(s, `\u`) {
			if pair := utf16.DecodeRune(r, hexRune(s[2:6])); pair != utf8.RuneError {
				r, s = pair, s[6:]
			}
		}
		buf = utf8.AppendRune(buf, r)
	}
}

func hexRune(digits string) rune {
	code, _ := strconv.ParseUint(digits, 16, 16) // The JSON is valid.
	return rune(code)
}
