package search

import (
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

type outcome uint8

const (
	failed outcome = iota
	matched
	undecided // the effort ran out, or a character beyond ASCII had to be classified
)

// backtracker follows steps through one text, trying choices in the order that regexp prefers.
type backtracker struct {
	text   string
	slots  []int // where each group starts and ends, or -1
	effort int   // what is left for this text; it bounds both time and the depth of recursion
}

func (b *backtracker) begin(text string, groups int) {
	const effortForEachByte, leastEffort, mostEffort = 16, 256, 1 << 16
	b.text, b.effort = text, min(leastEffort+effortForEachByte*len(text), mostEffort)
	if b.slots == nil {
		b.slots = make([]int, 2*(groups+1))
	}
}

func (b *backtracker) matchAt(first *step, at int) outcome {
	if b.isBeyondASCII(at) {
		return undecided
	}
	for i := range b.slots {
		b.slots[i] = -1
	}
	b.slots[0] = at
	return b.follow(first, at)
}

func (b *backtracker) isBeyondASCII(at int) bool {
	return at < len(b.text) && b.text[at] >= utf8.RuneSelf
}

func (b *backtracker) follow(s *step, at int) outcome {
	for ; b.effort > 0; s = s.next {
		b.effort--
		switch s.action {
		case accept:
			b.slots[1] = at
			return matched
		case literal:
			if !strings.HasPrefix(b.text[at:], s.literal) {
				return failed
			}
			at += len(s.literal)
		case one:
			if b.isBeyondASCII(at) {
				return undecided
			}
			if at == len(b.text) || !s.class[b.text[at]] {
				return failed
			}
			at++
		case run:
			return b.followRun(s, at)
		case choice:
			if result := b.follow(s.next, at); result != failed {
				return result
			}
			return b.follow(s.otherwise, at)
		case save:
			before := b.slots[s.slot]
			b.slots[s.slot] = at
			result := b.follow(s.next, at)
			if result == failed {
				b.slots[s.slot] = before
			}
			return result
		case assertion:
			if b.assertionsAt(at)&s.assertion == 0 {
				return failed
			}
		}
	}
	return undecided
}

func (b *backtracker) followRun(s *step, start int) outcome {
	text, members, end := b.text, s.class, start
	for end < len(text) && members[text[end]] {
		end++
	}
	if b.isBeyondASCII(end) {
		return undecided
	}
	b.effort -= end - start
	for ; end >= start; end-- {
		if result := b.follow(s.next, end); result != failed {
			return result
		}
	}
	return failed
}

// assertionsAt needs only the bytes on each side, as words and line breaks are ASCII.
func (b *backtracker) assertionsAt(at int) syntax.EmptyOp {
	before, after := rune(-1), rune(-1)
	if at > 0 {
		before = rune(b.text[at-1])
	}
	if at < len(b.text) {
		after = rune(b.text[at])
	}
	return syntax.EmptyOpContext(before, after)
}
