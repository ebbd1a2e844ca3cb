package plan

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// Two fields that every table has beside its columns.
const (
	OIDField    = -1 // names the row for its life
	HandleField = -2 // lets the current statement change the row
)

// TableScan gives some fields of a table's rows, in scan order unless Order is set.
// With one input, the table is a scratch copy of that input's rows, kept while they cannot change.
type TableScan struct {
	onTables
	Table   *Table
	Fields  []int
	Columns Columns

	// An index finds only the rows that pass these tests, each of which has a field on its left and
	// on its right an expression that does not read the row. Range tests are all on one field.
	// If a right side fails, the scan ignores the tests; so a Filter repeats those that may.
	Keys, Range []FieldTest
	Order       []FieldOrder
	// Span, in place of those, has a test that a field is below a value, and one that another is above a value. A Filter repeats both.
	Span []FieldTest
}

// ScanAll returns a scan of a table's columns.
func ScanAll(table *Table, pos diag.Pos) *Node {
	scan := &TableScan{Table: table}
	for i, column := range table.Columns {
		scan.Fields, scan.Columns = append(scan.Fields, i), append(scan.Columns, &Column{Name: column.Name, Type: column.Type})
	}
	return New(pos, scan)
}

// FieldTest compares a field with a value.
type FieldTest struct {
	Field      int
	Comparison Comparison
	Value      *Expr
}

// FieldOrder is a field to sort by.
type FieldOrder struct {
	Field int
	state.Direction
}

// Indexed reports whether the scan can avoid reading every row.
func (o *TableScan) Indexed() bool { return len(o.Keys)+len(o.Range)+len(o.Order)+len(o.Span) > 0 }

func (o *TableScan) derive(n *Node) {
	n.Columns = o.Columns
	n.Keyed, n.Key = slices.ContainsFunc(o.Keys, func(key FieldTest) bool { return key.Field == OIDField }), nil
}

func mapTests(tests []FieldTest, f func(*Expr) *Expr) []FieldTest {
	return Map(tests, func(t FieldTest) FieldTest { return FieldTest{t.Field, t.Comparison, f(t.Value)} })
}

func (o *TableScan) mapExprs(f func(*Expr) *Expr) Op {
	mapped := *o
	mapped.Keys, mapped.Range = mapTests(o.Keys, f), mapTests(o.Range, f)
	if o.Span != nil {
		mapped.Span = mapTests(o.Span, f)
	}
	return &mapped
}

func (o *TableScan) describe(p *printer, n *Node) string {
	name := "ScanTable "
	switch {
	case len(n.Inputs) > 0:
		name = "IndexRows "
	case o.Indexed():
		name = "SeekTable "
	case o.Table.Streamed:
		name = "ScanFile "
	case o.Table.OneRow:
		name = "ReadFields "
	}
	return name + o.Table.Name + p.fields(o.Fields, o.Columns) +
		clause(" where ", p.fieldTests(o.Table, slices.Concat(o.Keys, o.Range, o.Span))) + clause(" by ", o.Table.spellOrder(o.Order))
}

func (o *TableScan) prune(n *Node, need Columns) *Node {
	pruned := *o
	pruned.Fields, pruned.Columns = neededFields(n, o.Fields, need), need
	if len(n.Inputs) > 0 {
		return n.reading(&pruned, n.Input().Columns)
	}
	return n.reading(&pruned, nil)
}

// Totals gives aggregates, which the table keeps up to date, of the rows that pass the Keys.
// The calls' arguments are among Columns, which stand for Fields.
type Totals struct {
	onTables
	Table   *Table
	Fields  []int
	Columns Columns
	Keys    []FieldTest
	Calls   []BuiltIn
}

func (o *Totals) derive(n *Node) {
	Grouping{Calls: o.Calls}.deriveColumns(n)
	n.OneRow = true
	n.unique(nil)
}

func (o *Totals) mapExprs(f func(*Expr) *Expr) Op {
	mapped := *o
	mapped.Keys = mapTests(o.Keys, f)
	return &mapped
}

func (o *Totals) describe(p *printer, _ *Node) string {
	return "Totals " + o.Table.Name + p.fields(o.Fields, o.Columns) + Grouping{Calls: o.Calls}.spelling(p) +
		clause(" where ", p.fieldTests(o.Table, o.Keys))
}

func (o *Totals) prune(n *Node, need Columns) *Node { return n.reading(o, need) }

// Tables returns the stored tables that n reads, leaving out those of the bodies that it calls.
func (n *Node) Tables() (all []*Table) {
	n.Walk(func(n *Node) {
		var table *Table
		if scan, ok := n.Op.(*TableScan); ok && len(n.Inputs) == 0 {
			table = scan.Table
		} else if totals, ok := n.Op.(*Totals); ok {
			table = totals.Table
		}
		if table != nil && !slices.Contains(all, table) {
			all = append(all, table)
		}
	})
	return all
}

// StreamsFile reports whether n reads a file as it goes, so that its rows may be more than memory holds.
func (n *Node) StreamsFile() bool {
	return slices.ContainsFunc(n.Tables(), func(t *Table) bool { return t.Streamed })
}

// Guard gives no rows, and does not run its input, unless tests that read no row are all true.
// Hints are tests that a Filter below repeats, so one that fails counts as true.
type Guard struct {
	onTables
	Tests, Hints []*Expr
}

func (*Guard) derive(*Node) {}

func (o *Guard) mapExprs(f func(*Expr) *Expr) Op {
	return &Guard{Tests: Map(o.Tests, f), Hints: Map(o.Hints, f)}
}

func (o *Guard) describe(p *printer, _ *Node) string {
	return "Guard " + p.tests(slices.Concat(o.Tests, o.Hints))
}

func (o *Guard) prune(n *Node, need Columns) *Node { return n.reading(o, need) }

// TableCall gives the rows that a table function returns.
type TableCall struct {
	onTables
	Routine *Routine
	Args    []*Expr
	Columns Columns
}

func (o *TableCall) derive(n *Node) {
	n.Columns = o.Columns
	n.calls(o.Routine)
}

func (o *TableCall) mapExprs(f func(*Expr) *Expr) Op {
	return &TableCall{Routine: o.Routine, Args: Map(o.Args, f), Columns: o.Columns}
}

func (o *TableCall) describe(p *printer, _ *Node) string {
	return fmt.Sprintf("Call %s(%s) AS (%s)", o.Routine.Name, list(o.Args, p.expr), p.columns(o.Columns))
}

func (o *TableCall) prune(n *Node, need Columns) *Node { return n.reading(o, need) }
