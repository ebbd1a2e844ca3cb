package parser

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// expected returns the error for finding the current token in place of what.
func (c *cursor) expected(what string) *diag.Error {
	if fault := c.lexicalFault(); fault != nil {
		return fault
	}
	err := diag.Errorf(c.pos(), "expected %s, found %s", what, c.found())
	err.Hint = cmp.Or(dialectHint(c.prev, c.tok, c.next), c.aliasHint(), spellingHint(c.tok, keywords))
	return err
}

// found describes the current token, which may be all or part of a secret.
func (c *cursor) found() string {
	if shown := c.shown(); shown != c.tok.text {
		return diag.Excerpt(shown)
	}
	return describe(c.tok)
}

func (c *cursor) shown() string { return c.pos().Shown(c.tok.end()) }

// expectedOr is expected with a hint to fall back on.
func (c *cursor) expectedOr(what, hint string) *diag.Error {
	err := c.expected(what)
	err.Hint = cmp.Or(err.Hint, hint)
	return err
}

// lexicalFault returns an error if the current token is not a token of the language at all.
func (c *cursor) lexicalFault() *diag.Error {
	text := c.tok.text
	switch c.tok.kind {
	case unclosedQuote:
		what := "quoted name"
		if text[0] == '\'' {
			what = "string"
		}
		return diag.Errorf(c.pos(), "unterminated %s", what).
			WithHint("close it with %[1]s, and write %[1]s%[1]s for one inside it", text[:1])
	case unclosedComment:
		return diag.Errorf(c.pos(), "unterminated comment").WithHint("close it with */, and likewise each /* inside it")
	case malformedNumber:
		return diag.Errorf(c.pos(), "%s is not a number", diag.Quote(c.shown())).
			WithHint("write a number as 12, 0.5 or 1e3, a duration as 10 SECONDS, and such a name in double quotes")
	case strayCharacter:
		if !utf8.ValidString(text) {
			return diag.Errorf(c.pos(), "%s is not valid UTF-8", diag.Excerpt(c.shown())).WithHint("save the script as UTF-8")
		}
		r, _ := utf8.DecodeRuneInString(text)
		err := diag.Errorf(c.pos(), "unexpected character %s", diag.Quote(text))
		if r > unicode.MaxASCII {
			err.Cause += fmt.Sprintf(" (%U)", r)
		}
		err.Hint = characterHint(r)
		return err
	}
	return nil
}

// aliasHint explains an error that comes one token late, because a keyword passed for an alias.
func (c *cursor) aliasHint() string {
	if c.bareAlias != c.prev || c.prev.kind != wordToken {
		return ""
	}
	if slices.Contains(strings.Fields(statementKeywords), c.prev.key) {
		return "is a ';' missing before " + c.prev.text + "?"
	}
	if hint := spellingHint(c.prev, keywords); hint != "" {
		return diag.Quote(c.prev.text) + " was read as an alias; " + hint
	}
	return ""
}

// repeated returns the error for a clause, a label or an option that may be written only once.
func repeated(pos diag.Pos, what string) *diag.Error {
	return diag.Errorf(pos, "%s is given twice", what).WithHint("keep one of them")
}

func describe(t token) string {
	switch t.kind {
	case endToken:
		return "the end of the script"
	case stringToken:
		return "the string " + diag.Quote(t.unquoted())
	case quotedToken:
		return "the name " + diag.Excerpt(t.text)
	}
	return diag.Quote(t.text)
}

// spell returns a keyword or a symbol as a message shows it.
func spell(key string) string {
	if unicode.IsLetter(rune(key[0])) {
		return key
	}
	return "'" + key + "'"
}
