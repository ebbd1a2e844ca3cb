package uda

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
	"github.com/streamsql/streamsql/uda/internal/store"
)

// fold stands in for an ITERATE that only adds to plain fields, as those of counts, sums and moments do. What each row adds
// is computed for a whole batch, and no statement runs. Any row that is out of the ordinary is left to the body.
type fold struct {
	table   *store.Table
	addends []store.Addend
	terms   []eval.Kernel
	lookup  state.Lookup

	keyPlaces, argPlaces []int
	args                 vector.Batch
	isReady              bool // for the batch
}

// newFold returns nil unless the groups of an Invoke can have one.
func (c *compiler) newFold(n *plan.Node, op *plan.Invoke) *fold {
	if len(op.Users) != 1 || len(op.Calls) > 0 {
		return nil
	}
	r, input := c.routine(op.Users[0].Routine), n.Input().Columns
	f := &fold{keyPlaces: input.Indexes(op.Keys), argPlaces: input.Indexes(op.Users[0].Args), lookup: state.Lookup{Sorts: true}}
	for _, statement := range r.def.Iterate {
		if !f.take(r, statement) {
			return nil
		}
	}
	if f.table == nil || r.lastArgs != nil || r.def.Incremental() {
		return nil
	}
	return f
}

// take adds the assignments of a statement, and reports whether they are all that it does.
func (f *fold) take(r *routine, statement *plan.Statement) bool {
	project, isProject := statement.Query.Op.(*plan.Project)
	if statement.Action != plan.Update || !isProject {
		return false
	}
	scan, isScan := statement.Query.Input().Op.(*plan.TableScan)
	if !isScan || !scan.Table.OneRow || scan.Indexed() || scan.Table.Owner != r.def || f.table != nil && f.table.Def != scan.Table {
		return false
	}
	f.table = r.table(scan.Table).Table
	for _, a := range statement.Assignments {
		at := slices.Index(scan.Fields, a.Field)
		if at < 0 || a.Table != scan.Table || slices.ContainsFunc(f.addends, func(other store.Addend) bool { return other.Field == a.Field }) {
			return false
		}
		sum := project.Items[a.Value].Expr
		term := addedTo(scan.Columns[at], sum)
		if term == nil || term.HasQuery || term.HasNow || term.Inflates || len(plan.Reads(term).Within(r.def.Params)) < len(plan.Reads(term)) {
			return false
		}
		f.terms = append(f.terms, eval.Input{Scope: eval.NewScope(), Columns: r.def.Params}.Kernel(term))
		f.addends = append(f.addends, store.Addend{Field: a.Field, IsDouble: sum.Type == types.Double, Subtracts: sum.Func.Name == "-"})
	}
	return true
}

// addedTo returns what an expression adds to a column or takes from it, or nil if it does anything else.
func addedTo(column *plan.Column, e *plan.Expr) *plan.Expr {
	isSum := e.Op == plan.Call && len(e.Args) == 2 && (e.Func.Name == "+" || e.Func.Name == "-")
	switch {
	case !isSum || e.Type != types.Int && e.Type != types.Double || e.Args[0].Type != e.Type || e.Args[1].Type != e.Type:
	case e.Args[0].Column == column:
		return e.Args[1]
	case e.Args[1].Column == column && e.Func.Name == "+":
		return e.Args[0]
	}
	return nil
}

func (g *groups) Fold(b *vector.Batch, start, limit int) (end int) {
	f := g.fold
	if f == nil {
		return start
	} else if start == 0 {
		f.begin(&g.keys, b)
	}
	instances := g.callers[0].ofGroup
	for end = start; f.isReady && end < limit; end++ {
		if group := f.lookup.Find(end); group < 0 || !f.table.Add(instances[group], f.addends, end) {
			break
		}
	}
	return end
}

func (f *fold) begin(keys *state.Index, b *vector.Batch) {
	f.args.Pick(b, f.argPlaces)
	f.lookup.Begin(keys, b, f.keyPlaces)
	f.isReady = nil == eval.Catch(func() {
		for i, term := range f.terms {
			f.addends[i].Values = term(&f.args)
		}
	})
}
