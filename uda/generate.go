package uda

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

func (c *compiler) series(n *plan.Node, op *plan.Series, next step) step {
	operands, slot, add := plan.Map(op.Args, c.scope.Operand), c.scope.Slot(op.Column), op.Add.New()
	pair := make([]types.Value, 2)
	return func() bool {
		value, last, stride := operands[0].Value(), operands[1].Value(), operands[2].Value()
		if value.Null || last.Null || stride.Null {
			return true
		}
		kind, direction := op.Column.Type.Kind, types.Compare(op.Args[2].Type.Kind, stride, types.Value{})
		if direction == 0 {
			eval.Fail(n.Pos, diag.Errorf(n.Pos, "the step of generate_series is zero").WithHint("give one above zero to count up, or below to count down"))
		}
		for types.Compare(kind, value, last)*direction <= 0 {
			c.step()
			if *slot = value; !next() {
				return false
			}
			pair[0], pair[1] = value, stride
			after, err := add(pair)
			if err != nil || types.Compare(kind, after, value)*direction <= 0 {
				break // What overflows is beyond any last value.
			}
			value = after
		}
		return true
	}
}

// recursive gives each round's rows before it computes the next, so a LIMIT above it ends it.
func (c *compiler) recursive(n *plan.Node, op *plan.Recursive, next step) step {
	working, fresh, seen := c.buffer(op.Columns), c.buffer(op.Columns), new(state.Index)
	c.working[op.Round], c.scratch = working, append(c.scratch, seen)
	key, round := c.scope.Key(op.Columns), c.scope.Slot(op.Round)
	inputs := plan.Map(n.Inputs, func(input *plan.Node) step {
		from := c.scope.Slots(input.Columns)
		return c.rows(input, func() bool {
			for i, slot := range fresh.slots {
				*slot = *from[i]
			}
			if op.Distinct {
				if _, added := seen.Insert(key.Bytes()); !added {
					return true
				}
			}
			fresh.save()
			c.workOn(fresh.row(fresh.count - 1))
			return true
		})
	})
	fresh.ownsTexts, working.ownsTexts = new(true), new(true)
	return func() bool {
		*seen = state.Index{}
		fresh.clear()
		inputs[0]()
		for rounds := 0; fresh.count > 0; rounds++ {
			if rounds > c.host.MaxRecursion {
				eval.Fail(n.Pos, diag.Errorf(n.Pos, "the recursion of %s is past the limit of %d rounds", op.Name, c.host.MaxRecursion).
					WithHint("end it with WHERE, or with UNION if its rows repeat; or raise the limit with --max-recursion"))
			}
			if !fresh.replay(next) {
				return false
			}
			*working, *fresh = *fresh, *working
			fresh.clear()
			round.N++
			inputs[1]()
		}
		return true
	}
}

func (c *compiler) workingRows(op *plan.WorkingRows, next step) step {
	rows, slots := c.working[op.Round.Column], c.scope.Slots(op.Columns)
	return func() bool {
		for i := range rows.count {
			c.step()
			if slots.Set(rows.row(i)); !next() {
				return false
			}
		}
		return true
	}
}
