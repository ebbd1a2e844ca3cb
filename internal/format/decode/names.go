package decode

import (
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

// find returns the number of the declared name that matches, or -1. One that differs only in case
// is exact and comes first, so that columns such as _op and op can stand side by side.
func (x *nameIndex) find(name string) (number int, exact bool) {
	matches := x.loose[looseName(name)]
	for _, match := range matches {
		if strings.EqualFold(x.names[match], strings.TrimSpace(name)) {
			return match, true
		}
	}
	if len(matches) == 0 {
		return -1, false
	}
	return matches[0], false
}

// matchNames returns the position among names of each field, or -1 if it is missing. It also returns
// the first used field that two names match equally well, or -1.
func matchNames(fields []Field, names []string) (positions []int, repeated int) {
	index := indexFields(fields)
	positions = make([]int, len(fields))
	best, ties := make([]int, len(fields)), make([]bool, len(fields))
	for i := range positions {
		positions[i] = -1
	}
	for position, name := range names {
		field, exact := index.find(name)
		rank := 1
		if exact {
			rank = 2
		}
		switch {
		case field < 0:
		case rank > best[field]:
			positions[field], best[field], ties[field] = position, rank, false
		case rank == best[field]:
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
