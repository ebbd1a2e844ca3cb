// Package schema is the inside of a catalog: what names mean, and what one script leaves for the next.
package schema

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/host/gofunc"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Namespace is a set of names that must differ from each other.
type Namespace uint8

// The namespaces.
const (
	Relations        Namespace = iota // streams, relations, tables and views
	Functions                         // scalar functions, table functions and aggregates
	WindowAggregates                  // each of which may share its name with a plain aggregate
)

// Catalog is a set of declarations. Planning changes only a Clone, so any other may be shared.
type Catalog struct {
	// Once says that one script is all there will be. Nothing can then be dropped or replaced, and a
	// table need keep only the columns that the script reads.
	Once bool
	// Infer returns the columns of a file that FROM names. It is nil where no data may be read.
	Infer func(name ast.Name, file *ast.Endpoint) ([]ast.ColumnDef, error)
	// Host holds the program's own functions and aggregates.
	Host gofunc.Set
	// Register has the statements that a checkpoint knows. If it is set, even to an empty one, a script gets its own.
	Register *plan.Register
	// Allows says which rules may shape the statements that are not among those. Nil stands for all.
	Allows func(rule string) bool

	// The rest is for an engine.
	// Now is the time for statements that read no stream. Without it they have none, and there is no schema sys.
	Now func() time.Time
	// Standing has the continuous queries that feed no stream, and must go on whatever is replaced.
	Standing []*ast.Insert
	// Restored is set while statements are planned that an engine has stored. It has the rules of each query by its serial.
	Restored map[int64][]string
	// Rebinds makes such a script IsWhole, since some statements have been removed beforehand.
	Rebinds bool
	// Generic is set while a statement is planned for any values of these types, and for any time. Its parameters are Unbound.
	Generic []types.Type

	outer   *Catalog
	entries map[key]Entry
	order   []key
	length  int  // of the declarations' text
	shares  bool // its entries and their order are another's, until it changes them
}

type key struct {
	space Namespace
	name  string
}

// Entry is a declaration, with what planning has found out about it.
type Entry struct {
	ast.Declaration
	Columns []types.Column // for a function or an aggregate, its results
	Time    string         // the field that a stream is ordered by, if any

	Table   *plan.Table   // which lasts, since it has rows; everything else is bound anew for each script
	Feeders []*ast.Insert // the continuous queries that insert into a stream
	Alters  []*ast.Alter  // that have made the Declaration what it is
	Marked  bool          // the stream has been so, and stays so; see plan.Stream
}

// Clone returns a copy of c, which may be nil.
func (c *Catalog) Clone() *Catalog {
	if c == nil {
		return &Catalog{shares: true}
	}
	clone := *c
	clone.shares = true
	return &clone
}

// own comes before any change to the entries.
func (c *Catalog) own() {
	if c.shares {
		c.entries, c.order, c.shares = maps.Clone(c.entries), slices.Clone(c.order), false
	}
	if c.entries == nil {
		c.entries = map[key]Entry{}
	}
}

// IsChanged reports whether the entries differ from those that the catalog was cloned with.
func (c *Catalog) IsChanged() bool { return !c.shares }

// Length returns the bytes of all declarations.
func (c *Catalog) Length() int { return c.length }

// Nested returns an empty catalog that sees the names of c, unless it declares them itself.
func (c *Catalog) Nested() *Catalog { return &Catalog{outer: c} }

func keyOf(declaration ast.Declaration) key {
	k := key{Relations, declaration.Declared().Key()}
	switch d := declaration.(type) {
	case *ast.CreateRoutine:
		if k.space = Functions; d.Kind == ast.WindowAggregate {
			k.space = WindowAggregates
		}
	case *ast.CreateFunction:
		k.space = Functions
	}
	return k
}

// Declare records a declaration. It checks only that the name is free; the planner checks the rest.
func (c *Catalog) Declare(declaration ast.Declaration) error {
	name, k := declaration.Declared(), keyOf(declaration)
	if k.space == Relations && (k.name == "stdout" || k.name == "return") {
		return diag.Duplicate.Errorf(name.Pos, "the name %s is taken", name.Text).WithHint("choose another name")
	}
	if k.space != Relations && c.Host[k.name] != nil {
		return diag.Duplicate.Errorf(name.Pos, "%s is a function of the host program", name.Text).WithHint("choose another name")
	}
	if earlier := c.Rival(declaration); earlier != nil {
		fault := diag.Duplicate.Errorf(name.Pos, "%s is declared twice", diag.Excerpt(name.Text)).WithHint("the other declaration is at %s", earlier.Position().Place())
		if !c.Once && c.outer == nil {
			fault.Hint += "; to replace it, write CREATE OR REPLACE"
		}
		return fault
	}
	c.own()
	c.entries[k], c.order, c.length = Entry{Declaration: declaration}, append(c.order, k), c.length+len(declaration.Text())
	return nil
}

// Rival returns the declaration that now holds the name of the given one, or nil.
func (c *Catalog) Rival(declaration ast.Declaration) ast.Declaration {
	return c.entries[keyOf(declaration)].Declaration
}

// Drop frees the name of a declaration.
func (c *Catalog) Drop(declaration ast.Declaration) {
	k := keyOf(declaration)
	c.own()
	c.length -= len(declaration.Text())
	delete(c.entries, k)
	c.order = slices.DeleteFunc(c.order, func(other key) bool { return other == k })
}

// Entry returns what is known of a declaration, which is nothing unless c itself holds it.
func (c *Catalog) Entry(declaration ast.Declaration) Entry {
	if entry := c.entries[keyOf(declaration)]; entry.Declaration == declaration {
		return entry
	}
	return Entry{}
}

// Note changes the entry of a declaration, if c itself holds it.
func (c *Catalog) Note(declaration ast.Declaration, change func(*Entry)) {
	before := c.Entry(declaration)
	if before.Declaration == nil {
		return
	}
	after := before
	change(&after)
	// Most scripts learn nothing new, and should not pay for a copy of the catalog.
	if after.Declaration != before.Declaration || after.Time != before.Time || after.Table != before.Table || after.Marked != before.Marked ||
		!slices.Equal(after.Columns, before.Columns) || !slices.Equal(after.Feeders, before.Feeders) {
		c.own()
		c.entries[keyOf(declaration)] = after
	}
}

// Statements returns those that have made an entry, the declaration first.
func (e Entry) Statements() []ast.Statement {
	all := []ast.Statement{e.Declaration}
	for _, alter := range e.Alters {
		all = append(all, alter)
	}
	for _, feeder := range e.Feeders {
		all = append(all, feeder)
	}
	return all
}

// Remove takes away a statement from Entry.Statements, or from Standing. With a declaration go the rest of its entry's.
func (c *Catalog) Remove(statement ast.Statement) {
	insert, ok := statement.(*ast.Insert)
	isIt := func(other *ast.Insert) bool { return other == insert }
	if declaration, declares := statement.(ast.Declaration); declares {
		c.Drop(declaration)
	} else if ok {
		c.Standing = slices.DeleteFunc(slices.Clone(c.Standing), isIt)
		if fed, _ := c.Lookup(Relations, insert.Target.Text); fed != nil {
			c.Note(fed, func(e *Entry) { e.Feeders = slices.DeleteFunc(slices.Clone(e.Feeders), isIt) })
		}
	}
}

// Statements returns all that it takes to make the catalog again, and its Standing queries.
func (c *Catalog) Statements() (all []ast.Statement) {
	for _, k := range c.order {
		all = append(all, c.entries[k].Statements()...)
	}
	for _, insert := range c.Standing {
		all = append(all, insert)
	}
	return all
}

// Entries returns those of c itself, in the order of their declarations.
func (c *Catalog) Entries() []Entry {
	return plan.Map(c.order, func(k key) Entry { return c.entries[k] })
}

// Lookup returns the declaration of a name and the catalog that holds it, or nils.
func (c *Catalog) Lookup(space Namespace, name string) (ast.Declaration, *Catalog) {
	for k := (key{space, strings.ToLower(name)}); c != nil; c = c.outer {
		if entry, found := c.entries[k]; found {
			return entry.Declaration, c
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
	for _, k := range c.order {
		if k.space == space {
			names = append(names, c.entries[k].Declared().Text)
		}
	}
	return names
}
