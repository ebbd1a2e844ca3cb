package parser

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/sql/ast"
)

type tokenKind uint8

const (
	endToken    tokenKind = iota // the end of the script
	wordToken                    // a keyword or a name; only its place tells which
	quotedToken                  // a name in double quotes or backticks
	stringToken
	numberToken
	symbolToken
	parameterToken // $1

	// No rule accepts the kinds below, so a fault is reported only when the parser reaches it.
	unclosedQuote
	unclosedComment
	malformedNumber
	strayCharacter
)

type token struct {
	kind   tokenKind
	offset int
	text   string // as written
	key    string // a word in upper case or a symbol in its standard spelling; otherwise empty
}

func (t token) end() int { return t.offset + len(t.text) }

// unquoted returns the inside of a string or a quoted name, or else the token as written.
func (t token) unquoted() string {
	if t.kind != stringToken && t.kind != quotedToken {
		return t.text
	}
	quote := t.text[:1]
	return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
}

// scan returns the first token of text at or after offset. It keeps no state, so the parser can
// look ahead freely and never holds more than a few tokens.
func scan(text string, offset int) token {
	offset += blankLength(text[offset:])
	rest := text[offset:]
	kind, length := classify(rest)
	t := token{kind: kind, offset: offset, text: rest[:length]}
	switch {
	case kind == wordToken:
		t.key = strings.Map(upperASCII, t.text)
	case t.text == "!=":
		t.key = "<>"
	case t.text == "==":
		t.key = "="
	case kind == symbolToken:
		t.key = t.text
	}
	return t
}

// upperASCII leaves other letters alone, some of which would otherwise turn a name into a keyword.
func upperASCII(r rune) rune {
	if 'a' <= r && r <= 'z' {
		return r - 'a' + 'A'
	}
	return r
}

// classify returns the kind and the length of the token that text starts with.
func classify(text string) (tokenKind, int) {
	if text == "" {
		return endToken, 0
	}
	first, size := utf8.DecodeRuneInString(text)
	switch {
	case unicode.IsLetter(first) || first == '_':
		return wordToken, prefixLength(text, continuesWord)
	case isDigit(first) || first == '.' && len(text) > 1 && isDigit(rune(text[1])):
		return classifyNumber(text)
	case first == '$' && len(text) > 1 && isDigit(rune(text[1])):
		return parameterToken, 1 + prefixLength(text[1:], isDigit)
	case first == '\'':
		return classifyQuoted(text, stringToken)
	case first == '"' || first == '`':
		return classifyQuoted(text, quotedToken)
	}
	if operator := pathOperator(text); operator != "" {
		return symbolToken, len(operator)
	}
	if strings.HasPrefix(text, "!~*") || strings.HasPrefix(text, "->>") {
		return symbolToken, 3
	}
	switch text[:min(2, len(text))] {
	case "~*", "!~", "@>", "<@", "&&":
		return symbolToken, 2
	case "<=", ">=", "<>", "!=", "==", "||", "::", "->":
		return symbolToken, 2
	case "/*":
		return unclosedComment, len(text)
	}
	if strings.ContainsRune("(),;.=<>+-*/%[]{}:&|~^", first) {
		return symbolToken, 1
	}
	return strayCharacter, size
}

func classifyNumber(text string) (tokenKind, int) {
	length := prefixLength(text, isDigit)
	if strings.HasPrefix(text[length:], ".") {
		length += 1 + prefixLength(text[length+1:], isDigit)
	}
	if rest := text[length:]; len(rest) > 1 && (rest[0] == 'e' || rest[0] == 'E') {
		start := 1
		if rest[1] == '+' || rest[1] == '-' {
			start++
		}
		if digits := prefixLength(rest[start:], isDigit); digits > 0 {
			length += start + digits
		}
	}
	// Only a unit may touch a number. Anything else, as in 0x1F or 1_000, would pass for an alias.
	suffix := text[length : length+prefixLength(text[length:], continuesWord)]
	if suffix != "" && unitNamed(strings.ToUpper(suffix)) == ast.NoUnit {
		return malformedNumber, length + len(suffix)
	}
	return numberToken, length
}

// classifyQuoted finds the closing quote. A doubled quote stands for itself.
func classifyQuoted(text string, kind tokenKind) (tokenKind, int) {
	quote := text[0]
	for length := 1; ; length++ {
		inside := strings.IndexByte(text[length:], quote)
		if inside < 0 {
			return unclosedQuote, len(text)
		}
		length += inside + 1
		if length < len(text) && text[length] == quote {
			continue
		}
		if !utf8.ValidString(text[:length]) {
			return strayCharacter, length
		}
		return kind, length
	}
}

// blankLength returns the length of the white space and complete comments that text starts with.
func blankLength(text string) int {
	length := 0
	for {
		length += prefixLength(text[length:], isSpace)
		comment := commentLength(text[length:])
		if comment == 0 {
			return length
		}
		length += comment
	}
}

// pathOperator returns the one of JSON that text starts with, if any. Only a path after it tells it from a comment.
func pathOperator(text string) string {
	for _, operator := range []string{"#>>", "#>", "#-"} {
		if rest, ok := strings.CutPrefix(text, operator); ok {
			if rest = strings.TrimLeft(rest, " "); strings.HasPrefix(rest, "'{") || strings.EqualFold(rest[:min(6, len(rest))], "ARRAY[") {
				return operator
			}
		}
	}
	return ""
}

// commentLength returns 0 unless text starts with a complete comment. Block comments nest.
func commentLength(text string) int {
	if strings.HasPrefix(text, "--") || strings.HasPrefix(text, "#") && pathOperator(text) == "" {
		return prefixLength(text, func(r rune) bool { return r != '\n' && r != '\r' })
	}
	if !strings.HasPrefix(text, "/*") {
		return 0
	}
	for at, open := 2, 1; at+2 <= len(text); {
		switch text[at : at+2] {
		case "/*":
			at, open = at+2, open+1
		case "*/":
			if at, open = at+2, open-1; open == 0 {
				return at
			}
		default:
			at++
		}
	}
	return 0
}

func prefixLength(text string, belongs func(rune) bool) int {
	for at, r := range text {
		if !belongs(r) {
			return at
		}
	}
	return len(text)
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

// isSpace includes the byte-order mark, which joined files have in their middle.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

func continuesWord(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || r == '_' || r > unicode.MaxASCII && unicode.IsMark(r)
}

// normalize is diag.File.Normalize. Checkpoints of format 1 know statements by it, so its result must never change.
func normalize(text string) string {
	var words []string
	for t := scan(text, 0); t.kind != endToken; t = scan(text, t.end()) {
		if t.kind == stringToken {
			words = append(words, t.text)
		} else {
			words = append(words, strings.ToLower(cmp.Or(t.key, t.text)))
		}
	}
	return strings.Join(words, " ")
}
