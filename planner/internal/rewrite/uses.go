package rewrite

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/sql/plan"
)

// findTwins maps each node on streams that repeats the work of another to that one.
func findTwins(root *plan.Node) map[*plan.Node]*plan.Node {
	twins, first := map[*plan.Node]*plan.Node{}, map[string]*plan.Node{}
	var original rule
	original = remembered(func(n *plan.Node) *plan.Node {
		key := n.Fingerprint()
		for _, input := range n.Inputs {
			if !input.Timeless {
				key += fmt.Sprintf(" %p", original(input))
			}
		}
		if first[key] == nil {
			first[key] = n
		} else {
			twins[n] = first[key]
		}
		return first[key]
	})
	original(root)
	return twins
}

// markUses records which streams each query reads, and which fields of streams and tables are read.
func markUses(script *plan.Script) {
	for _, query := range script.Queries {
		query.Root.Walk(func(n *plan.Node) {
			if scan, ok := n.Op.(*plan.Scan); ok {
				if !slices.Contains(query.Inputs, scan.Stream) {
					query.Inputs = append(query.Inputs, scan.Stream)
				}
				mark(scan.Stream.Used, scan.Fields...)
			}
		})
	}
	for _, stream := range script.Streams {
		mark(stream.Used, stream.TimeField)
		mark(stream.Used, stream.PrimaryKey...)
		mark(stream.Used, stream.CheckedFields()...)
		for field := range stream.Fields {
			// Without a key, a changelog finds the row to delete by all of its columns.
			if field < stream.FirstShown || stream.Changelog && len(stream.PrimaryKey) == 0 && !stream.IsView {
				stream.Used[field] = true
			}
		}
	}
	for _, table := range script.Tables {
		if table.NotNull != nil { // A file's rows must be checked, whatever reads them.
			markTable(table, table.NotNull, nil)
		}
	}
	script.Walk(func(n *plan.Node) {
		switch op := n.Op.(type) {
		case *plan.TableScan:
			markTable(op.Table, op.Fields, slices.Concat(op.Keys, op.Range))
			mark(op.Table.Used, plan.Map(op.Order, func(key plan.FieldOrder) int { return key.Field })...)
		case *plan.Totals:
			markTable(op.Table, op.Fields, op.Keys)
		}
	})
}

func markTable(table *plan.Table, fields []int, tests []plan.FieldTest) {
	if table.Used == nil {
		table.Used = make([]bool, len(table.Columns))
	}
	mark(table.Used, slices.Concat(fields, table.BTree, plan.Map(tests, func(test plan.FieldTest) int { return test.Field }))...)
}

func mark(used []bool, fields ...int) {
	for _, field := range fields {
		if field >= 0 && !used[field] { // A lasting table is shared, and must not be written to.
			used[field] = true
		}
	}
}
