package parser

import (
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// A cursor is a place in a script, with what is counted against the limits on the way there.
type cursor struct {
	file            *diag.File
	prev, tok, next token // tok is the first token that has not been consumed
	bareAlias       token // the last word taken as an alias without AS, which may be a misspelt keyword

	args     []any
	argsUsed []bool
	unbound  bool

	nesting, maxNesting int
	height              int      // see startTree
	written             *written // nil unless the script is being formatted
	inMatch             int      // the clauses MATCH_RECOGNIZE that are open

	// The transcript has the tokens consumed inside select items. An item's text is a slice of it,
	// so items within items cost no more time or memory.
	transcript strings.Builder
	openItems  int
}

// seek moves to the token at offset.
func (c *cursor) seek(offset int) {
	c.tok = scan(c.file.Text, offset)
	c.next = c.after(c.tok)
}

// after returns the token that follows t.
func (c *cursor) after(t token) token { return scan(c.file.Text, t.end()) }

// take consumes the current token and returns it.
func (c *cursor) take() token {
	if c.openItems > 0 {
		if c.tok.offset > c.prev.end() {
			c.transcript.WriteByte(' ')
		}
		c.transcript.WriteString(c.tok.text)
	}
	c.prev, c.tok, c.next = c.tok, c.next, c.after(c.next)
	return c.prev
}

// at reports whether the current token is the given keyword or symbol.
func (c *cursor) at(key string) bool { return c.tok.key == key }

// atPair reports whether the next two tokens are the given keywords or symbols.
func (c *cursor) atPair(first, second string) bool { return c.tok.key == first && c.next.key == second }

// accept consumes the given keyword or symbol if it comes next.
func (c *cursor) accept(key string) bool {
	found := c.at(key)
	if found {
		c.take()
	}
	return found
}

// acceptPair consumes two keywords or symbols if both come next.
func (c *cursor) acceptPair(first, second string) bool {
	return c.atPair(first, second) && c.accept(first) && c.accept(second)
}

// expect consumes the given keywords or symbols, which must come next.
func (c *cursor) expect(keys ...string) {
	for _, key := range keys {
		if !c.accept(key) {
			panic(c.expected(spell(key)))
		}
	}
}

// open consumes an opening bracket of any shape and enters a level of nesting.
func (c *cursor) open(bracket string) {
	c.expect(bracket)
	c.nest(c.prev)
}

// close undoes open.
func (c *cursor) close(bracket string) {
	c.expect(bracket)
	c.unnest()
}

// closeList consumes the parenthesis that ends a list.
func (c *cursor) closeList() {
	if !c.at(")") {
		panic(c.expected("',' or ')'"))
	}
	c.close(")")
}

func (c *cursor) pos() diag.Pos { return c.posAt(c.tok.offset) }

func (c *cursor) posAt(offset int) diag.Pos { return diag.Pos{File: c.file, Offset: offset} }

// spanFrom returns the extent from start to the end of the last token consumed.
func (c *cursor) spanFrom(start diag.Pos) ast.Span { return ast.Span{Pos: start, End: c.prev.end()} }

// transcribe calls parse and returns the tokens that it consumed, with one space for each gap.
func (c *cursor) transcribe(parse func()) string {
	start := c.transcript.Len()
	c.openItems++
	parse()
	c.openItems--
	return strings.TrimPrefix(c.transcript.String()[start:], " ")
}

// list reads one or more items separated by commas, up to maxListItems.
func list[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		p.checkListLength(len(items))
		items = append(items, item())
	}
	return items
}

// parenthesized reads "(item, …)".
func parenthesized[T any](p *parser, item func() T) []T {
	p.open("(")
	items := list(p, item)
	p.closeList()
	return items
}

// oneOrParenthesized reads "item" or "(item, …)".
func oneOrParenthesized[T any](p *parser, item func() T) []T {
	if p.at("(") {
		return parenthesized(p, item)
	}
	return []T{item()}
}
