package vector

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
)

// Sort puts ascending row numbers in the order of their values, with NULL last, and keeps the order
// of equal ones. It reports whether any two values differ.
func (v *Vector) Sort(rows []int32) bool {
	switch plain := len(v.Nulls) == 0; {
	case plain && v.Kind.Layout() == types.AsString:
		return sortBy(v.Texts, rows)
	case plain && v.Kind.Layout() != types.AsFloat && len(v.Texts) == 0:
		if len(rows) >= fewestByDigits {
			return sortByDigits(v.Ints, rows)
		}
		return sortBy(v.Ints, rows)
	}
	slices.SortFunc(rows, func(a, b int32) int {
		return cmp.Or(types.Compare(v.Kind, v.At(int(a)), v.At(int(b))), cmp.Compare(a, b))
	})
	return !v.Same(int(rows[0]), int(rows[len(rows)-1]))
}

const fewestByDigits = 256

// sortByDigits is a radix sort, on only as many bytes as the range of the values needs.
func sortByDigits(values []int64, rows []int32) bool {
	least, most := values[rows[0]], values[rows[0]]
	for _, row := range rows {
		least, most = min(least, values[row]), max(most, values[row])
	}
	from, to := rows, make([]int32, len(rows))
	for shift := 0; uint64(most-least)>>shift != 0; shift += 8 {
		var places [256]int32
		for _, row := range from {
			places[byte((values[row]-least)>>shift)]++
		}
		before := int32(0)
		for digit, count := range places {
			places[digit], before = before, before+count
		}
		for _, row := range from {
			place := &places[byte((values[row]-least)>>shift)]
			to[*place] = row
			*place++
		}
		from, to = to, from
	}
	copy(rows, from)
	return least != most
}

func sortBy[T int64 | string](values []T, rows []int32) bool {
	equal := 1
	for equal < len(rows) && values[rows[equal]] == values[rows[0]] {
		equal++
	}
	const mostByInsertion = 48
	if equal < len(rows) && len(rows) > mostByInsertion {
		slices.SortFunc(rows, func(a, b int32) int { return cmp.Or(cmp.Compare(values[a], values[b]), cmp.Compare(a, b)) })
		return true
	}
	for i := equal; i < len(rows); i++ {
		row, gap := rows[i], i
		for value := values[row]; gap > 0 && value < values[rows[gap-1]]; gap-- {
			rows[gap] = rows[gap-1]
		}
		rows[gap] = row
	}
	return equal < len(rows)
}
