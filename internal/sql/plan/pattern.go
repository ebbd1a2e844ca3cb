package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// Automaton is a pattern as an NFA with no empty moves. Each state takes one row, and lists what may follow in the order of preference.
type Automaton struct {
	Text      string // of the pattern, in one spelling
	Variables []ast.Name
	States    []PatternState
	// First is what may come at a partition's first row, and Later at any other.
	First, Later []int32

	HasStart, HasEnd, HasExclusion bool
}

// PatternState takes a row for which its variable's condition holds.
type PatternState struct {
	Variable int
	Excluded bool
	Next     []int32
}

// What may follow a state, besides another. Nothing is listed after Accept.
const (
	Accept      int32 = -1
	AcceptAtEnd int32 = -2 // if the partition ends here
)

// The limits on a pattern.
const (
	MostVariables = 64
	mostSteps     = 20_000
	mostMoves     = 1 << 20
)

// patternStep is a node of the NFA that still has empty moves: a Variable, an anchor, or else a choice among its next.
type patternStep struct {
	kind  ast.PatternKind
	state int32
	next  []int
}

type patternCompiler struct {
	*Automaton
	pos     diag.Pos
	steps   []patternStep // The first accepts.
	visited []int
	visit   int
	moves   int
}

// NewAutomaton compiles a pattern. It panics with a *diag.Error if that is too large.
func NewAutomaton(pattern *ast.Pattern) *Automaton {
	c := &patternCompiler{Automaton: new(Automaton), pos: pattern.Pos, steps: make([]patternStep, 1)}
	c.Text = c.survey(pattern)
	start := c.compile(pattern, 0, false)
	c.visited = make([]int, 2*len(c.steps))
	for _, step := range c.steps {
		if step.kind == ast.Variable {
			c.States[step.state].Next = c.closure(step.next[0], false)
		}
	}
	c.First, c.Later = c.closure(start, true), c.closure(start, false)
	return c.Automaton
}

// Variable returns the number of a variable, or -1.
func (a *Automaton) Variable(name ast.Name) int {
	return slices.IndexFunc(a.Variables, func(v ast.Name) bool { return v.Key() == name.Key() })
}

// Label returns a variable's name as CLASSIFIER gives it.
func (a *Automaton) Label(variable int) string {
	if name := a.Variables[variable]; name.Quoted {
		return name.Text
	}
	return strings.ToUpper(a.Variables[variable].Text)
}

// survey numbers the variables of a pattern, and returns its text.
func (c *patternCompiler) survey(p *ast.Pattern) string {
	parts := Map(p.Parts, c.survey)
	switch p.Kind {
	case ast.Variable:
		if c.Variable(p.Variable) < 0 {
			if c.Variables = append(c.Variables, p.Variable); len(c.Variables) > MostVariables {
				panic(diag.OverLimit.Errorf(p.Pos, "a pattern may have at most %d variables", MostVariables))
			}
		}
		return c.Label(c.Variable(p.Variable))
	case ast.StartAnchor:
		c.HasStart = true
		return "^"
	case ast.EndAnchor:
		c.HasEnd = true
		return "$"
	case ast.Exclusion:
		c.HasExclusion = true
		return "{- " + parts[0] + " -}"
	case ast.Alternation:
		return "(" + strings.Join(parts, " | ") + ")"
	case ast.Permutation:
		return "PERMUTE(" + strings.Join(parts, ", ") + ")"
	case ast.Repetition:
		text := strings.Replace(fmt.Sprintf("{%d,%d}", p.Least, p.Most), "-1", "", 1)
		if text = strings.NewReplacer("{0,}", "*", "{1,}", "+", "{0,1}", "?").Replace(text); p.Reluctant {
			text += "?"
		}
		return parts[0] + text
	}
	return strings.Join(parts, " ")
}

func (c *patternCompiler) tooLarge() *diag.Error {
	return diag.OverLimit.Errorf(c.pos, "the pattern is too large, once its counts and PERMUTE are written out").
		WithHint("write A+ for a large count, and test count(A.*) in DEFINE")
}

func (c *patternCompiler) add(kind ast.PatternKind, next ...int) int {
	if len(c.steps) == mostSteps {
		panic(c.tooLarge())
	}
	c.steps = append(c.steps, patternStep{kind: kind, next: next})
	return len(c.steps) - 1
}

// compile returns the step that matches a pattern, and then goes on to next.
func (c *patternCompiler) compile(p *ast.Pattern, next int, excluded bool) int {
	switch p.Kind {
	case ast.Variable:
		step := c.add(ast.Variable, next)
		c.steps[step].state, c.States = int32(len(c.States)), append(c.States, PatternState{Variable: c.Variable(p.Variable), Excluded: excluded})
		return step
	case ast.StartAnchor, ast.EndAnchor:
		return c.add(p.Kind, next)
	case ast.Exclusion:
		return c.compile(p.Parts[0], next, true)
	case ast.Alternation:
		return c.add(ast.Alternation, Map(p.Parts, func(part *ast.Pattern) int { return c.compile(part, next, excluded) })...)
	case ast.Permutation:
		return c.permute(p.Parts, next, excluded)
	case ast.Repetition:
		return c.repeat(p, next, excluded)
	}
	for _, part := range slices.Backward(p.Parts) {
		next = c.compile(part, next, excluded)
	}
	return next
}

// permute prefers the orders that come first in a dictionary. Each is written out, since a part's own choices matter less than that.
func (c *patternCompiler) permute(parts []*ast.Pattern, next int, excluded bool) int {
	var orders []int
	var extend func(order, rest []*ast.Pattern)
	extend = func(order, rest []*ast.Pattern) {
		if len(rest) == 0 {
			orders = append(orders, c.add(ast.Alternation, c.compile(&ast.Pattern{Parts: order}, next, excluded)))
		}
		for i, part := range rest {
			extend(append(order, part), slices.Concat(rest[:i], rest[i+1:]))
		}
	}
	const mostParts = 6
	if len(parts) > mostParts {
		panic(diag.OverLimit.Errorf(parts[mostParts].Pos, "PERMUTE may have at most %d parts", mostParts))
	}
	extend(nil, parts)
	return c.add(ast.Alternation, orders...)
}

func (c *patternCompiler) repeat(p *ast.Pattern, exit int, excluded bool) int {
	choice := func(again int) []int {
		if p.Reluctant {
			return []int{exit, again}
		}
		return []int{again, exit}
	}
	next := exit
	if p.Most < 0 {
		next = c.add(ast.Alternation)
		again := c.compile(p.Parts[0], next, excluded)
		c.steps[next].next = choice(again)
	}
	for range p.Most - p.Least {
		next = c.add(ast.Alternation, choice(c.compile(p.Parts[0], next, excluded))...)
	}
	for range p.Least {
		next = c.compile(p.Parts[0], next, excluded)
	}
	return next
}

// closure returns what the empty moves from a step lead to.
func (c *patternCompiler) closure(from int, atStart bool) (list []int32) {
	c.visit++
	var follow func(at int, atEnd int) (accepts bool)
	follow = func(at int, atEnd int) bool {
		if c.moves++; c.moves > mostMoves {
			panic(c.tooLarge())
		}
		if c.visited[2*at+atEnd] == c.visit {
			return false
		}
		switch c.visited[2*at+atEnd] = c.visit; {
		case at == 0:
			list = append(list, Accept-int32(atEnd))
			return atEnd == 0
		case c.steps[at].kind == ast.Variable:
			if atEnd == 0 {
				list = append(list, c.steps[at].state)
			}
			return false
		case c.steps[at].kind == ast.StartAnchor && !atStart:
			return false
		case c.steps[at].kind == ast.EndAnchor:
			atEnd = 1
		}
		return slices.ContainsFunc(c.steps[at].next, func(next int) bool { return follow(next, atEnd) })
	}
	follow(from, 0)
	return list
}
