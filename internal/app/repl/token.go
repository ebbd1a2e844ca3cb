package repl

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// token is a word, something in quotes, or one other character. The shell needs no finer view of SQL.
type token struct {
	text   string // empty at the end
	offset int
	open   bool // a quote or a comment that is not closed, and so runs to the end
}

func (t token) end() int { return t.offset + len(t.text) }

func (t token) is(word string) bool { return strings.EqualFold(t.text, word) }

// name returns the name that the token spells, with or without quotes, or "" if it is none.
func (t token) name() string {
	switch first, _ := utf8.DecodeRuneInString(t.text); {
	case t.open:
	case first == '"' || first == '`':
		return t.unquoted()
	case inWord(first) && !unicode.IsDigit(first):
		return t.text
	}
	return ""
}

func (t token) unquoted() string {
	quote := t.text[:1]
	return strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
}

// tokenAt returns the first token at or after an offset, passing over spaces and comments.
func tokenAt(text string, offset int) token {
	for {
		rest := strings.TrimLeftFunc(text[offset:], func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
		offset = len(text) - len(rest)
		first, length := utf8.DecodeRuneInString(rest)
		comment := false
		switch {
		case first == '#' || strings.HasPrefix(rest, "--"):
			comment, length = true, lengthWhile(rest, func(r rune) bool { return r != '\n' && r != '\r' })
		case strings.HasPrefix(rest, "/*"):
			comment, length = true, commentLength(rest)
		case strings.ContainsRune("'\"`", first):
			length = quotedLength(rest)
		case inWord(first):
			length = lengthWhile(rest, inWord)
		}
		if length < 0 {
			return token{rest, offset, true}
		}
		if !comment {
			return token{rest[:length], offset, false}
		}
		offset += length
	}
}

func tokensOf(text string) (tokens []token) {
	for t := tokenAt(text, 0); t.text != ""; t = tokenAt(text, t.end()) {
		tokens = append(tokens, t)
	}
	return tokens
}

// commentLength returns -1 if the comment is not closed. Comments nest.
func commentLength(text string) int {
	for at, depth := 0, 0; at+2 <= len(text); at++ {
		switch text[at : at+2] {
		case "/*":
			at, depth = at+1, depth+1
		case "*/":
			if at, depth = at+1, depth-1; depth == 0 {
				return at + 1
			}
		}
	}
	return -1
}

// quotedLength returns -1 if the quote is not closed. A doubled quote stands for itself.
func quotedLength(text string) int {
	for length := 1; ; length++ {
		inside := strings.IndexByte(text[length:], text[0])
		if inside < 0 {
			return -1
		}
		if length += inside + 1; length == len(text) || text[length] != text[0] {
			return length
		}
	}
}

func lengthWhile(text string, belongs func(rune) bool) int {
	return len(text) - len(strings.TrimLeftFunc(text, belongs))
}

func inWord(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}
