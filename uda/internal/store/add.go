package store

import (
	"math"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/scalar"
)

// Addend is a column of what to add to an INT or DOUBLE field.
type Addend struct {
	Field               int
	IsDouble, Subtracts bool
	Values              *vector.Vector

	sum int64
}

// Add adds one value of each addend to a group's fields in a table of one row, outside any journal. If
// it meets a NULL, an overflow or no row, it changes nothing and reports false.
func (t *Table) Add(group int32, addends []Addend, at int) bool {
	if t.First(group) < 0 {
		return false
	}
	words, forms := t.words.Flat[int(group)*t.width:], t.forms.Flat[int(group)*t.width:]
	for i := range addends {
		a := &addends[i]
		if forms[a.Field] != inWord || at < len(a.Values.Nulls) && a.Values.Nulls[at] || !a.compute(words[a.Field], a.Values.Ints[at]) {
			return false
		}
	}
	for i := range addends {
		words[addends[i].Field] = addends[i].sum
	}
	t.Version++
	return true
}

func (a *Addend) compute(total, value int64) (ok bool) {
	switch {
	case a.IsDouble:
		term := types.Value{N: value}.Float()
		if a.Subtracts {
			term = -term
		}
		sum := types.Value{N: total}.Float() + term
		a.sum = types.FloatBits(sum)
		return math.Abs(sum) <= math.MaxFloat64
	case a.Subtracts:
		a.sum, ok = scalar.SubInt(total, value)
	default:
		a.sum, ok = scalar.AddInt(total, value)
	}
	return ok
}
