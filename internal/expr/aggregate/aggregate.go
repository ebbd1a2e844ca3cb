// Package aggregate defines the built-in aggregates.
//
// Resolve chooses a Function while a script is checked. An operator then makes an Accumulator,
// which holds the state of many groups in flat slices indexed by group id. A result depends only on
// the rows that a group holds, never on how they came or on what has left.
//
// To add an aggregate, add a definition to resolve.go, its methods for saving, and a row to each of
// docs/aggregates.md and docs/checkpoint-aggregates.md.
package aggregate

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Function is an aggregate, fitted to the arguments of one call.
type Function struct {
	Name    string
	Params  []types.Type // the binder casts each argument to these; none for count(*)
	Result  types.Type
	Empty   types.Value // the result over no rows
	Ordered bool        // the result can depend on the order of rows
	Safe    bool        // Result never fails
	Keeps   bool        // its state grows with the number of values, even if none leaves

	// Partial is the type of Splittable.Partial, or types.Unknown if the function cannot be split.
	// A partial of type TEXT may hold any bytes, and is not for showing.
	Partial types.Type

	create  func(Removal) Accumulator
	replays func(insertOnly bool) bool // nil unless it is Custom
	opaque  bool                       // unless it replays, its state is in a Fold that does not marshal

	// OnCopies, for a function with DISTINCT that is not Ordered, is the same function without.
	OnCopies *Function
}

// New returns an accumulator in which every group is empty. It is a Splittable unless f.Partial is
// types.Unknown.
func (f *Function) New(removal Removal) Accumulator { return f.create(removal) }

// Removal is how rows leave a group. A row is never removed before it was added.
type Removal uint8

// The ways for rows to leave, from the cheapest.
const (
	Never   Removal = iota
	InOrder         // oldest first, with weights 1 and -1
	Anyhow          // in any order, with any weight
)

// Accumulator computes one Function for any number of groups, on one goroutine. Groups need no
// creating: storage grows to the id, and a new or reset group is empty.
type Accumulator interface {
	// Add adds weight copies of a row to a group, or removes them if weight is negative. It keeps
	// neither the slices nor the strings that it is given.
	//
	// Only an Ordered function reads order: bytes that sort in the rows' order, are no prefix of
	// another row's, and are the same when a row is removed as when it was added. Equal rows may
	// have equal order, and rows may be added in any order of it.
	Add(group int32, args []types.Value, order []byte, weight int64)

	// Result returns the aggregate of a group's rows, or an error if that overflows. The value stays
	// valid for good.
	Result(group int32) (types.Value, error)

	// Reset empties a group.
	Reset(group int32)

	// Save adds a group's state to the current row, as values whose end Restore can tell. It needs
	// Function.Saves.
	Save(group int32, w *checkpoint.Writer)

	// Restore reads what Save wrote into an empty group, which then behaves as the saved one would.
	Restore(group int32, r *checkpoint.Reader)

	// Bytes returns the memory held, in constant time.
	Bytes() int64
}

// Splittable is an Accumulator whose groups can be computed in parts and then combined.
type Splittable interface {
	Accumulator

	// Partial returns a group's exact state, as a value that stays valid for good.
	Partial(group int32) types.Value

	// Merge adds or removes weight copies of a Partial, under the same Removal rules as rows.
	// What was merged in must leave the same way, and not row by row.
	Merge(group int32, partial types.Value, weight int64)
}

// Columnar is an Accumulator with a batch form of Add.
type Columnar interface {
	// AddAll is Add for each row of some columns. The argument, if there is one, is the N of a value
	// with no S. A row whose argument is NULL must be given weight 0, which stands for no row.
	AddAll(groups []int32, args, weights []int64)
}

// Counter is an Accumulator with a batch form of Result, for results that are never NULL or an error.
type Counter interface {
	// AppendCounts appends the N of each group's result.
	AppendCounts(to []int64, groups []int32) []int64
}

// perGroup holds a T for each group. The zero T is the state of an empty group.
type perGroup[T any] []T

// at returns a group's state for changing. The pointer is good until the next call.
func (p *perGroup[T]) at(group int32) *T {
	if int(group) >= len(*p) {
		*p = state.Extend(*p, group)
	}
	return &(*p)[group]
}

func (p perGroup[T]) get(group int32) (value T) {
	if int(group) < len(p) {
		return p[group]
	}
	return value
}

// take empties a group, and returns the state that it had.
func (p perGroup[T]) take(group int32) (value T) {
	if int(group) < len(p) {
		value, p[group] = p[group], value
	}
	return value
}
