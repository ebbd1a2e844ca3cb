package decode

import (
	"slices"
	"strings"
	"unicode"
)

// looseName returns a name without its case, spaces and punctuation. A name that has nothing else,
// such as "%", keeps its punctuation.
func looseName(name string) string {
	loose := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r) {
			return unicode.ToLower(unicode.ToUpper(r))
		}
		return -1
	}, name)
	if loose == "" {
		return strings.TrimSpace(name)
	}
	return loose
}

// nameIndex finds the declared name that a name in a file stands for.
type nameIndex struct {
	names []string
	loose map[string][]int
}

func indexFields(fields []Field) *nameIndex {
	index := &nameIndex{}
	for _, field := range fields {
		index.add(field.Name)
	}
	return index
}

func (x *nameIndex) add(name string) {
	if x.loose == nil {
		x.loose = map[string][]int{}
	}
	loose := looseName(name)
	x.loose[loose] = append(x.loose[loose], len(x.names))
	x.names = append(x.names, name)
}

// match is how closely a name in a file is like a declared one.
type match uint8

const (
	loosely match = iota + 1
	butForCase
	exactly
)

// find returns the number of the declared name that matches best, or -1. So columns such as id and _id,
// or t and T, can stand side by side.
func (x *nameIndex) find(name string) (number int, how match) {
	number, name = -1, strings.TrimSpace(name)
	for _, candidate := range x.loose[looseName(name)] {
		switch declared := x.names[candidate]; {
		case declared == name:
			return candidate, exactly
		case how < butForCase && strings.EqualFold(declared, name):
			number, how = candidate, butForCase
		case how < loosely:
			number, how = candidate, loosely
		}
	}
	return number, how
}

// matchNames returns the position among names of each field, or -1 if it is missing. It also returns
// the first used field that two names match equally well, or -1.
func matchNames(fields []Field, names []string) (positions []int, repeated int) {
	index := indexFields(fields)
	positions = slices.Repeat([]int{-1}, len(fields))
	best, ties := make([]match, len(fields)), make([]bool, len(fields))
	for position, name := range names {
		switch field, how := index.find(name); {
		case field < 0:
		case how > best[field]:
			positions[field], best[field], ties[field] = position, how, false
		case how == best[field]:
			ties[field] = true
		}
	}
	for i, field := range fields {
		if field.Used && ties[i] {
			return positions, i
		}
	}
	return positions, -1
}
