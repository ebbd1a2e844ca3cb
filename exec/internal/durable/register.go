package durable

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// saveRegister writes who the statements are. The rows of its later parts start with the id of their statement.
func saveRegister(register *plan.Register, to *checkpoint.Snapshot) {
	to.Part("ids").Int(int64(register.LastID)).End()
	statements, rules, outputs, clauses := to.Part("statements"), to.Part("rules"), to.Part("outputs"), to.Part("clauses")
	for _, e := range register.Entries {
		id := strconv.Itoa(e.ID)
		statements.Text(id).Text(e.Place).Text(e.Text).Text(e.Kind).Text(e.Name).Text(e.Meaning).Int(int64(e.LastClause)).End()
		for _, rule := range e.Rules.Applied {
			rules.Text(id).Text(rule).End()
		}
		for _, c := range e.Output {
			outputs.Text(id).Text(c.Name).Text(c.Type).Text(c.Meaning).End()
		}
		for _, c := range e.Clauses {
			clauses.Text(id).Int(int64(c.ID)).Text(c.Meaning).Text(c.Text).End()
		}
	}
	w := to.Part("undeclared")
	for _, d := range slices.SortedFunc(maps.Keys(register.Undeclared), func(a, b plan.Declared) int { return cmp.Compare(a.Kind+a.Name, b.Kind+b.Name) }) {
		w.Text(d.Kind).Text(d.Name).Text(register.Undeclared[d]).End()
	}
}

func readRegister(from *checkpoint.Saved) *plan.Register {
	register, byID := &plan.Register{Undeclared: map[plan.Declared]string{}}, map[string]*plan.Entry{}
	for r := from.Part("ids"); r.Next(); {
		register.LastID = int(r.Int())
	}
	for r := from.Part("statements"); r.Next(); {
		id := r.Text()
		e := &plan.Entry{Place: r.Text(), Text: r.Text(), Declared: plan.Declared{Kind: r.Text(), Name: r.Text()}, Meaning: r.Text(), LastClause: int(r.Int()), Rules: new(plan.Rules)}
		e.ID, _ = strconv.Atoi(id)
		byID[id], register.Entries = e, append(register.Entries, e)
	}
	for r := from.Part("rules"); r.Next(); {
		byID[r.Text()].Rules.Record(r.Text())
	}
	for r := from.Part("outputs"); r.Next(); {
		e := byID[r.Text()]
		e.Output = append(e.Output, plan.Output{Name: r.Text(), Type: r.Text(), Meaning: r.Text()})
	}
	for r := from.Part("clauses"); r.Next(); {
		e := byID[r.Text()]
		e.Clauses = append(e.Clauses, plan.Clause{ID: int(r.Int()), Meaning: r.Text(), Text: r.Text()})
	}
	for r := from.Part("undeclared"); r.Next(); {
		d := plan.Declared{Kind: r.Text(), Name: r.Text()}
		register.Undeclared[d] = r.Text()
	}
	return register
}

// ids says where in a checkpoint the state of each stream, table and query lies.
type ids struct {
	entries   map[ast.Statement]*plan.Entry
	relations map[diag.Pos]relation  // by where each is declared
	names     map[*plan.Query]string // that stand in for the ids of queries, in an engine
}

// relation is the identity of a stream or a table.
type relation struct {
	id    string
	entry *plan.Entry // of its declaration, or of the statement that names its file in FROM
}

func newIDs(script *plan.Script) ids {
	all, counts := ids{map[ast.Statement]*plan.Entry{}, map[diag.Pos]relation{}, nil}, map[string]int{}
	for _, e := range script.Register.Entries {
		all.entries[e.Source] = e
		if d, ok := e.Source.(ast.Declaration); ok {
			all.relations[d.Declared().Pos] = relation{strconv.Itoa(e.ID), e}
		}
	}
	addFile := func(pos diag.Pos, file ast.Endpoint) {
		e := all.entries[statementAt(script.Source, pos)]
		id := fmt.Sprint(e.ID, ":", plan.Digest(plan.SpellEndpoints(file)))
		counts[id]++
		all.relations[pos] = relation{fmt.Sprint(id, ".", counts[id]), e}
	}
	for _, stream := range script.Streams {
		if _, declared := all.relations[stream.Pos]; !declared {
			addFile(stream.Pos, stream.Sources[0])
		}
	}
	for _, table := range script.Tables {
		if table.IsFile {
			addFile(table.Pos, *table.Source)
		}
	}
	return all
}

// statementAt returns the statement that a place is in.
func statementAt(statements []ast.Statement, pos diag.Pos) ast.Statement {
	return statements[slices.IndexFunc(statements, func(s ast.Statement) bool { return ast.Holds(s, pos) })]
}

func (all ids) tableScope(scope checkpoint.Scope, table *plan.Table) checkpoint.Scope {
	return scope.In("table").In(all.relations[table.Pos].id)
}

func (all ids) streamScope(scope checkpoint.Scope, stream *plan.Stream) checkpoint.Scope {
	return scope.In("stream").In(all.relations[stream.Pos].id)
}

// queryScope tells apart the two queries that one declaration can have: its AS, and its copy to a sink.
func (all ids) queryScope(scope checkpoint.Scope, query *plan.Query) checkpoint.Scope {
	id := strconv.Itoa(all.entries[query.Source].ID)
	if name, isNamed := all.names[query]; isNamed {
		id = name
	} else if query.IsCopy() {
		id += ":sink"
	}
	return scope.In("query").In(id)
}
