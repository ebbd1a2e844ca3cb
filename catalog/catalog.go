// Package catalog records what names mean: the streams, tables, views, functions and aggregates
// that scripts have declared. Names ignore case.
package catalog

import (
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/parser"
)

// Namespace is a set of names that must differ from each other.
type Namespace uint8

// The namespaces.
const (
	Relations        Namespace = iota // streams, relations, tables and views
	Functions                         // scalar functions, table functions and aggregates
	WindowAggregates                  // each of which may share its name with a plain aggregate
)

// Catalog is a set of declarations. It is not safe for concurrent use.
type Catalog struct {
	outer    *Catalog
	declared map[entry]ast.Declaration
	order    []entry
}

type entry struct {
	space Namespace
	name  string
}

// New returns an empty catalog.
func New() *Catalog { return &Catalog{declared: map[entry]ast.Declaration{}} }

// Nested returns an empty catalog that sees the names of c, unless it declares them itself.
func (c *Catalog) Nested() *Catalog {
	inner := New()
	inner.outer = c
	return inner
}

// Declare records a declaration. It checks only that the name is free; the planner checks the rest.
func (c *Catalog) Declare(statement parser.Statement) error {
	declaration, ok := statement.(ast.Declaration)
	if !ok {
		return &diag.Error{Cause: diag.Quote(statement.Text()) + " is not a declaration"}
	}
	name := declaration.Declared()
	key := entry{namespaceOf(declaration), name.Key()}
	if key.space == Relations && (key.name == "stdout" || key.name == "return") {
		return diag.Errorf(name.Pos, "the name %s is taken", name.Text).WithHint("choose another name")
	}
	if earlier := c.declared[key]; earlier != nil {
		return diag.Errorf(name.Pos, "%s is declared twice", diag.Excerpt(name.Text)).
			WithHint("the other declaration is at %s", earlier.Position().Place())
	}
	c.declared[key] = declaration
	c.order = append(c.order, key)
	return nil
}

func namespaceOf(declaration ast.Declaration) Namespace {
	switch d := declaration.(type) {
	case *ast.CreateRoutine:
		if d.Kind == ast.WindowAggregate {
			return WindowAggregates
		}
		return Functions
	case *ast.CreateFunction:
		return Functions
	}
	return Relations
}

// Lookup returns the declaration of a name and the catalog that holds it, or nils.
func (c *Catalog) Lookup(space Namespace, name string) (parser.Statement, *Catalog) {
	for key := (entry{space, strings.ToLower(name)}); c != nil; c = c.outer {
		if declaration := c.declared[key]; declaration != nil {
			return declaration, c
		}
	}
	return nil, nil
}

// Names returns the names in a namespace as they were spelled, in the order of their declarations.
func (c *Catalog) Names(space Namespace) []string {
	if c == nil {
		return nil
	}
	names := c.outer.Names(space)
	for _, key := range c.order {
		if key.space == space {
			names = append(names, c.declared[key].Declared().Text)
		}
	}
	return names
}
