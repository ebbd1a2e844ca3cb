package bind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// statementState is shared by all scopes of one statement.
type statementState struct {
	*binder
	body  *plan.Routine // that the statement is in, if any
	timer *plan.Stream  // the first stream that it reads, whose kind of time the others must have
	rules *plan.Rules

	atOnce       bool // see atOnceOrLive
	readsPresent bool // it has made use of that
	needsStream  bool // it has a clause that only a stream can have
	readsOnce    bool // see plan.Query
	readsLive    bool // it reads a stream whose rows are not stored

	wantsChanges bool         // what is being bound is inside DSTREAM or RSTREAM
	notRecursive []*ast.Query // of WITH RECURSIVE. Finding that out binds one twice, which must not multiply as they nest.
}

// scope says what names mean at one place in a statement.
type scope struct {
	*statementState
	names  *schema.Catalog
	common *commonTable
	fields []field
	outer  *scope

	aliases          []field    // of the select list; they come after fields, and before outer ones
	selecting        *selection // whose select list this is in; its aliases so far come after all other names
	ignoreQualifiers bool
	pattern          *pattern // in DEFINE and MEASURES

	// Calls of aggregates, and calls with OVER, are collected here, and refused where these are nil.
	aggregates, windows *block
	clause              string // for that refusal
}

// field is a name for a value.
type field struct {
	table, name string
	expr        *plan.Expr // in a relation, always a reference to a column of its node
	literal     *plan.Expr // the constant that the column holds, if it is one
	role        role
	padded      bool // an outer join may give NULLs in place of its row
}

type role uint8

const (
	ordinary      role = iota
	merged             // by USING: only "table.name" and "table.*" reach it
	pseudo             // * leaves it out
	windowBound        // likewise, and it may be used beside aggregates
	windowID           // has no name; it joins the key of a block that aggregates
	handleOfTable      // has no name
)

func (f field) column() *plan.Column { return f.expr.Column }

// value returns the field's constant if it has one, so that a text literal can still convert.
func (f field) value() *plan.Expr {
	if f.literal != nil {
		return f.literal
	}
	return f.expr
}

// relation is a bound query, or an item of FROM.
type relation struct {
	node   *plan.Node
	fields []field
	order  plan.Order // of a continuous query: what its output is sorted by
}

func fieldsOf(columns plan.Columns) []field {
	return plan.Map(columns, func(c *plan.Column) field { return field{name: c.Name, expr: c.Ref()} })
}

func shown(fields []field) []field {
	ordinaries, _ := plan.Split(fields, func(f field) bool { return f.role == ordinary })
	return ordinaries
}

func (r *relation) columns() plan.Columns { return plan.Map(shown(r.fields), field.column) }

func (r *relation) header() []types.Column {
	return plan.Map(shown(r.fields), func(f field) types.Column { return types.Column{Name: f.name, Type: f.expr.Type} })
}

func (r *relation) handle() *plan.Column {
	return r.fields[slices.IndexFunc(r.fields, func(f field) bool { return f.role == handleOfTable })].column()
}

// aliased returns r with its fields qualified by the alias, if there is one.
func (r *relation) aliased(alias ast.Name) *relation {
	return &relation{node: r.node, fields: plan.Map(r.fields, func(f field) field {
		previous := f.table
		f.literal = nil
		if alias.Text != "" {
			f.table = alias.Text
			if f.column().From == "" || f.column().From == previous {
				f.column().From = alias.Text
			}
		}
		return f
	})}
}

// renamed returns r with new names for its first columns.
func (r *relation) renamed(owner ast.Name, names []ast.Name) *relation {
	checkDistinct(names)
	if have := len(shown(r.fields)); len(names) > have {
		checkWidth(names[0].Pos, "the list of names after "+owner.Text, len(names), have)
	}
	return &relation{node: r.node, order: r.order, fields: plan.Map(r.fields, func(f field) field {
		if f.role == ordinary && len(names) > 0 {
			f.name, names = names[0].Text, names[1:]
		}
		return f
	})}
}

// scopeOf returns the outermost scope of a new statement among the given declarations.
func (b *binder) scopeOf(names *schema.Catalog) *scope {
	body := b.bodies[names]
	known := plan.Columns{b.script.Code}
	if body != nil {
		known = body.Params.With(body.Code)
	}
	return &scope{statementState: &statementState{binder: b, body: body, rules: &plan.Rules{Allows: everyRule}}, names: names, fields: fieldsOf(known)}
}

// with returns a scope inside s that has the given fields.
func (s *scope) with(fields []field, clause string) *scope {
	return &scope{statementState: s.statementState, names: s.names, common: s.common, fields: fields, outer: s, clause: clause}
}

// in returns s for another clause of the same block, where calls go to the given collectors.
func (s *scope) in(clause string, aggregates, windows *block) *scope {
	moved := *s
	moved.clause, moved.aggregates, moved.windows = clause, aggregates, windows
	return &moved
}

func sameName(a, b string) bool { return a == b || ast.Name{Text: a}.Key() == ast.Name{Text: b}.Key() }

// find returns the value of the one field that a name means, or nil if there is none. Among fields that differ
// only in case, a quoted name means the one that is spelled as it is.
func find(fields []field, table string, name ast.Name) *plan.Expr {
	matches := func(f field) bool {
		return strings.EqualFold(f.name, name.Text) && (table == "" && f.role != merged || table != "" && sameName(f.table, table))
	}
	exact := name.Quoted && slices.ContainsFunc(fields, func(f field) bool { return f.name == name.Text && matches(f) })
	var found *field
	for i, f := range fields {
		if !matches(f) || exact && f.name != name.Text {
			continue
		}
		if found != nil && !found.expr.Equals(f.expr) {
			fault := diag.Ambiguous.Errorf(name.Pos, "%s is ambiguous", diag.Excerpt(name.Text))
			if found.table == f.table && found.name != f.name {
				panic(fault.WithHint(`write "%s" or "%s", in double quotes`, diag.Excerpt(found.name), diag.Excerpt(f.name)))
			}
			if found.table == "" || f.table == "" || found.table == f.table {
				panic(fault.WithHint("give the columns, or the items of FROM, different names with AS"))
			}
			panic(fault.WithHint("write %s.%s or %s.%s", found.table, f.name, f.table, f.name))
		}
		found = &fields[i]
	}
	if found == nil {
		return nil
	}
	return found.expr
}

// lookup returns what a name means, or nil.
func (s *scope) lookup(c *ast.Column) *plan.Expr {
	for at := s; at != nil; at = at.outer {
		table := c.Table.Text
		if at.ignoreQualifiers {
			table = ""
		}
		if e := find(at.fields, table, c.Name); e != nil {
			return e
		}
		if table != "" && slices.ContainsFunc(at.fields, func(f field) bool { return sameName(f.table, table) }) {
			return nil
		}
		if e := find(at.aliases, table, c.Name); e != nil {
			return e
		}
	}
	return nil
}

// isKeyword reports whether e is a word that is not reserved, and that names no column here.
func (s *scope) isKeyword(e ast.Expr, word string) bool {
	c, ok := e.(*ast.Column)
	return ok && c.Table.Text == "" && !c.Name.Quoted && c.Name.Key() == word && s.lookup(c) == nil
}

func (s *scope) isNow(e ast.Expr) bool {
	if call, ok := e.(*ast.Call); ok {
		declared, _ := s.names.Lookup(schema.Functions, "now")
		return call.Name.Key() == "now" && len(call.Args) == 0 && declared == nil && s.hosted(call) == nil
	}
	c, ok := e.(*ast.Column)
	return ok && c.Table.Text == "" && slices.Contains([]string{"current_time", "current_timestamp", "localtimestamp"}, c.Name.Key()) && s.lookup(c) == nil
}

func (s *scope) column(c *ast.Column) *plan.Expr {
	if e := s.lookup(c); e != nil {
		return e
	}
	if outer := s.nestedColumn(c.Table); outer != nil {
		return s.inside(outer, &ast.Field{Name: c.Name})
	}
	if s.isNow(c) {
		return s.now(c.Pos)
	}
	if c.Table.Text == "" && c.Name.Key() == "current_date" {
		return cast(s.now(c.Pos), types.Date, c.Pos)
	}
	if e := s.earlierAlias(c); e != nil {
		return e
	}
	var tables, columns []string
	for at := s; at != nil; at = at.outer {
		for _, f := range slices.Concat(at.fields, at.aliases) {
			tables = append(tables, f.table)
			if f.name != "" && (c.Table.Text == "" || sameName(f.table, c.Table.Text)) {
				columns = append(columns, f.name)
			}
		}
	}
	if c.Table.Text != "" && len(columns) == 0 {
		fault := unknown("table or alias", c.Table, tables)
		tables, _ = plan.Split(slices.Compact(tables), func(t string) bool { return t != "" })
		switch path := c.Table.Text + "." + c.Name.Text; {
		case slices.ContainsFunc(s.fields, func(f field) bool { return sameName(f.name, path) }):
			fault.Hint = fmt.Sprintf(`a name that has a dot needs double quotes: "%s"`, diag.Excerpt(path))
		case slices.ContainsFunc(s.fields, func(f field) bool { return sameName(f.name, c.Table.Text) }):
			fault.Hint = fmt.Sprintf("%[1]s is a column; if it holds JSON, write %[1]s ->> %s", diag.Excerpt(c.Table.Text), diag.Quote(c.Name.Text))
		case fault.Hint == "" && len(tables) > 0:
			fault.Hint = "FROM has " + diag.Excerpt(strings.Join(tables, ", "))
		}
		panic(fault)
	}
	fault := unknown("column", c.Name, columns)
	switch key := c.Name.Key(); {
	case key == "window_start" || key == "window_end":
		fault.Hint = "only a stream under a TUMBLE, RANGE … SLIDE or SESSION window has " + key
	case key == "istream" || key == "dstream" || key == "rstream":
		fault.Hint = fmt.Sprintf("put the columns in parentheses: SELECT %s(a, b) FROM …", c.Name.Text)
	case key == "all":
		fault.Hint = "list the columns; ALL stands for them only where it is the whole of GROUP BY"
	case s.tableWith(c.Name) != nil:
		fault.Hint = fmt.Sprintf("%[1]s is a column of the table %[2]s: write SELECT %[1]s FROM %[2]s", c.Name.Text, s.tableWith(c.Name).Name)
	case fault.Hint == "" && c.Name.Quoted:
		fault.Hint = "double quotes make a name; write text as " + diag.Quote(c.Name.Text)
	case fault.Hint == "" && len(shown(s.fields)) > 0:
		fault.Hint = "the columns here are " + diag.Excerpt(strings.Join(plan.Map(shown(s.fields), func(f field) string { return f.name }), ", "))
	}
	panic(fault)
}

// tableWith returns a table of the body that has a column of the given name, or nil.
func (s *scope) tableWith(name ast.Name) *plan.Table {
	for i := 0; s.body != nil && i < len(s.body.Tables); i++ {
		if table := s.body.Tables[i]; findField(table.Columns, name) >= 0 {
			return table
		}
	}
	return nil
}

// clock returns the statement's kind of time, which CURRENT_TIME at pos needs.
func (s *scope) clock(pos diag.Pos) plan.Clock {
	if s.timer == nil {
		panic(nowOnTables(pos))
	}
	return s.timer.Clock
}

func nowOnTables(pos diag.Pos) *diag.Error {
	return diag.Errorf(pos, "CURRENT_TIME is the instant of a query on a stream, and this one reads none").
		WithHint("in an aggregate, pass the time as an argument")
}

func unknown(what string, name ast.Name, candidates []string) *diag.Error {
	code := diag.UnknownName
	switch {
	case what == "column" || what == "field":
		code = diag.UnknownColumn
	case strings.HasSuffix(what, "function"):
		code = diag.UnknownFunction
	case strings.HasPrefix(what, "table") || strings.HasPrefix(what, "stream"):
		code = diag.UnknownRelation
	}
	return code.Errorf(name.Pos, "unknown %s %s", what, diag.Excerpt(name.Text)).WithHint("%s", diag.DidYouMean(name.Text, candidates))
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
