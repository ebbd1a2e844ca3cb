package aggregate

import (
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Custom is an aggregate that a host program defines, one group at a time.
type Custom struct {
	Name   string
	Params []types.Type
	Result types.Type
	// Removes says that a Fold can take rows back, and so does not care for their order.
	Removes bool
	// Marshals says that a Fold has Marshal and Unmarshal in working order.
	Marshals bool
	// FoldBytes is what a Fold is taken to hold.
	FoldBytes int64
	// Takes reports whether a row counts, or gives an error if a Fold cannot be given it.
	Takes func(args []types.Value) (bool, error)
	// New returns the Fold of a group with no rows.
	New func() Fold
}

// Fold is the state of a Custom aggregate for one group.
type Fold interface {
	// Add adds weight copies of a row. The weight is negative only if the aggregate Removes.
	Add(args []types.Value, weight int64)
	// Result is asked only of a Fold that holds rows.
	Result() (types.Value, error)
	// Marshal returns its state, and Unmarshal gives that to a new Fold. They fail by a diag.Abort.
	Marshal() []byte
	Unmarshal(state []byte)
}

// Function returns c for one call. If the call is sorted, it has an ORDER BY of its own.
func (c Custom) Function(distinct, sorted bool) *Function {
	f := &Function{Name: c.Name, Params: c.Params, Result: c.Result, Empty: types.Null(), Ordered: sorted || !c.Removes, opaque: !c.Marshals}
	f.replays = func(insertOnly bool) bool { return sorted || !insertOnly && !c.Removes }
	f.create = func(removal Removal) Accumulator {
		a := &folds{Custom: c, keepsRows: f.replays(removal == Never), args: make([]types.Value, len(c.Params))}
		for _, param := range c.Params {
			a.kinds = append(a.kinds, param.Kind)
		}
		return a
	}
	if distinct {
		f.dropDuplicates()
	}
	return f
}

// Replays reports whether f is a Custom aggregate that keeps each group's rows, to fold them again.
func (f *Function) Replays(insertOnly bool) bool { return f.replays != nil && f.replays(insertOnly) }

// folds has a Fold for each group that has rows. If it keeps those, then a row that leaves or comes
// out of order discards the Fold, and the next Result makes another.
type folds struct {
	Custom
	keepsRows bool
	groups    perGroup[foldedGroup]
	made      int64 // the Folds in groups

	rows  sortedBags
	kinds []types.Kind
	args  []types.Value
	entry []byte
}

type foldedGroup struct {
	fold    Fold
	rows    int64
	refused int64 // the rows that Takes had an error for; while there are any, there is no result
	refusal error
}

func (a *folds) Add(group int32, args []types.Value, order []byte, weight int64) {
	g := a.groups.at(group)
	switch counts, err := a.Takes(args); {
	case err != nil:
		g.refused, g.refusal = g.refused+weight, err
		return
	case !counts || weight == 0:
		return
	}
	first := g.rows == 0
	g.rows += weight
	if extends := !a.keepsRows || a.keep(group, args, order, weight); !extends || g.rows <= 0 {
		a.discard(g)
		return
	}
	if first || g.fold == nil && !a.keepsRows {
		a.start(g)
	}
	if g.fold != nil {
		g.fold.Add(args, weight)
	}
}

// keep records a change to a group's rows, and reports whether it only adds to their end.
func (a *folds) keep(group int32, args []types.Value, order []byte, weight int64) bool {
	a.entry = state.Seal(state.AppendRow(append(a.entry[:0], order...), a.kinds, args), len(order))
	size := a.rows.size(group)
	extends := weight > 0 && (size <= 0 || a.rows.entry(group, size-1) <= types.View(a.entry))
	a.rows.add(group, a.entry, weight)
	return extends
}

func (a *folds) start(g *foldedGroup) {
	g.fold = a.New()
	a.made++
}

func (a *folds) discard(g *foldedGroup) {
	if g.fold != nil {
		g.fold = nil
		a.made--
	}
}

func (a *folds) Result(group int32) (types.Value, error) {
	g := a.groups.at(group)
	switch {
	case g.refused > 0:
		return types.Value{}, g.refusal
	case g.rows <= 0:
		return types.Null(), nil
	case g.fold == nil:
		a.start(g)
		a.rows.forest.Ascend(a.rows.groups.get(group), "", func(entry string, copies int64) bool {
			_, row := state.Unseal(entry)
			state.DecodeRow(row, a.kinds, a.args)
			g.fold.Add(a.args, max(copies, 0))
			return true
		})
	}
	return g.fold.Result()
}

func (a *folds) Reset(group int32) {
	a.discard(new(a.groups.take(group)))
	a.rows.Reset(group)
}

func (a *folds) Bytes() int64 { return state.SizeOf(a.groups) + a.made*a.FoldBytes + a.rows.Bytes() }
