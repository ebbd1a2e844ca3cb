package parser

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// over reads the OVER of a call.
func (p *parser) over() *ast.Over {
	pos := p.pos()
	if p.take(); p.tok.isName() {
		return &ast.Over{Pos: pos, Base: p.name("a window's name")}
	}
	return p.windowDefinition(pos)
}

// namedWindows reads "WINDOW name AS (…), …" if it is there.
func (p *parser) namedWindows() []ast.NamedWindow {
	if !p.at("WINDOW") || p.next.key == "AGGREGATE" && p.after(p.next).key != "AS" {
		return nil
	}
	p.take()
	return list(p, func() ast.NamedWindow {
		name := p.name("a window's name")
		p.expect("AS")
		return ast.NamedWindow{Name: name, Over: p.windowDefinition(p.pos())}
	})
}

// windowDefinition reads the parentheses after OVER. Their clauses may come in any order, with or without commas.
func (p *parser) windowDefinition(pos diag.Pos) *ast.Over {
	over := &ast.Over{Pos: pos}
	p.open("(")
	if p.tok.isName() && (p.next.key == ")" || p.next.key == "GROUPS" || startsWindowClause(p.next, p.after(p.next))) {
		over.Base = p.name("a window's name")
	}
	for more := !p.at(")"); more; more = p.accept(",") || !p.at(")") {
		p.overClause(over)
	}
	p.close(")")
	switch {
	case over.Slide == nil:
	case over.Frame != nil:
		panic(diag.Errorf(over.Slide.Pos, "SLIDE needs a frame by ROWS or RANGE that ends at CURRENT ROW").WithHint("remove it, or pick rows with QUALIFY"))
	case over.Rows != nil:
		requireCount(over.Slide)
	}
	return over
}

func (p *parser) overClause(over *ast.Over) {
	start := func(clause string, written bool) {
		if written {
			panic(repeated(p.pos(), clause))
		}
		p.take()
	}
	switch pos := p.pos(); p.tok.key {
	case "PARTITION":
		start("PARTITION BY", over.PartitionBy != nil)
		over.PartitionBy = windowKeys(p, p.expr)
	case "ORDER":
		start("ORDER BY", over.OrderBy != nil)
		over.OrderBy = windowKeys(p, p.orderItem)
	case "ROWS", "RANGE", "GROUPS":
		unit := ast.FrameUnit(slices.Index([]string{"ROWS", "RANGE", "GROUPS"}, p.tok.key))
		start("a frame", over.HasFrame())
		p.frame(over, &ast.Frame{Pos: pos, Unit: unit})
	case "SLIDE":
		start("SLIDE", over.Slide != nil)
		over.Slide = p.duration()
	case "EXCLUDE":
		panic(diag.Errorf(pos, "a frame takes no EXCLUDE").
			WithHint("use two frames, one that ends at 1 PRECEDING and one that starts at 1 FOLLOWING"))
	default:
		panic(p.unfinishedWindow("PARTITION BY, ORDER BY, ROWS, RANGE, SLIDE or ')'"))
	}
}

// frame reads the edges of a frame, and gives it to over.
func (p *parser) frame(over *ast.Over, frame *ast.Frame) {
	between, endsHere := p.accept("BETWEEN"), true
	frame.Start, frame.End = p.edge(frame.Unit), ast.Edge{Distance: &ast.Duration{Pos: frame.Pos}}
	if between {
		p.expect("AND")
		endsHere = p.at("CURRENT")
		frame.End = p.edge(frame.Unit)
	}
	switch start, end := frame.Start, frame.End; {
	case start.Following && (start.Distance.Unbounded || !end.Following), end.Distance.Unbounded && !end.Following:
		panic(diag.Errorf(frame.Pos, "this frame starts after its end").WithHint("write the earlier edge first: BETWEEN CURRENT ROW AND 1 FOLLOWING"))
	case !endsHere || frame.Unit == ast.ByGroups:
		over.Frame = frame
	case frame.Unit == ast.ByRows:
		over.Rows, over.Between = start.Distance, between
	default:
		over.Range, over.Between = start.Distance, between
	}
}

func (p *parser) edge(unit ast.FrameUnit) ast.Edge {
	if pos := p.pos(); p.accept("CURRENT") {
		p.expect("ROW")
		return ast.Edge{Distance: &ast.Duration{Pos: pos}}
	}
	edge := ast.Edge{Distance: p.extent(unit != ast.ByRange), Following: p.accept("FOLLOWING")}
	if !edge.Following && !p.accept("PRECEDING") {
		panic(p.unfinishedWindow("PRECEDING or FOLLOWING"))
	}
	return edge
}

// nullTreatment reads IGNORE NULLS or RESPECT NULLS if it is there, and reports whether it was the first.
func (p *parser) nullTreatment() bool {
	return !p.acceptPair("RESPECT", "NULLS") && p.acceptPair("IGNORE", "NULLS")
}
