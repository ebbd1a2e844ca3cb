package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/sql/plan"
)

// filesScannedOnce returns the files that FROM names, and the histories of streams, that only one scan in the whole script reads.
func filesScannedOnce(script *plan.Script) map[*plan.Table]bool {
	once := map[*plan.Table]bool{}
	script.Walk(func(n *plan.Node) {
		if scan, ok := n.Op.(*plan.TableScan); ok && (scan.Table.IsFile || scan.Table.Of.File != nil && !scan.Table.IsView) {
			_, seen := once[scan.Table]
			once[scan.Table] = !seen
		}
	})
	return once
}

// streamFiles marks those of the files that a statement on tables goes through once, from start to end, so
// that they need not be loaded. It comes after joins have their order, and before indexes are chosen.
func streamFiles(n *plan.Node, files map[*plan.Table]bool) {
	switch op := n.Op.(type) {
	case *plan.TableScan:
		if files[op.Table] && !op.Indexed() && !slices.ContainsFunc(op.Fields, func(field int) bool { return field < 0 }) {
			op.Table.Streamed = true
		}
	case *plan.Union:
		for _, input := range n.Inputs {
			streamFiles(input, files)
		}
	default:
		if len(n.Inputs) > 0 {
			streamFiles(n.Input(), files)
		}
	}
}
