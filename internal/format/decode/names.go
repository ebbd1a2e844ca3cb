package decode

import (
	"slices"
	"strings"
	"unicode"
)

// LooseName returns a name without its case, spaces and punctuation. A name that has nothing else,
// such as "%", keeps its punctuation.
func LooseName(name string) string {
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

// NameIndex finds the declared name that a name in a file stands for.
type NameIndex struct {
	names []string
	loose map[string][]int
}

// IndexFields returns the index of the fields' names.
func IndexFields(fields []Field) *NameIndex {
	index := &NameIndex{}
	for _, field := range fields {
		index.Add(field.Name)
	}
	return index
}

// Add declares a name, whose number is the next.
func (x *NameIndex) Add(name string) {
	if x.loose == nil {
		x.loose = map[string][]int{}
	}
	loose := LooseName(name)
	x.loose[loose] = append(x.loose[loose], len(x.names))
	x.names = append(x.names, name)
}

// Match is how closely a name in a file is like a declared one.
type Match uint8

const (
	loosely Match = iota + 1
	butForCase
	Exactly
)

// Find returns the number of the declared name that matches best, or -1. So columns such as id and _id,
// or t and T, can stand side by side.
func (x *NameIndex) Find(name string) (number int, how Match) {
	number, name = -1, strings.TrimSpace(name)
	for _, candidate := range x.loose[LooseName(name)] {
		switch declared := x.names[candidate]; {
		case declared == name:
			return candidate, Exactly
		case how < butForCase && strings.EqualFold(declared, name):
			number, how = candidate, butForCase
		case how < loosely:
			number, how = candidate, loosely
		}
	}
	return number, how
}

// MatchNames returns the position among names of each field, or -1 if it is missing. It also returns
// the first used field that two names match equally well, or -1.
func MatchNames(fields []Field, names []string) (positions []int, repeated int) {
	index := IndexFields(fields)
	positions = slices.Repeat([]int{-1}, len(fields))
	best, ties := make([]Match, len(fields)), make([]bool, len(fields))
	for position, name := range names {
		switch field, how := index.Find(name); {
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
