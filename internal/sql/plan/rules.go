package plan

import (
	"context"
	"slices"
)

// Rules says which of the planner's named rules may shape a statement, and records those that do. A statement
// that is planned again with just those gets the same plan, whatever rules have been added or switched on since.
type Rules struct {
	Allows   func(name string) bool
	Applied  []string // in order of name
	Withheld bool     // a rule of the binder would have given the statement another meaning
}

// Record notes that a rule has shaped the statement.
func (r *Rules) Record(name string) {
	if at, found := slices.BinarySearch(r.Applied, name); !found {
		r.Applied = slices.Insert(r.Applied, at, name)
	}
}

// Only returns an Allows for just the given rules.
func Only(names ...string) func(string) bool {
	return func(name string) bool { return slices.Contains(names, name) }
}

type allowedKey struct{}

// WithRules returns a context under which the front door gives new statements only the rules that are allowed.
// Tests use it to switch off one rule at a time.
func WithRules(ctx context.Context, allows func(name string) bool) context.Context {
	return context.WithValue(ctx, allowedKey{}, allows)
}

// RulesOf returns what WithRules was given, or nil.
func RulesOf(ctx context.Context) func(name string) bool {
	allows, _ := ctx.Value(allowedKey{}).(func(string) bool)
	return allows
}
