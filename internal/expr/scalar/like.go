package scalar

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

func likeForms() []form {
	operands := takes(aText, aText, aText)
	return []form{
		{names: "like", takes: operands, optional: 1, gives: types.Bool, safe: true, prepare: prepareLike},
		{names: "ilike", takes: operands, optional: 1, gives: types.Bool, safe: true, prepare: prepareLike},
	}
}

func prepareLike(c *call) error {
	hasEscape, ignoresCase := len(c.args) == 3, c.Name == "ilike"
	compile := func(pattern, escape string) (likePattern, error) {
		if !hasEscape {
			escape = `\`
		}
		return compileLike(pattern, escape, ignoresCase)
	}
	return withCompiled(1, 2, compile, func(p *likePattern, args []types.Value) (types.Value, error) {
		return types.FromBool(p.matches(args[0].S)), nil
	})(c)
}

// likePattern is a pattern of LIKE, cut at each %. Every segment matches a fixed number of
// characters, so taking its first match is always right and nothing is ever tried twice.
type likePattern struct {
	segments    []likeSegment
	ignoresCase bool
	lowered     []byte
}

type likeSegment struct {
	literals   []string // a _ stands between each two
	characters int
}

func compileLike(pattern, escape string, ignoresCase bool) (likePattern, error) {
	if countCharacters(escape) > 1 {
		return likePattern{}, errorf("the ESCAPE %s is more than one character", diag.Quote(escape))
	}
	p := likePattern{ignoresCase: ignoresCase}
	var segment likeSegment
	var literal []byte
	endLiteral := func() { segment.literals, literal = append(segment.literals, string(literal)), literal[:0] }
	for rest := pattern; rest != ""; {
		escaped := escape != "" && strings.HasPrefix(rest, escape)
		if escaped {
			if rest = rest[len(escape):]; rest == "" {
				return likePattern{}, errorf("the LIKE pattern %s ends with its escape character", diag.Quote(pattern)).
					WithHint("write that character twice to match it")
			}
		}
		character := rest[:skipCharacters(rest, 1)]
		rest = rest[len(character):]
		switch {
		case !escaped && character == "%":
			endLiteral()
			p.segments, segment = append(p.segments, segment), likeSegment{}
			continue
		case !escaped && character == "_":
			endLiteral()
		case ignoresCase:
			literal = appendInCase(literal, character, unicode.LowerCase)
		default:
			literal = append(literal, character...)
		}
		segment.characters++
	}
	endLiteral()
	p.segments = append(p.segments, segment)
	return p, nil
}

func (p *likePattern) matches(s string) bool {
	if p.ignoresCase && !hasCase(s, unicode.LowerCase) {
		p.lowered = appendInCase(p.lowered[:0], s, unicode.LowerCase)
		s = types.View(p.lowered)
	}
	s, ok := p.segments[0].cutPrefix(s)
	last := len(p.segments) - 1
	if last == 0 {
		return ok && s == ""
	}
	for i := 1; ok && i < last; i++ {
		s, ok = p.segments[i].cutFirst(s)
	}
	return ok && p.segments[last].isSuffix(s)
}

// cutPrefix returns what follows the segment, if s starts with it.
func (g *likeSegment) cutPrefix(s string) (rest string, ok bool) {
	for i, literal := range g.literals {
		if i > 0 {
			if s == "" {
				return "", false
			}
			s = s[skipCharacters(s, 1):]
		}
		if s, ok = strings.CutPrefix(s, literal); !ok {
			return "", false
		}
	}
	return s, true
}

// cutFirst returns what follows the segment's first match in s.
func (g *likeSegment) cutFirst(s string) (rest string, ok bool) {
	for len(s) >= g.characters {
		at := strings.Index(s, g.literals[0])
		if at < 0 {
			break
		}
		if rest, ok = g.cutPrefix(s[at:]); ok {
			return rest, true
		}
		s = s[at+skipCharacters(s[at:], 1):]
	}
	return "", false
}

func (g *likeSegment) isSuffix(s string) bool {
	if len(g.literals) == 1 {
		return strings.HasSuffix(s, g.literals[0])
	}
	start := len(s)
	for range g.characters {
		_, size := utf8.DecodeLastRuneInString(s[:start])
		start -= size
	}
	rest, ok := g.cutPrefix(s[start:])
	return ok && rest == ""
}
