package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// inputsOf returns the inputs of a relation, in the language's sense: its windows, and its streams
// and changelogs that have none.
func inputsOf(n *plan.Node) (inputs []*plan.Node) {
	seen := map[*plan.Node]bool{}
	var visit func(n *plan.Node)
	visit = func(n *plan.Node) {
		if n.Timeless || seen[n] {
			return
		}
		seen[n] = true
		switch lineage := n.Lineage(); {
		case lineage.Begins:
			inputs = append(inputs, n)
		case lineage.Passes || is[*plan.Stamp](n.Op):
			visit(n.Input())
		default:
			for _, input := range n.Inputs {
				visit(input)
			}
		}
	}
	visit(n)
	return inputs
}

// allInputs reports whether each input of n passes a test. One with no window is given as nil.
func allInputs(n *plan.Node, test func(*plan.Window) bool) bool {
	return !slices.ContainsFunc(inputsOf(n), func(input *plan.Node) bool {
		window, _ := input.Op.(*plan.Window)
		return window == nil && !input.InsertOnly() || !test(window)
	})
}

func unbounded(w *plan.Window) bool { return w == nil || w.Kind == plan.UnboundedWindow }

func isNow(w *plan.Window) bool { return w != nil && w.Now }

// isPlainStream reports whether n is "a stream with no window".
func isPlainStream(n *plan.Node) bool {
	return !n.Timeless && n.InsertOnly() && allInputs(n, func(w *plan.Window) bool { return w == nil })
}

// inArrivalOrder sorts each instant of a stream that has no order of its own.
func inArrivalOrder(stream *plan.Node) *plan.Node {
	if stream.Arrival {
		return stream
	}
	return plan.New(stream.Pos, &plan.ToStream{Mode: plan.IStream, Visible: stream.Columns}, stream)
}

// defaultStream returns r as a stream by the first two default rules, or nil if it is a relation.
func (s *scope) defaultStream(r *relation) *plan.Node {
	switch {
	case allInputs(r.node, func(w *plan.Window) bool { return w != nil && w.Reports() }):
		return toStream(r, r.node.Pos, plan.ToStream{Mode: plan.RStream})
	case allInputs(r.node, unbounded) && r.node.InsertOnly():
		return toStream(r, r.node.Pos, plan.ToStream{Mode: plan.IStream})
	}
	return nil
}

func (s *scope) needStream(r *relation, pos diag.Pos, purpose string) *plan.Node {
	stream := s.defaultStream(r)
	if stream == nil {
		panic(diag.Errorf(pos, "this is a relation, whose rows can be taken back, so it cannot %s", purpose).
			WithHint("make it a stream: ISTREAM(…) gives its new rows, and RSTREAM(…) all of them each time"))
	}
	return stream
}

// toOutput returns what a sink gets of r.
func (s *scope) toOutput(r *relation) *plan.Node {
	if stream := s.defaultStream(r); stream != nil {
		return stream
	}
	s.checkNow(r.node)
	if s.Final || s.readsOnce {
		return toStream(r, r.node.Pos, plan.ToStream{Mode: plan.Final})
	}
	return toStream(r, r.node.Pos, plan.ToStream{Mode: plan.Changes, Sign: plan.NewSign()})
}

func (s *scope) streamOperator(e *ast.ToStream, want []typeHint) *relation {
	// In "SELECT ISTREAM(…) … LIMIT n", a LIMIT alone follows the stream.
	inner, after := *e.Query, &ast.Query{}
	if e.Offset > inner.Body.Position().Offset && len(inner.OrderBy) == 0 {
		after, inner.Limit, inner.Skip = e.Query, nil, nil
	}
	wanted := s.wantsChanges
	s.needsStream = true
	s.wantsChanges = e.Operator != ast.IStream
	r := s.query(&inner, want)
	s.wantsChanges = wanted
	if r.node.Timeless {
		panic(diag.Errorf(e.Pos, "this query reads only tables, so it has no instants to make a stream of").
			WithHint("remove the stream operator: a query on tables gives its rows once"))
	}
	op := plan.ToStream{Mode: plan.OutputMode(e.Operator - ast.IStream)}
	if e.Every != nil {
		op.Every = ticksOf(e.Every, s.timer, "EVERY", 1)
		if allInputs(r.node, func(w *plan.Window) bool { return w != nil && w.Grid.Lag > 0 }) {
			op.Lag = 1
		}
	}
	if op.Mode == plan.RStream && op.Every == 0 && allInputs(r.node, unbounded) {
		s.warn(diag.Errorf(e.Pos, "RSTREAM over unbounded windows repeats the whole result at every instant").
			WithHint("use ISTREAM for the new rows, or put [NOW] on the stream"))
	}
	return s.limit(&relation{node: toStream(r, e.Pos, op), fields: r.fields}, after)
}

func (b *binder) warn(warning *diag.Error) {
	if b.texts[warning.Pos.File] && !slices.ContainsFunc(b.script.Warned, func(earlier *diag.Error) bool { return *earlier == *warning }) {
		b.script.Warned = append(b.script.Warned, warning)
	}
}

// toStream applies a stream operator to r. The result has r's shown columns.
func toStream(r *relation, pos diag.Pos, op plan.ToStream) *plan.Node {
	input := r.node
	op.Visible, op.Order = r.columns(), r.order
	if len(op.Order) == 0 {
		if op.Mode == plan.IStream && input.Arrival {
			return withoutWindows(input).Select(op.Visible)
		}
		if op.Mode == plan.RStream && op.Every == 0 && allInputs(input, isNow) && withoutWindows(input).Arrival {
			return withoutWindows(input).Select(op.Visible)
		}
	}
	// CURRENT_TIME in the select list is filled in after the operator.
	var after *plan.Project
	if top, ok := input.Op.(*plan.Project); ok && slices.ContainsFunc(input.Exprs(), hasNow) {
		items, _ := plan.Split(top.Items, func(item plan.Item) bool { return op.Visible.Has(item.Column) })
		after, input = &plan.Project{Items: items}, input.Input()
		op.Visible = plan.Reads(plan.Map(items, func(item plan.Item) *plan.Expr { return item.Expr })...).Within(input.Columns)
	}
	inputs := []*plan.Node{input}
	if op.Mode == plan.RStream {
		inputs = append(inputs, plan.Map(inputsOf(input), func(n *plan.Node) *plan.Node { return reportsOf(n, op.Every > 0) })...)
	}
	stream := plan.New(pos, &op, inputs...)
	if after != nil {
		return plan.New(pos, after, stream)
	}
	return stream
}

func hasNow(e *plan.Expr) bool { return e.HasNow }

// reportsOf returns a plan that inserts rows at an input's reporting instants, or else at its arrivals.
func reportsOf(input *plan.Node, arrivals bool) *plan.Node {
	window, ok := input.Op.(*plan.Window)
	switch {
	case !ok:
		return input
	case arrivals || !window.Reports():
		return input.Input()
	case window.Kind == plan.SlideWindow:
		return plan.New(input.Pos, &plan.Ticks{Grid: window.Grid}, input.Input())
	}
	return plan.New(input.Pos, &plan.Burst{Window: window}, input.Input())
}

// withoutWindows returns n with the windows of its inputs taken off.
func withoutWindows(n *plan.Node) *plan.Node {
	inputs := inputsOf(n)
	var strip func(n *plan.Node) *plan.Node
	strip = func(n *plan.Node) *plan.Node {
		switch {
		case n.Timeless:
			return n
		case !slices.Contains(inputs, n):
			return n.With(plan.Map(n.Inputs, strip)...)
		case is[*plan.Window](n.Op):
			return n.Input()
		}
		return n
	}
	return strip(n)
}

// checkNow refuses CURRENT_TIME where it would make a row change at every tick.
func (s *scope) checkNow(root *plan.Node) {
	root.Walk(func(n *plan.Node) {
		for _, e := range n.Exprs() {
			if !e.HasNow || !n.Timeless && n.InsertOnly() && is[*plan.Project](n.Op) {
				continue
			}
			e.Walk(func(part *plan.Expr) {
				if part.Op == plan.Now && n.Timeless {
					panic(nowOnTables(part.Pos))
				} else if part.Op == plan.Now {
					panic(diag.Errorf(part.Pos, "CURRENT_TIME here would change a relation's rows at every tick").
						WithHint("use it in the select list of an ISTREAM, DSTREAM or RSTREAM, or in a WHERE condition of its own"))
				}
			})
		}
	})
}
