package uda

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/uda/internal/store"
)

// seek reads the rows of one bucket of an index: all of them, or those in a range.
type seek struct {
	table *table
	index *store.Index

	keys   []eval.Operand
	key    []types.Value
	ends   []rangeEnd
	bounds store.Range
	bucket int32 // that the current values of the keys select, or -1

	sorted    bool // the index's order is wanted
	scanOrder bool // the rows of a range are wanted as a scan would give them
	nearest   bool // they are wanted in the index's order, from the range's one end
	visit     rowVisitor
	gather    rowVisitor
	gathered  []int32
}

type rangeEnd struct {
	bound *store.Bound
	value eval.Operand
}

func (c *compiler) newSeek(t *table, keys []plan.FieldTest, order []plan.FieldOrder) *seek {
	s := &seek{
		table: t, sorted: order != nil, key: make([]types.Value, len(keys)),
		index: t.Index(plan.Map(keys, func(key plan.FieldTest) int { return key.Field }), order),
		keys:  plan.Map(keys, func(key plan.FieldTest) eval.Operand { return c.scope.Operand(key.Value) }),
	}
	s.gather = func(row int32) bool {
		s.gathered = append(s.gathered, row)
		return true
	}
	return s
}

// seek compiles a scan that uses an index.
func (c *compiler) seek(t *table, op *plan.TableScan, ordered bool, visit rowVisitor) step {
	order := op.Order
	if len(op.Range) > 0 && order == nil {
		order = []plan.FieldOrder{{Field: op.Range[0].Field}}
	} else if order == nil && ordered {
		order = plan.Map(t.Def.BTree, func(field int) plan.FieldOrder { return plan.FieldOrder{Field: field} })
	}
	s := c.newSeek(t, op.Keys, order)
	s.visit, s.scanOrder, s.nearest = visit, ordered, len(op.Range) > 0 && op.Order != nil
	for _, test := range op.Range {
		bound := &s.bounds.High
		if test.Comparison >= plan.Greater {
			bound = &s.bounds.Low
		}
		*bound, s.bounds.Kind = store.Bound{Set: true, Strict: !test.Comparison.Holds(0)}, test.Value.Type.Kind
		s.ends = append(s.ends, rangeEnd{bound, c.scope.Operand(test.Value)})
	}
	risky, safe := plan.Split(slices.Concat(op.Keys, op.Range), func(test plan.FieldTest) bool { return test.Value.MayFail })
	if len(risky) == 0 {
		return func() bool {
			s.locate()
			return s.bucket < 0 || s.read()
		}
	}
	// If a value fails, the plain scan decides whether that matters. A filter above repeats the risky tests.
	locate, plain := s.locate, c.scanWhere(s, safe)
	return func() bool {
		if eval.Catch(locate) != nil {
			return plain()
		}
		return s.bucket < 0 || s.read()
	}
}

// locate sets the bucket and the bounds. The bucket is -1 if it is plain that no row is wanted.
func (s *seek) locate() {
	for i, operand := range s.keys {
		s.key[i] = operand.Value()
	}
	s.bucket = s.index.Find(*s.table.group, s.key)
	if s.bucket < 0 || len(s.ends) == 0 {
		return
	}
	for _, end := range s.ends {
		end.bound.Value = end.value.Value()
		if end.bound.Value.Null {
			s.bucket = -1
			return
		}
	}
	if !s.nearest && s.index.Misses(s.bucket, &s.bounds) {
		s.bucket = -1
	}
}

func (s *seek) read() bool {
	switch {
	case s.nearest:
		return s.index.From(s.bucket, &s.bounds, *s.ends[0].bound, s.visit)
	case len(s.ends) > 0 && s.scanOrder:
		s.gathered = s.gathered[:0]
		s.index.Search(s.bucket, &s.bounds, s.gather)
		return s.visitGathered()
	case len(s.ends) > 0:
		return s.index.Search(s.bucket, &s.bounds, s.visit)
	case s.sorted:
		return s.index.Ascend(s.bucket, s.visit)
	}
	for row := s.index.First(s.bucket); row >= 0; row = s.index.Next(row) {
		if !s.visit(row) {
			return false
		}
	}
	return true
}

func (s *seek) visitGathered() bool {
	if len(s.gathered) > 1 {
		slices.SortFunc(s.gathered, s.table.CompareRows)
	}
	for _, row := range s.gathered {
		if !s.visit(row) {
			return false
		}
	}
	return true
}

// scanWhere compiles a scan of the seek's whole table for the rows that pass some tests.
func (c *compiler) scanWhere(s *seek, tests []plan.FieldTest) step {
	t, values := s.table, plan.Map(tests, func(test plan.FieldTest) eval.Func { return c.scope.Compile(test.Value) })
	return func() bool {
		s.gathered = s.gathered[:0]
		for row := t.First(*t.group); row >= 0; row = t.Next(row) {
			passes := true
			for i, test := range tests {
				passes = passes && eval.Compare(test.Value.Type.Kind, t.Value(row, test.Field), test.Comparison, values[i]()).IsTrue()
			}
			if passes {
				s.gather(row)
			}
		}
		return s.visitGathered()
	}
}

func (c *compiler) totals(n *plan.Node, op *plan.Totals, next step) step {
	s, results := c.newSeek(c.table(op.Table), op.Keys, nil), c.scope.Slots(n.Columns)
	kept := plan.Map(op.Calls, func(call plan.BuiltIn) *store.Total {
		return s.index.Total(call, plan.Map(op.Columns.Indexes(call.Args), func(at int) int { return op.Fields[at] }))
	})
	return func() bool {
		s.locate()
		for i, total := range kept {
			var err error
			if s.bucket < 0 {
				*results[i] = op.Calls[i].Func.Empty
			} else if *results[i], err = total.Result(s.bucket); err != nil {
				eval.Fail(op.Calls[i].Pos, err)
			}
		}
		return next()
	}
}
