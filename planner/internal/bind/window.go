package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// window puts a window on a stream.
func (s *scope) window(r *relation, w *ast.Window) *relation {
	if r.node.Timeless {
		panic(diag.Errorf(w.Pos, "a table has no time, so it takes no window").WithHint("remove the window"))
	}
	fields := shown(r.fields)
	keys := s.with(fields, "PARTITION BY")
	keys.ignoreQualifiers = true
	computed := &stage{input: s.needStream(r, w.Pos, "take a window")}
	op := s.windowOp(w)
	op.Partition = plan.Columns{}.With(computed.columns(keys.exprs(w.PartitionBy))...)

	add := func(name string, role role) *plan.Column {
		column := &plan.Column{Name: name, Type: s.timer.Clock.Type}
		if role == windowID {
			name, column.Type = "", types.Int
		} else if slices.ContainsFunc(fields, func(f field) bool { return sameName(f.name, name) }) {
			return nil // The stream's own column of this name stays within reach.
		}
		fields = append(fields, field{name: name, expr: column.Ref(), role: role})
		return column
	}
	if op.Kind == plan.SlideWindow || op.Kind == plan.SessionWindow {
		op.Bounds = plan.Bounds{Start: add("window_start", windowBound), End: add("window_end", windowBound)}
	}
	if op.Kind == plan.CountWindow || op.Kind == plan.SessionWindow {
		op.ID = add("window", windowID)
	}
	return &relation{node: applyWindow(w.Pos, op, s.fitToPeriods(w.Pos, op, computed.node(w.Pos))), fields: fields}
}

// applyWindow leaves the bounds of overlapping windows to a Stamp, so that the window itself changes
// only by the rows that come and go.
func applyWindow(pos diag.Pos, op *plan.Window, stream *plan.Node) *plan.Node {
	if op.Kind != plan.SlideWindow || op.Grid.Size <= op.Grid.Slide || op.Bounds == (plan.Bounds{}) {
		return plan.New(pos, op, stream)
	}
	window := plan.New(pos, &plan.Window{Kind: op.Kind, Grid: op.Grid}, stream)
	return plan.New(pos, &plan.Stamp{Grid: op.Grid, Bounds: op.Bounds}, window, plan.New(pos, &plan.Ticks{Grid: op.Grid}, stream))
}

func (s *scope) windowOp(w *ast.Window) *plan.Window {
	op := &plan.Window{}
	switch {
	case w.Session != nil:
		op.Kind, op.Range = plan.SessionWindow, s.length(w.Session, "SESSION", 1)
	case w.Rows != nil:
		s.rowsWindow(op, w)
	case w.Slide != nil:
		op.Kind, op.Grid = plan.SlideWindow, s.grid(w.Range, w.Slide, w.Zone)
	case w.Now:
		op.Kind, op.Range, op.Now = plan.RangeWindow, 1, true
	case !w.Range.Unbounded:
		op.Kind, op.Range = plan.RangeWindow, s.length(w.Range, "RANGE", 1)
	}
	return op
}

func (s *scope) rowsWindow(op *plan.Window, w *ast.Window) {
	op.Kind, op.Rows = plan.RowsWindow, plan.Forever
	if !w.Rows.Unbounded {
		op.Rows = rowCount(w.Rows, "ROWS", 1)
	}
	if w.Range != nil && !w.Range.Unbounded {
		op.Range = s.length(w.Range, "RANGE", 1)
	}
	switch {
	case w.Slide != nil:
		op.Kind, op.Every = plan.CountWindow, rowCount(w.Slide, "SLIDE", 1)
	case w.Rows.Unbounded && op.Range > 0:
		op.Kind, op.Rows = plan.RangeWindow, 0
	case w.Rows.Unbounded:
		op.Kind = plan.UnboundedWindow
	}
}

// length returns a duration that needs real time, in ticks.
func (s *scope) length(d *ast.Duration, clause string, least int64) int64 {
	if s.timer.Clock.Tick == 0 {
		panic(diag.Errorf(d.Pos, "%s needs time, but %s has no ORDER BY, so its rows are only numbered", clause, s.timer.Name).
			WithHint("declare the stream with ORDER BY its time column, or use ROWS"))
	}
	return ticksOf(d, s.timer, clause, least)
}

// grid returns the boundaries of RANGE size SLIDE slide, or of TUMBLE if the two are one.
func (s *scope) grid(size, slide *ast.Duration, zone *ast.Name) plan.Grid {
	g := plan.Grid{Size: plan.Forever, Tick: s.timer.Clock.Tick}
	switch {
	case size == slide && size.Unit == ast.Month:
		const mostMonths = 12 * 10_000
		s.length(&ast.Duration{Pos: size.Pos, Count: size.Count, Unit: ast.Second}, "TUMBLE", 1)
		g.Months, g.Size, g.Slide = true, min(size.Count, mostMonths), min(size.Count, mostMonths)
	case size == slide:
		g.Size = s.length(size, "TUMBLE", 1)
		g.Slide = g.Size
		if size.Unit == ast.Week {
			g.Origin = 4 * ast.Day.Microseconds() / g.Tick // 1970 began on a Thursday.
		}
	case size.Unbounded:
		g.Slide = s.length(slide, "SLIDE", 1)
	default:
		g.Size, g.Slide = s.length(size, "RANGE", 1), s.length(slide, "SLIDE", 1)
		if (g.Size-1)/g.Slide >= s.MaxWindowsPerRow {
			panic(diag.OverLimit.Errorf(slide.Pos, "each row would fall in %d windows, and the limit is %d", (g.Size-1)/g.Slide+1, s.MaxWindowsPerRow).
				WithHint("use a longer SLIDE, or none, or raise the limit with --max-windows-per-row"))
		}
	}
	if zone != nil {
		var err error
		g.Zone, err = convert.Zone(zone.Text)
		check(zone.Pos, err)
	}
	return g
}
