package planner

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/parser"
)

// Statement is what one statement of a script does. Fields will be added.
type Statement struct {
	parser.Statement
	// Kind is its first words: SELECT, SUBSCRIBE, INSERT, UPDATE, DELETE, LOAD, ADVANCE, DROP, or CREATE and one of STREAM, RELATION, TABLE,
	// VIEW, MATERIALIZED VIEW, FUNCTION and AGGREGATE.
	Kind string
	// Reads has the streams and global tables whose rows it reads when it runs, through views and aggregates too. Writes has those
	// that it changes, and what it declares or drops. Both are sorted.
	Reads, Writes []string
}

// Statements returns those of the script, in order.
func (p *Plan) Statements() []Statement {
	script := opaque.Open(*p)
	all, places := make([]Statement, len(script.Source)), map[ast.Statement]*Statement{}
	for i, source := range script.Source {
		all[i], places[source] = describe(source), &all[i]
	}
	for _, q := range slices.Concat(plan.Map(script.Setup, func(s *plan.Statement) *plan.Query {
		return &plan.Query{Source: s.Source, Root: s.Query, Stream: s.Stream, Table: s.Table, Written: s.Written}
	}), script.Queries) {
		s := places[q.Source]
		if s == nil || q.Sink != "" && q.IsCopy() {
			continue
		}
		s.read(q.Root, map[*plan.Routine]bool{})
		if q.Stream != nil {
			s.Writes = append(s.Writes, q.Stream.Name)
		}
		for _, table := range append(slices.Clip(q.Written), q.Table) {
			if table != nil {
				s.Writes = append(s.Writes, table.Name)
			}
		}
	}
	for i, s := range all {
		all[i].Reads, all[i].Writes = slices.Compact(slices.Sorted(slices.Values(s.Reads))), slices.Compact(slices.Sorted(slices.Values(s.Writes)))
	}
	return all
}

func (s *Statement) read(root *plan.Node, called map[*plan.Routine]bool) {
	if root == nil {
		return
	}
	root.Walk(func(n *plan.Node) {
		switch op := n.Op.(type) {
		case *plan.Scan:
			s.Reads = append(s.Reads, op.Stream.Name)
		case *plan.TableScan:
			if op.Table.Owner == nil && len(n.Inputs) == 0 {
				s.Reads = append(s.Reads, op.Table.Name)
			}
		case *plan.Totals:
			if op.Table.Owner == nil {
				s.Reads = append(s.Reads, op.Table.Name)
			}
		}
		for _, r := range n.Routines() {
			if called[r] {
				continue
			}
			called[r] = true
			for _, statement := range slices.Concat(r.Prepare, r.Initialize, r.Iterate, r.Expire, r.Terminate) {
				s.read(statement.Query, called)
			}
		}
	})
}

func describe(source ast.Statement) Statement {
	s := Statement{Statement: source, Kind: ast.FirstWords(source)}
	if declaration, ok := source.(ast.Declaration); ok {
		s.Writes = []string{declaration.Declared().Text}
	}
	return s
}

// Origin is a column of a stream or a table.
type Origin struct{ Relation, Column string }

// Lineage returns, for each of Columns, those that its values are computed from, through views and subqueries. Columns that only choose
// or group rows are left out, except that a window function or a pattern counts as reading all that it is given.
func (q *Query) Lineage() [][]Origin {
	root := opaque.Open(*q).Root
	return plan.Map(root.Columns, func(c *plan.Column) []Origin {
		return plan.Map(root.Origins(c), func(o plan.Origin) Origin { return Origin(o) })
	})
}
