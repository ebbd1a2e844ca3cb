package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/exec/internal/durable"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// replacement is the opening of a job in the place of another, which is held.
type replacement struct {
	*startup
	*task
	old   *query
	state checkpoint.Scope // of that one
	loss  error            // why its state does not fit
}

// replace opens a job that goes on from an old one: with its state, or the part of that which fits, or else from the rows that
// its inputs have stored. It refuses if that would lose something, unless it is told to.
func (s *startup) replace(t *task, old *query) {
	r := &replacement{startup: s, task: t, old: old}
	if t.target != nil && t.target.View != nil {
		t.target.View.CheckCopy(t.plan.Stream.Pos, "replace it", "drop it and create it again")
	}
	isRewired := old.target != t.target || s.losesInput(old)
	switch {
	case old.hasEnded() || old.member == nil:
		r.checkRestart()
		r.rebuild()
	case t.plan.IsCopy() || t.plan.Sink != "":
		if r.checkSink(); isRewired || sinkOf(old.plan) != sinkOf(t.plan) || !r.carry(false) {
			r.checkLoss(t.plan.IsCopy())
			r.rebuild()
		}
	case isRewired:
		r.checkLoss(r.recalls() == allRows)
		r.rebuild()
	case r.isRelation() && r.keepsRows() && r.carry(false):
		s.contents[t.target], _ = r.fittedRows()
	case r.isRelation():
		if !r.carry(true) {
			r.checkLoss(r.recalls() >= enoughRows)
			r.rebuild()
		}
	default:
		r.replaceStream()
	}
	s.opened[len(s.opened)-1].id = old.id
}

func (r *replacement) isRelation() bool {
	return r.target != nil && r.plan.Stream.Changelog && r.plan.Stream.IsView
}

// replaceStream is for a query whose results are never taken back. Those that a view has are computed again if they all can be,
// unless another view or a sink has been made from them.
func (r *replacement) replaceStream() {
	isView := r.target != nil && r.target.View != nil
	isBuiltOn := r.jobsOf(func(q *query) bool {
		return q.isStored() && slices.Contains(slices.Collect(maps.Values(q.hubs)), r.target)
	}) != nil
	if isView && !isBuiltOn && r.recalls() == allRows && r.old.plan.Signature != r.plan.Signature {
		r.rebuild()
		return
	}
	if !r.carry(false) {
		r.checkLoss(r.recalls() >= enoughRows)
		r.rebuild()
	}
	if isView {
		rows, lost := r.fittedRows()
		if r.contents[r.target] = rows; lost != "" && rows.Len() > 0 && !r.discards() {
			diag.Must(losesState(r.plan.Stream.Pos, r.plan.Stream.Name, "the values that its rows have for "+lost+", whose type would change"))
		}
	}
}

// discards reports whether the script says that state may be lost.
func (r *replacement) discards() bool {
	return slices.ContainsFunc(r.startup.script.Source, func(statement ast.Statement) bool {
		d, ok := statement.(*ast.CreateStream)
		return ok && d.Discards
	})
}

func (r *replacement) checkLoss(isLossless bool) {
	if isLossless || r.discards() {
		return
	}
	name, what := fmt.Sprint("query ", r.old.id), "its state, since what it reads or gives would be of another kind"
	if r.plan.Stream != nil {
		name = r.plan.Stream.Name
	}
	pos := r.plan.Source.Position()
	if fault, ok := errors.AsType[*diag.Error](r.loss); ok {
		pos, what = cmp.Or(fault.Pos, pos), "its state: "+strings.ReplaceAll(fault.Cause, "the checkpoint", "it")
	} else if r.loss != nil {
		diag.Must(r.loss)
	}
	diag.Must(losesState(pos, name, what))
}

// checkRestart refuses to have a view that has stopped begin again with only a part of its rows, as if they were all.
func (r *replacement) checkRestart() {
	if !r.plan.IsCopy() && r.plan.Stream != nil && r.plan.Stream.IsView && len(r.hubs) == len(r.script.Streams) && r.recalls() == tooFewRows && !r.discards() {
		diag.Must(diag.LosesState.Errorf(r.plan.Stream.Pos, "%s lost its state when it stopped, and its streams do not have the rows to rebuild it from", r.plan.Stream.Name).
			WithHint("to start it from what they have, end its CREATE OR REPLACE with DISCARD STATE; or drop it"))
	}
}

func (r *replacement) checkSink() {
	if sinkOf(r.old.plan) == sinkOf(r.plan) && !slices.Equal(r.old.plan.Output, r.plan.Output) && (r.folder != nil || r.plan.Inputs[0].IsView) {
		diag.Must(diag.LosesState.Errorf(r.plan.Source.Position(), "this would write other columns to where the old ones have been written").
			WithHint("give it another TARGET"))
	}
}

// recall says how much of its inputs a query could read again.
type recall uint8

const (
	tooFewRows recall = iota
	enoughRows        // all that bear on its later results
	allRows
)

func (r *replacement) recalls() recall {
	if len(r.hubs) < len(r.script.Streams) {
		return tooFewRows
	}
	all := allRows
	for stream, hub := range r.hubs {
		since, progress := hub.Recall()
		switch reach := r.plan.Reach(stream); {
		case since == plan.MinTime:
		case since != plan.Forever && reach != plan.Forever && plan.Later(progress, -reach) >= since:
			all = min(all, enoughRows)
		default:
			all = tooFewRows
		}
	}
	return all
}

// carry tries to open the job with the state of the old one, or with adopts, of its lower part.
func (r *replacement) carry(adopts bool) (fits bool) {
	if spilled := r.old.Report().SpilledBytes; r.state.Saved == nil {
		if _, fits := r.graph.Fits(spilled); !fits {
			r.loss = diag.Errorf(diag.Pos{}, "the %s of it that are on disk cannot be carried over within the limit on memory", memory.Size(spilled))
			return false
		}
		snapshot := new(checkpoint.Snapshot)
		r.old.member.Save(checkpoint.Scope{Snapshot: snapshot}, false)
		r.state.Saved = new(checkpoint.Saved)
		r.state.Saved.AddBytes(snapshot.Bytes())
	}
	q := r.newQuery(r.task, r.call.jobSettings(r.script))
	j := q.job
	j.Inherits, j.Mutes = true, adopts
	r.loss = q.open(r.ctx, durable.Origin{From: r.state, KeepsSinks: r.folder != nil, Adopts: adopts}, func() {
		if adopts {
			r.contents[r.target] = j.Producer.Unmute()
		}
	})
	if diag.Must(context.Cause(r.ctx)); r.loss == nil {
		r.opened = append(r.opened, q)
	}
	return r.loss == nil
}

// rebuild opens the job with no state. If it is to go on with the hub of the old one, it first takes what its inputs have
// stored, in silence: the hub's readers have had those results, or get only the difference.
func (r *replacement) rebuild() {
	q := r.newQuery(r.task, r.call.jobSettings(r.script))
	j, goesOn := q.job, r.target != nil && r.old.target == r.target
	catchesUp := goesOn && len(r.hubs) == len(r.script.Streams)
	j.Mutes, j.Recalls = catchesUp, catchesUp || !goesOn || r.isRelation()
	diag.Must(q.open(r.ctx, durable.Origin{}, func() {
		if !catchesUp {
			return
		}
		j.CatchUp()
		if rows := j.Producer.Unmute(); rows != nil {
			r.contents[r.target] = rows
		}
		j.Recalls = false
	}))
	if r.opened = append(r.opened, q); goesOn && !catchesUp && r.isRelation() {
		r.contents[r.target] = vector.NewBatch(r.plan.Root.Columns.Kinds())
	}
}

// keepsRows reports whether the query has the rows that the old one had, and only columns that it had.
func (r *replacement) keepsRows() bool {
	oldRows, oldColumns := r.old.plan.Meaning()
	rows, columns := r.plan.Meaning()
	return rows == oldRows && !slices.ContainsFunc(columns, func(c plan.Output) bool { return placeOf(c, oldColumns) < 0 })
}

func placeOf(column plan.Output, among []plan.Output) int {
	return slices.IndexFunc(among, func(c plan.Output) bool { return c.Meaning == column.Meaning && c.Type == column.Type })
}

// fittedRows returns the view's rows with the new columns. Each is the old one that means the same, or that has its name,
// or else NULL. It also returns one that is NULL only because its type has changed.
func (r *replacement) fittedRows() (_ *vector.Batch, lost string) {
	rows, fields := r.target.View.All()
	_, oldColumns := r.old.plan.Meaning()
	_, columns := r.plan.Meaning()
	fitted := *source.Fit(rows, fields, r.plan.Stream)
	fitted.Columns = slices.Clone(fitted.Columns)
	for i, field := range r.plan.Stream.Fields {
		if at := placeOf(columns[i], oldColumns); at >= 0 {
			fitted.Columns[i] = rows.Columns[at]
		} else if slices.ContainsFunc(fields, func(c types.Column) bool { return strings.EqualFold(c.Name, field.Name) && c.Type != field.Type }) {
			lost = field.Name
		}
	}
	return &fitted, lost
}
