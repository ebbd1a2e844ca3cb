package durable

import (
	"cmp"
	"math"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// checkEdits aborts unless the script may go on from the checkpoint. Each statement that it was taken of must be
// there still, and mean the same but for its select list. Those that have been added must leave them alone.
func (c *Checkpointer) checkEdits() {
	register, found := c.Script.Register, map[*plan.Entry]*plan.Entry{}
	for _, e := range register.Entries {
		if place, called := register.Stored.Undeclared[e.Declared]; called && e.Stored == nil {
			diag.Must(diag.Errorf(e.Source.Position(), "this is new since the checkpoint in %s, and would change the statement at %s, which is not", diag.Quote(c.State), place).
				WithHint("give it another name, " + startAfresh))
		}
		found[e.Stored] = e
	}
	for _, stored := range register.Stored.Entries {
		// A view or a function has no meaning of its own.
		if e := found[stored]; stored.Meaning != "" && (e == nil || e.Meaning != stored.Meaning) {
			c.refuseChange(stored, cmp.Or(e, c.successor(stored)))
		}
	}
	for _, statement := range c.Script.Setup {
		c.checkAddition(statement.Source, statement.Stream, statement.Written)
	}
	for _, query := range c.Script.Queries {
		c.checkAddition(query.Source, query.Stream, query.Written)
	}
}

// successor returns the new statement that is most like a stored one which is gone, or nil.
func (c *Checkpointer) successor(stored *plan.Entry) (best *plan.Entry) {
	fewest := math.MaxInt
	for _, e := range c.Script.Register.Entries {
		if e.Stored == nil && e.Declared == stored.Declared {
			if differences := len(e.ClausesNotIn(stored)) + len(stored.ClausesNotIn(e)); differences < fewest {
				best, fewest = e, differences
			}
		}
	}
	return best
}

// refuseChange points at the first clause whose state would mean something else, if there is one.
func (c *Checkpointer) refuseChange(stored, now *plan.Entry) {
	folder := diag.Quote(c.State)
	var fault *diag.Error
	switch {
	case now == nil:
		fault = diag.Errorf(diag.Pos{}, "the checkpoint in %s was taken of a statement that has been removed: at %s, %s", folder, stored.Place, stored.Text)
	case now.Meaning == stored.Meaning:
		fault = diag.Errorf(now.Source.Position(), "several queries differ only in their select lists, so this one cannot be told from the others in the checkpoint in %s", folder)
		diag.Must(fault.WithHint("resume with the changed select lists first and add queries afterwards, " + startAfresh))
	case now.ClausesNotIn(stored) != nil && stored.ClausesNotIn(now) != nil:
		clause := now.ClausesNotIn(stored)[0]
		fault = diag.Errorf(clause.Pos, "%s cannot go on from the checkpoint in %s, which has %s: this clause has changed, or what it reads has",
			clause.Text, folder, stored.ClausesNotIn(now)[0].Text)
	default:
		fault = diag.Errorf(now.Source.Position(), "this statement, or what it uses, has changed since the checkpoint in %s, which has at %s: %s", folder, stored.Place, stored.Text)
	}
	diag.Must(fault.WithHint("put it back as it was and add any new version beside it, " + startAfresh))
}

func (c *Checkpointer) checkAddition(statement ast.Statement, fed *plan.Stream, written []*plan.Table) {
	check := func(name string, declared diag.Pos) {
		if !c.Ran(statement) && c.relations[declared].entry.Stored != nil {
			diag.Must(diag.Errorf(statement.Position(), "this is new since the checkpoint in %s, and would change %s, which is not", diag.Quote(c.State), name).
				WithHint("give it a stream or a table of its own, " + startAfresh))
		}
	}
	if fed != nil {
		check(fed.Name, fed.Pos)
	}
	for _, table := range written {
		check(table.Name, table.Pos)
	}
}

// warnOfMeanings tells of the queries that give other rows than before, or than a fresh run would.
func (c *Checkpointer) warnOfMeanings() {
	for _, e := range c.Script.Register.Entries {
		if e.Stored != nil && e.Rules.Withheld {
			c.Warn(diag.Errorf(e.Source.Position(), "this query keeps the meaning that it had in the release which began the run in %s", diag.Quote(c.State)).
				WithHint("CHANGELOG.md says what has changed; for today's meaning, start afresh with another --state folder").Error())
		}
		if e.Reshaped() {
			c.Warn(diag.Errorf(e.Source.Position(), "the select list of this query has changed since the checkpoint in %s; earlier rows stay as they were written", diag.Quote(c.State)).Error())
		}
	}
}
