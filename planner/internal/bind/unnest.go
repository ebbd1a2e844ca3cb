package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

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

func newUnnest() *plan.Unnest {
	return &plan.Unnest{Columns: plan.Columns{{Name: "ordinality", Type: types.Int}}}
}

// unnest binds one of the unnesters in FROM. An element that is a ROW gives a column for each field, and the alias alone names all of it.
func (s *scope) unnest(source *ast.Source) *relation {
	e := source.Call
	checkPlain(e)
	op := newUnnest()
	to, name := unnesters[e.Name.Key()], "unnest"
	if len(e.Args) == 0 || len(e.Args) > 1 && to != types.Unknown {
		panic(diag.UnknownFunction.Errorf(e.Pos, "%s cannot take %s", e.Name.Text, counted(len(e.Args), "argument")).WithHint("write %s(column)", e.Name.Text))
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
	panic(diag.WrongType.Errorf(pos, "UNNEST needs an ARRAY, a MAP or JSON, and this is %s", diag.Excerpt(value.Type.String())).
		WithHint("split text with string_to_array, or CAST it to an ARRAY if it holds JSON"))
}

// element binds unnest(array) in the select list. Several such calls go through their arrays side by side.
func (b *selection) element(in *scope, e *ast.Call) *plan.Expr {
	checkPlain(e)
	if len(e.Args) != 1 {
		panic(diag.Errorf(e.Pos, "in the select list, unnest takes one array"))
	}
	array := in.in("the argument of unnest", nil, nil).arrayToUnnest(e.Args[0], types.Unknown)
	if b.unnested == nil {
		b.unnested = newUnnest()
	}
	if plan.Reads(array).Touches(b.unnested.Columns) {
		panic(diag.Errorf(e.Pos, "in the select list, unnest cannot read the elements of another").WithHint(unnestInFrom))
	}
	column := &plan.Column{Name: "unnest", Type: array.Type.Element()}
	b.unnested.Arrays, b.unnested.Columns = append(b.unnested.Arrays, array), append(b.unnested.Columns, column)
	return column.Ref()
}

const unnestInFrom = "put it in FROM: SELECT x FROM t, UNNEST(t.column) AS x"

// joinElements gives each row once for each position in the arrays that the select list unnests.
func (b *selection) joinElements() {
	if b.unnested == nil {
		return
	}
	if len(b.block.aggregates)+len(b.block.windows)+len(b.source.GroupBy) > 0 || b.having != nil {
		panic(diag.Errorf(b.source.Pos, "a select list cannot have unnest beside GROUP BY, an aggregate or OVER").WithHint(unnestInFrom))
	}
	elements := plan.New(b.source.Pos, b.unnested)
	checkOnTables(elements, "the argument of unnest")
	b.node = plan.New(b.source.Pos, &plan.Join{}, b.node, elements)
}
