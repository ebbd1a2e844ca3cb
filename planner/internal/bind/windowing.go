package bind

// This file binds Flink's two spellings of a window to the windows that brackets give.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

var boundNames = []string{"window_start", "window_end", "window_time"}

// windowing applies a windowing table function, whose bounds are ordinary columns.
func (s *scope) windowing(r *relation, w *ast.Windowing) *relation {
	r, bounds := s.windowByTime(r, w, &ast.Column{Pos: w.Time.Pos, Name: w.Time})
	r.fields = slices.DeleteFunc(r.fields, func(f field) bool { return slices.Contains(boundNames, strings.ToLower(f.name)) })
	for _, bound := range bounds {
		r.fields = append(r.fields, field{name: bound.Name, expr: bound.Ref()}, field{expr: bound.Ref(), role: windowBound})
	}
	return r
}

// windowByTime puts a window on a stream whose time is given, and returns the columns for boundNames.
func (s *scope) windowByTime(r *relation, w *ast.Windowing, time ast.Expr) (*relation, plan.Columns) {
	if r.node.Timeless {
		panic(diag.Errorf(w.Pos, "a table has no time, so it takes no %s", w.Function).
			WithHint("declare it as a STREAM with ORDER BY its time, or GROUP BY time_bucket(size, time)"))
	}
	fields := shown(r.fields)
	inner, computed := s.with(fields, w.Function), &stage{input: s.needStream(r, w.Pos, "take a window")}
	if !s.timeIn(computed.input, inner.expr(time)).atInsert {
		panic(diag.Errorf(time.Position(), "%s goes by the stream's time, and this is not that", w.Function).
			WithHint("declare a stream that has it as its time, with ORDER BY or WATERMARK FOR"))
	}
	bounds := plan.Map(boundNames, func(name string) *plan.Column { return &plan.Column{Name: name, Type: s.timer.Clock.Type} })
	op := &plan.Window{Kind: plan.SlideWindow, Bounds: plan.Bounds{Start: bounds[0], End: bounds[1]}}
	if w.Function == "SESSION" {
		op.Kind, op.Range, op.ID = plan.SessionWindow, s.length(w.Lengths[0], "SESSION", 1), &plan.Column{Name: "window", Type: types.Int}
		op.Partition = plan.Columns{}.With(computed.columns(inner.exprs(w.PartitionBy))...)
		fields = append(fields, field{expr: op.ID.Ref(), role: windowID})
	} else {
		op.Grid = s.gridFromStart(w)
	}
	step := plan.NewConstant(types.Int, types.Value{N: 1})
	if op.End.Type == types.Timestamp {
		step = s.expr(&ast.Duration{Pos: w.Pos, Count: 1, Unit: ast.Millisecond})
	}
	s.windowTimes[bounds[2]] = callScalar("-", []*plan.Expr{op.End.Ref(), step}, w.Pos)
	node := applyWindow(w.Pos, op, s.fitToPeriods(w.Pos, op, computed.node(w.Pos)))
	return &relation{node: node.Extend(plan.Item{Column: bounds[2], Expr: s.windowTimes[bounds[2]]}), fields: fields}, bounds
}

// gridFromStart returns the boundaries of windows whose starts, and not their ends, are multiples of their step.
func (s *scope) gridFromStart(w *ast.Windowing) plan.Grid {
	count := len(ast.WindowingLengths[w.Function]) - 1
	step, size := w.Lengths[0], w.Lengths[count-1]
	g := s.grid(size, step, nil)
	if g.Cumulates = w.Function == "CUMULATE" && !g.Tumbles(); g.Cumulates && g.Size%g.Slide != 0 {
		panic(diag.Errorf(size.Pos, "the size of CUMULATE must be a multiple of its step").WithHint("the step comes first, and then the size"))
	}
	period := g.Slide
	if g.Cumulates {
		period = g.Size
	}
	g.Origin += g.Size % period
	if len(w.Lengths) > count {
		if g.Months {
			panic(diag.Errorf(w.Lengths[count].Pos, "a window of months takes no offset").WithHint("write [TUMBLE 1 MONTH AT TIME ZONE 'zone'] after the stream"))
		}
		g.Origin += ticksOf(w.Lengths[count], s.timer, "the offset", plan.MinTime) % period
	}
	g.Origin %= period
	return g
}

// groupWindow applies WHERE and then the TUMBLE, HOP or SESSION of a GROUP BY, if it has one. It returns the block without them.
func (s *scope) groupWindow(from *relation, block *ast.Select) (*relation, *ast.Select) {
	at := slices.IndexFunc(block.GroupBy, func(e ast.Expr) bool {
		call, ok := e.(*ast.Call)
		return ok && slices.ContainsFunc([]string{"tumble", "hop", "session"}, func(name string) bool { return s.isBuiltIn(call, name) })
	})
	if at < 0 {
		return from, block
	}
	call, rest := block.GroupBy[at].(*ast.Call), *block
	w := windowingOf(call, strings.ToUpper(call.Name.Text))
	if w.Function == "SESSION" {
		w.PartitionBy = slices.Delete(slices.Clone(block.GroupBy), at, at+1)
	}
	if i := slices.IndexFunc(w.PartitionBy, func(e ast.Expr) bool { return is[*ast.Literal](e) }); i >= 0 {
		panic(diag.Errorf(w.PartitionBy[i].Position(), "beside SESSION, a key cannot be given by its number").WithHint("write it out"))
	}
	filtered := &relation{node: s.with(from.fields, "WHERE").where(from.node, block.Where), fields: from.fields}
	r, bounds := s.windowByTime(filtered, w, call.Args[0])
	for i, bound := range bounds {
		r.fields = append(r.fields, field{name: boundName(w, i), expr: bound.Ref(), role: windowBound})
	}
	rest.Where, rest.GroupBy = nil, slices.Clone(block.GroupBy)
	rest.GroupBy[at] = &ast.Column{Pos: call.Pos, Name: ast.Name{Pos: call.Pos, Text: boundName(w, 1)}}
	return r, &rest
}

// windowingOf returns the window that a call's arguments describe: a time, and then durations.
func windowingOf(call *ast.Call, function string) *ast.Windowing {
	w, names := &ast.Windowing{Pos: call.Pos, Function: function}, ast.WindowingLengths[function]
	names = names[:max(1, len(names)-1)]
	for _, arg := range call.Args[min(1, len(call.Args)):] {
		if d, ok := arg.(*ast.Duration); ok {
			w.Lengths = append(w.Lengths, d)
		} else if count, ok := arg.(*ast.Literal); ok && literal(count).Type == types.Int {
			w.Lengths = append(w.Lengths, &ast.Duration{Pos: count.Pos, Count: literal(count).Value.N})
		}
	}
	if len(call.Args) != 1+len(names) || len(w.Lengths) != len(names) {
		panic(diag.Errorf(call.Pos, "%s takes the stream's time and %s", call.Name.Text, counted(len(names), "duration")).
			WithHint("write %s(time, %s)", call.Name.Text, strings.ToLower(strings.Join(names, ", "))))
	}
	return w
}

var boundSuffixes = []string{"START", "END", "ROWTIME"}

// boundName names a bound of a GROUP BY's window, so that only a call with the same durations finds it.
func boundName(w *ast.Windowing, bound int) string {
	lengths := plan.Map(w.Lengths, func(d *ast.Duration) string {
		if length := d.Unit.Microseconds(); length > 0 {
			return plan.Clock{Type: types.Timestamp}.Spell(d.Count * length)
		}
		return fmt.Sprint(d.Count, map[ast.Unit]string{ast.Month: " MONTHS"}[d.Unit])
	})
	return fmt.Sprintf("%s_%s(…, %s)", w.Function, boundSuffixes[bound], strings.Join(lengths, ", "))
}

// groupBound binds TUMBLE_START or one of its kin. It returns nil for any other call.
func (s *scope) groupBound(e *ast.Call) *plan.Expr {
	function, suffix, _ := strings.Cut(strings.ToUpper(e.Name.Text), "_")
	bound := slices.Index(boundSuffixes, suffix)
	if bound < 0 || ast.WindowingLengths[function] == nil || function == "CUMULATE" {
		return nil
	}
	checkPlain(e)
	found := s.lookup(&ast.Column{Name: ast.Name{Pos: e.Pos, Text: boundName(windowingOf(e, function), bound)}})
	if found == nil {
		panic(diag.Errorf(e.Pos, "%s needs GROUP BY %s(…) with the same arguments", e.Name.Text, function).WithHint("add that, or make the two agree"))
	}
	s.expr(e.Args[0])
	return found
}

// byEnds groups by each window's end in place of its window_time, which is computed afterwards. Only so
// can rows be aggregated before their window ends.
func (b *binder) byEnds(keys plan.Columns, input *plan.Node, group func(plan.Columns) *plan.Node) *plan.Node {
	var times []plan.Item
	for _, key := range keys {
		if e := b.windowTimes[key]; e != nil && input.Columns.Covers(plan.Reads(e)) {
			times, keys = append(times, plan.Item{Column: key, Expr: e}), keys.Without(plan.Columns{key}).With(plan.Reads(e)...)
		}
	}
	return group(keys).Extend(times...)
}
