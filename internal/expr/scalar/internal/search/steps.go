package search

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// step is one thing that the text must do at a place, and what follows.
type step struct {
	action    action
	literal   string
	class     *class
	slot      int
	assertion syntax.EmptyOp
	next      *step
	otherwise *step // of a choice
}

type action uint8

const (
	accept    action = iota // the match ends here
	literal                 // these bytes
	one                     // one character of the class
	run                     // any number of them, the more the better
	choice                  // next, or else otherwise
	save                    // note the place in a slot
	assertion               // ^, $, \b or the like holds
)

// class says which ASCII characters belong to it. Every other byte is false.
type class [256]bool

// stepCompiler turns a simplified pattern into steps, from its end to its start.
type stepCompiler struct {
	parts       int
	unsupported bool
}

// compileSteps returns the first step of a pattern, or nil if it is better left to regexp.
func compileSteps(tree *syntax.Regexp) *step {
	var c stepCompiler
	if first := c.compile(tree, &step{action: accept}); !c.unsupported {
		return first
	}
	return nil
}

func (c *stepCompiler) compile(tree *syntax.Regexp, next *step) *step {
	const mostParts = 1000
	if c.parts += 1 + len(tree.Rune); c.parts > mostParts {
		c.unsupported = true
		return next
	}
	if text, ok := exactLiteral(tree); ok {
		return &step{action: literal, literal: text, next: next}
	}
	if members := classOf(tree); members != nil {
		return &step{action: one, class: members, next: next}
	}
	if condition := assertionOf(tree.Op); condition != 0 {
		return &step{action: assertion, assertion: condition, next: next}
	}
	switch tree.Op {
	case syntax.OpEmptyMatch:
	case syntax.OpLiteral:
		for _, r := range slices.Backward(tree.Rune) {
			next = &step{action: one, class: classOfRune(r, tree.Flags), next: next}
		}
	case syntax.OpConcat:
		for _, sub := range slices.Backward(tree.Sub) {
			next = c.compile(sub, next)
		}
	case syntax.OpCapture:
		end := &step{action: save, slot: 2*tree.Cap + 1, next: next}
		return &step{action: save, slot: 2 * tree.Cap, next: c.compile(tree.Sub[0], end)}
	case syntax.OpAlternate:
		last := len(tree.Sub) - 1
		first := c.compile(tree.Sub[last], next)
		for _, sub := range slices.Backward(tree.Sub[:last]) {
			first = &step{action: choice, next: c.compile(sub, next), otherwise: first}
		}
		return first
	case syntax.OpQuest:
		return new(step).choose(c.compile(tree.Sub[0], next), next, tree.Flags)
	case syntax.OpStar, syntax.OpPlus:
		return c.compileLoop(tree, next)
	default:
		c.unsupported = true
	}
	return next
}

func (c *stepCompiler) compileLoop(tree *syntax.Regexp, next *step) *step {
	body := tree.Sub[0]
	loop := new(step)
	again := c.compile(body, loop)
	switch members := classOf(body); {
	case c.unsupported || mayBeEmpty(body):
		c.unsupported = true
	case members != nil && tree.Flags&syntax.NonGreedy == 0:
		*loop = step{action: run, class: members, next: next}
	default:
		loop.choose(again, next, tree.Flags)
	}
	if tree.Op == syntax.OpPlus {
		return again
	}
	return loop
}

// choose makes s the choice between more of a repetition and what follows it.
func (s *step) choose(more, done *step, flags syntax.Flags) *step {
	if flags&syntax.NonGreedy != 0 {
		more, done = done, more
	}
	*s = step{action: choice, next: more, otherwise: done}
	return s
}

func mayBeEmpty(tree *syntax.Regexp) bool {
	switch tree.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return false
	case syntax.OpAlternate, syntax.OpCapture, syntax.OpPlus:
		return slices.ContainsFunc(tree.Sub, mayBeEmpty)
	case syntax.OpConcat:
		return !slices.ContainsFunc(tree.Sub, func(sub *syntax.Regexp) bool { return !mayBeEmpty(sub) })
	}
	return true
}

// classOf returns the class of a pattern that matches exactly one character, or else nil.
func classOf(tree *syntax.Regexp) *class {
	var ranges []rune
	switch {
	case tree.Op == syntax.OpLiteral && len(tree.Rune) == 1:
		return classOfRune(tree.Rune[0], tree.Flags)
	case tree.Op == syntax.OpCharClass:
		ranges = tree.Rune
	case tree.Op == syntax.OpAnyChar:
		ranges = []rune{0, unicode.MaxRune}
	case tree.Op == syntax.OpAnyCharNotNL:
		ranges = []rune{0, '\n' - 1, '\n' + 1, unicode.MaxRune}
	default:
		return nil
	}
	members := new(class)
	for bounds := range slices.Chunk(ranges, 2) {
		for r := bounds[0]; r <= bounds[1] && r < utf8.RuneSelf; r++ {
			members[r] = true
		}
	}
	return members
}

func classOfRune(r rune, flags syntax.Flags) *class {
	members := new(class)
	for variant := r; ; {
		if variant < utf8.RuneSelf {
			members[variant] = true
		}
		if variant = unicode.SimpleFold(variant); variant == r || flags&syntax.FoldCase == 0 {
			return members
		}
	}
}

func assertionOf(op syntax.Op) syntax.EmptyOp {
	switch op {
	case syntax.OpBeginLine:
		return syntax.EmptyBeginLine
	case syntax.OpEndLine:
		return syntax.EmptyEndLine
	case syntax.OpBeginText:
		return syntax.EmptyBeginText
	case syntax.OpEndText:
		return syntax.EmptyEndText
	case syntax.OpWordBoundary:
		return syntax.EmptyWordBoundary
	case syntax.OpNoWordBoundary:
		return syntax.EmptyNoWordBoundary
	}
	return 0
}
