package parser

import (
	"cmp"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
)

// These bounds are fixed, and far beyond what a person or a generator of queries writes.
const (
	// maxHeight bounds the levels of a tree, since the later stages recurse over it.
	maxHeight = 20_000
	// maxListItems bounds every list but the rows of VALUES and the items of IN, which hold data.
	maxListItems = 100_000
)

func scriptTooLarge(script Script, most int) *diag.Error {
	name := diag.Excerpt(cmp.Or(script.Name, "the text"))
	return diag.OverLimit.Errorf(diag.Pos{}, "%s is larger than the script size limit of %s", name, memory.Size(most)).
		WithHint("raise the limit with --max-script-size, or keep rows in a file and read it with SOURCE")
}

// nest enters a level of nesting, which opener starts.
func (c *cursor) nest(opener token) {
	c.nesting++
	if c.nesting > c.maxNesting {
		panic(diag.OverLimit.Errorf(c.posAt(opener.offset), "nesting is deeper than the limit of %d", c.maxNesting).
			WithHint("raise the limit with --max-nesting"))
	}
	if c.nesting > maxHeight {
		panic(c.tooTall())
	}
}

func (c *cursor) unnest() { c.nesting-- }

// startTree starts to measure a new subtree. Until endTree is called with the result, height is
// that of the tallest tree read since, so grow gives the height of a node over all of those.
func (c *cursor) startTree() (outer int) {
	outer, c.height = c.height, 0
	return outer
}

// grow accounts for a node above all that has been read since startTree.
func (c *cursor) grow() {
	if c.height++; c.height > maxHeight {
		panic(c.tooTall())
	}
}

func (c *cursor) endTree(outer int) { c.height = max(c.height, outer) }

func (c *cursor) tooTall() *diag.Error {
	return diag.OverLimit.Errorf(c.posAt(c.prev.offset), "operations are chained or nested more than %d deep", maxHeight).
		WithHint("split the chain into shorter ones with parentheses, or into several queries")
}

// checkListLength fails if a list of the given length can take no more.
func (c *cursor) checkListLength(length int) {
	if length >= maxListItems {
		panic(diag.OverLimit.Errorf(c.pos(), "this list has more than the limit of %d items", maxListItems))
	}
}
