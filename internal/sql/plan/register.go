package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// Register lists a script's statements with their ids. A checkpoint stores it, and the binder gives each
// statement that it finds there again the same id, and the same rules.
type Register struct {
	Entries []*Entry // in the script's order
	LastID  int      // the highest that was ever given
	// Undeclared has a place where each name is called that no statement declares, though one could.
	Undeclared map[Declared]string

	Stored *Register // that it was bound against; nil in a checkpoint
}

// Declared is the kind of a declaration, and its name in lower case.
type Declared struct{ Kind, Name string }

// InStoredOrder returns the statements with those that are stored in the order that they had there, and the
// others in their own places. That order settles ties between the rows of different queries.
func (r *Register) InStoredOrder() []ast.Statement {
	current := map[*Entry]*Entry{}
	for _, e := range r.Entries {
		current[e.Stored] = e
	}
	old, _ := Split(r.Stored.Entries, func(e *Entry) bool { return current[e] != nil })
	return Map(r.Entries, func(e *Entry) ast.Statement {
		if e.Stored != nil {
			e, old = current[old[0]], old[1:]
		}
		return e.Source
	})
}

// The kinds of Entry. Those of declarations are also their keywords.
const (
	StreamEntry    = "stream" // a changelog too
	TableEntry     = "table"
	ViewEntry      = "view"
	FunctionEntry  = "function" // of any kind, or a plain aggregate
	WindowEntry    = "window aggregate"
	QueryEntry     = "query"     // a continuous one that declares nothing
	StatementEntry = "statement" // on tables alone
)

// Entry is the identity of one statement.
type Entry struct {
	ID       int
	Declared          // a query has the name of where it writes
	Meaning  string   // of all but the select list; "" for a view or a function, which counts where it is used
	Output   []Output // the select list of its continuous query
	Rules    *Rules

	Clauses    []Clause // of that query
	LastClause int      // the highest id that was ever given

	Place, Text string // for people

	Source ast.Statement // nil in a checkpoint
	Stored *Entry        // what the checkpoint has for it, or nil if it is new
}

// Output is a column of a select list.
type Output struct{ Name, Type, Meaning string }

// Clause is a part of a query that has state, as it was bound.
type Clause struct {
	ID      int
	Meaning string   // of the clause and all below it
	Text    string   // for people
	Pos     diag.Pos // zero in a checkpoint
}

// Reshaped reports whether the select list is not the stored one.
func (e *Entry) Reshaped() bool { return e.Stored != nil && !slices.Equal(e.Output, e.Stored.Output) }

// ClausesNotIn returns the clauses whose meaning another entry lacks, from the inputs up.
func (e *Entry) ClausesNotIn(other *Entry) []Clause {
	_, lacked := Split(e.Clauses, func(own Clause) bool {
		return slices.ContainsFunc(other.Clauses, func(c Clause) bool { return c.Meaning == own.Meaning })
	})
	return lacked
}

// Meaning returns the fingerprint of a bound query, apart from its select list, and that list.
func (q *Query) Meaning() (rows string, output []Output) {
	m, top := NewMeanings(), q.Root
	for _, projects := top.Op.(*Project); projects; _, projects = top.Op.(*Project) {
		top = top.Input()
	}
	if op, ok := top.Op.(*ToStream); ok {
		found := m.of(top, nil)
		found.rows = found.state
		for i, c := range op.Visible {
			found.columns[c] = found.results[i]
		}
		if op.Sign != nil {
			found.columns[op.Sign] = Digest(op.Sign.Name)
		}
	}
	for i, meaning := range m.Columns(q.Root, q.Root.Columns) {
		output = append(output, Output{q.Output[i].Name, spellType(q.Output[i].Type), meaning})
	}
	return Digest(m.of(q.Root, nil).rows, list(q.Written, (*Table).Meaning), strconv.Itoa(len(q.Prints))), output
}

// NumberClauses gives an id to each clause of a bound query that has state. One that is stored keeps its id.
func (e *Entry) NumberClauses(q *Query) {
	stored := map[string][]int{}
	if e.Stored != nil {
		e.LastClause = max(e.LastClause, e.Stored.LastClause)
		for _, clause := range e.Stored.Clauses {
			stored[clause.Meaning] = append(stored[clause.Meaning], clause.ID)
		}
	}
	m, seen := NewMeanings(), map[*Node]bool{}
	var visit func(n *Node)
	visit = func(n *Node) {
		if n.Timeless || seen[n] {
			return
		}
		seen[n] = true
		for _, input := range n.Inputs {
			visit(input)
		}
		if n.StateKind() == "" {
			return
		}
		meaning := Digest(n.StateKind(), m.of(n, nil).state)
		if ids := stored[meaning]; len(ids) > 0 {
			n.Clause, stored[meaning] = ids[0], ids[1:]
		} else {
			e.LastClause++
			n.Clause = e.LastClause
		}
		e.Clauses = append(e.Clauses, Clause{n.Clause, meaning, n.Brief(), n.Pos})
	}
	visit(q.Root)
}

// Meaning returns the fingerprint of a bound statement on tables.
func (s *Statement) Meaning() string {
	parts := []string{strconv.Itoa(int(s.Action)), list(s.Output, spellColumn)}
	if s.Table != nil {
		parts = append(parts, s.Table.Meaning())
	}
	if s.Stream != nil {
		parts = append(parts, strings.ToLower(s.Stream.Name))
	}
	if s.From != nil {
		parts = append(parts, SpellEndpoints(*s.From))
	}
	if s.Upsert != nil {
		parts = append(parts, "ON CONFLICT", list(WithUpdates(s)[1:], (*Statement).Meaning))
	}
	for _, a := range s.Assignments {
		parts = append(parts, a.Table.Meaning(), fmt.Sprint(a.Field, a.Handle, a.Value))
	}
	if s.Query != nil {
		m := NewMeanings()
		found := m.of(s.Query, nil)
		parts = append(append(parts, found.rows), Map(s.Query.Columns, func(c *Column) string { return found.columns[c] })...)
	}
	return Digest(parts...)
}

// Meaning returns the fingerprint of a table's declaration, apart from its AS.
func (t *Table) Meaning() string {
	parts := []string{strings.ToLower(t.Name), list(t.Columns, spellColumn), fmt.Sprint(t.BTree)}
	if t.Source != nil {
		parts = append(parts, SpellEndpoints(*t.Source))
	}
	if t.NotNull != nil {
		parts = append(parts, fmt.Sprint(t.NotNull, t.Key))
	}
	if t.Owner != nil {
		parts = append(parts, strings.ToLower(t.Owner.Name))
	}
	return Digest(parts...)
}

// Meaning returns the fingerprint of a stream's declaration, apart from its AS, and from its columns if asked.
func (s *Stream) Meaning(withColumns bool) string {
	parts := []string{s.Clock.String(), SpellEndpoints(s.Sources...), fmt.Sprint(int(s.Timing), s.Lateness, s.Changelog, s.PrimaryKey)}
	if s.TimeField >= 0 {
		parts = append(parts, s.FieldMeaning(s.TimeField))
	}
	if withColumns {
		parts = append(parts, list(s.Fields[:s.FirstShown], spellColumn), list(s.Shown(), spellColumn))
	}
	if s.Target != nil {
		parts = append(parts, SpellEndpoints(*s.Target))
	}
	return Digest(append(parts, s.completionMeaning()...)...)
}

// BodyMeaning returns the fingerprint of a bound routine, in which those that it calls count by their Meaning.
func (r *Routine) BodyMeaning() string {
	params := list(r.Params, func(c *Column) string { return spellColumn(types.Column{Name: c.Name, Type: c.Type}) })
	parts := []string{strings.ToLower(r.Name), strconv.Itoa(int(r.Kind)), params, list(r.Results, spellColumn), list(r.Tables, (*Table).Meaning)}
	for _, block := range [][]*Statement{r.Prepare, r.Initialize, r.Iterate, r.Expire, r.Terminate} {
		parts = append(parts, list(block, (*Statement).Meaning))
	}
	return Digest(parts...)
}

// SpellEndpoints spells sources or sinks without their secrets, which therefore may change, and are not even hashed.
func SpellEndpoints(endpoints ...ast.Endpoint) string {
	quoted := func(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
	return list(endpoints, func(e ast.Endpoint) string {
		options := Map(e.Options, func(o ast.Option) string {
			if diag.IsSecretName(o.Name.Text) {
				o.Value = ""
			}
			return o.Name.Key() + " = " + quoted(o.Value)
		})
		slices.Sort(options)
		return diag.Redact("SOURCE " + quoted(e.URI) + " WITH (" + strings.Join(options, ", ") + ")")
	})
}

func spellColumn(c types.Column) string {
	return strconv.Quote(strings.ToLower(c.Name)) + " " + spellType(c.Type)
}

func spellType(t types.Type) string {
	if t.Parts() != nil {
		return t.SpellParts(spellType)
	}
	if t.Kind == types.KindDecimal && t.Precision == 0 {
		return fmt.Sprint(t, " ", t.Scale)
	}
	return t.String()
}
