package source

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// changelog turns a relation's records into changes. It keeps the rows, to know what a key's last
// row was, and whether a deleted one is there.
type changelog struct {
	*flow.Outlet
	stream     *Stream
	opColumn   int
	keyColumns []int

	keys   state.Index
	rows   state.Heap
	held   []heldRow // by key
	buffer []byte
}

type heldRow struct {
	row    int32
	copies int64
}

// Changes returns an operator that takes the records of a changelog, and sends their changes to out.
func (s *Stream) Changes(out *flow.Outlet) flow.Operator {
	if s.IsView {
		return &signed{Outlet: out}
	}
	c := &changelog{Outlet: out, stream: s, opColumn: s.FirstShown - 1}
	for column, field := range s.Shape.Fields {
		if slices.Contains(s.PrimaryKey, field) || len(s.PrimaryKey) == 0 && field >= s.FirstShown {
			c.keyColumns = append(c.keyColumns, column)
		}
	}
	var relation interface {
		flow.Operator
		Stateful
		bytes() int64
	} = c
	if s.Debezium {
		relation = newChangeFeed(c)
	}
	s.Track(s.Pos, func() string { return "the relation " + s.Name }, relation.bytes)
	s.AddState("relation", relation)
	return out.Guard(relation)
}

func (c *changelog) bytes() int64 { return c.keys.Bytes() + c.rows.Bytes() + state.SizeOf(c.held) }

func (c *changelog) Push(b *vector.Batch) {
	for i := range b.Len() {
		c.apply(b, i)
	}
}

func (c *changelog) apply(b *vector.Batch, i int) {
	if b.Columns[c.opColumn].Texts[i] == "+" {
		c.insert(b, i)
	} else if key := c.keys.Find(c.keyOf(b, i)); key < 0 {
		c.Drop(c.absent(b, i))
	} else {
		c.remove(key, b.Times[i])
	}
}

func (c *changelog) remove(key int32, time int64) {
	if c.retract(key, time); c.held[key].copies == 0 {
		c.keys.Delete(key)
	}
}

func (c *changelog) keyOf(b *vector.Batch, i int) []byte {
	c.buffer = c.buffer[:0]
	for _, column := range c.keyColumns {
		c.buffer = state.AppendFrom(c.buffer, b.Columns[column:column+1], i)
	}
	return c.buffer
}

func (c *changelog) insert(b *vector.Batch, i int) int32 {
	key, added := c.keys.Insert(c.keyOf(b, i))
	c.held = state.Extend(c.held, key)
	if !added && len(c.stream.PrimaryKey) > 0 {
		c.retract(key, b.Times[i])
	}
	c.held[key].copies++
	if c.held[key].copies == 1 {
		c.buffer = state.AppendFrom(c.buffer[:0], b.Columns, i)
		c.held[key].row = c.rows.Put(c.buffer)
	}
	c.Batch.AppendRange(b, i, i+1)
	c.Spill()
	return key
}

func (c *changelog) retract(key int32, time int64) {
	held := &c.held[key]
	state.DecodeInto(c.rows.Get(held.row), c.Batch.Columns)
	held.copies--
	if held.copies == 0 {
		c.rows.Free(held.row)
	}
	c.Commit(time, -1, 0)
}

func (c *changelog) absent(b *vector.Batch, i int) *flow.BadRow {
	var columns plan.Columns
	var key []types.Value
	for _, column := range c.keyColumns {
		field := c.stream.Stream.Fields[c.stream.Shape.Fields[column]]
		columns, key = append(columns, &plan.Column{Name: field.Name, Type: field.Type}), append(key, b.Columns[column].At(i))
	}
	return &flow.BadRow{Time: b.Times[i], Origin: b.Origin(i), Raw: b.RawAt(i), Err: &diag.Error{
		Cause: "this deletes a row that " + c.stream.Name + " does not have: " + eval.Describe(columns, key),
		Hint:  "start the changelog with the rows that were there before",
	}}
}

// signed turns the marks of a view's changes into weights. They are a query's, so it need keep no row.
type signed struct {
	*flow.Outlet
	weights []int64
	view    vector.Batch
}

func (s *signed) Push(b *vector.Batch) {
	s.weights = s.weights[:0]
	for _, op := range b.Columns[0].Texts {
		s.weights = append(s.weights, weightOf(op))
	}
	s.view = vector.Batch{Columns: b.Columns, Times: b.Times, Weights: s.weights}
	s.Outlet.Push(&s.view)
}

func weightOf(op string) int64 {
	if op == "-" {
		return -1
	}
	return 1
}
