package plan

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

// Explain describes how the script will run.
func (s *Script) Explain() string {
	x := &explainer{script: s}
	for _, stream := range s.Streams {
		if stream.Inferred {
			x.line("", "STREAM %s: inferred (%s)", stream.Name, list(stream.Record(), declaration))
		}
	}
	for _, table := range s.Tables {
		if table.Inferred {
			x.line("", "TABLE %s: inferred (%s)", table.Name, list(table.Columns, declaration))
		}
		x.line("", "TABLE %s: %s", table.Name, x.storage(table))
	}
	for _, statement := range s.Setup {
		x.statement("", statement, false)
	}
	for _, routine := range s.Routines {
		x.routine(routine)
	}
	for _, query := range s.Queries {
		x.query(query)
	}
	return x.text.String()
}

// declaration spells a column as a column list does.
func declaration(c types.Column) string {
	name := c.Name
	isOdd := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	if strings.ContainsFunc(name, isOdd) || strings.IndexFunc(name, unicode.IsDigit) == 0 {
		name = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return name + " " + c.Type.String()
}

type explainer struct {
	printer
	script *Script
	text   strings.Builder
	twins  map[*Node]*Node
	shown  map[*Node]bool
}

func (x *explainer) line(indent, format string, args ...any) {
	x.text.WriteString(indent + diag.Escape(fmt.Sprintf(format, args...)) + "\n")
}

func (x *explainer) paragraph() {
	if x.text.Len() > 0 {
		x.text.WriteString("\n")
	}
}

func (x *explainer) query(q *Query) {
	into := q.Sink
	if q.Stream != nil {
		into = "stream " + q.Stream.Name
	} else if q.Table != nil {
		into = "table " + q.Table.Name
	}
	x.paragraph()
	x.line("", "QUERY at %s, into %s, timed by %s", q.Source.Position().Place(), into, q.Clock)
	x.clock, x.twins, x.shown = q.Clock, q.Twins, map[*Node]bool{}
	x.tree("  ", q.Root)
	if !q.Bounded() {
		x.line("  ", "The state of this query grows without bound.")
	}
}

// operator spells a node's own operator, qualifying the names of columns where they would be ambiguous.
func (p *printer) operator(n *Node) string {
	inSight := n.Free.With(Reads(n.Exprs()...)...)
	if scan, ok := n.Op.(*TableScan); ok {
		inSight = inSight.With(Map(slices.Concat(scan.Keys, scan.Range, scan.Span), func(test FieldTest) *Column { return &Column{Name: scan.Table.Field(test.Field).Name} })...)
	}
	p.uses = map[string]int{}
	for _, column := range inSight {
		p.uses[strings.ToLower(column.Name)]++
	}
	return n.Op.describe(p, n)
}

func (x *explainer) tree(indent string, n *Node) {
	text := x.operator(n)
	if first := x.twins[n]; !n.Timeless {
		if first == nil {
			first = n
		}
		if x.shown[first] && len(n.Inputs) > 0 {
			x.line(indent, "%s  -- shared with the one above", text)
			return
		}
		x.shown[first] = true
		text += "  -- " + n.outputKind()
		if kept, bounded := n.State(); !bounded {
			text += "; keeps " + kept + ", WITHOUT BOUND"
		} else if kept != "" {
			text += "; keeps " + kept
		}
		text += clause("; ", n.repeatedWork())
	}
	x.line(indent, "%s", text)
	const deepest = 200 // keeps the text of a very deep plan from growing with the square
	if len(indent) < deepest {
		indent += "  "
	}
	for _, query := range n.Subqueries() {
		x.line(indent, "subquery:")
		x.tree(indent+"  ", query)
	}
	if _, elsewhere := n.Op.(*Exchange); elsewhere {
		return
	}
	for _, input := range n.Inputs {
		x.tree(indent, input)
	}
}

func (n *Node) outputKind() string {
	switch {
	case n.Arrival:
		return "stream"
	case n.InsertOnly():
		return "inserts"
	}
	return "changes"
}

func (x *explainer) routine(r *Routine) {
	x.paragraph()
	x.line("", "%s %s at %s", [...]string{"AGGREGATE", "WINDOW AGGREGATE", "FUNCTION"}[r.Kind], r.Name, r.Pos.Place())
	for _, table := range r.Tables {
		x.line("  ", "TABLE %s: %s", table.Name, x.storage(table))
	}
	for _, block := range r.blocks() {
		x.line("  ", "%s:", block.label)
		for _, statement := range block.statements {
			x.statement("    ", statement, true)
		}
	}
}

type block struct {
	label      string
	statements []*Statement
}

// blocks returns the blocks that have statements, with one entry for those that share them.
func (r *Routine) blocks() (all []block) {
	for _, b := range []block{
		{"AT FIRST", r.Prepare}, {"INITIALIZE", r.Initialize}, {"ITERATE", r.Iterate},
		{"EXPIRE", r.Expire}, {"TERMINATE", r.Terminate},
	} {
		shared := slices.IndexFunc(all, func(earlier block) bool { return slices.Equal(earlier.statements, b.statements) })
		if shared >= 0 {
			all[shared].label += ", " + b.label
		} else if len(b.statements) > 0 {
			all = append(all, b)
		}
	}
	return all
}

// Statements returns each statement of the routine's body once.
func (r *Routine) Statements() (all []*Statement) {
	for _, b := range r.blocks() {
		all = append(all, WithUpdates(b.statements...)...)
	}
	return all
}

func (x *explainer) statement(indent string, s *Statement, repeats bool) {
	text := [...]string{"INSERT INTO", "UPDATE", "DELETE FROM", "RETURN", "PRINT", "INSERT INTO", "ADVANCE", "LOAD"}[s.Action]
	if s.Table != nil {
		text += " " + s.Table.Name
	} else if s.Stream != nil {
		text += " " + s.Stream.Name
	}
	text += " at " + s.Source.Position().Place()
	if s.Query == nil {
		x.line(indent, "%s", text)
		return
	}
	if scanned := scannedTables(s.Query); repeats && len(scanned) > 0 {
		text += "  -- scans " + strings.Join(scanned, ", ")
	}
	x.line(indent, "%s", text)
	x.tree(indent+"  ", s.Query)
	if s.Upsert != nil && s.Upsert.Update != nil {
		x.statement(indent+"  ", s.Upsert.Update, true)
	}
}

// repeatedWork warns of an operator on streams whose work for one row grows with the rows that it or a table holds.
func (n *Node) repeatedWork() string {
	if n.TriesEveryPair() {
		return "TRIES EVERY PAIR"
	} else if invoke, ok := n.Op.(*Invoke); ok && invoke.Rerun && !n.Input().isReplacedWhole() {
		return "RUNS A WHOLE GROUP AGAIN AT EACH CHANGE"
	}
	lookUps := n.Subqueries()
	if _, ok := n.Op.(*Join); ok && n.Inputs[1].Timeless {
		lookUps = append(lookUps, n.Inputs[1])
	}
	var scanned []string
	for _, lookUp := range lookUps {
		lookUp.Walk(func(part *Node) {
			if _, ok := part.Op.(*Filter); ok && part.Free.Touches(n.Input().Columns) && len(part.Input().Inputs) == 0 {
				scanned = append(scanned, scannedTables(part.Input())...)
			}
		})
	}
	if scanned == nil {
		return ""
	}
	return "READS ALL OF " + strings.Join(slices.Compact(scanned), " AND ") + " FOR EACH ROW"
}

// isReplacedWhole reports whether no row of a relation outlasts its next change.
func (n *Node) isReplacedWhole() bool {
	if w, ok := n.Op.(*Window); ok {
		return w.Kind == RangeWindow && w.Range == 1 || w.Kind == SlideWindow && w.Grid.Tumbles()
	}
	return len(n.Inputs) > 0 && n.Lineage().Passes && n.Input().isReplacedWhole()
}

// scannedTables names the tables of which n may read every row.
func scannedTables(n *Node) (names []string) {
	n.Walk(func(n *Node) {
		scan, ok := n.Op.(*TableScan)
		if ok && !scan.Indexed() && !scan.Table.OneRow && !slices.Contains(names, scan.Table.Name) {
			names = append(names, scan.Table.Name)
		}
	})
	return names
}

// storage lists what the script's plans need a table to keep.
func (x *explainer) storage(t *Table) string {
	if t.OneRow {
		return "plain fields"
	}
	parts := []string{"rows" + clause(" ordered by ", list(t.BTree, func(field int) string { return t.Columns[field].Name }))}
	add := func(part string) {
		if !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	names := func(tests []FieldTest) string {
		return list(tests, func(test FieldTest) string { return t.Field(test.Field).Name })
	}
	x.script.Walk(func(n *Node) {
		if totals, ok := n.Op.(*Totals); ok && totals.Table == t {
			for _, call := range totals.Calls {
				add("total " + call.Func.Name + "(" + x.columns(call.Args) + ")" + clause(" for each ", names(totals.Keys)))
			}
		}
		switch scan, ok := n.Op.(*TableScan); {
		case !ok || scan.Table != t:
		case scan.Span != nil:
			add("interval index on " + names(scan.Span))
		case len(scan.Range)+len(scan.Order) > 0:
			key := t.spellOrder(scan.Order) + names(scan.Range[:min(1, len(scan.Range))])
			add("ordered index on " + key + clause(" for each ", names(scan.Keys)))
		case len(scan.Keys) > 0:
			add("hash index on " + names(scan.Keys))
		}
	})
	return strings.Join(parts, "; ")
}

// Statements returns every statement on tables: the script's own, then those of bodies.
func (s *Script) Statements() []*Statement {
	all := WithUpdates(s.Setup...)
	for _, routine := range s.Routines {
		all = append(all, routine.Statements()...)
	}
	return all
}

// Walk visits every node of the script.
func (s *Script) Walk(visit func(*Node)) {
	for _, statement := range s.Statements() {
		if statement.Query != nil {
			statement.Query.Walk(visit)
		}
	}
	for _, query := range s.Queries {
		query.Root.Walk(visit)
	}
}
