package parser

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

func (p *parser) dataType() types.Type {
	pos := p.pos()
	t := p.nestedType()
	// In a select list, the word ARRAY after a type is an alias.
	for !t.IsTooLarge() && (p.acceptPair("[", "]") || p.openItems == 0 && p.accept("ARRAY")) {
		t = types.Array(t)
	}
	if t.IsTooLarge() {
		panic(diag.At(pos, types.TooLarge()))
	}
	return t
}

// nestedType reads a type up to any [] after it.
func (p *parser) nestedType() types.Type {
	pos := p.pos()
	switch p.tok.key {
	case "JSON", "JSONB":
		p.take()
		return types.JSON
	case "ARRAY":
		parts := typeArguments(p, p.dataType)
		if len(parts) != 1 {
			panic(diag.Errorf(pos, "an ARRAY has one type of element").WithHint("write ARRAY<INT>, or INT[]"))
		}
		return types.Array(parts[0])
	case "MAP":
		parts := typeArguments(p, p.dataType)
		if len(parts) != 2 || parts[0].IsNested() {
			panic(diag.Errorf(pos, "a MAP has a type of key, which is not nested, and a type of value").WithHint("write MAP<TEXT, INT>"))
		}
		return types.Map(parts[0], parts[1])
	case "ROW", "STRUCT":
		taken := map[string]bool{}
		return types.Row(typeArguments(p, func() types.Column {
			name := p.anyName("a field's name")
			if taken[name.Text] {
				panic(diag.Duplicate.Errorf(name.Pos, "the name %s is given twice", diag.Excerpt(name.Text)).WithHint("rename one of them"))
			}
			taken[name.Text] = true
			p.accept(":")
			return types.Column{Name: name.Text, Type: p.dataType()}
		})...)
	}
	return p.plainType()
}

// typeArguments reads the name of a nested type, and the list in parentheses or angle brackets that follows it.
func typeArguments[T any](p *parser, item func() T) []T {
	if p.take(); p.at("(") {
		return parenthesized(p, item)
	}
	p.open("<")
	items := list(p, item)
	if p.tok.kind == symbolToken && p.tok.text[0] == '>' { // It may be the start of a longer symbol.
		p.tok.text, p.tok.key = ">", ">"
		p.next = p.after(p.tok)
	}
	p.close(">")
	return items
}

// atSubscript reports whether a bracket after an operand starts a subscript, and not a window that is out of its place.
func (p *parser) atSubscript() bool {
	return p.tok.offset == p.prev.end() || !slices.Contains(strings.Fields("RANGE ROWS NOW TUMBLE SESSION PARTITION"), p.next.key)
}

// postfix reads a cast, a field, a subscript, or an arrow and its key.
func (p *parser) postfix(start diag.Pos, left ast.Expr) ast.Expr {
	pos := p.pos()
	switch {
	case p.at("["):
		return p.subscript(left)
	case p.accept("::"):
		return p.castTo(&ast.Cast{Pos: start, Operand: left})
	case p.accept("."), p.at("->") && p.atArrowField():
		arrow := p.accept("->")
		name := p.anyName("a field's name")
		return &ast.Field{Pos: name.Pos, Operand: left, Name: name, Arrow: arrow}
	}
	arrow := &ast.Binary{Pos: pos, Operator: p.take().key, Left: left}
	if keyPos := p.pos(); p.next.kind == numberToken && p.accept("-") {
		index := number(keyPos, p.take().text)
		index.Text, arrow.Right = "-"+index.Text, index
	} else {
		p.nest(p.prev)
		arrow.Right = p.operand()
		p.unnest()
	}
	return arrow
}

// atArrowField reports whether an arrow is followed by a name alone.
func (p *parser) atArrowField() bool {
	after := p.after(p.next).key
	return (p.next.kind == wordToken || p.next.kind == quotedToken) && after != "(" && after != "."
}

func (p *parser) subscript(operand ast.Expr) ast.Expr {
	e := &ast.Subscript{Pos: p.pos(), Operand: operand}
	if p.open("["); !p.at(":") {
		e.Index = p.expr()
	}
	if e.Slice = p.accept(":"); e.Slice && !p.at("]") {
		e.To = p.expr()
	}
	p.close("]")
	return e
}

// nestedLiteral reads ARRAY[…], […], ARRAY(query), MAP[…], MAP {…}, {…} or JSON '…', or returns nil if none is there.
func (p *parser) nestedLiteral() ast.Expr {
	pos := p.pos()
	call := func(name string) *ast.Call { return &ast.Call{Pos: pos, Name: ast.Name{Pos: pos, Text: name}} }
	startsPair := func(key token) bool {
		return (key.kind == stringToken || key.kind == quotedToken || key.isName()) && p.after(key).key == ":"
	}
	switch {
	case p.next.kind == stringToken && (p.accept("JSON") || p.accept("JSONB")):
		return &ast.Cast{Pos: pos, Operand: p.operand(), Type: types.JSON}
	case p.atPair("ARRAY", "(") && startsQuery(p.after(p.next), p.after(p.after(p.next))):
		p.take()
		return &ast.Subquery{Pos: pos, Array: true, Query: p.parenthesizedQuery()}
	case p.atPair("MAP", "["):
		p.take()
		return p.bracketed(call("map"), "[", "]", func() []ast.Expr { return []ast.Expr{p.expr()} })
	case p.next.key == "[" && p.accept("ARRAY"), p.at("["):
		return p.bracketed(call("array"), "[", "]", func() []ast.Expr { return []ast.Expr{p.expr()} })
	case p.atPair("MAP", "{") && !p.after(p.next).isName():
		p.take()
		return p.bracketed(call("map"), "{", "}", func() []ast.Expr { return p.pair(p.expr()) })
	case p.at("{") && startsPair(p.next):
		return p.bracketed(call("named_struct"), "{", "}", func() []ast.Expr {
			if p.tok.kind == stringToken {
				return p.pair(textOf(p.quotedText("a field's name")))
			}
			return p.pair(textOf(p.anyName("a field's name")))
		})
	}
	return nil
}

func textOf(name ast.Name) *ast.Literal {
	return &ast.Literal{Pos: name.Pos, Kind: types.KindText, Text: name.Text}
}

// bracketed reads the arguments of a call from a list that may be empty.
func (p *parser) bracketed(call *ast.Call, opening, closing string, item func() []ast.Expr) *ast.Call {
	start := p.tok.offset
	if p.open(opening); !p.at(closing) {
		call.Args = slices.Concat(list(p, item)...)
	}
	if p.close(closing); opening == "{" {
		p.written.keep(start, p.prev.end()) // Format must not take it for a body.
	}
	return call
}

// pair reads the value after a key.
func (p *parser) pair(key ast.Expr) []ast.Expr {
	if !p.accept("VALUE") {
		p.expect(":")
	}
	return []ast.Expr{key, p.expr()}
}

// rowArguments reads "value [AS name], …". If any has a name, the call becomes one of named_struct.
func (p *parser) rowArguments(call *ast.Call) {
	var withNames []ast.Expr
	call.Args = list(p, func() ast.Expr {
		name, value := ast.Name{Pos: p.pos(), Text: types.FieldName(len(withNames) / 2)}, p.expr()
		if column, ok := value.(*ast.Column); ok {
			name = column.Name
		}
		if p.accept("AS") {
			name, call.Name.Text = p.anyName("a field's name"), "named_struct"
		}
		withNames = append(withNames, textOf(name), value)
		return value
	})
	if call.Name.Text == "named_struct" {
		call.Args = withNames
	}
}

// jsonArguments reads those of JSON_OBJECT, JSON_OBJECTAGG and JSON_ARRAY. What is to become of NULLs chooses the function.
func (p *parser) jsonArguments(function string, call *ast.Call) {
	call.Args = slices.Concat(list(p, func() []ast.Expr {
		if p.at("KEY") && p.next.key != "VALUE" && p.next.key != "(" && p.next.startsOperand() {
			p.take()
		}
		first := p.expr()
		if function != "JSON_ARRAY" && (p.at(":") || p.at("VALUE")) {
			return p.pair(first)
		}
		return []ast.Expr{first}
	})...)
	if function != "JSON_OBJECTAGG" && p.next.key == "ON" && (p.at("NULL") || p.at("ABSENT")) {
		other := map[string]string{"JSON_OBJECT ABSENT": "json_object_strict", "JSON_ARRAY NULL": "json_build_array"}[function+" "+p.take().key]
		if p.expect("ON", "NULL"); other != "" {
			call.Name.Text = other
		}
	}
}
