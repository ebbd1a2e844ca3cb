package bind

import (
	"math"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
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
		panic(diag.Errorf(name.Pos, "an ARRAY has no field %s", diag.Excerpt(name.Text)).WithHint("pick an element, as in a[1].%s, or take each with UNNEST", diag.Excerpt(name.Text)))
	case !e.Arrow && t.Kind != types.KindRef:
		panic(diag.Errorf(name.Pos, "only a ROW has fields, and this is %s", t).WithHint("if it holds JSON, write ->> %s", diag.Quote(name.Text)))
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

// unnesters has the table functions that are UNNEST, each with the type that it casts its argument to.
var unnesters = map[string]types.Type{
	"unnest":              types.Unknown,
	"json_array_elements": types.Array(types.JSON), "json_array_elements_text": types.Array(types.Text),
	"jsonb_array_elements": types.Array(types.JSON), "jsonb_array_elements_text": types.Array(types.Text),
	"json_each": types.Map(types.Text, types.JSON), "json_each_text": types.Map(types.Text, types.Text),
	"jsonb_each": types.Map(types.Text, types.JSON), "jsonb_each_text": types.Map(types.Text, types.Text),
}

func isUnnester(name ast.Name) bool {
	_, is := unnesters[name.Key()]
	return is
}

// unnest binds one of the unnesters in FROM. An element that is a ROW gives a column for each field, and the alias alone names all of it.
func (s *scope) unnest(source *ast.Source) *relation {
	e := source.Call
	checkPlain(e)
	op := &plan.Unnest{Columns: plan.Columns{{Name: "ordinality", Type: types.Int}}}
	to, name := unnesters[e.Name.Key()], "unnest"
	if len(e.Args) == 0 || len(e.Args) > 1 && to != types.Unknown {
		panic(diag.Errorf(e.Pos, "%s cannot take %s", e.Name.Text, counted(len(e.Args), "argument")).WithHint("write %s(column)", e.Name.Text))
	}
	for _, arg := range e.Args {
		array := s.arrayToUnnest(arg, to)
		if to != types.Unknown {
			name = "value"
		} else if len(e.Args) == 1 && source.Alias.Text != "" {
			name = source.Alias.Text
		}
		op.Arrays, op.Columns = append(op.Arrays, array), append(op.Columns, &plan.Column{Name: name, Type: array.Type.Element()})
	}
	node := plan.New(e.Pos, op)
	checkOnTables(node, "the arguments of "+e.Name.Text)

	var fields []field
	var items []plan.Item
	named := len(source.Columns)
	if source.Ordinality && named > 1 {
		named--
	}
	for _, element := range fieldsOf(op.Columns[1:]) {
		// As in DuckDB, a list with a name for each array names whole elements.
		if t := element.expr.Type; t.Kind != types.KindRow || named == len(e.Args) && len(t.Parts()) > 1 {
			fields = append(fields, element)
			continue
		}
		for _, f := range fieldsInside(element.expr, e.Pos) {
			items = append(items, plan.Item{Column: &plan.Column{Name: f.name, Type: f.expr.Type}, Expr: f.expr})
			fields = append(fields, field{name: f.name, expr: items[len(items)-1].Column.Ref()})
		}
	}
	taken := slices.ContainsFunc(fields, func(f field) bool { return sameName(f.name, source.Alias.Text) })
	if len(e.Args) == 1 && source.Alias.Text != "" && len(source.Columns) == 0 && !taken {
		fields = append(fields, field{name: source.Alias.Text, expr: op.Columns[1].Ref(), role: pseudo})
	}
	if source.Ordinality {
		fields = append(fields, fieldsOf(op.Columns[:1])...)
	}
	return &relation{node: node.Extend(items...), fields: fields}
}

// arrayToUnnest binds an argument of an unnester. A MAP becomes its entries.
func (s *scope) arrayToUnnest(arg ast.Expr, to types.Type) *plan.Expr {
	value, pos := s.expr(arg), arg.Position()
	if to == types.Unknown && value.Type == types.JSON {
		to = types.Array(types.JSON)
	}
	if to != types.Unknown {
		value = cast(coerce(value, types.JSON, pos), to, pos)
	}
	switch value.Type.Kind {
	case types.KindMap:
		return callScalar("map_entries", []*plan.Expr{value}, pos)
	case types.KindArray:
		return value
	}
	panic(diag.Errorf(pos, "UNNEST needs an ARRAY, a MAP or JSON, and this is %s", diag.Excerpt(value.Type.String())).
		WithHint("split text with string_to_array, or CAST it to an ARRAY if it holds JSON"))
}
