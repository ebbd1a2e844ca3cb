package bind

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
	"github.com/streamsql/streamsql/parser"
)

// named is a column as a query sees it, with the field of a table that it stands for.
type named struct{ from, name, field string }

// nested writes random queries whose few names hide each other, and resolves them by searching a list.
type nested struct {
	*rand.Rand
	careless bool // it may write a name that is ambiguous
	faulty   bool // it has done so
}

const tables = "TABLE p (a INT, b INT, c INT); TABLE q (a INT, b INT, c INT);"

func (g *nested) item(alias string, depth int) (text string, columns []named) {
	if depth == 0 {
		text = []string{"p", "q"}[g.IntN(2)]
		columns = plan.Map([]string{"a", "b", "c"}, func(name string) named { return named{name: name, field: text + "." + name} })
	} else {
		text, columns = g.query(depth - 1)
		text = "(" + text + ")"
	}
	for i := range columns {
		columns[i].from = alias
	}
	return text + " AS " + alias, columns
}

func (g *nested) query(depth int) (text string, columns []named) {
	from, inSight := g.item("x", depth)
	if g.IntN(2) == 0 {
		right, more := g.item("y", g.IntN(depth+1))
		from, inSight = from+", "+right, append(inSight, more...)
	}
	var list []string
	for _, letter := range g.Perm(5)[:1+g.IntN(3)] {
		c, alias := inSight[g.IntN(len(inSight))], string(rune('a'+letter))
		ambiguous := slices.ContainsFunc(inSight, func(other named) bool { return other.name == c.name && other.from != c.from })
		reference := c.from + "." + c.name
		if g.IntN(2) == 0 && (!ambiguous || g.careless) {
			reference, g.faulty = c.name, g.faulty || ambiguous
		}
		list, columns = append(list, reference+" AS "+alias), append(columns, named{name: alias, field: c.field})
	}
	return "SELECT " + strings.Join(list, ", ") + " FROM " + from, columns
}

// fieldOf follows a column down to the field that it is read from.
func fieldOf(n *plan.Node, c *plan.Column) string {
	switch op := n.Op.(type) {
	case *plan.TableScan:
		return op.Table.Name + "." + op.Table.Field(op.Fields[n.Columns.Index(c)]).Name
	case *plan.Project:
		c = op.Items[n.Columns.Index(c)].Expr.Column
	}
	return fieldOf(n.Inputs[slices.IndexFunc(n.Inputs, func(input *plan.Node) bool { return input.Columns.Has(c) })], c)
}

func parse(tb testing.TB, text string) []ast.Statement {
	statements, err := parser.Parse(parser.Script{Text: text}, parser.Limits{})
	if err != nil {
		tb.Fatal(err)
	}
	return plan.Map(statements, func(s parser.Statement) ast.Statement { return s.(ast.Statement) })
}

func TestNamesResolveToTheirFields(t *testing.T) {
	for seed := range uint64(300) {
		g := &nested{Rand: rand.New(rand.NewPCG(seed, 0)), careless: seed%3 == 0}
		text, want := g.query(3)
		var script *plan.Script
		fault := diag.Catch(func() { script = Script(new(schema.Catalog), parse(t, tables+text), Options{Allows: everyRule}) })
		if g.faulty != (fault != nil) || g.faulty && !strings.Contains(fault.Cause, "ambiguous") {
			t.Fatalf("%s: got the fault %v; a name is ambiguous: %t", text, fault, g.faulty)
		} else if g.faulty {
			continue
		}
		statement := script.Setup[0]
		var got []named
		for i, c := range statement.Query.Columns {
			got = append(got, named{name: statement.Output[i].Name, field: fieldOf(statement.Query, c)})
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%s:\n got %v\nwant %v", text, got, want)
		}
	}
}

func BenchmarkScript(b *testing.B) {
	for _, queries := range []int{10, 1000} {
		b.Run(fmt.Sprint(queries, " queries"), func(b *testing.B) {
			g, texts := &nested{Rand: rand.New(rand.NewPCG(1, 0))}, make([]string, queries)
			for i := range texts {
				texts[i], _ = g.query(3)
			}
			statements := parse(b, tables+strings.Join(texts, ";"))
			for b.Loop() {
				Script(new(schema.Catalog), statements, Options{Allows: everyRule})
			}
		})
	}
}
