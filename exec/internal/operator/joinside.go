package operator

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	accumulate "github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// joinSide holds the rows of one input of a join, in a list for each key.
type joinSide struct {
	input     *plan.Node
	slots     eval.Slots
	codec     *eval.Key
	key       *joinKey
	keyPlaces []int // nil unless the key is made of columns
	removal   accumulate.Removal
	deadline  func() int64 // nil if rows are kept for good
	tracked   bool         // the output depends on whether a row has a match
	sideRows
}

type sideRows struct {
	// Rows that may leave in any order are found by hashing them whole. The others need no hashing:
	// the one that leaves is the first of its list.
	distinct state.Index
	plain    state.Heap
	loaded   int32 // the row that the slots hold, plus 1; 0 if it is none that is kept

	rows   []joinRow    // by id
	lists  []state.List // by key
	links  state.Links
	timers state.Timers

	marks   []joinMark // by id, if it is tracked
	touched []int32    // in this instant
}

// joinKey is the key of the current row of one side.
type joinKey struct {
	compute func() // sets the next two from the slots
	bytes   []byte
	matches bool // it has no NULL that rules out a match
	mayFail bool
}

func (s *step) newJoinKey(keys []plan.JoinKey, side int) *joinKey {
	k := &joinKey{mayFail: slices.ContainsFunc(keys, func(key plan.JoinKey) bool { return key.Sides[side].MayFail })}
	operands := plan.Map(keys, func(key plan.JoinKey) eval.Operand { return s.scope.Operand(key.Sides[side]) })
	kinds := plan.Map(keys, func(key plan.JoinKey) types.Kind { return key.Sides[side].Type.Kind })
	k.compute = func() {
		k.bytes, k.matches = k.bytes[:0], true
		for i, operand := range operands {
			value := operand.Value()
			if kinds[i].SortsAsInt() && !value.Null {
				k.bytes = state.AppendInt(k.bytes, value.N)
				continue
			}
			k.bytes = state.PackValue(k.bytes, kinds[i], value)
			k.matches = k.matches && (!value.Null || keys[i].NullSafe)
		}
	}
	return k
}

type joinRow struct {
	count int64
	key   int32
}

type joinMark struct {
	matches          int64
	shown            int64 // the copies that the output reflects, as matched or not
	matched, touched bool
}

// apply adds the row in the slots, or removes it, and returns its id. A row with no copies left is
// out of its list, and the caller must release it.
func (s *joinSide) apply(key int32, weight, deadline int64) (id int32) {
	added := true
	switch {
	case s.removal == accumulate.Anyhow:
		id, added = s.distinct.Insert(s.codec.Packed())
	case weight < 0:
		id, added = s.lists[key].First(), false
	default:
		id = s.plain.Put(s.codec.Packed())
	}
	if added {
		s.add(id, key, deadline)
	}
	row := &s.rows[id]
	if row.count == 0 {
		s.links.Append(&s.lists[key], id)
	}
	row.key, row.count = key, row.count+weight
	if row.count == 0 {
		s.links.Remove(&s.lists[key], id)
	}
	return id
}

func (s *joinSide) add(id, key int32, deadline int64) {
	s.rows = state.Extend(s.rows, id)
	s.rows[id] = joinRow{key: key}
	if s.tracked {
		s.marks = state.Extend(s.marks, id)
		s.marks[id] = joinMark{}
	}
	if s.deadline != nil {
		s.timers.Set(deadline, id)
	}
}

func (s *joinSide) load(id int32) {
	if s.loaded == id+1 {
		return
	}
	s.loaded = id + 1
	s.codec.Decode(s.row(id))
}

func (s *joinSide) row(id int32) string {
	if s.removal == accumulate.Anyhow {
		return s.distinct.Key(id)
	}
	return s.plain.Get(id)
}

func (s *joinSide) release(id int32) {
	if s.removal == accumulate.Anyhow {
		s.distinct.Delete(id)
	} else {
		s.plain.Free(id)
	}
}

func (s *joinSide) touch(id int32) {
	if !s.marks[id].touched {
		s.marks[id].touched, s.touched = true, append(s.touched, id)
	}
}

func (s *joinSide) len() int { return s.distinct.Len() + s.plain.Len() }

func (s *joinSide) bytes() int64 {
	return s.distinct.Bytes() + s.plain.Bytes() + state.SizeOf(s.rows) + state.SizeOf(s.lists) + s.links.Bytes() +
		s.timers.Bytes() + state.SizeOf(s.marks) + state.SizeOf(s.touched)
}
