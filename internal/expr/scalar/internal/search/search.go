// Package search finds the matches that package regexp finds, faster on the short texts of rows.
//
// It skips ahead to a literal that every match must hold, and then tries a plain backtracking
// match, which allocates nothing. Where that would take more than linear time or must classify a
// character beyond ASCII, regexp gives the answer. BenchmarkFind compares the two.
package search

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// Options change what a pattern means.
type Options struct {
	IgnoreCase bool
	ByLine     bool // ^ and $ match at line breaks, and a dot does not match one
}

// Searcher is a compiled pattern with working memory for one goroutine. Copies that are made before
// the first Find are independent.
type Searcher struct {
	whole *regexp.Regexp
	// later is any character and then the pattern as group 1. Searching with it from one character
	// early lets ^ and \b see what precedes the place where a search starts.
	later    *regexp.Regexp
	required requirement
	first    *step // nil if the pattern is not one to backtrack on
	backtracker
}

// Compile prepares a pattern in RE2's syntax.
func Compile(pattern string, options Options) (Searcher, error) {
	const longest = 64 << 10
	if len(pattern) > longest {
		return Searcher{}, diag.Errorf(diag.Pos{}, "the regular expression %s is longer than 64 KiB", diag.Quote(pattern))
	}
	flags, spelled := syntax.Perl|syntax.DotNL, "(?s)"+pattern
	if options.ByLine {
		flags, spelled = syntax.Perl&^syntax.OneLine, "(?m)"+pattern
	}
	if options.IgnoreCase {
		flags, spelled = flags|syntax.FoldCase, "(?i)"+spelled
	}
	tree, err := syntax.Parse(pattern, flags)
	if err != nil {
		return Searcher{}, invalid(pattern, err)
	}
	var s Searcher
	if s.whole, err = regexp.Compile(spelled); err != nil {
		return Searcher{}, invalid(pattern, err)
	}
	if s.later, err = regexp.Compile("(?s:.)(" + spelled + ")"); err != nil {
		// A \Q that the pattern leaves open has swallowed the parenthesis.
		s.later, err = regexp.Compile("(?s:.)(" + spelled + `\E)`)
	}
	if err != nil {
		return Searcher{}, invalid(pattern, err)
	}
	s.required, s.first = requirementOf(tree), compileSteps(tree.Simplify())
	return s, nil
}

func invalid(pattern string, cause error) error {
	err := diag.Errorf(diag.Pos{}, "the regular expression %s is not valid", diag.Quote(pattern))
	if detail, ok := errors.AsType[*syntax.Error](cause); ok {
		err.Cause += ": " + detail.Code.String() + " at " + diag.Quote(detail.Expr)
	}
	return err.WithHint(`the syntax is RE2's, without look-around or back-references; a \ before punctuation makes it literal`)
}

// Groups returns the number of the pattern's last group.
func (s *Searcher) Groups() int { return s.whole.NumSubexp() }

// Find returns the leftmost match that starts at or after from, or nil. It is in the form of
// regexp's FindStringSubmatchIndex, and is valid until the next call. The offset from is the start
// of a character, and 0 for the first search in a text.
func (s *Searcher) Find(text string, from int) []int {
	if from == 0 {
		s.begin(text, s.Groups())
	}
	for {
		first, last, ok := s.required.nextStarts(text, from)
		if !ok {
			return nil
		}
		for from = first; from <= last; from++ {
			if s.first == nil {
				return s.findSlowly(text, from)
			}
			switch s.matchAt(s.first, from) {
			case matched:
				return s.slots
			case undecided:
				return s.findSlowly(text, from)
			}
		}
	}
}

func (s *Searcher) findSlowly(text string, from int) []int {
	if from == 0 {
		return s.whole.FindStringSubmatchIndex(text)
	}
	_, size := utf8.DecodeLastRuneInString(text[:from])
	from -= size
	match := s.later.FindStringSubmatchIndex(text[from:])
	if match == nil {
		return nil
	}
	for i := range match {
		if match[i] >= 0 {
			match[i] += from
		}
	}
	return match[2:]
}

// requirement is what every match of a pattern has, which limits where one can start.
type requirement struct {
	anchored bool   // it starts at the start of the text
	literal  string // it holds this, which may be empty
	lead     int    // with at most so many bytes before it
}

// unbounded is a width beyond any text's.
const unbounded = 1 << 30

// nextStarts returns the next range of offsets, from from on, at which a match may start.
func (r *requirement) nextStarts(text string, from int) (first, last int, ok bool) {
	switch {
	case from > len(text) || r.anchored && from > 0:
		return 0, 0, false
	case r.anchored:
		return 0, 0, strings.Contains(text, r.literal)
	case r.literal == "":
		return from, len(text), true
	}
	at := strings.Index(text[from:], r.literal)
	if at < 0 {
		return 0, 0, false
	}
	last = from + at
	first = max(from, last-r.lead)
	for first > from && !utf8.RuneStart(text[first]) {
		first--
	}
	return first, last, true
}

// requirementOf picks the longest literal in the sequence that makes up a pattern.
func requirementOf(tree *syntax.Regexp) requirement {
	var r requirement
	lead := 0
	for i, part := range sequence(tree) {
		if i == 0 && part.Op == syntax.OpBeginText {
			r.anchored = true
		}
		if literal, ok := exactLiteral(part); ok && len(literal) > len(r.literal) {
			r.literal, r.lead = literal, lead
		}
		lead = min(lead+mostBytes(part), unbounded)
	}
	return r
}

// sequence returns the parts that every match of tree matches one after the other.
func sequence(tree *syntax.Regexp) []*syntax.Regexp {
	if tree.Op != syntax.OpConcat && tree.Op != syntax.OpCapture {
		return []*syntax.Regexp{tree}
	}
	var parts []*syntax.Regexp
	for _, sub := range tree.Sub {
		parts = append(parts, sequence(sub)...)
	}
	return parts
}

// exactLiteral returns the only bytes that tree matches, if it is such a literal. U+FFFD is not,
// as it also matches any byte that is not UTF-8.
func exactLiteral(tree *syntax.Regexp) (string, bool) {
	if tree.Op != syntax.OpLiteral || tree.Flags&syntax.FoldCase != 0 {
		return "", false
	}
	literal := string(tree.Rune)
	return literal, !strings.Contains(literal, string(utf8.RuneError))
}

// mostBytes returns a bound on the length of tree's matches.
func mostBytes(tree *syntax.Regexp) int {
	if literal, ok := exactLiteral(tree); ok {
		return len(literal)
	}
	most := 0
	switch tree.Op {
	case syntax.OpLiteral:
		return len(tree.Rune) * utf8.UTFMax
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return utf8.UTFMax
	case syntax.OpStar, syntax.OpPlus, syntax.OpRepeat:
		return unbounded
	case syntax.OpAlternate:
		for _, sub := range tree.Sub {
			most = max(most, mostBytes(sub))
		}
	default:
		for _, sub := range tree.Sub {
			most = min(most+mostBytes(sub), unbounded)
		}
	}
	return most
}
