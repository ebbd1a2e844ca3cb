// Package pgsql has the tokens and errors of PostgreSQL's dialect, for the statements that the port reads itself.
package pgsql

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Kind is a class of tokens.
type Kind uint8

// The kinds.
const (
	End       Kind = iota
	Word           // its Text is in lower case
	Quoted         // a name in quotes
	String         // of any spelling
	Number         // as it is written
	Parameter      // its Text is the digits after the $
	Symbol         // also a quote that is never closed, with all that follows
)

// Token is a word of a statement. Its Text has no quotes or escapes.
type Token struct {
	Kind       Kind
	Text       string
	Start, End int
}

// IsName reports whether the token could name something.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == Quoted }

// Is reports whether the token is one of some keywords or symbols.
func (t Token) Is(texts ...string) bool {
	for _, text := range texts {
		if t.Text == text {
			return t.Kind == Word || t.Kind == Symbol
		}
	}
	return false
}

// Scanner is at one Token of a text. A copy goes on by itself. Its methods panic with an *Error, for Catch.
type Scanner struct {
	Token
	Source string
}

// Scan returns a Scanner at the first token.
func Scan(text string) Scanner { return Scanner{scan(text, 0), text} }

// Peek returns the token after this one.
func (s *Scanner) Peek() Token { return scan(s.Source, s.End) }

// Take returns the token, and moves past it.
func (s *Scanner) Take() Token {
	taken := s.Token
	s.Token = s.Peek()
	return taken
}

// Accept takes some keywords or symbols if they all come next, in order.
func (s *Scanner) Accept(texts ...string) bool {
	ahead := *s
	for _, text := range texts {
		if !ahead.Is(text) {
			return false
		}
		ahead.Take()
	}
	*s = ahead
	return true
}

// AcceptAny takes the token if it is one of these.
func (s *Scanner) AcceptAny(texts ...string) bool { return s.Is(texts...) && s.Accept(s.Text) }

// Expect is Accept for what must come.
func (s *Scanner) Expect(texts ...string) {
	if !s.Accept(texts...) {
		panic(s.Unexpected(strings.ToUpper(strings.Join(texts, " "))))
	}
}

// ExpectEnd demands that nothing follows.
func (s *Scanner) ExpectEnd() {
	if s.Kind != End {
		panic(s.Unexpected("the end of the statement"))
	}
}

// Name takes one.
func (s *Scanner) Name() string {
	if !s.IsName() {
		panic(s.Unexpected("a name"))
	}
	return s.Take().Text
}

// Names takes a list of them in parentheses, if one comes.
func (s *Scanner) Names() (names []string) {
	if s.Accept("(") {
		for more := true; more; more = s.Accept(",") {
			names = append(names, s.Name())
		}
		s.Expect(")")
	}
	return names
}

// Value takes the value of a setting or an option: a name, a string or a number.
func (s *Scanner) Value() string {
	if s.Is("-", "+") && s.Peek().Kind == Number {
		return s.Take().Text + s.Take().Text
	} else if s.Kind == End || s.Kind == Symbol || s.Kind == Parameter {
		panic(s.Unexpected("a value"))
	}
	return s.Take().Text
}

// Unexpected returns the error for finding this token in place of something else.
func (s *Scanner) Unexpected(wanted string) *Error {
	found := Quote(s.Source[s.Start:s.End])
	if s.Kind == End {
		found = "the end"
	}
	return Errorf(Syntax, "expected %s, found %s", wanted, found).At(s.Token)
}

// Standardize spells E'…' and $$…$$ as the plain strings that the engine reads. Spaces make up for the characters that
// are saved, so that what follows keeps its place.
func Standardize(text string) string {
	if !strings.Contains(text, "$") && !strings.Contains(text, "E'") && !strings.Contains(text, "e'") {
		return text
	}
	var out strings.Builder
	copied := 0
	for s := Scan(text); s.Kind != End; s.Take() {
		if s.Kind == String && text[s.Start] != '\'' {
			plain := Literal(s.Text)
			saved := utf8.RuneCountInString(text[s.Start:s.End]) - utf8.RuneCountInString(plain)
			out.WriteString(text[copied:s.Start] + plain + strings.Repeat(" ", max(saved, 0)))
			copied = s.End
		}
	}
	return out.String() + text[copied:]
}

// Literal returns a string as SQL spells it.
func Literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

var longSymbols = []string{"!~~*", "!~*", "!~~", "~~*", "->>", "::", "<=", ">=", "<>", "!=", "||", "!~", "~*", "~~", "<<", ">>", "@>", "<@", "&&", "->"}

func scan(text string, at int) Token {
	at = skipBlanks(text, at)
	rest := text[at:]
	token := func(kind Kind, value string, length int) Token { return Token{kind, value, at, at + length} }
	quoted := func(kind Kind, from int) Token {
		if value, length, ok := unquote(rest[from:], from > 0); ok {
			return token(kind, value, from+length)
		}
		return token(Symbol, rest, len(rest))
	}
	switch {
	case rest == "":
		return token(End, "", 0)
	case rest[0] == '\'':
		return quoted(String, 0)
	case rest[0] == '"' || rest[0] == '`':
		return quoted(Quoted, 0)
	case strings.HasPrefix(rest, "E'") || strings.HasPrefix(rest, "e'"):
		return quoted(String, 1)
	case isDigit(rest[0]) || len(rest) > 1 && rest[0] == '.' && isDigit(rest[1]):
		length := span(rest, 0, func(c byte) bool { return c == '.' || isWord(c) })
		return token(Number, rest[:length], length)
	case isWord(rest[0]):
		length := span(rest, 0, func(c byte) bool { return c == '$' || isWord(c) })
		return token(Word, strings.ToLower(rest[:length]), length)
	case rest[0] == '$':
		if length := span(rest, 1, isDigit); length > 1 {
			return token(Parameter, rest[1:length], length)
		} else if length = span(rest, 1, isWord) + 1; strings.HasPrefix(rest[length-1:], "$") {
			if body, _, ok := strings.Cut(rest[length:], rest[:length]); ok {
				return token(String, body, 2*length+len(body))
			}
			return token(Symbol, rest, len(rest))
		}
	case strings.IndexByte("(),", rest[0]) < 0:
		for _, symbol := range longSymbols {
			if strings.HasPrefix(rest, symbol) {
				return token(Symbol, symbol, len(symbol))
			}
		}
	}
	return token(Symbol, rest[:1], 1)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWord(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= utf8.RuneSelf || isDigit(c)
}

func span(text string, at int, in func(byte) bool) int {
	for at < len(text) && in(text[at]) {
		at++
	}
	return at
}

func skipBlanks(text string, at int) int {
	for depth := 0; at < len(text); {
		switch rest := text[at:]; {
		case strings.HasPrefix(rest, "/*"):
			at, depth = at+2, depth+1
		case depth > 0 && strings.HasPrefix(rest, "*/"):
			at, depth = at+2, depth-1
		case depth > 0 || rest[0] <= ' ':
			at++
		case strings.HasPrefix(rest, "--"):
			at = span(text, at, func(c byte) bool { return c != '\n' && c != '\r' })
		default:
			return at
		}
	}
	return at
}

// unquote reads what starts with a quote, and reports whether that is closed.
func unquote(text string, hasEscapes bool) (value string, length int, ok bool) {
	var out []byte
	quote, copied := text[0], 1
	for at := 1; at < len(text); {
		switch {
		case text[at] == '\\' && hasEscapes && at+1 < len(text):
			out = append(out, text[copied:at]...)
			if r, _, tail, err := strconv.UnquoteChar(text[at:], 0); err == nil && text[at+1]|0x20 == 'u' {
				out, at = utf8.AppendRune(out, r), len(text)-len(tail)
			} else {
				c, length := Unescape(text[at+1:])
				out, at = append(out, c), at+1+length
			}
			copied = at
		case text[at] != quote:
			at++
		case at+1 < len(text) && text[at+1] == quote:
			out = append(out, text[copied:at+1]...)
			at, copied = at+2, at+2
		case out == nil:
			return text[copied:at], at + 1, true
		default:
			return string(out) + text[copied:at], at + 1, true
		}
	}
	return "", 0, false
}

// Unescape reads what follows a backslash, in a string or in COPY's text. That must not be empty.
func Unescape[T string | []byte](text T) (c byte, length int) {
	if at := strings.IndexByte("bfnrtv", text[0]); at >= 0 {
		return "\b\f\n\r\t\v"[at], 1
	}
	digits, from := "01234567", 0
	if text[0] == 'x' {
		digits, from = "0123456789abcdef", 1
	}
	for length = from; length < min(3, len(text)); length++ {
		digit := strings.Index(digits, strings.ToLower(string(rune(text[length]))))
		if digit < 0 {
			break
		}
		c = c*byte(len(digits)) + byte(digit)
	}
	if length == from {
		return text[0], 1
	}
	return c, length
}
