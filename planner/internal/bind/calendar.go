package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/scalar"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// spellsMonths reports whether e is text that reads as an interval only if that may have months.
func spellsMonths(e *plan.Expr) bool {
	if !isTextLiteral(e) {
		return false
	}
	_, notFixed := convert.Parse(types.Interval, e.Value.S)
	_, err := convert.Parse(types.Months, e.Value.S)
	return notFixed != nil && err == nil
}

// byNominalLength gives the intervals of months among some comparands a fixed length.
func byNominalLength(exprs []*plan.Expr, pos diag.Pos) []*plan.Expr {
	if !slices.ContainsFunc(exprs, func(e *plan.Expr) bool { return e.Type == types.Months || e.Type == types.Interval }) {
		return exprs
	}
	return plan.Map(exprs, func(e *plan.Expr) *plan.Expr {
		if e.Type != types.Months && !spellsMonths(e) {
			return e
		}
		return apply(plan.Call, scalar.NominalLength(), []*plan.Expr{coerce(e, types.Months, pos)}, pos)
	})
}

// rounded completes a cast to TIMESTAMP(p).
func (s *scope) rounded(value *plan.Expr, e *ast.Cast) *plan.Expr {
	if e.Digits == nil {
		return value
	}
	digits := literal(e.Digits)
	if digits.Value.N >= 6 || !s.revisesTimes(e.Pos) {
		return value
	}
	return callScalar("round", []*plan.Expr{value, digits}, e.Pos)
}

// withUnitQuoted returns the arguments of a call, where the bare unit of timestampadd(DAY, 1, t) and its like is text.
func (s *scope) withUnitQuoted(e *ast.Call) []ast.Expr {
	if len(e.Args) != 3 || !slices.Contains([]string{"timestampadd", "timestampdiff", "dateadd", "datediff", "date_add", "date_diff"}, e.Name.Key()) {
		return e.Args
	}
	word, ok := e.Args[0].(*ast.Column)
	if !ok || word.Table.Text != "" || !scalar.IsUnit(word.Name.Text) {
		return e.Args
	}
	if column := s.lookup(word); column != nil && column.Type == types.Text && e.Name.Key()[0] == 'd' {
		return e.Args // Only the standard's two have no other way to write a unit.
	}
	return []ast.Expr{&ast.Literal{Pos: word.Pos, Kind: types.KindText, Text: word.Name.Text}, e.Args[1], e.Args[2]}
}

// revisesTimes is asked at a DATE literal or a cast to TIMESTAMP(p), and reports whether it has today's meaning. Unlike a named
// rule this holds for a whole script, since the types of streams, tables and routines can depend on it.
func (b *binder) revisesTimes(pos diag.Pos) bool {
	if b.TimesAsBefore && !b.script.HasRevisedTimes {
		b.warn(diag.Errorf(pos, "this stays a plain TIMESTAMP, as it was in the release which began the run").
			WithHint("CHANGELOG.md says what has changed; for today's meaning, start afresh with another --state folder"))
	}
	b.script.HasRevisedTimes = true
	return !b.TimesAsBefore
}

// NeedsTimesAsBefore reports whether a script must be bound with Options.TimesAsBefore to resume from a catalog's register.
// That is so if more of its statements then mean just what is stored.
func NeedsTimesAsBefore(names *schema.Catalog, bind func(asBefore bool) *plan.Script) bool {
	if stored := names.Register; stored == nil || len(stored.Entries) == 0 {
		return names.Allows != nil && !names.Allows("revisedTimes") // A migration allows only the rules of its format.
	}
	matters := true
	unchanged := func(asBefore bool) (count int) {
		_ = diag.Catch(func() {
			script := bind(asBefore)
			matters = script.HasRevisedTimes
			for _, e := range script.Register.Entries {
				if e.Stored != nil && e.Meaning == e.Stored.Meaning && !e.Reshaped() {
					count++
				}
			}
		})
		return count
	}
	today := unchanged(false)
	return matters && unchanged(true) > today
}
