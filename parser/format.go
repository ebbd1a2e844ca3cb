package parser

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Format returns a script in one layout, or its faults as an *Error. It changes only spacing and the case of keywords, so the
// result parses to the same statements, and keeps every comment. An item of a select list that has no AS is the name of its
// column, so it keeps its case and where it has gaps.
func Format(script Script, limits Limits) (string, error) {
	notes := new(written)
	if _, err := parseNoting(script, limits, notes); err != nil {
		return "", err
	}
	var page page
	page.lay(notes.pieces(strings.TrimPrefix(script.Text, "\ufeff")), 0, statementBreak)
	return strings.TrimLeft(page.String()+"\n", "\n"), nil
}

// written is the parts of a script that are names, or give one. Any other word is a keyword.
type written struct{ spans [][2]int }

func (w *written) keep(start, end int) {
	if w == nil {
		return
	}
	for len(w.spans) > 0 && w.spans[len(w.spans)-1][0] >= start {
		w.spans = w.spans[:len(w.spans)-1]
	}
	w.spans = append(w.spans, [2]int{start, end})
}

// breakLevel says which gaps end a line, where what they are in is too long for one. The lower go first.
type breakLevel uint8

const (
	statementBreak breakLevel = iota
	clauseBreak
	itemBreak
	branchBreak
	bracketBreak
	noBreak
)

// piece is a token or a comment. An opening bracket has those up to its closing one.
type piece struct {
	text, key string // the key of a keyword or a symbol
	isName    bool
	spaced    bool // it has a gap before it
	joined    bool // it must not get one
	newlines  int  // in that gap, as written
	before    breakLevel

	inside  []piece
	closing *piece
	width   int // on one line, with its gap; over any limit if it cannot be
}

const pageWidth, indentWidth = 100, 2

// commentKey is no token's.
const commentKey = "--"

func (p *piece) isComment() bool { return p.key == commentKey }

func (p *piece) isAmong(keys string) bool {
	return p.key != "" && slices.Contains(strings.Fields(keys), p.key)
}

// pieces returns the outermost ones.
func (w *written) pieces(text string) []piece {
	var previous piece
	open, end := [][]piece{nil}, 0
	add := func(p piece) { open[len(open)-1] = append(open[len(open)-1], p) }
	for t := scan(text, 0); ; t = scan(text, end) {
		gap := text[end:t.offset]
		for start := prefixLength(gap, isSpace); start < len(gap); start = prefixLength(gap, isSpace) {
			comment := gap[start : start+commentLength(gap[start:])]
			add(piece{text: strings.TrimSpace(comment), key: commentKey, spaced: true, newlines: strings.Count(gap[:start], "\n"), width: pageWidth})
			gap = gap[start+len(comment):]
		}
		if t.kind == endToken {
			return open[0]
		}
		for len(w.spans) > 0 && w.spans[0][1] <= t.offset {
			w.spans = w.spans[1:]
		}
		p := piece{text: t.text, key: t.key, newlines: strings.Count(gap, "\n"), spaced: t.offset > end, isName: t.kind == wordToken || t.kind == quotedToken}
		isKept := len(w.spans) > 0 && w.spans[0][0] <= t.offset
		switch {
		case t.kind == wordToken && !isKept:
			p.text, p.isName = t.key, false
		case t.kind == wordToken:
			p.key = ""
		case t.key == "{" && isKept: // It opens a literal.
			p.key = "("
		}
		if isKept && w.spans[0][0] < t.offset {
			p.joined = !p.spaced
		} else {
			p.spaced = isSpaced(&previous, &p)
		}
		p.width, end = widthOf(&p), t.end()
		switch p.key {
		case "(", "[", "{":
			add(p)
			open = append(open, nil)
		case ")", "]", "}":
			inside := open[len(open)-1]
			open = open[:len(open)-1]
			open[len(open)-1][len(open[len(open)-1])-1].enclose(inside, p)
		default:
			add(p)
		}
		previous = p
	}
}

func widthOf(p *piece) int {
	if strings.Contains(p.text, "\n") {
		return pageWidth
	} else if p.spaced {
		return 1 + utf8.RuneCountInString(p.text)
	}
	return utf8.RuneCountInString(p.text)
}

func (p *piece) enclose(inside []piece, closing piece) {
	p.inside, p.closing, p.width = inside, &closing, p.width+closing.width+lineWidth(inside)
	if p.key == "{" && slices.ContainsFunc(inside[:max(0, len(inside)-1)], func(p piece) bool { return p.key == ";" || p.key == "{" }) {
		p.width += pageWidth // Each statement of a body gets a line.
	}
}

func lineWidth(pieces []piece) (width int) {
	for i := range pieces {
		width += pieces[i].width
	}
	return width
}

func trimComments(pieces []piece) []piece {
	for len(pieces) > 0 && pieces[0].isComment() {
		pieces = pieces[1:]
	}
	for len(pieces) > 0 && pieces[len(pieces)-1].isComment() {
		pieces = pieces[:len(pieces)-1]
	}
	return pieces
}

// isSpaced says whether two tokens get a gap. Where that depends on what they mean, as for a sign, it is as it was written.
func isSpaced(left, right *piece) bool {
	switch {
	case right.isAmong(", ; ) ]") || left.isAmong("( ["):
		return false
	case left.isAmong(", ; = <= >= <> || {") || right.isAmong("= <= >= <> || { }"):
		return true
	}
	return right.spaced || right.isName && !left.isAmong(". -> - + ~ :: < ^ | & * / %") && left.key != ""
}

// markBreaks says of each gap among some pieces when it ends a line.
func markBreaks(pieces []piece) {
	const (
		clauses = "SELECT FROM WHERE GROUP HAVING QUALIFY WINDOW ORDER LIMIT OFFSET FETCH UNION INTERSECT EXCEPT VALUES SET SOURCE TARGET THEN " +
			"PARTITION MEASURES ONE AFTER PATTERN SUBSET DEFINE MATCH_RECOGNIZE"
		joins = "JOIN INNER LEFT RIGHT FULL OUTER CROSS NATURAL ASOF"
	)
	var previous piece
	inCase, inBetween := 0, false
	for i := range pieces {
		p := &pieces[i]
		switch p.before = noBreak; {
		case p.joined || i == 0 || p.isComment() && p.newlines == 0:
		case previous.key == ";" || previous.key == "{" && p.key != ";" && p.spaced:
			p.before = statementBreak
		case inCase == 0 && (p.isAmong(clauses) && previous.key != "DISTINCT" && previous.key != "WITHIN" || p.isAmong(joins) && !previous.isAmong(joins)):
			p.before = clauseBreak
		case inCase == 0 && (previous.key == "," || p.key == "OR" || p.key == "AND" && !inBetween):
			p.before = itemBreak
		case p.isAmong("WHEN ELSE"):
			p.before = branchBreak
		}
		if p.key == "CASE" {
			inCase++
		} else if p.key == "END" && inCase > 0 {
			inCase--
		}
		if inBetween = p.key == "BETWEEN" || inBetween && p.key != "AND"; !p.isComment() || p.before == statementBreak {
			previous = *p
		}
	}
}

type page struct {
	strings.Builder
	column   int
	newlines int // that are owed before the next piece
	indent   int // of that line
}

func (g *page) endLine(indent int) {
	g.indent, g.newlines = indent, max(g.newlines, 1)
}

func (g *page) put(p *piece) {
	if p.isComment() && p.newlines > 0 {
		g.newlines = max(g.newlines, 1)
	}
	if g.newlines > 0 && p.newlines > 1 {
		g.newlines = 2
	}
	switch {
	case g.newlines > 0 && g.Len() > 0:
		g.WriteString(strings.Repeat("\n", g.newlines) + strings.Repeat(" ", g.indent))
		g.column = g.indent
	case p.spaced && g.Len() > 0:
		g.WriteByte(' ')
		g.column++
	}
	g.WriteString(p.text)
	if g.column, g.newlines = g.column+utf8.RuneCountInString(p.text), 0; p.isComment() && !strings.HasPrefix(p.text, "/*") {
		g.newlines = 1
	}
}

func (g *page) fits(width int) bool {
	if g.newlines > 0 {
		return g.indent+width <= pageWidth
	}
	return g.column+width <= pageWidth
}

// lay writes pieces, and ends lines at the gaps of a level, or of later ones, as far as it must.
func (g *page) lay(pieces []piece, indent int, level breakLevel) {
	if level == statementBreak {
		markBreaks(pieces)
	}
	if level == bracketBreak || level > statementBreak && g.fits(lineWidth(trimComments(pieces))) {
		for i := range pieces {
			g.layOne(&pieces[i], level == bracketBreak)
		}
		return
	}
	later := indent
	if level == itemBreak && len(pieces) > 0 && pieces[0].key != "" && !pieces[0].isComment() && pieces[0].closing == nil {
		later += indentWidth // They hang under a keyword.
	} else if level == branchBreak {
		later += 2 * indentWidth
	}
	for start, end := 0, 1; start < len(pieces); start, end = end, end+1 {
		for end < len(pieces) && pieces[end].before != level {
			end++
		}
		if part := pieces[start:end]; start > 0 && (level != itemBreak || !g.fits(lineWidth(trimComments(part)))) {
			g.endLine(later)
		}
		g.lay(pieces[start:end], indent, level+1)
	}
}

func (g *page) layOne(p *piece, mayBreak bool) {
	breaks := mayBreak && p.closing != nil && !g.fits(p.width) && len(p.inside) > 0
	if g.put(p); p.closing == nil {
		return
	}
	indent := g.indent
	if breaks && !p.inside[0].joined && !p.closing.joined {
		g.endLine(indent + indentWidth)
		g.lay(p.inside, indent+indentWidth, statementBreak)
		g.endLine(indent)
	} else {
		for i := range p.inside {
			g.layOne(&p.inside[i], breaks)
		}
	}
	g.put(p.closing)
}
