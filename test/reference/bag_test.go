package reference

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// value is nil for NULL, or else an int, a string or a bool.
type value = any

type row []value

type kind uint8

const (
	integer kind = iota
	text
)

// compare puts NULL last.
func compare(a, b value) int {
	switch {
	case a == b:
		return 0
	case a == nil:
		return 1
	case b == nil:
		return -1
	}
	if n, ok := a.(int); ok {
		return cmp.Compare(n, b.(int))
	}
	return cmp.Compare(a.(string), b.(string))
}

func compareRows(a, b row) int { return slices.CompareFunc(a, b, compare) }

func sorted(rows []row, order func(a, b row) int) []row {
	return slices.SortedStableFunc(slices.Values(rows), order)
}

func literal(v value) string {
	switch v := v.(type) {
	case nil:
		return "NULL"
	case string:
		return "'" + v + "'"
	}
	return fmt.Sprint(v)
}

func (r row) sql() string { return "(" + commas(r, literal) + ")" }

func (r row) csv() string {
	return strings.Join(each(r, func(v value) string {
		if v == nil {
			return ""
		}
		return fmt.Sprint(v)
	}), ",")
}

func each[From, To any](list []From, f func(From) To) []To {
	mapped := make([]To, len(list))
	for i, element := range list {
		mapped[i] = f(element)
	}
	return mapped
}

func where[T any](list []T, test func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(element T) bool { return !test(element) })
}

func commas[T any](list []T, spell func(T) string) string {
	return strings.Join(each(list, spell), ", ")
}

func lastN[T any](list []T, n int) []T { return list[max(len(list)-n, 0):] }

// groups keeps the order of the elements, and of the keys' first appearances.
func groups[T any](list []T, key func(T) row) (all [][]T) {
	places := map[string]int{}
	for _, element := range list {
		k := key(element).sql()
		if _, ok := places[k]; !ok {
			places[k], all = len(all), append(all, nil)
		}
		all[places[k]] = append(all[places[k]], element)
	}
	return all
}

func distinct(rows []row) []row {
	return each(groups(rows, func(r row) row { return r }), func(same []row) row { return same[0] })
}

// minus is EXCEPT ALL.
func minus(a, b []row) []row {
	owed := map[string]int{}
	for _, r := range b {
		owed[r.sql()]++
	}
	return where(a, func(r row) bool {
		owed[r.sql()]--
		return owed[r.sql()] < 0
	})
}

func remember[T any](f func(now int) T) func(now int) T {
	known := map[int]T{}
	return func(now int) T {
		if _, ok := known[now]; !ok {
			known[now] = f(now)
		}
		return known[now]
	}
}
