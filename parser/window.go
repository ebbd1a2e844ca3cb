package parser

import (
	"regexp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// window reads a window in brackets. Its clauses may come in any order, with or without commas.
func (p *parser) window() *ast.Window {
	window := &ast.Window{Pos: p.pos()}
	p.open("[")
	var written []string
	for more := true; more; more = p.accept(",") || !p.at("]") {
		clause := p.tok.key
		if slices.Contains(written, clause) {
			panic(repeated(p.pos(), clause))
		}
		if p.joinThousands(); !p.windowClause(window) {
			if written == nil {
				panic(p.expected("RANGE, ROWS, NOW, TUMBLE, SESSION or PARTITION BY"))
			}
			panic(p.unfinishedWindow("']'"))
		}
		written = append(written, clause)
	}
	p.close("]")
	checkWindow(window, written)
	return window
}

// joinThousands makes one token of the next if it is a number such as 50,000. No clause starts with a digit, so that comma sets none apart.
func (p *parser) joinThousands() {
	if p.next.kind == numberToken {
		if whole := thousands.FindString(p.file.Text[p.next.offset:]); whole != "" {
			p.next.text = whole
			p.written.keep(p.next.offset, p.next.end())
		}
	}
}

var thousands = regexp.MustCompile(`^\d{1,3}(,\d{3})+\b`)

// atWindow tells a window in brackets from a subscript.
func (p *parser) atWindow() bool {
	return p.at("[") && (startsWindowClause(p.next, p.after(p.next)) || p.next.key == "NOW" && p.after(p.next).key == "]" ||
		p.next.key == "TUMBLE" && startsDuration(p.after(p.next)))
}

func (p *parser) windowClause(window *ast.Window) (found bool) {
	switch {
	case p.accept("PARTITION"):
		window.PartitionBy = windowKeys(p, p.expr)
	case p.accept("NOW"):
		window.Now = true
	case p.accept("RANGE"):
		window.Range = p.extent(false)
	case p.accept("ROWS"):
		window.Rows = p.extent(true)
	case p.accept("SLIDE"):
		window.Slide = p.duration()
	case p.accept("TUMBLE"):
		window.Range = p.calendarDuration()
		window.Slide = window.Range
	case p.accept("SESSION"):
		window.Session = p.duration()
	case p.accept("AT"):
		p.expect("TIME", "ZONE")
		window.Zone = new(p.quotedText("the name of a time zone"))
	default:
		return false
	}
	return true
}

// checkWindow refuses clauses that together make none of the language's windows.
func checkWindow(window *ast.Window, written []string) {
	slices.Sort(written)
	switch strings.Join(written, " ") {
	case "NOW", "RANGE", "RANGE SLIDE", "AT RANGE SLIDE", "TUMBLE", "AT TUMBLE", "SESSION", "PARTITION SESSION",
		"ROWS", "PARTITION ROWS", "RANGE ROWS", "PARTITION RANGE ROWS":
		return
	case "ROWS SLIDE", "PARTITION ROWS SLIDE":
		requireCount(window.Slide)
		return
	}
	err := diag.Errorf(window.Pos, "these clauses do not make a window")
	switch {
	case window.PartitionBy != nil && window.Rows == nil && window.Session == nil:
		err.Cause = "PARTITION BY in a window needs ROWS or SESSION"
		panic(err.WithHint("a time window is the same for all keys, so use GROUP BY"))
	case window.Zone != nil && (window.Range == nil || window.Slide == nil):
		err.Cause = "AT TIME ZONE needs a window with TUMBLE, or with RANGE and SLIDE"
		panic(err)
	}
	panic(err.WithHint("write [NOW], [RANGE d], [RANGE d SLIDE s], [TUMBLE d], [ROWS n], [ROWS n SLIDE m] or [SESSION g]"))
}

// unfinishedWindow returns the error for a token that is no clause of a window or a frame.
func (p *parser) unfinishedWindow(what string) *diag.Error {
	switch {
	case p.at("PRECEDING"):
		return p.expectedOr(what, "PRECEDING belongs in OVER (…); in brackets, write [ROWS 10] or [RANGE 1 HOUR]")
	case p.prev.kind == numberToken && p.tok.isName():
		return p.expectedOr(what, unitsHint)
	}
	return p.expected(what)
}

// extent reads what follows ROWS, RANGE or LATENESS: an amount or UNBOUNDED.
func (p *parser) extent(rows bool) *ast.Duration {
	if pos := p.pos(); p.accept("UNBOUNDED") || p.accept("UNLIMITED") {
		return &ast.Duration{Pos: pos, Unbounded: true}
	}
	extent := p.duration()
	if rows {
		requireCount(extent)
	}
	return extent
}

func requireCount(d *ast.Duration) {
	if d.Unit != ast.NoUnit {
		panic(diag.Errorf(d.Pos, "expected a number of rows, found a duration").WithHint("for a length of time, use RANGE in place of ROWS"))
	}
}

// windowKeys reads "BY item, …", and leaves a comma that comes before the window's next clause.
func windowKeys[T any](p *parser, item func() T) []T {
	p.expect("BY")
	items := []T{item()}
	for p.at(",") && !startsWindowClause(p.next, p.after(p.next)) {
		p.take()
		p.checkListLength(len(items))
		items = append(items, item())
	}
	return items
}

// startsWindowClause tells a clause from a column with the name of its keyword.
func startsWindowClause(first, second token) bool {
	switch first.key {
	case "ORDER", "PARTITION":
		return second.key == "BY"
	case "ROWS", "RANGE", "SLIDE", "SESSION":
		return startsDuration(second) && second.key != "-" ||
			slices.Contains([]string{"UNBOUNDED", "UNLIMITED", "BETWEEN", "CURRENT"}, second.key)
	}
	return false
}
