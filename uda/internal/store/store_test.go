package store

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// The fields of the table under test.
const (
	keyField = iota
	numberField
	textField
	fieldCount
)

const groupCount = 2

type modelRow struct {
	id, group int32
	values    [fieldCount]types.Value
}

// model is a table, and the same rows as a plain list from oldest to youngest.
type model struct {
	*rand.Rand
	t       *testing.T
	table   *Table
	journal Journal
	groups  int32

	rows, committed []modelRow
}

func newModel(t *testing.T, seed uint64) *model {
	def := &plan.Table{Columns: []types.Column{{Type: types.Int}, {Type: types.Int}, {Type: types.Text}}}
	def.BTree = [][]int{nil, {textField}, {keyField, textField}}[seed%3]
	return &model{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, table: New(def), journal: Journal{Recording: true}, groups: groupCount}
}

func (m *model) value(field int) types.Value {
	switch {
	case m.IntN(10) == 0:
		return types.Null()
	case field == textField:
		return types.Value{S: []string{"", "a", "a\xff"}[m.IntN(3)]}
	case field == keyField:
		return types.Value{N: m.Int64N(2)}
	}
	return types.Value{N: m.Int64N(12) - 4}
}

func (m *model) change() {
	switch n, at := m.IntN(200), m.IntN(max(len(m.rows), 1)); {
	case n < 100 || len(m.rows) == 0:
		r := modelRow{group: m.Int32N(m.groups), values: [...]types.Value{m.value(keyField), m.value(numberField), m.value(textField)}}
		r.id = m.journal.Insert(m.table, r.group, r.values[:])
		m.rows = append(m.rows, r)
	case n < 135:
		field := m.IntN(fieldCount)
		m.rows[at].values[field] = m.value(field)
		m.journal.Set(m.table, m.rows[at].id, field, m.rows[at].values[field])
	case n < 160:
		m.journal.Delete(m.table, m.rows[at].id)
		m.rows = slices.Delete(m.rows, at, at+1)
	case n < 161:
		m.journal.Clear(m.table, 0)
		m.rows = slices.DeleteFunc(m.rows, func(r modelRow) bool { return r.group == 0 })
	case n < 190:
		m.journal.Commit()
		m.committed = slices.Clone(m.rows)
	default:
		m.journal.Undo()
		m.rows = slices.Clone(m.committed)
	}
}

func (m *model) expect(what string, got []int32, want []modelRow) {
	m.t.Helper()
	if ids := plan.Map(want, func(r modelRow) int32 { return r.id }); !slices.Equal(got, ids) {
		m.t.Fatalf("%s gave the rows %v, want %v", what, got, ids)
	}
}

func follow(row int32, next func(int32) int32) (rows []int32) {
	for ; row >= 0; row = next(row) {
		rows = append(rows, row)
	}
	return rows
}

func (m *model) checkGroup(group int32) []modelRow {
	rows, _ := plan.Split(m.rows, func(r modelRow) bool { return r.group == group })
	m.expect("a scan", follow(m.table.First(group), m.table.Next), rows)
	for _, r := range rows {
		for field, want := range r.values {
			if got := m.table.Value(r.id, field); got != want {
				m.t.Fatalf("field %d of row %d is %v, want %v", field, r.id, got, want)
			}
		}
	}
	return rows
}

// checkBucket looks up random values of some fields, in an index that is built on first use.
func (m *model) checkBucket(group int32, rows []modelRow, fields []int) {
	index, key := m.table.Index(fields, []plan.FieldOrder{{Field: numberField}}), plan.Map(fields, m.value)
	rows, _ = plan.Split(rows, func(r modelRow) bool {
		return !slices.Contains(key, types.Null()) && slices.Equal(key, plan.Map(fields, func(field int) types.Value { return r.values[field] }))
	})
	bucket := index.Find(group, key)
	if bucket < 0 {
		m.expect("a look-up", nil, rows)
		return
	}
	m.expect("a look-up", follow(index.First(bucket), index.Next), rows)
	m.checkRange(index, bucket, rows)
	m.checkTotal(index, bucket, rows)
	if m.IntN(100) > 0 { // Ascend starts the sorting, which must also start by itself.
		return
	}
	slices.SortStableFunc(rows, func(a, b modelRow) int {
		return cmp.Or(plan.Map(append([]int{numberField}, m.table.Def.BTree...), func(field int) int {
			return types.Compare(m.table.Def.Columns[field].Type.Kind, a.values[field], b.values[field])
		})...)
	})
	m.expect("Ascend", slices.Collect(func(visit func(int32) bool) { index.Ascend(bucket, visit) }), rows)
}

func (m *model) checkRange(index *Index, bucket int32, rows []modelRow) {
	bound := func() Bound {
		return Bound{Set: m.IntN(3) > 0, Strict: m.IntN(2) > 0, Value: types.Value{N: m.Int64N(14) - 5}}
	}
	r := &Range{Kind: types.KindInt, Low: bound(), High: bound()}
	rows, _ = plan.Split(rows, func(row modelRow) bool {
		v, low, high := row.values[numberField], r.Low.Value.N, r.High.Value.N
		return !v.Null && (!r.Low.Set || v.N > low || v.N == low && !r.Low.Strict) && (!r.High.Set || v.N < high || v.N == high && !r.High.Strict)
	})
	if index.Misses(bucket, r) {
		m.expect("Misses", nil, rows)
	}
	found := slices.Collect(func(visit func(int32) bool) { index.Search(bucket, r, visit) })
	slices.SortFunc(found, m.table.compareAge)
	m.expect("Search", found, rows)
}

func (m *model) checkTotal(index *Index, bucket int32, rows []modelRow) {
	sum, err := aggregate.Resolve("sum", []types.Type{types.Int}, []*types.Value{nil}, false)
	if err != nil {
		m.t.Fatal(err)
	}
	want := types.Null()
	for _, r := range rows {
		if v := r.values[numberField]; !v.Null {
			want = types.Value{N: want.N + v.N}
		}
	}
	if got, err := index.Total(plan.BuiltIn{Func: sum}, []int{numberField}).Result(bucket); got != want || err != nil {
		m.t.Fatalf("the total is %v, %v; want %v", got, err, want)
	}
}

func TestTableAgainstList(t *testing.T) {
	indexed := [][]int{nil, {keyField}, {textField}, {keyField, textField}}
	for seed := range uint64(60) {
		t.Run("", func(t *testing.T) {
			m := newModel(t, seed)
			if seed%4 == 0 {
				m.table = NewIn(tightRoom(t, 0, false), m.table.Def)
			}
			for step := range 400 {
				m.change()
				m.table.pager.Expect(1 << 20)
				group := m.Int32N(groupCount)
				if rows := m.checkGroup(group); step > int(seed) {
					m.checkBucket(group, rows, indexed[m.IntN(len(indexed))])
				}
			}
			if m.table.pager != nil && m.table.DiskBytes() == 0 {
				t.Error("it has not spilled")
			}
		})
	}
}

func TestHandleOutlivesItsRow(t *testing.T) {
	m := newModel(t, 0)
	values := make([]types.Value, fieldCount)
	row := m.journal.Insert(m.table, 0, values)
	handle := m.table.Value(row, plan.HandleField)
	m.journal.Commit()
	m.journal.Delete(m.table, row)
	m.journal.Insert(m.table, 0, values)
	if got := m.table.Row(handle); got != -1 {
		t.Errorf("the handle of a deleted row names row %d", got)
	}
	if m.journal.Undo(); m.table.Row(handle) != row {
		t.Errorf("after Undo the handle names row %d, want %d", m.table.Row(handle), row)
	}
}
