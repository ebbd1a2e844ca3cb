package plan

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Match finds a pattern in each partition of a stream, or of a table that is sorted by partition. It gives the Keys and the
// Measures for each match, or else rows of the input with those. Its expressions read the input and the results of its probes,
// and nothing from outside, so no rule moves them.
type Match struct {
	noExprs
	*Automaton
	Keys       Columns
	Conditions []MatchExpr // for each variable; the input's columns are those of the row that is tried
	Measures   []MatchExpr
	Results    Columns // for each of those
	Classifier *Column // in a probe's argument, the variable of the row that it reads

	Rows   ast.MatchRows
	Skip   ast.SkipMode
	SkipTo Variables

	Within   int64   // a match spans fewer ticks; Forever for no bound
	Time     *Column // on a table, what Within is measured in
	Timeouts bool    // the attempts that Within cuts short are given too
}

// MatchExpr is an expression with the probes whose results it reads. Expr is nil for a variable that takes any row.
type MatchExpr struct {
	Expr   *Expr
	Probes []*Probe
}

// Variables is a set of a pattern's variables, a bit for each.
type Variables uint64

// AnyVariable has them all.
const AnyVariable = ^Variables(0)

// Has reports whether a variable is in the set.
func (v Variables) Has(variable int) bool { return v>>variable&1 != 0 }

// ProbeKind says what a Probe computes.
type ProbeKind uint8

// The kinds of probe.
const (
	FirstRow ProbeKind = iota
	LastRow
	TriedRow // the last, where that is known to be the one that a condition is tried on
	OverRows
	MatchNumber
	TimedOut
)

// Probe is a value that is read from the rows of a match: those so far, or with Final all.
type Probe struct {
	Kind   ProbeKind
	Of     Variables
	Final  bool
	Args   []*Expr
	Result *Column

	// A row is found by passing over Skip of the variables' rows, and then moving by Shift rows of the partition.
	Skip, Shift int64

	// An aggregate has one of Func and Routine.
	Func     *aggregate.Function
	Routine  *Routine
	Distinct bool
	Filter   *Expr // may be nil
	Order    []SortExpr
}

// SortExpr is an expression to sort by.
type SortExpr struct {
	*Expr
	state.Direction
}

// Reads returns the columns that the probe reads in a row.
func (p *Probe) Reads() Columns {
	exprs := slices.Concat(p.Args, Map(p.Order, func(key SortExpr) *Expr { return key.Expr }))
	if p.Filter != nil {
		exprs = append(exprs, p.Filter)
	}
	return Reads(exprs...)
}

// Probes returns those of the conditions and the measures.
func (o *Match) Probes() (all []*Probe) {
	for _, e := range slices.Concat(o.Conditions, o.Measures) {
		all = append(all, e.Probes...)
	}
	return all
}

// Reach returns how many rows before and after a match its probes may read.
func (o *Match) Reach() (behind, ahead int64) {
	for _, probe := range o.Probes() {
		behind, ahead = max(behind, -probe.Shift), max(ahead, probe.Shift)
	}
	return behind, ahead
}

// KeepsKeys reports whether a partition has something to remember when no match is under way.
func (o *Match) KeepsKeys() bool {
	behind, ahead := o.Reach()
	return behind+ahead > 0 || o.HasStart || slices.ContainsFunc(o.Probes(), func(p *Probe) bool { return p.Kind == MatchNumber })
}

func (o *Match) derive(n *Node) {
	if o.Rows == ast.OneRow {
		n.Columns = o.Keys
	}
	n.Columns, n.MayFail = slices.Concat(n.Columns, o.Results), true
	n.stream()
	for _, probe := range o.Probes() {
		if probe.Routine != nil {
			n.calls(probe.Routine)
		}
	}
}

func (o *Match) spellSet(set Variables) (text string) {
	for variable := range o.Variables {
		if set != AnyVariable && set.Has(variable) {
			text += "|" + o.Label(variable)
		}
	}
	return text[min(1, len(text)):]
}

func (o *Match) spellProbe(p *printer, probe *Probe) string {
	text := [...]string{"first", "last", "last", "", "match_number", "timed_out"}[probe.Kind]
	switch {
	case probe.Func != nil:
		text = probe.Func.Name
	case probe.Routine != nil:
		text = probe.Routine.Name
	}
	if text += "("; probe.Distinct {
		text += "DISTINCT "
	}
	text += list(probe.Args, p.expr) + clause(" of ", o.spellSet(probe.Of)) +
		clause(" by ", list(probe.Order, func(key SortExpr) string { return p.expr(key.Expr) + direction(key.Descending, key.NullsFirst) }))
	if probe.Filter != nil {
		text += " where " + p.expr(probe.Filter)
	}
	if probe.Skip != 0 {
		text += fmt.Sprint(", ", probe.Skip)
	}
	if text += ")"; probe.Shift != 0 {
		text += fmt.Sprintf("[%+d]", probe.Shift)
	}
	if probe.Final {
		return "FINAL " + text
	}
	return text
}

// spellExpr shows each probe in the place of its result.
func (o *Match) spellExpr(p *printer, e MatchExpr) string {
	if p.exact {
		return list(e.Probes, func(probe *Probe) string { return p.column(probe.Result) + "=" + o.spellProbe(p, probe) }) + ":" + p.expr(e.Expr)
	}
	return p.expr(e.Expr.Replace(func(part *Expr) *Expr {
		if at := slices.IndexFunc(e.Probes, func(probe *Probe) bool { return probe.Result == part.Column }); at >= 0 {
			return (&Column{Name: o.spellProbe(p, e.Probes[at]), Type: part.Type}).Ref()
		}
		return nil
	}))
}

func (o *Match) describe(p *printer, _ *Node) string {
	text := "Match " + o.Text + clause(" for each ", p.columns(o.Keys))
	if o.Time != nil {
		text += fmt.Sprintf(" within %d of %s", o.Within, p.column(o.Time))
	} else if o.Within != Forever {
		text += " within " + p.ticks(o.Within)
	}
	if o.Timeouts {
		text += " with timeouts"
	}
	for variable, condition := range o.Conditions {
		if condition.Expr != nil {
			text += ", " + o.Label(variable) + " if " + o.spellExpr(p, condition)
		}
	}
	text += ", skipping " + [...]string{"past the last row", "to the next row", "to the first ", "to the last "}[o.Skip] + o.spellSet(o.SkipTo) +
		[...]string{"", ", all rows", ", all rows but empty matches", ", all rows and the unmatched"}[o.Rows]
	for i, measure := range o.Measures {
		text += ", " + p.named(o.spellExpr(p, measure), o.Results[i])
	}
	return text
}

func (o *Match) prune(n *Node, need Columns) *Node {
	reads := need.With(o.Keys...).With(o.Time)
	for _, condition := range o.Conditions {
		if condition.Expr != nil {
			reads = reads.With(Reads(condition.Expr)...)
		}
	}
	for _, probe := range o.Probes() {
		reads = reads.With(probe.Reads()...)
	}
	return n.reading(o, reads)
}

func (o *Match) retention(*Node) retention {
	return retention{
		kind: "match", kept: "the rows of the matches under way" + forEach(o.Keys), grows: o.Within == Forever || len(o.Keys) > 0 && o.KeepsKeys(),
		waitsForTime: o.Within != Forever, waitsForGap: o.Within != Forever,
	}
}

// partitioning keeps all keys together, since the matches that time or the end completes have no row to be ordered by.
func (*Match) partitioning(*Node) Partitioning {
	return Partitioning{Placement: Together, Order: NeedsOrder, AtEnd: true}
}

func (*Match) lineage(*Node) Lineage { return Lineage{Begins: true, Times: LaterTimes} }
