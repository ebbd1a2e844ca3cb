package uda

import (
	"cmp"
	"slices"
	"sort"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// spans finds the rows that start before one value and end after another. It is an interval tree that is laid over the rows in
// the order of their starts. It takes no changes, but is made again once scans of the changed table have cost as much.
type spans struct {
	*table
	start, end plan.FieldTest

	rows     []int32
	starts   []types.Value
	furthest []types.Value // for the middle of each range of a binary search, the latest end in that range
	version  int64
	isBuilt  bool
	scans    int // since the table was as the tree has it

	found []int32
}

func (c *compiler) seekSpans(t *table, op *plan.TableScan, visit rowVisitor) step {
	const scansInBuild = 16
	s := &spans{table: t, start: op.Span[0], end: op.Span[1]}
	before, after := c.scope.Operand(s.start.Value), c.scope.Operand(s.end.Value)
	c.scratch = append(c.scratch, s)
	return func() bool {
		if !s.isBuilt || s.version != t.Version {
			if s.scans++; s.scans <= scansInBuild {
				return t.visitAll(visit)
			}
			s.build()
			c.work(len(s.rows))
		}
		latestStart, earliestEnd := before.Value(), after.Value()
		if latestStart.Null || earliestEnd.Null {
			return true
		}
		count := sort.Search(len(s.starts), func(i int) bool { return compareAs(s.start, s.starts[i], latestStart) > 0 })
		s.found = s.found[:0]
		if s.search(0, len(s.rows), count, earliestEnd); len(s.found) > 1 {
			slices.SortFunc(s.found, t.CompareRows)
		}
		return !slices.ContainsFunc(s.found, func(row int32) bool { return !visit(row) })
	}
}

func compareAs(test plan.FieldTest, a, b types.Value) int {
	if kind := test.Value.Type.Kind; !kind.SortsAsInt() {
		return state.Direction{}.Compare(kind, a, b)
	}
	return cmp.Compare(a.N, b.N)
}

func (s *spans) build() {
	s.rows, s.version, s.isBuilt, s.scans = s.rows[:0], s.Version, true, 0
	s.visitAll(func(row int32) bool {
		if !s.Value(row, s.start.Field).Null && !s.Value(row, s.end.Field).Null {
			s.rows = append(s.rows, row)
		}
		return true
	})
	startOf := func(row int32) types.Value { return s.Value(row, s.start.Field) }
	slices.SortFunc(s.rows, func(a, b int32) int { return compareAs(s.start, startOf(a), startOf(b)) })
	s.starts, s.furthest = plan.Map(s.rows, startOf), make([]types.Value, len(s.rows))
	if len(s.rows) > 0 {
		s.summarize(0, len(s.rows))
	}
}

// summarize returns the latest end in a range that is not empty.
func (s *spans) summarize(from, to int) types.Value {
	middle := (from + to) / 2
	latest := s.Value(s.rows[middle], s.end.Field)
	for _, half := range [][2]int{{from, middle}, {middle + 1, to}} {
		if half[0] == half[1] {
			continue
		} else if end := s.summarize(half[0], half[1]); compareAs(s.end, end, latest) > 0 {
			latest = end
		}
	}
	s.furthest[middle] = latest
	return latest
}

// search adds the rows of a range that are among the first so many, and that do not end before a value.
func (s *spans) search(from, to, count int, earliest types.Value) {
	for from < min(to, count) {
		middle := (from + to) / 2
		if compareAs(s.end, s.furthest[middle], earliest) < 0 {
			return
		}
		if s.search(from, middle, count, earliest); middle < count && compareAs(s.end, s.Value(s.rows[middle], s.end.Field), earliest) >= 0 {
			s.found = append(s.found, s.rows[middle])
		}
		from = middle + 1
	}
}

func (s *spans) Bytes() int64 {
	return state.SizeOf(s.rows) + state.SizeOf(s.starts) + state.SizeOf(s.furthest) + state.SizeOf(s.found)
}
