package reference

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

const failure = "division by zero"

// transcript returns the output of a run, then its error, and whether it skipped a row.
func (c trial) transcript(t *testing.T) string {
	t.Helper()
	skipped := ""
	c.options.Warn = func(message string) {
		if strings.Contains(message, failure) {
			skipped = failure
		}
	}
	output, err := c.try(t)
	return fmt.Sprintln(output, err, skipped)
}

// dividesInJoinKey reports whether a join's first test is a division that it hashes on. It is computed
// even while the other side is empty, since the alternative is a cross product.
func dividesInJoinKey(plan string) bool {
	return slices.ContainsFunc(lines(plan), func(line string) bool {
		keys, _, _ := strings.Cut(line, " on ")
		return strings.Contains(keys, "Join") && strings.Contains(keys, " / ")
	})
}

// Queries here divide by columns that may be zero. The reference has no errors, so runs are compared
// with each other.
func TestQueriesThatFail(t *testing.T) {
	t.Parallel()
	forSeeds(t, 200, func(t *testing.T, d dice) {
		g := newGenerator(d)
		g.mayFail = true
		c := g.continuous().trial
		// The rewrites may fail on a row whose window has not closed when the clock stops.
		c.options.StopAtEnd = false
		c.options.Timestamps = true // Even a final report must come at the same instant.
		c.options.OnError = pick(d, streamsql.Fail, streamsql.Skip)
		inAnyBatches := func(unoptimized bool) (output string, clean bool) {
			c.options.Unoptimized, c.options.BatchSize = unoptimized, 0
			output = c.transcript(t)
			for _, c.options.BatchSize = range []int{1, d.between(2, 7)} {
				c.expect(t, "the default batch size", lines(c.transcript(t)), lines(output))
			}
			return output, !strings.Contains(output, failure)
		}
		plain, plainIsClean := inAnyBatches(true)
		optimized, clean := inAnyBatches(false)
		if plainIsClean && (clean || !dividesInJoinKey(c.explain(t))) {
			c.expect(t, "the plain plan", lines(optimized), lines(plain))
		}
	})
}
