package uda

import (
	"slices"

	"github.com/streamsql/streamsql/internal/eval"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/uda/internal/store"
)

type rowVisitor = func(row int32) bool

func (c *compiler) scan(n *plan.Node, op *plan.TableScan, ordered bool, next step) step {
	if len(n.Inputs) > 0 {
		t, fill := c.scratchTable(op.Table, n.Input())
		scan := c.scanTable(t, op, ordered, next)
		return func() bool {
			fill()
			return scan()
		}
	}
	if !c.bodiesRun {
		return c.scanTable(c.table(op.Table), op, ordered, next)
	}
	// A body that is called for one row must not change the rows still to come.
	rows := c.buffer(op.Columns)
	scan := c.scanTable(c.table(op.Table), op, ordered, rows.save)
	return func() bool {
		rows.clear()
		scan()
		return rows.replay(next)
	}
}

// scratchTable returns a table, and a function that makes it hold the rows of n.
func (c *compiler) scratchTable(def *plan.Table, n *plan.Node) (*table, func()) {
	t, journal := &table{store.New(def), new(int32)}, new(store.Journal)
	c.scratch = append(c.scratch, t)
	slots, row, known := c.scope.Slots(n.Columns), []types.Value(nil), c.memo(n.Free)
	input := c.rows(n, func() bool {
		c.step()
		row = slots.AppendTo(row[:0])
		journal.Insert(t.Table, 0, row)
		return true
	})
	return t, func() {
		if !known.holds() {
			journal.Clear(t.Table, 0)
			input()
			known.record()
		}
	}
}

func (c *compiler) scanTable(t *table, op *plan.TableScan, ordered bool, next step) step {
	m, slots, fields := c.machine, c.scope.Slots(op.Columns), op.Fields
	visit := func(row int32) bool {
		for i, slot := range slots {
			*slot = t.Value(row, fields[i])
		}
		return next()
	}
	if t.Def.OneRow && !op.Indexed() {
		return func() bool { return t.First(*t.group) < 0 || visit(*t.group) }
	}
	if op.Indexed() || len(t.Def.BTree) > 0 {
		return c.seek(t, op, ordered, visit)
	}
	return func() bool {
		m.step()
		for row := t.First(*t.group); row >= 0; row = t.Next(row) {
			if !visit(row) {
				return false
			}
		}
		return true
	}
}

// seeker finds the bucket of an index that has the current values of some keys.
type seeker struct {
	table *table
	index *store.Index
	exprs []eval.Func
	key   []types.Value
}

func (c *compiler) seeker(t *table, keys []plan.FieldTest, order []plan.FieldOrder) *seeker {
	return &seeker{
		table: t, index: t.Index(plan.Map(keys, func(key plan.FieldTest) int { return key.Field }), order),
		exprs: plan.Map(keys, func(key plan.FieldTest) eval.Func { return c.scope.Compile(key.Value) }),
		key:   make([]types.Value, len(keys)),
	}
}

// bucket returns the bucket, or -1.
func (s *seeker) bucket() int32 {
	for i, expr := range s.exprs {
		s.key[i] = expr()
	}
	return s.index.Find(*s.table.group, s.key)
}

// seek compiles a scan that uses an index.
func (c *compiler) seek(t *table, op *plan.TableScan, ordered bool, visit rowVisitor) step {
	order := op.Order
	if len(op.Range) > 0 {
		order = []plan.FieldOrder{{Field: op.Range[0].Field}}
	} else if order == nil && ordered {
		order = plan.Map(t.Def.BTree, func(field int) plan.FieldOrder { return plan.FieldOrder{Field: field} })
	}
	m, keys := c.machine, c.seeker(t, op.Keys, order)
	index, bucket := keys.index, int32(-1)
	locate := func() { bucket = keys.bucket() }
	var read step
	switch {
	case len(op.Range) > 0:
		bounds, setBounds := c.bounds(op.Range)
		locate = func() {
			if bucket = keys.bucket(); bucket >= 0 && !setBounds() {
				bucket = -1
			}
		}
		if read = func() bool { return index.Search(bucket, bounds, visit) }; ordered {
			read = inScanOrder(t, func(gather rowVisitor) { index.Search(bucket, bounds, gather) }, visit)
		}
	case order != nil:
		read = func() bool { return index.Ascend(bucket, visit) }
	default:
		read = func() bool {
			for row := index.First(bucket); row >= 0; row = index.Next(row) {
				if !visit(row) {
					return false
				}
			}
			return true
		}
	}
	return c.locateThen(t, op, locate, visit, func() bool {
		m.step()
		return bucket < 0 || read()
	})
}

// locateThen runs locate and then read. If locate fails, the plain scan decides whether that matters:
// the tests that can fail are repeated above, and this applies the others.
func (c *compiler) locateThen(t *table, op *plan.TableScan, locate func(), visit rowVisitor, read step) step {
	risky, safe := plan.Split(slices.Concat(op.Keys, op.Range), func(test plan.FieldTest) bool { return test.Value.MayFail })
	if len(risky) == 0 {
		return func() bool {
			locate()
			return read()
		}
	}
	values := plan.Map(safe, func(test plan.FieldTest) eval.Func { return c.scope.Compile(test.Value) })
	plain := inScanOrder(t, func(gather rowVisitor) {
		for row := t.First(*t.group); row >= 0; row = t.Next(row) {
			passes := true
			for i, test := range safe {
				passes = passes && eval.Compare(test.Value.Type.Kind, t.Value(row, test.Field), test.Comparison, values[i]()).IsTrue()
			}
			if passes {
				gather(row)
			}
		}
	}, visit)
	return func() bool {
		if eval.Catch(locate) != nil {
			return plain()
		}
		return read()
	}
}

// bounds returns a range, and a function that sets its ends and reports whether none is NULL.
func (c *compiler) bounds(tests []plan.FieldTest) (*store.Range, func() bool) {
	r := &store.Range{Kind: tests[0].Value.Type.Kind}
	exprs := plan.Map(tests, func(test plan.FieldTest) eval.Func { return c.scope.Compile(test.Value) })
	ends := plan.Map(tests, func(test plan.FieldTest) *store.Bound {
		end := &r.High
		if test.Comparison >= plan.Greater {
			end = &r.Low
		}
		*end = store.Bound{Set: true, Strict: !test.Comparison.Holds(0)}
		return end
	})
	return r, func() bool {
		for i, end := range ends {
			if end.Value = exprs[i](); end.Value.Null {
				return false
			}
		}
		return true
	}
}

// inScanOrder visits the rows that find gathers, in the order of a scan.
func inScanOrder(t *table, find func(gather rowVisitor), visit rowVisitor) step {
	var rows []int32
	compare := t.CompareRows
	gather := func(row int32) bool {
		rows = append(rows, row)
		return true
	}
	return func() bool {
		rows = rows[:0]
		if find(gather); len(rows) > 1 {
			slices.SortFunc(rows, compare)
		}
		for _, row := range rows {
			if !visit(row) {
				return false
			}
		}
		return true
	}
}

func (c *compiler) totals(n *plan.Node, op *plan.Totals, next step) step {
	keys, results := c.seeker(c.table(op.Table), op.Keys, nil), c.scope.Slots(n.Columns)
	kept := plan.Map(op.Calls, func(call plan.BuiltIn) *store.Total {
		return keys.index.Total(call, plan.Map(op.Columns.Indexes(call.Args), func(at int) int { return op.Fields[at] }))
	})
	return func() bool {
		bucket := keys.bucket()
		for i, total := range kept {
			var err error
			if bucket < 0 {
				*results[i] = op.Calls[i].Func.Empty
			} else if *results[i], err = total.Result(bucket); err != nil {
				eval.Fail(n.Pos, err)
			}
		}
		return next()
	}
}
