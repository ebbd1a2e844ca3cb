package parser

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// atWindowing tells a windowing table function from a user's function of that name, which can take no TABLE or DESCRIPTOR.
func (p *parser) atWindowing() bool {
	if ast.WindowingLengths[p.tok.key] == nil || p.next.key != "(" {
		return false
	}
	first := p.after(p.next)
	second := p.after(first)
	switch first.key {
	case "TABLE":
		return second.isName() || second.key == "(" || second.kind == stringToken
	case "(":
		_, after := p.groupAt(first)
		return after.key == "PARTITION" || after.key == "," && p.after(after).key == "DESCRIPTOR"
	}
	return second.key == "=" && p.after(second).key == ">" || second.key == "," && p.after(second).key == "DESCRIPTOR"
}

// groupAt returns the items between a parenthesis and the one that closes it, each as the extent of its
// tokens, and the token after them.
func (c *cursor) groupAt(open token) (items [][2]int, after token) {
	t, start := c.after(open), open.end()
	for depth := 1; t.kind != endToken && t.key != ";"; t = c.after(t) {
		switch t.key {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth == 0 || depth == 1 && t.key == "," {
			items, start = append(items, [2]int{start, t.offset}), t.end()
		}
		if depth == 0 {
			return items, c.after(t)
		}
	}
	return nil, t
}

// windowing reads "TUMBLE(TABLE s, DESCRIPTOR(time), size)" or one of its kin.
func (p *parser) windowing() (source *ast.Source) {
	call := &ast.Windowing{Pos: p.pos(), Function: p.take().key}
	params := slices.Concat([]string{"DATA", "TIMECOL"}, ast.WindowingLengths[call.Function])
	usage := "write " + call.Function + "(TABLE stream, DESCRIPTOR(time), " + strings.ToLower(strings.Join(params[2:], ", ")) + ")"
	usage = strings.Replace(usage, ", offset", " [, offset]", 1)
	lengths, given := make([]*ast.Duration, len(params)), make([]bool, len(params))
	p.open("(")
	for at, more := 0, true; more; at, more = at+1, p.accept(",") {
		pos := p.pos()
		if p.next.key == "=" {
			at = slices.Index(params, p.take().key)
			p.expect("=", ">")
		}
		if at < 0 || at >= len(params) || given[at] {
			panic(diag.Errorf(pos, "%s does not take this argument", call.Function).WithHint("%s", usage))
		}
		switch given[at] = true; at {
		case 0:
			source = p.windowedData(call)
		case 1:
			p.expect("DESCRIPTOR")
			p.open("(")
			call.Time = p.columnName()
			p.close(")")
		default:
			lengths[at] = p.calendarDuration()
		}
	}
	if lacking := slices.Index(given, false); lacking >= 0 && params[lacking] != "OFFSET" && p.at(")") {
		panic(diag.Errorf(p.pos(), "%s needs its %s", call.Function, params[lacking]).WithHint("%s", usage))
	}
	p.closeList()
	call.Lengths = slices.DeleteFunc(lengths, func(d *ast.Duration) bool { return d == nil })
	source.Windowing = call
	return source
}

func (p *parser) windowedData(call *ast.Windowing) *ast.Source {
	source := &ast.Source{}
	if p.next.key != "," {
		p.accept("TABLE")
	}
	if p.at("(") {
		source.Query = p.parenthesizedQuery()
	} else {
		source.Name = p.name("a stream or a subquery")
	}
	if call.Function == "SESSION" && p.acceptPair("PARTITION", "BY") {
		key := func() ast.Expr { return p.column() }
		if p.at("(") {
			call.PartitionBy = parenthesized(p, key)
			return source
		}
		for call.PartitionBy = []ast.Expr{key()}; p.at(",") && p.next.isName() && !slices.Contains([]string{"(", "="}, p.after(p.next).key); {
			p.take()
			p.checkListLength(len(call.PartitionBy))
			call.PartitionBy = append(call.PartitionBy, key())
		}
	}
	return source
}
