package bind

import (
	"math/bits"
	"strconv"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// definitions shares out the WHERE of SQL-TS. Each test goes to the first variable at which all that it reads is known.
func (p *pattern) definitions(s *scope, m *ast.Match) (all []ast.Definition) {
	if len(p.Variables) != len(m.Pattern.Parts) {
		panic(diag.Errorf(m.Pattern.Pos, "a sequence names each variable once").WithHint("rename one, or write MATCH_RECOGNIZE"))
	}
	if m.Where == nil {
		return nil
	}
	tests := make([][]ast.Expr, len(p.Variables))
	for _, test := range s.conjuncts(m.Where) {
		owner := -1
		for _, probe := range p.bind(s, -1, test).Probes {
			if probe.Of == plan.AnyVariable {
				continue
			}
			variable := bits.Len64(uint64(probe.Of)) - 1
			if probe.Final && m.Pattern.Parts[variable].Kind == ast.Repetition {
				variable++
			}
			owner = max(owner, variable)
		}
		if owner == len(tests) {
			panic(diag.Errorf(test.Position(), "this needs all the rows of %s, and no row of the sequence comes after them", p.Variables[owner-1].Text).
				WithHint("end the sequence with one more variable, or select the value and test it in an outer query"))
		}
		for variable := range tests {
			if variable == owner || owner < 0 {
				tests[variable] = append(tests[variable], test)
			}
		}
	}
	for variable, own := range tests {
		if len(own) == 1 {
			all = append(all, ast.Definition{Name: p.Variables[variable], Expr: own[0]})
		} else if len(own) > 1 {
			all = append(all, ast.Definition{Name: p.Variables[variable], Expr: &ast.Logical{Pos: own[0].Position(), Operands: own}})
		}
	}
	return all
}

// standardForm returns an expression of SQL-TS as MATCH_RECOGNIZE spells it, if that differs.
func (p *pattern) standardForm(expr ast.Expr) ast.Expr {
	switch e := expr.(type) {
	case *ast.Field:
		if read := p.along(e.Operand, e.Name, 0); read != nil {
			return read
		}
	case *ast.Call:
		standard := *e
		if name := e.Name.Key(); name == "ccount" || name == "count" && e.Final {
			if standard.Name.Text = "count"; len(e.Args) == 1 && p.variableIn(e.Args[0]) != nil {
				standard.Args = []ast.Expr{&ast.Star{Pos: e.Pos, Table: *p.variableIn(e.Args[0])}}
			}
		}
		standard.Final = e.Final && p.defined < 0 // A condition that has it belongs to a later variable.
		return &standard
	}
	return expr
}

func (p *pattern) variableIn(e ast.Expr) *ast.Name {
	if c, ok := e.(*ast.Column); ok && c.Table.Text == "" && p.sets[c.Name.Key()] != 0 {
		return &c.Name
	}
	return nil
}

// along reads a column of the row that is some steps from a path such as LAST(Y).previous. It returns nil if that is no path.
func (p *pattern) along(path ast.Expr, column ast.Name, steps int) ast.Expr {
	stepOf := map[string]int{"previous": -1, "next": 1}
	call := func(name string, args ...ast.Expr) *ast.Call {
		return &ast.Call{Pos: path.Position(), Name: ast.Name{Pos: path.Position(), Text: name}, Args: args}
	}
	var read ast.Expr
	switch e := path.(type) {
	case *ast.Field:
		if step := stepOf[e.Name.Key()]; step != 0 {
			return p.along(e.Operand, column, steps+step)
		}
	case *ast.Column:
		if step := stepOf[e.Name.Key()]; step != 0 && e.Table.Text != "" {
			read, steps = &ast.Column{Pos: e.Pos, Table: e.Table, Name: column}, steps+step
		}
	case *ast.Call:
		if name := e.Name.Key(); (name == "first" || name == "last") && len(e.Args) == 1 && p.variableIn(e.Args[0]) != nil {
			end := call(name, &ast.Column{Pos: e.Pos, Table: *p.variableIn(e.Args[0]), Name: column})
			read, end.Final = end, name == "last" && p.defined < 0
		}
	}
	distance := &ast.Literal{Pos: path.Position(), Kind: types.KindInt, Text: strconv.Itoa(max(steps, -steps))}
	switch {
	case read == nil || steps == 0:
		return read
	case steps < 0:
		return call("prev", read, distance)
	}
	return call("next", read, distance)
}
