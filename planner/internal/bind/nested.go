package bind

import (
	"encoding/json"
	"maps"
	"math"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/expr/scalar"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// inside binds "value.name" or "value->name", where the value is a ROW, a MAP, JSON or a REF.
func (s *scope) inside(value *plan.Expr, e *ast.Field) *plan.Expr {
	name, key := e.Name, plan.NewConstant(types.Text, types.Value{S: e.Name.Text})
	column := &ast.Column{Pos: name.Pos, Name: name}
	switch t := value.Type; {
	case t.Kind == types.KindRow:
		at := t.FindField(name.Text)
		if at < 0 {
			panic(unknown("field", name, plan.Map(t.Parts(), func(f types.Column) string { return f.Name })))
		}
		return fieldAt(value, at, name.Pos)
	case e.Arrow && (t == types.JSON || t == types.Text && s.lookup(column) != nil): // As in PostgreSQL, a column holds the key.
		if s.lookup(column) == nil {
			panic(unknown("column", name, nil).WithHint("a key is text: write -> %s", diag.Quote(name.Text)))
		}
		return callScalar("->", []*plan.Expr{value, s.column(column)}, name.Pos)
	case t == types.JSON || t.Kind == types.KindMap && !e.Arrow:
		return callScalar("[]", []*plan.Expr{value, key}, name.Pos)
	case t.Kind == types.KindArray:
		panic(diag.UnknownColumn.Errorf(name.Pos, "an ARRAY has no field %s", diag.Excerpt(name.Text)).WithHint("pick an element, as in a[1].%s, or take each with UNNEST", diag.Excerpt(name.Text)))
	case !e.Arrow && t.Kind != types.KindRef:
		panic(diag.WrongType.Errorf(name.Pos, "only a ROW has fields, and this is %s", t).WithHint("if it holds JSON, write ->> %s", diag.Quote(name.Text)))
	}
	return s.follow(value, name)
}

func fieldAt(row *plan.Expr, position int, pos diag.Pos) *plan.Expr {
	return apply(plan.Call, scalar.Field(row.Type, position), []*plan.Expr{row}, pos)
}

// fieldsInside returns each field of a ROW under its name.
func fieldsInside(row *plan.Expr, pos diag.Pos) (fields []field) {
	for i, part := range row.Type.Parts() {
		fields = append(fields, field{name: part.Name, expr: fieldAt(row, i, pos)})
	}
	return fields
}

// nestedColumn returns the column that a name means if that is nested, and otherwise nil.
func (s *scope) nestedColumn(name ast.Name) *plan.Expr {
	if name.Text == "" {
		return nil
	}
	if e := s.lookup(&ast.Column{Pos: name.Pos, Name: name}); e != nil && e.Type.IsNested() {
		return e
	}
	return nil
}

func (s *scope) subscript(e *ast.Subscript) *plan.Expr {
	operand := s.expr(e.Operand)
	if e.Slice {
		bound := func(given ast.Expr, otherwise int64) *plan.Expr {
			if given == nil {
				return plan.NewConstant(types.Int, types.Value{N: otherwise})
			}
			return s.expr(given)
		}
		return callScalar("[:]", []*plan.Expr{operand, bound(e.Index, 1), bound(e.To, math.MaxInt64)}, e.Pos)
	}
	index := s.expr(e.Index)
	if operand.Type.Kind == types.KindRow && isTextLiteral(index) {
		return s.inside(operand, &ast.Field{Name: ast.Name{Pos: e.Index.Position(), Text: index.Value.S}})
	}
	return callScalar("[]", []*plan.Expr{operand, index}, e.Pos)
}

// anyElement binds ANY of an array, and ALL as the opposite of an ANY.
func (s *scope) anyElement(e *ast.Quantified) *plan.Expr {
	args := s.exprs([]ast.Expr{e.Operand, e.Array})
	comparison, _ := comparisonOf(e.Operator)
	if e.All {
		comparison = comparison.Negated()
	}
	function, err := scalar.Any(comparison.String(), comparison.Holds, argOf(args[0]), argOf(args[1]))
	checkResolved(e.Pos, err, args)
	found := apply(plan.Call, function, coerceAll(args, function.Params, e.Pos), e.Pos)
	if e.All {
		return not(found)
	}
	return found
}

func argOf(e *plan.Expr) scalar.Arg { return scalar.Arg{Type: e.Type, Constant: constantOf(e)} }

// arrayOf binds ARRAY(query).
func (s *scope) arrayOf(e *ast.Subquery) *plan.Expr {
	rows := s.oneColumn(e.Query)
	if !rows.Timeless {
		panic(diag.Errorf(e.Pos, "the query in ARRAY(…) cannot read a stream").WithHint("write (SELECT array_agg(x ORDER BY …) FROM …)"))
	}
	function, err := aggregate.Resolve("array_agg", []types.Type{rows.Columns[0].Type}, []*types.Value{nil}, false)
	check(e.Pos, err)
	all := &plan.Column{Name: "array", Type: function.Result}
	rows = s.aggregate(e.Pos, rows, plan.Grouping{Calls: []plan.BuiltIn{{Pos: e.Pos, Func: function, Args: rows.Columns, Result: all}}}, nil)
	return plan.NewExpr(plan.Expr{Op: plan.Coalesce, Type: all.Type, Args: []*plan.Expr{
		plan.NewExpr(plan.Expr{Op: plan.Scalar, Type: all.Type, Pos: e.Pos, Query: rows}), plan.NewConstant(all.Type, types.Value{}),
	}})
}

// alongPath binds #> and #>>.
func alongPath(document, path *plan.Expr, e *ast.Binary) *plan.Expr {
	path = coerce(path, types.Array(types.Text), e.Pos)
	length := callScalar("cardinality", []*plan.Expr{path}, e.Pos)
	if length.Op != plan.Constant || length.Value.N == 0 {
		panic(diag.Errorf(e.Pos, "the path after %s must be a constant, and not empty", e.Operator).WithHint("write json_extract_path(value, key, …)"))
	}
	args := []*plan.Expr{document}
	for i := range length.Value.N {
		args = append(args, callScalar("[]", []*plan.Expr{path, plan.NewConstant(types.Int, types.Value{N: i + 1})}, e.Pos))
	}
	return callScalar(map[string]string{"#>": "json_extract_path", "#>>": "json_extract_path_text"}[e.Operator], args, e.Pos)
}

// checkKeys refuses a literal with a key that its type has no field for. A file's is passed over, but here that would change a comparison.
func checkKeys(pos diag.Pos, t types.Type, literal string) {
	var visit func(t types.Type, value any)
	visit = func(t types.Type, value any) {
		elements, _ := value.([]any)
		for i := 0; i < len(elements) && t.Kind == types.KindArray; i++ {
			visit(t.Element(), elements[i])
		}
		object, _ := value.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(object)) {
			switch {
			case t.Kind == types.KindMap:
				visit(t.Parts()[1].Type, object[key])
			case t.Kind != types.KindRow:
			case t.FindField(key) < 0:
				panic(diag.UnknownColumn.Errorf(pos, "%s has no field %s", diag.Excerpt(t.String()), diag.Excerpt(key)).WithHint("leave it out, or CAST the value to JSON"))
			default:
				visit(t.Parts()[t.FindField(key)].Type, object[key])
			}
		}
	}
	var value any
	if json.Unmarshal([]byte(literal), &value) == nil { // An array may be in PostgreSQL's braces.
		visit(t, value)
	}
}
