package pgcatalog

import (
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// class is an entry of pg_class: something with columns.
type class struct {
	oid                 int64
	schema, name        string
	kind                string // its relkind
	comment, definition string
	attributes          []attribute

	hasIndex bool
	table    *class // of an index, which stands for its primary key
	key      []any  // the numbers of those columns in the table
}

type attribute struct {
	pgvalue.Column
	isRequired bool
	usual      string // its DEFAULT
}

func (c *class) isVisible() bool { return c.schema == "public" || c.schema == "pg_catalog" }

type classes struct {
	all    []*class
	byOID  map[int64]*class
	byName map[string]*class // with its schema, in lower case
}

// hashedOID gives a name the same number in each query and after a restart, as clients carry it from one to the next.
func hashedOID(name string) int64 {
	const firstOfUsers = 16384
	return firstOfUsers + int64(crc32.ChecksumIEEE([]byte(name))>>2)
}

func (cs *classes) add(c *class) {
	name := c.schema + "." + strings.ToLower(c.name)
	for c.oid = hashedOID(name); cs.byOID[c.oid] != nil; {
		c.oid++
	}
	cs.all, cs.byOID[c.oid], cs.byName[name] = append(cs.all, c), c, c
}

var relationKinds = map[catalog.Kind]string{catalog.Table: "r", catalog.Stream: "r", catalog.Relation: "r", catalog.View: "v", catalog.MaterializedView: "m"}

func (d *database) classes() *classes {
	if d.listed != nil {
		return d.listed
	}
	d.listed = &classes{byOID: map[int64]*class{}, byName: map[string]*class{}}
	for _, name := range slices.Sorted(maps.Keys(definitions())) {
		own := definitions()[name]
		c := &class{schema: own.schema, name: own.name, kind: "v"}
		if own.view == nil {
			c.kind, c.attributes = "r", attributesOf(described(own.columns))
		}
		d.listed.add(c)
	}
	for _, name := range slices.Sorted(maps.Keys(schema.System)) {
		columns := pgvalue.ColumnsOf(types.Describe[catalog.Column](schema.System[name]))
		d.listed.add(&class{schema: "sys", name: name, kind: "v", attributes: attributesOf(columns)})
	}
	for _, entry := range d.session.Catalog().Entries() {
		if relationKinds[entry.Kind] != "" {
			d.listed.addEntry(entry)
		}
	}
	return d.listed
}

func attributesOf(columns []pgvalue.Column) []attribute {
	return mapped(columns, func(c pgvalue.Column) attribute { return attribute{Column: c} })
}

func (cs *classes) addEntry(entry catalog.Entry) {
	c := &class{schema: "public", name: entry.Name, kind: relationKinds[entry.Kind], attributes: attributesOf(pgvalue.ColumnsOf(entry.Columns))}
	if !strings.Contains(entry.Text, `"`+entry.Name+`"`) { // Clients look for a name that had no quotes in lower case.
		c.name = strings.ToLower(c.name)
	}
	if entry.Kind == catalog.Stream || entry.Kind == catalog.Relation {
		c.comment = string(entry.Kind)
	}
	defaults, query := readDeclaration(diag.Redact(entry.Text))
	if c.kind != "r" {
		c.definition = query
	}
	for i := range c.attributes {
		a := &c.attributes[i]
		a.usual, a.isRequired = defaults[strings.ToLower(a.Name)], slices.Contains(entry.NotNull, a.Name) || slices.Contains(entry.Key, a.Name)
	}
	if cs.add(c); entry.Key == nil {
		return
	}
	index := &class{schema: c.schema, name: c.name + "_pkey", kind: "i", table: c}
	for _, name := range entry.Key {
		if at := slices.IndexFunc(c.attributes, func(a attribute) bool { return a.Name == name }); at >= 0 {
			index.attributes, index.key = append(index.attributes, attribute{Column: c.attributes[at].Column}), append(index.key, int64(at+1))
		}
	}
	for cs.byName["public."+strings.ToLower(index.name)] != nil {
		index.name += "1"
	}
	c.hasIndex = true
	cs.add(index)
}

// readDeclaration returns what a declaration has after each column's DEFAULT, and after its own AS.
func readDeclaration(declaration string) (defaults map[string]string, query string) {
	defaults = map[string]string{}
	column, start, depth := "", 0, 0
	for words := pgsql.Scan(declaration); words.Kind != pgsql.End; {
		word := words.Take()
		if start > 0 && start < word.Start && depth == 1 && word.Is(",", ")", "not", "primary") {
			defaults[column], start = strings.TrimSpace(declaration[start:word.Start]), 0
		}
		switch {
		case word.Is("(", "["):
			depth++
		case word.Is(")", "]"):
			depth--
		case word.Is("default") && depth == 1:
			start = words.Start
		case word.Is("as") && depth == 0:
			return defaults, declaration[words.Start:]
		}
		if depth == 1 && word.Is("(", ",") && !words.Peek().Is(">", ",") {
			column = strings.ToLower(words.Text)
		}
	}
	return defaults, ""
}
