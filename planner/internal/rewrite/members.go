package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// wanted is the fields that a script reads of a ROW. Where it is nil, or has nil for a field, it reads all of that.
type wanted map[string]wanted

// with returns w, with all of the field at a path.
func (w wanted) with(path []string) wanted {
	if w == nil || len(path) == 0 {
		return nil
	}
	inner, known := w[path[0]]
	if !known {
		inner = wanted{}
	}
	w[path[0]] = inner.with(path[1:])
	return w
}

// of returns a type with NULL as the type of each field that is not wanted.
func (w wanted) of(t types.Type) types.Type {
	if w == nil {
		return t
	}
	return types.Row(plan.Map(t.Parts(), func(f types.Column) types.Column {
		if inner, is := w[f.Name]; is {
			return types.Column{Name: f.Name, Type: inner.of(f.Type)}
		}
		return types.Column{Name: f.Name}
	})...)
}

// MarkWanted records which fields a script reads of the ROWs of its streams and of the files that FROM names. No other script may read
// those, and it comes before Script. A column is read only by its fields if pruning drops it once they are out of the way.
func MarkWanted(script *plan.Script) {
	type place struct {
		marks *map[int]types.Type
		field int
		whole types.Type
	}
	places, uses := map[*plan.Column]place{}, map[place]wanted{}
	script.Walk(func(n *plan.Node) {
		var marks *map[int]types.Type
		var fields []int
		if scan, ok := n.Op.(*plan.Scan); ok && !scan.Stream.Changelog && scan.Stream.Completion == nil {
			marks, fields = &scan.Stream.Wanted, scan.Fields
		} else if scan, ok := n.Op.(*plan.TableScan); ok && scan.Table.IsFile {
			marks, fields = &scan.Table.Wanted, scan.Fields
		}
		for i, field := range fields {
			if c := n.Columns[i]; c.Type.Kind == types.KindRow {
				places[c] = place{marks, field, c.Type}
				uses[places[c]] = wanted{}
			}
		}
	})
	if len(places) == 0 {
		return
	}
	use := func(c *plan.Column, path []string) bool {
		at, is := places[c]
		if is {
			uses[at] = uses[at].with(path)
		}
		return is
	}
	withoutFields := func(e *plan.Expr) *plan.Expr {
		var path []string
		row := e
		for ; row.Op == plan.Call && row.Func.Name[0] == '.'; row = row.Args[0] {
			path = append(path, row.Func.Name[1:])
		}
		if slices.Reverse(path); path == nil || !use(row.Column, path) {
			return nil
		}
		return plan.NewConstant(e.Type, types.Null())
	}
	roots := plan.Map(script.Queries, func(q *plan.Query) *plan.Node { return q.Root })
	for _, statement := range script.Statements() {
		if statement.Query != nil {
			roots = append(roots, statement.Query)
		}
	}
	for _, root := range roots {
		once(root, func(n *plan.Node) *plan.Node {
			return n.MapExprs(func(e *plan.Expr) *plan.Expr { return e.Replace(withoutFields) })
		}).Pruned().Walk(func(n *plan.Node) {
			for _, c := range n.Columns {
				use(c, nil)
			}
		})
	}
	for at, fields := range uses {
		if *at.marks == nil {
			*at.marks = map[int]types.Type{}
		}
		(*at.marks)[at.field] = fields.of(at.whole)
	}
}
