package scalar

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

const maxJSONNesting = 200

var errJSONTooDeep = errors.New("too deep")

func jsonForms() []form {
	return []form{
		{names: "json_value", takes: takes(aDocument, aText), gives: types.Text, prepare: withCompiled(1, noOption, compileJSONPath, (*jsonPath).value)},
	}
}

type jsonPath struct {
	steps    []jsonStep
	document strings.Reader
	decoder  jsontext.Decoder
	picked   []byte // the scalar at the path as it is written, or empty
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
	p.document.Reset(args[0].S)
	p.decoder.Reset(&p.document, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	err := p.read(p.steps, true)
	if errors.Is(err, errJSONTooDeep) {
		return fail(errorf("the JSON is nested more than %d deep", maxJSONNesting))
	}
	if _, end := p.decoder.ReadToken(); err != nil || !errors.Is(end, io.EOF) {
		return fail(errorf("json_value cannot read %s as JSON", diag.Quote(args[0].S)))
	}
	if len(p.picked) == 0 || p.picked[0] == 'n' {
		return types.Null(), nil
	}
	return p.out.keep(appendJSONScalar(p.out.buf, p.picked)), nil
}

// read checks one value. If that is on the path, it picks what the steps that are left lead to.
// Of members with one key, the last counts.
func (p *jsonPath) read(steps []jsonStep, onPath bool) error {
	if onPath {
		p.picked = p.picked[:0]
	}
	kind := p.decoder.PeekKind()
	if kind != '{' && kind != '[' {
		scalar, err := p.decoder.ReadValue()
		if onPath && len(steps) == 0 {
			p.picked = append(p.picked, scalar...)
		}
		return err
	}
	if _, err := p.decoder.ReadToken(); err != nil {
		return err
	}
	if p.decoder.StackDepth() > maxJSONNesting {
		return errJSONTooDeep
	}
	onPath = onPath && len(steps) > 0 && steps[0].isIndex == (kind == '[')
	for index := 0; p.decoder.PeekKind() != '}' && p.decoder.PeekKind() != ']'; index++ {
		follows := onPath && index == steps[0].index
		if kind == '{' {
			key, err := p.decoder.ReadToken()
			if err != nil {
				return err
			}
			follows = onPath && key.String() == steps[0].key
		}
		if err := p.read(steps[min(1, len(steps)):], follows); err != nil {
			return err
		}
	}
	_, err := p.decoder.ReadToken()
	return err
}

// appendJSONScalar appends what a valid string stands for, or a number or a boolean as it is written.
func appendJSONScalar(buf, scalar []byte) []byte {
	switch {
	case scalar[0] != '"':
		return append(buf, scalar...)
	case !bytes.ContainsRune(scalar, '\\'):
		return append(buf, scalar[1:len(scalar)-1]...)
	}
	buf, _ = jsontext.AppendUnquote(buf, scalar) // What is not Unicode becomes U+FFFD.
	return buf
}
