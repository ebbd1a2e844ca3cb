package parser

import (
	"strconv"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// matched reads MATCH_RECOGNIZE after a source, with the alias that follows it.
func (p *parser) matched(input *ast.Source) *ast.Source {
	m := &ast.Match{Pos: p.pos(), Input: input}
	p.take()
	p.open("(")
	p.inMatch++
	if p.acceptPair("PARTITION", "BY") {
		m.PartitionBy = list(p, p.expr)
	}
	m.OrderBy = p.orderBy()
	if p.accept("MEASURES") {
		m.Measures = list(p, func() ast.Definition {
			value := p.expr()
			p.expect("AS")
			return ast.Definition{Expr: value, Name: p.name("the measure's name")}
		})
	}
	p.matchRows(m)
	p.matchSkip(m)
	p.expect("PATTERN")
	m.Pattern = p.patternIn("(", ")")
	if p.accept("WITHIN") {
		if m.Within, m.Timeouts = p.duration(), p.accept("SHOW"); m.Timeouts {
			p.expect("TIMEOUTS")
		}
	}
	if p.accept("SUBSET") {
		m.Subsets = list(p, func() ast.Subset {
			name := p.patternVariable()
			p.expect("=")
			return ast.Subset{Name: name, Variables: parenthesized(p, p.patternVariable)}
		})
	}
	if p.accept("DEFINE") {
		m.Define = list(p, func() ast.Definition {
			name := p.patternVariable()
			p.expect("AS")
			return ast.Definition{Name: name, Expr: p.expr()}
		})
	}
	p.inMatch--
	p.close(")")
	p.grow()
	source := &ast.Source{Pos: input.Pos, Match: m}
	p.sourceAlias(source)
	return source
}

func (p *parser) patternVariable() ast.Name { return p.name("a variable of the pattern") }

func (p *parser) matchRows(m *ast.Match) {
	if p.accept("ONE") {
		p.expect("ROW", "PER", "MATCH")
		return
	} else if !p.accept("ALL") {
		return
	}
	p.expect("ROWS", "PER", "MATCH")
	switch m.Rows = ast.AllRows; {
	case p.accept("SHOW"):
		p.expect("EMPTY", "MATCHES")
	case p.accept("OMIT"):
		p.expect("EMPTY", "MATCHES")
		m.Rows = ast.AllRowsOmitEmpty
	case p.accept("WITH"):
		p.expect("UNMATCHED", "ROWS")
		m.Rows = ast.AllRowsWithUnmatched
	}
}

func (p *parser) matchSkip(m *ast.Match) {
	if !p.accept("AFTER") {
		return
	}
	if p.expect("MATCH", "SKIP"); p.accept("PAST") {
		p.expect("LAST", "ROW")
		return
	}
	p.expect("TO")
	isVariable := p.next.key == "PATTERN" && p.after(p.next).key == "(" // It may be named FIRST.
	switch m.Skip = ast.ToLast; {
	case p.acceptPair("NEXT", "ROW"):
		m.Skip = ast.ToNextRow
		return
	case isVariable:
	case p.accept("FIRST"):
		m.Skip = ast.ToFirst
	default:
		p.accept("LAST")
	}
	m.SkipTo = p.patternVariable()
}

// acceptMark is accept for the marks that are symbols only in a pattern.
func (p *parser) acceptMark(mark string) bool {
	found := p.tok.text == mark
	if found {
		p.take()
	}
	return found
}

func (p *parser) expectMark(mark string) {
	if !p.acceptMark(mark) {
		panic(p.expected("'" + mark + "'"))
	}
}

func (p *parser) patternIn(opening, closing string) *ast.Pattern {
	p.expectMark(opening)
	p.nest(p.prev)
	pattern := p.pattern()
	p.expectMark(closing)
	p.unnest()
	return pattern
}

func (p *parser) pattern() *ast.Pattern {
	choice := &ast.Pattern{Pos: p.pos(), Kind: ast.Alternation}
	for more := true; more; more = p.acceptMark("|") {
		sequence := &ast.Pattern{Pos: p.pos()}
		for part := p.patternPrimary(); part != nil; part = p.patternPrimary() {
			p.checkListLength(len(sequence.Parts))
			sequence.Parts = append(sequence.Parts, p.quantified(part))
		}
		p.checkListLength(len(choice.Parts))
		choice.Parts = append(choice.Parts, sequence)
	}
	return choice
}

// patternPrimary returns nil if none comes next.
func (p *parser) patternPrimary() *ast.Pattern {
	part := &ast.Pattern{Pos: p.pos()}
	switch {
	case p.at("("):
		return p.patternIn("(", ")")
	case p.acceptMark("^"):
		part.Kind = ast.StartAnchor
	case p.acceptMark("$"):
		part.Kind = ast.EndAnchor
	case p.tok.text == "{" && p.next.key == "-":
		p.take()
		part.Kind, part.Parts = ast.Exclusion, []*ast.Pattern{p.patternIn("-", "-")}
		p.expectMark("}")
	case p.atPair("PERMUTE", "("):
		p.take()
		part.Kind, part.Parts = ast.Permutation, parenthesized(p, p.pattern)
	case p.tok.isName():
		part.Kind, part.Variable = ast.Variable, p.patternVariable()
	default:
		return nil
	}
	return part
}

func (p *parser) quantified(part *ast.Pattern) *ast.Pattern {
	repeated := &ast.Pattern{Pos: p.pos(), Kind: ast.Repetition, Parts: []*ast.Pattern{part}, Most: -1}
	switch {
	case p.acceptMark("*"):
	case p.acceptMark("+"):
		repeated.Least = 1
	case p.acceptMark("?"):
		repeated.Most = 1
	case p.next.key != "-" && p.acceptMark("{"):
		if !p.at(",") {
			repeated.Least = p.repeatCount()
			repeated.Most = repeated.Least
		}
		if p.accept(",") {
			if repeated.Most = -1; p.tok.text != "}" {
				repeated.Most = p.repeatCount()
			}
		}
		if p.expectMark("}"); repeated.Most >= 0 && repeated.Most < repeated.Least {
			panic(diag.Errorf(repeated.Pos, "the least number of repeats is above the most").WithHint("write {%d,%d}", repeated.Most, repeated.Least))
		}
	default:
		return part
	}
	repeated.Reluctant = p.acceptMark("?")
	return repeated
}

func (p *parser) repeatCount() int64 {
	count, err := strconv.ParseInt(p.tok.text, 10, 64)
	if err != nil {
		panic(p.expected("a number of repeats"))
	}
	p.take()
	return count
}

// runningOrFinal reads a call that has RUNNING or FINAL before it, or returns nil if none comes next.
func (p *parser) runningOrFinal() ast.Expr {
	if p.inMatch == 0 || !p.at("RUNNING") && !p.at("FINAL") || !p.next.isName() || p.after(p.next).key != "(" {
		return nil
	}
	isFinal := p.take().key == "FINAL"
	call := p.call()
	call.Final = isFinal
	return call
}
