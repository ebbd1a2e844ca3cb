package durable

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// The editions of the language. A query's state was built under one, and can go on only under that.
const firstEdition, currentEdition = 1, 2

// restoreEditions plans by the first edition the queries that the checkpoint has by it.
func (c *Checkpointer) restoreEditions() {
	c.reverted = map[*plan.Query]bool{}
	for _, query := range c.Script.Queries {
		saved := c.queryScope(c.from, query).Read("edition")
		if c.isNew(query) || saved.Next() && saved.Int() != firstEdition || !c.Script.Revert(query) {
			continue
		}
		c.reverted[query] = true
		c.Warn(diag.Errorf(query.Source.Position(), "this query keeps the meaning that it had in the release which began the run in %s", diag.Quote(c.State)).
			WithHint("CHANGELOG.md says what has changed; for today's meaning, start afresh with another --state folder").Error())
	}
}

func (c *Checkpointer) saveEdition(query *plan.Query, to checkpoint.Scope) {
	edition := int64(currentEdition)
	if c.reverted[query] {
		edition = firstEdition
	}
	to.Write("edition").Int(edition).End()
}
