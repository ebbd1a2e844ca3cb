package bind

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// identity is the entry of a statement, and what was bound for it.
type identity struct {
	*plan.Entry
	fixed []string // the fingerprints of all but its query
	query *plan.Query
	setup []*plan.Statement
}

// identify gives the script its Register. A statement that the stored one has keeps its id and its rules.
func (b *binder) identify(stored *plan.Register) {
	b.fingerprintRoutines()
	all := b.identities()
	b.match(all, stored.Entries)
	register := &plan.Register{LastID: stored.LastID, Undeclared: b.undeclared, Stored: stored}
	for _, own := range all {
		allows := b.Allows
		if own.Stored != nil {
			own.ID, allows = own.Stored.ID, plan.Only(own.Stored.Rules.Applied...)
		} else {
			register.LastID++
			own.ID = register.LastID
		}
		if own.Rules = (&plan.Rules{Allows: allows}); own.query != nil {
			b.settle(own.query, allows)
			own.Rules = own.query.Rules
			own.NumberClauses(own.query)
		}
		own.Meaning, own.Output = own.meaning(own.query)
		for _, statement := range own.setup {
			statement.Rules = own.Rules
		}
		register.Entries = append(register.Entries, own.Entry)
	}
	b.script.Register = register
}

// fingerprintRoutines gives each routine a Meaning that covers those which it calls, though they may call it back.
func (b *binder) fingerprintRoutines() {
	bodies := map[*plan.Routine]string{}
	for _, r := range b.script.Routines {
		bodies[r] = r.BodyMeaning()
	}
	for _, r := range b.script.Routines {
		e := &effects{}
		e.routine(r)
		r.Meaning = plan.Digest(plan.Map(e.routines, func(called *plan.Routine) string { return bodies[called] })...)
	}
}

func (b *binder) identities() []*identity {
	of := map[ast.Statement]*identity{}
	all := plan.Map(b.script.Source, func(statement ast.Statement) *identity {
		of[statement] = b.declared(statement)
		return of[statement]
	})
	previous := ""
	for _, statement := range b.script.Setup {
		meaning := statement.Meaning()
		if statement.Query != nil && statement.Query.Free.Has(b.script.Code) {
			meaning = plan.Digest(meaning, previous)
		}
		own := of[statement.Source]
		own.setup, own.fixed, previous = append(own.setup, statement), append(own.fixed, meaning), meaning
	}
	for _, query := range b.script.Queries {
		own := of[query.Source]
		if query.IsCopy() {
			(&plan.Entry{}).NumberClauses(query) // It has no select list, so its clauses never change.
			continue
		}
		if own.query = query; own.Kind == plan.StatementEntry {
			own.Kind, own.Name = plan.QueryEntry, query.Source.(*ast.Insert).Target.Key()
		}
	}
	return all
}

// declared returns the identity that a statement has by what it declares.
func (b *binder) declared(statement ast.Statement) *identity {
	text, _, _ := strings.Cut(statement.Position().File.Normalize(statement.Text()), " with (")
	own := &identity{Entry: &plan.Entry{Declared: plan.Declared{Kind: plan.StatementEntry}, Place: statement.Position().Place(), Text: diag.Excerpt(text), Source: statement}}
	switch d := statement.(type) {
	case *ast.CreateStream:
		stream := b.streams[d]
		own.Kind, own.fixed = plan.StreamEntry, []string{stream.Meaning(b.feeds[d].query == nil)}
	case *ast.CreateTable:
		own.Kind, own.fixed = plan.TableEntry, []string{b.tables[d].Meaning()}
	case *ast.CreateView:
		own.Kind = plan.ViewEntry
	case *ast.CreateFunction:
		own.Kind = plan.FunctionEntry
	case *ast.CreateRoutine:
		if own.Kind = plan.FunctionEntry; d.Kind == ast.WindowAggregate {
			own.Kind = plan.WindowEntry
		}
	}
	if d, ok := statement.(ast.Declaration); ok {
		own.Name = d.Declared().Key()
	}
	return own
}

// meaning returns what the statement's entry has if its query, which may be nil, is bound in a given way.
func (own *identity) meaning(query *plan.Query) (string, []plan.Output) {
	fixed := slices.Sorted(slices.Values(own.fixed))
	switch {
	case query != nil:
		rows, output := query.Meaning()
		if fed := query.Stream; fed != nil && fed.Timing == plan.ByField {
			fixed = append(fixed, output[fed.TimeField].Meaning)
		}
		return plan.Digest(append(fixed, rows)...), output
	case fixed != nil:
		return plan.Digest(fixed...), nil
	}
	return "", nil
}

// likeness is what a statement must have in common with a stored one.
type likeness struct{ kind, name, revisions, meaning, output string }

// match finds the stored entries again: a declaration by its name, and any other by its meaning and where it
// writes. A query whose select list has changed is found only if no other could be taken for it.
func (b *binder) match(all []*identity, stored []*plan.Entry) {
	revisionsOf := func(e *plan.Entry) string {
		revisions, _ := plan.Split(e.Rules.Applied, IsRevision)
		return strings.Join(revisions, " ")
	}
	// What a query means depends on the revisions that it is bound with, so each stored set of them is tried.
	var sets []string
	for _, e := range stored {
		sets = appendNew(sets, revisionsOf(e))
	}
	likenesses := map[*identity][]likeness{}
	for _, own := range all {
		for _, set := range sets {
			query := own.query
			if query != nil {
				query = b.under(query, plan.Only(strings.Fields(set)...))
			}
			meaning, output := own.meaning(query)
			likenesses[own] = append(likenesses[own], likenessOf(&plan.Entry{Declared: own.Declared, Meaning: meaning, Output: output}, set))
		}
	}
	for _, exactly := range []bool{true, false} {
		blur := func(l likeness) likeness {
			if !exactly {
				l.output = ""
			}
			return l
		}
		candidates, wanted := map[likeness][]*identity{}, map[likeness]int{}
		for _, own := range all {
			for _, l := range likenesses[own] {
				if l = blur(l); own.Stored == nil && !slices.Contains(candidates[l], own) {
					candidates[l] = append(candidates[l], own)
				}
			}
		}
		for _, e := range stored {
			wanted[blur(likenessOf(e, revisionsOf(e)))]++
		}
		_, stored = plan.Split(stored, func(e *plan.Entry) bool {
			l := blur(likenessOf(e, revisionsOf(e)))
			free := slices.DeleteFunc(candidates[l], func(own *identity) bool { return own.Stored != nil })
			if candidates[l] = free; len(free) == 0 || !exactly && len(free) != wanted[l] {
				return false
			}
			free[0].Stored = e
			wanted[l]--
			return true
		})
	}
}

func likenessOf(e *plan.Entry, revisions string) likeness {
	if e.Kind != plan.QueryEntry && e.Kind != plan.StatementEntry {
		return likeness{kind: e.Kind, name: e.Name}
	}
	return likeness{e.Kind, e.Name, revisions, e.Meaning, plan.Digest(plan.Map(e.Output, func(c plan.Output) string { return plan.Digest(c.Name, c.Meaning) })...)}
}

// noteUndeclared records a call that a declaration of some kind would take over.
func (b *binder) noteUndeclared(kind string, call *ast.Call) {
	if key := (plan.Declared{Kind: kind, Name: call.Name.Key()}); b.names.Register != nil && b.undeclared[key] == "" {
		b.undeclared[key] = call.Place()
	}
}
