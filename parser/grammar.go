package parser

import (
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// grammar returns a function that reads an S at p's cursor. Each kind of statement has a grammar
// of its own, built on first use, so that a short script pays only for what it has.
func grammar[S any](p *parser) func() *S {
	built := sync.OnceValue(func() *participle.Parser[S] {
		return participle.MustBuild[S](
			participle.Lexer(lexicon{}),
			participle.CaseInsensitive("Word"),
			participle.UseLookahead(0), // The first token of a branch commits to it.
			production(p, p.expr),
			production(p, p.query),
			production(p, func() *ast.Duration { return p.extent(false) }),
			production(p, p.columnNames),
			production(p, p.columnType),
			production(p, p.timeClause),
			production(p, p.option),
			production(p, p.insertColumns),
			production(p, func() ast.Name { return p.name("a name") }),
			production(p, func() aliasName { return aliasName(p.alias()) }),
			production(p, func() resultType { return resultType(p.dataType()) }),
			production(p, func() location { return location(p.quotedText("a file name or a URI")) }),
		)
	})
	return func() *S {
		source := &statementLexer{text: p.file.Text, tok: p.tok}
		tokens, _ := lexer.Upgrade(source) // A statementLexer never fails.
		syntax, err := built().ParseFromLexer(tokens, participle.AllowTrailing(true))
		p.catchUp(tokens)
		if source.cutShort && tokens.Peek().EOF() && !p.tok.endsClauses() {
			panic(p.expected("the end of the statement").WithHint(
				"only the query or expression that ends a statement may take it past %d words and symbols", maxGrammarTokens))
		}
		if err != nil {
			panic(p.mismatch(err))
		}
		return syntax
	}
}

// A part is what one of the parser's methods returned, in a field of a grammar struct. Participle
// picks a production by the field's type, which must be an interface.
type part[T any] interface{ value() T }

type parsedPart[T any] struct{ parsed T }

func (p parsedPart[T]) value() T { return p.parsed }

// optional returns the value of a part, or the zero value if the part was not written.
func optional[T any](p part[T]) (value T) {
	if p != nil {
		value = p.value()
	}
	return value
}

// These types tell apart the productions that would otherwise have one type.
type (
	aliasName     ast.Name
	location      ast.Name
	targetColumns []ast.Name
	resultType    types.Type
)

// production lets a grammar struct have a field of type part[T], which parse reads. Parse works
// from the text, so participle need not hold the tokens of a long query.
func production[T any](p *parser, parse func() T) participle.Option {
	return participle.ParseTypeWith(func(tokens *lexer.PeekingLexer) (part[T], error) {
		p.catchUp(tokens)
		parsed := parse()
		for !tokens.Peek().EOF() && tokens.Peek().Pos.Offset < p.tok.offset {
			tokens.Next()
		}
		return parsedPart[T]{parsed}, nil
	})
}

// catchUp consumes the tokens that participle has matched.
func (c *cursor) catchUp(tokens *lexer.PeekingLexer) {
	for c.tok.offset < tokens.Peek().Pos.Offset {
		c.take()
	}
}

// mismatch rewords participle's error. Productions report their own, so what participle misses is
// a keyword or a symbol, or a choice of them. It tells which only in its message, where the rest
// of the rule follows.
func (c *cursor) mismatch(err error) *diag.Error {
	var unexpected *participle.UnexpectedTokenError
	if !errors.As(err, &unexpected) {
		return c.expected("the rest of the statement")
	}
	unexpected.Unexpected = lexer.Token{} // The user's text must not pass for the rule.
	_, rule, _ := strings.Cut(unexpected.Message(), "(expected ")
	var choices []string
	for _, term := range strings.Split(strings.TrimLeft(rule, "("), " | ") {
		before, rest, _ := strings.Cut(term, `"`)
		key, rest, _ := strings.Cut(rest, `"`)
		if before != "" || key == "" {
			break
		}
		if key == ")" {
			choices = append(choices, spell(",")) // In a statement, a parenthesis always closes a list.
		}
		if choices = append(choices, spell(key)); rest != "" {
			break
		}
	}
	if choices == nil {
		return c.expected("the rest of the statement")
	}
	return c.expected(strings.Join(choices, " or "))
}

// lexicon describes the tokens to participle.
type lexicon struct{}

func (lexicon) Symbols() map[string]lexer.TokenType {
	return map[string]lexer.TokenType{"EOF": lexer.EOF, "Word": lexer.TokenType(wordToken)}
}

func (lexicon) Lex(_ string, r io.Reader) (lexer.Lexer, error) {
	bytes, err := io.ReadAll(r)
	text := string(bytes)
	return &statementLexer{text: text, tok: scan(text, 0)}, err
}

// A statementLexer gives participle the tokens of one statement, up to its end or its body.
type statementLexer struct {
	text     string
	tok      token
	count    int
	cutShort bool // it stopped at maxGrammarTokens
}

func (l *statementLexer) Next() (lexer.Token, error) {
	t := l.tok
	pos := lexer.Position{Offset: t.offset}
	l.cutShort = l.count == maxGrammarTokens
	if l.cutShort || t.endsClauses() {
		return lexer.EOFToken(pos), nil
	}
	l.tok, l.count = scan(l.text, t.end()), l.count+1
	return lexer.Token{Type: lexer.TokenType(t.kind), Value: t.text, Pos: pos}, nil
}

// endsClauses reports whether t ends a statement or starts its body.
func (t token) endsClauses() bool {
	return t.kind == endToken || t.key == ";" || t.key == "{" || t.key == "}"
}
