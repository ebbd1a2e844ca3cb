package bind

import (
	"slices"
	"strconv"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/planner/internal/decorrelate"
)

// typeHint is the type that a column is bound for, or types.Unknown. VALUES converts each value
// straight to it.
type typeHint = types.Type

// query binds a query. All fields of the result are shown, and each has a column of its own.
func (s *scope) query(q *ast.Query, want []typeHint) *relation {
	checkDistinct(plan.Map(q.With, func(c ast.CommonTable) ast.Name { return ast.Name{Pos: c.Name.Pos, Text: c.Name.Text} }))
	var named []*commonTable
	for _, definition := range q.With {
		common := &commonTable{CommonTable: definition, scope: s, recursive: q.Recursive}
		named, s = append(named, common), s.with(nil, "")
		s.common = common
	}
	var r *relation
	if block, ok := q.Body.(*ast.Select); ok {
		r = s.selectBlock(block, q)
	} else {
		r = s.limit(s.sorted(s.queryBody(q.Body, want), q.OrderBy), q)
	}
	timer := s.timer
	for _, common := range slices.Backward(named) {
		if !common.used {
			common.bind() // Its faults are still faults.
		}
	}
	s.timer = timer
	s.spend(q.Pos, r.node.Size)
	return r
}

func (s *scope) queryBody(body ast.QueryBody, want []typeHint) *relation {
	switch b := body.(type) {
	case *ast.Query:
		return s.query(b, want)
	case *ast.Values:
		return s.values(b, want)
	case *ast.ToStream:
		return s.streamOperator(b, want)
	case *ast.SetOperation:
		return s.setOperation(b)
	}
	return s.query(&ast.Query{Pos: body.Position(), Body: body}, want)
}

// sorted applies an ORDER BY that can see only r's own columns.
func (s *scope) sorted(r *relation, items []ast.OrderItem) *relation {
	if len(items) == 0 {
		return r
	}
	inner, computed := s.with(r.fields, "ORDER BY"), &stage{input: r.node}
	order := computed.order(plan.Map(items, func(item ast.OrderItem) sortExpr {
		if e := outputColumn(item.Expr, r.fields); e != nil {
			return sortExpr{e, directionOf(item)}
		}
		return sortExpr{inner.expr(item.Expr), directionOf(item)}
	}))
	return ordered(&relation{node: computed.node(items[0].Expr.Position()), fields: r.fields}, order)
}

// outputColumn returns the field that e names by its place or by its bare name, or nil.
func outputColumn(e ast.Expr, fields []field) *plan.Expr {
	switch e := e.(type) {
	case *ast.Column:
		if e.Table.Text == "" {
			return find(fields, "", e.Name)
		}
	case *ast.Literal:
		if place := literal(e); place.Type == types.Int {
			if place.Value.N < 1 || place.Value.N > int64(len(fields)) {
				panic(diag.UnknownColumn.Errorf(e.Pos, "there is no column %d: the select list has %d", place.Value.N, len(fields)))
			}
			return fields[place.Value.N-1].expr
		}
	}
	return nil
}

// ordered sorts a table at once. A relation carries its order to where it becomes a stream.
func ordered(r *relation, order plan.Order) *relation {
	if r.node.Timeless && len(order) > 0 {
		return &relation{node: plan.New(r.node.Pos, &plan.Sort{Order: order}, r.node), fields: r.fields}
	}
	return &relation{node: r.node, fields: r.fields, order: order}
}

func (s *scope) values(v *ast.Values, want []typeHint) *relation {
	inner := s.with(nil, "VALUES")
	op := &plan.Values{Rows: plan.Map(v.Rows, func(row []ast.Expr) []*plan.Expr { return inner.operands(row, want) })}
	for i, row := range op.Rows {
		if len(row) != len(op.Rows[0]) {
			panic(diag.Errorf(v.Rows[i][0].Position(), "this row has %s, but the first has %d", counted(len(row), "value"), len(op.Rows[0])))
		}
	}
	for c := range op.Rows[0] {
		name, t := "column"+strconv.Itoa(c+1), types.Unknown
		if len(want) == len(op.Rows[0]) {
			t = want[c]
		}
		if t == types.Unknown {
			t = commonType(plan.Map(op.Rows, func(row []*plan.Expr) *plan.Expr { return row[c] }), v.Pos, "a column of VALUES")
		}
		for i, row := range op.Rows {
			row[c] = assign(row[c], t, v.Rows[i][c].Position(), "column "+strconv.Itoa(c+1))
		}
		op.Columns = append(op.Columns, &plan.Column{Name: name, Type: t})
	}
	node := plan.New(v.Pos, op)
	checkOnTables(node, "VALUES")
	if v.Where != nil {
		node = plan.New(v.Pos, &plan.Guard{Tests: inner.in("WHERE", nil, nil).test(v.Where).Conjuncts()}, node)
		checkOnTables(node, "the WHERE of VALUES")
	}
	return &relation{node: node, fields: fieldsOf(op.Columns)}
}

func (s *scope) setOperation(e *ast.SetOperation) *relation {
	name := [...]string{"UNION", "INTERSECT", "EXCEPT"}[e.Operator]
	operands := plan.Map(e.Operands, func(body ast.QueryBody) *relation { return s.queryBody(body, nil) })
	for i, operand := range operands {
		if want, got := len(operands[0].fields), len(operand.fields); got != want {
			panic(diag.Errorf(e.Operands[i].Position(), "this side of %s has %s, but the first has %d", name, counted(got, "column"), want))
		}
	}
	var columns plan.Columns
	for c, first := range operands[0].fields {
		values := plan.Map(operands, func(r *relation) *plan.Expr { return r.fields[c].value() })
		columns = append(columns, &plan.Column{Name: first.name, Type: commonType(values, e.Pos, "column "+strconv.Itoa(c+1)+" of "+name), Doubt: doubtOf(values...)})
	}
	// Streams merge, from the left, for as long as both sides are streams.
	merging := 0
	for e.Operator == ast.Union && !e.Distinct && merging < len(operands) && isPlainStream(operands[merging].node) {
		merging++
	}
	continuous := slices.ContainsFunc(operands, func(r *relation) bool { return !r.node.Timeless })
	sides := plan.Map(operands, func(r *relation) *plan.Node {
		node, computed := r.node, []plan.Item(nil)
		if merging == len(operands) {
			node = s.defaultStream(r)
		} else if continuous {
			node = decorrelate.Lift(node)
		}
		for c, f := range r.fields {
			computed = append(computed, itemFor(coerce(f.value(), columns[c].Type, e.Pos)))
		}
		return plan.New(e.Pos, &plan.Project{Items: computed}, node)
	})
	node := sides[0]
	if e.Operator == ast.Union {
		node = plan.New(e.Pos, &plan.Union{Columns: columns}, sides...)
		if !e.All && merging < len(operands) {
			node = distinct(node, columns)
		}
		return &relation{node: node, fields: fieldsOf(columns)}
	}
	for _, side := range sides[1:] {
		columns = plan.Map(columns, (*plan.Column).Twin)
		node = compareBags(e, node, side, columns)
	}
	return &relation{node: node, fields: fieldsOf(columns)}
}

func distinct(input *plan.Node, columns plan.Columns) *plan.Node {
	return plan.New(input.Pos, &plan.Aggregate{Grouping: plan.Grouping{Keys: columns}}, input)
}

// compareBags builds INTERSECT or EXCEPT: it counts each row's copies on the two sides, and keeps as
// many as the operator says.
func compareBags(e *ast.SetOperation, left, right *plan.Node, columns plan.Columns) *plan.Node {
	count, err := aggregate.Resolve("count", []types.Type{types.Int}, []*types.Value{nil}, false)
	check(e.Pos, err)
	zero, null := plan.NewConstant(types.Int, types.Value{}), plan.NewConstant(types.Int, types.Null())
	marks := plan.Columns{{Name: "left", Type: types.Int}, {Name: "right", Type: types.Int}}
	both := plan.New(e.Pos, &plan.Union{Columns: slices.Concat(columns, marks)},
		left.Extend(itemFor(zero), itemFor(null)), right.Extend(itemFor(null), itemFor(zero)))
	calls := plan.Map(marks, func(mark *plan.Column) plan.BuiltIn {
		return plan.BuiltIn{Func: count, Args: plan.Columns{mark}, Result: &plan.Column{Name: "in_" + mark.Name, Type: types.Int}}
	})
	counts := plan.New(e.Pos, &plan.Aggregate{Grouping: plan.Grouping{Keys: columns, Calls: calls}}, both)
	inLeft, inRight := calls[0].Result.Ref(), calls[1].Result.Ref()
	copies := callScalar("least", []*plan.Expr{inLeft, inRight}, e.Pos)
	switch {
	case e.Operator == ast.Except && !e.All:
		return counts.Where(plan.NewCompare(inRight, plan.Equal, zero)).Select(columns)
	case e.Operator == ast.Except:
		copies = callScalar("-", []*plan.Expr{inLeft, inRight}, e.Pos)
	}
	counts = counts.Where(plan.NewCompare(copies, plan.Greater, zero))
	if e.All {
		item := itemFor(copies)
		counts = plan.New(e.Pos, &plan.Repeat{Count: item.Column}, counts.Extend(item))
	}
	return counts.Select(columns)
}
