package operator

// This file fits saved state to a query whose select list has changed. A step goes on from the saved step that has
// its meaning. It drops the columns and calls that it no longer has, and computes new ones from what was saved.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// fit pairs a step with the saved one that it goes on from.
type fit struct {
	own     plan.Step
	stored  savedStep
	results []int // the place of each of its Results among the saved ones, or -1

	whole  *query                    // as opposed to a shard
	scopes map[*plan.Node]stateScope // of all its steps
}

// exactFit returns that of a step to what it has saved itself.
func exactFit(inputs, results int) *fit {
	f := &fit{own: plan.Step{Inputs: make([][]string, inputs)}}
	for f.stored.Step = f.own; len(f.results) < results; {
		f.results = append(f.results, len(f.results))
	}
	return f
}

// isExact reports whether the saved rows have just the columns and calls that the step has.
func (f *fit) isExact() bool {
	return slices.Equal(f.own.Results, f.stored.Results) && slices.EqualFunc(f.own.Inputs, f.stored.Inputs, slices.Equal)
}

type savedStep struct {
	plan.Step
	outlet string
}

// WriteStep starts a step's row of the part operators. Its outlet must follow.
func WriteStep(w *checkpoint.Writer, step plan.Step) *checkpoint.Writer {
	w.Text(step.Name).Text(step.Meaning).Int(int64(len(step.Inputs)))
	for _, list := range append([][]string{step.Results, step.Fallible}, step.Inputs...) {
		w.Int(int64(len(list)))
		for _, fingerprint := range list {
			w.Text(fingerprint)
		}
	}
	return w
}

func readStep(r *checkpoint.Reader) (step savedStep) {
	list := func() (all []string) {
		for range r.Int() {
			all = append(all, r.Text())
		}
		return all
	}
	step.Name, step.Meaning = r.Text(), r.Text()
	inputs := r.Int()
	step.Results, step.Fallible = list(), list()
	for range inputs {
		step.Inputs = append(step.Inputs, list())
	}
	step.outlet = r.Rest()
	return step
}

// fitSteps returns where each step is restored from: the saved one of its name and meaning, or else one that did
// the same work for another clause.
func (q *query) fitSteps(from checkpoint.Scope, steps []plan.Step) (all []stateScope) {
	byMeaning, scopes := map[string][]savedStep{}, map[*plan.Node]stateScope{}
	for r := from.Read("operators"); r.Next(); {
		step := readStep(r)
		byMeaning[step.Meaning] = append(byMeaning[step.Meaning], step)
	}
	for _, own := range steps {
		alike := byMeaning[own.Meaning]
		if _, numbers := own.Node.Op.(*plan.Number); alike == nil && numbers {
			continue // No saved row has a number, so it can start anywhere.
		} else if alike == nil {
			refuse(own.Node, "the checkpoint has no state for %s, which the query now needs", own.Node.Brief())
		}
		stored := alike[max(0, slices.IndexFunc(alike, func(s savedStep) bool { return s.Name == own.Name }))]
		results := plan.Map(own.Results, func(result string) int { return slices.Index(stored.Results, result) })
		scopes[own.Node] = stateScope{Scope: from.In(stored.Name), query: q, node: own.Node, fit: &fit{own, stored, results, q, scopes}}
		all = append(all, scopes[own.Node])
	}
	return all
}

// KeepSelectList is the mend for a new select list that needs what a checkpoint does not have.
const KeepSelectList = "put the select list back and add the new one as a query of its own, or start afresh with another --state folder"

func refuse(n *plan.Node, format string, args ...any) {
	diag.Must(diag.Errorf(n.Pos, format, args...).WithHint(KeepSelectList))
}

// checkSkipped aborts if the step may have missed a row that it would now see retracted. The changes of one
// instant have no such memory.
func (s stateScope) checkSkipped() {
	if op, ok := s.node.Op.(*plan.ToStream); ok && !op.Snapshots() {
		return
	}
	if slices.ContainsFunc(s.stored.Fallible, func(c string) bool { return !slices.Contains(s.own.Fallible, c) }) {
		refuse(s.node, "the state of %s may lack rows that were skipped for an expression which is now gone", s.node.Brief())
	}
}

// readChanges returns a part of changes, with the columns that an input has now.
func (s stateScope) readChanges(name string, input int) *checkpoint.Reader {
	return s.fitColumns(s.Read(name), flow.ChangeHead, s.stored.Inputs[input], s.own.Inputs[input], s.node.Inputs[input].Columns)
}

// fitColumns returns the rows of r, in which the stored columns that follow a head of values give way to the wanted
// ones. A column that can be neither found nor computed matters only if there is a row.
func (s stateScope) fitColumns(r *checkpoint.Reader, head int, stored, wanted []string, columns plan.Columns) *checkpoint.Reader {
	if slices.Equal(stored, wanted) {
		return r
	}
	scope, read := eval.NewScope(), make(plan.Columns, len(stored))
	given := func(column string, t types.Type) *plan.Expr {
		at := slices.Index(stored, column)
		if at < 0 {
			return nil
		} else if read[at] == nil {
			read[at] = &plan.Column{Type: t}
		}
		return read[at].Ref()
	}
	values := make([]eval.Func, len(columns))
	for i, c := range columns {
		if e := s.whole.meanings.Compute(wanted[i], c.Type, given); e != nil {
			values[i] = scope.Compile(e)
		}
	}
	return r.Changed(func(r *checkpoint.Reader, w *checkpoint.Writer) {
		w.Encoded(r.Encoded(head))
		for _, c := range read {
			if c == nil {
				r.Encoded(1)
			} else {
				*scope.Slot(c) = r.Value(c.Type.Kind)
			}
		}
		for i, c := range columns {
			if values[i] == nil {
				refuse(s.node, "the checkpoint has the rows of %s without %s, which the query did not need then", s.node.Brief(), diag.Excerpt(c.Name))
			}
			s.computing(func() { w.Value(c.Type.Kind, values[i]()) })
		}
		w.Encoded(r.Rest())
	})
}

func (s stateScope) computing(work func()) {
	if fault := eval.Catch(work); fault != nil {
		refuse(s.node, "the select list fails on a saved row of %s: %s", s.node.Brief(), fault.Err.Cause)
	}
}

// readCalls returns the part groups, with the state of the calls that the step has now.
func (s stateScope) readCalls() *checkpoint.Reader {
	r := s.Read("groups")
	if slices.Equal(s.stored.Results, s.own.Results) {
		return r
	}
	return r.Changed(func(r *checkpoint.Reader, w *checkpoint.Writer) {
		s.checkCalls()
		head, calls := r.Sections()
		w.Encoded(head)
		for _, at := range s.results {
			w.Encoded(calls[at])
		}
	})
}

func (s stateScope) checkCalls() {
	if at := slices.Index(s.results, -1); at >= 0 {
		refuse(s.node, "the checkpoint has neither the state of %s nor the rows to compute it from", diag.Excerpt(s.node.CallText(at)))
	}
}

// frames returns the scope of an OVER, with the parts of its calls in their present order.
func (s stateScope) frames() checkpoint.Scope {
	s.checkCalls()
	s.Saved = s.Saved.Renamed(func(old string) (names []string) {
		for i, at := range s.results {
			if old == fmt.Sprint(s.Prefix, "call#", at+1) {
				names = append(names, fmt.Sprint(s.Prefix, "call#", i+1))
			}
		}
		return names
	})
	return s.Scope
}

// replayedWindow serves an aggregate that has a new call, and reads a window through filters and projections alone.
// It returns what pushes that input's present rows, or else nil.
func (s stateScope) replayedWindow() func(push func(*vector.Batch)) {
	if !slices.Contains(s.results, -1) {
		return nil
	}
	scope, n, passes := eval.NewScope(), s.node.Input(), []func() bool(nil)
	for ; !slices.ContainsFunc(n.Exprs(), func(e *plan.Expr) bool { return e.HasNow || e.HasQuery || e.RunsBody }); n = n.Input() {
		switch op := n.Op.(type) {
		case *plan.Filter:
			passes = append(passes, scope.Test(op.Tests...))
		case *plan.Project:
			for _, item := range op.Items {
				slot, value := scope.Slot(item.Column), scope.Compile(item.Expr)
				passes = append(passes, func() bool { *slot = value(); return true })
			}
		case *plan.Window:
			if op.AtEnd || len(n.Columns) != len(n.Input().Columns) {
				return nil
			}
			slices.Reverse(passes)
			return func(push func(*vector.Batch)) { s.replay(n, scope, passes, push) }
		default:
			return nil
		}
	}
	return nil
}

func (s stateScope) replay(window *plan.Node, scope *eval.Scope, passes []func() bool, push func(*vector.Batch)) {
	part, columns := "rows", s.node.Input().Columns
	if window.Op.(*plan.Window).Kind == plan.RangeWindow {
		part = leavingPart
	}
	in, out, row := scope.Slots(window.Columns), scope.Slots(columns), vector.NewBatch(columns.Kinds())
	for b := range s.scopes[cmp.Or(s.whole.Twins[window], window)].queued(part) {
		for c, slot := range in {
			*slot = b.Columns[c].At(0)
		}
		passed := false
		s.computing(func() { passed = !slices.ContainsFunc(passes, func(pass func() bool) bool { return !pass() }) })
		row.Truncate(0)
		row.AppendSlots(out)
		if row.Commit(0, 1, 0); passed && s.query.share.ownsRow(0, row) {
			push(row)
		}
	}
}
