package exec

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// The editions of the language. A query's state was built under one, and can go on only under that.
const firstEdition, currentEdition = 1, 2

// restoreEditions plans by the first edition the queries that the checkpoint has by it.
func (r *run) restoreEditions() {
	r.reverted = map[*plan.Query]bool{}
	for _, query := range r.script.Queries {
		saved := r.queryScope(r.from, query).Read("edition")
		if r.isNew(query) || saved.Next() && saved.Int() != firstEdition || !r.script.Revert(query) {
			continue
		}
		r.reverted[query] = true
		r.Warn(diag.Errorf(query.Source.Position(), "this query keeps the meaning that it had in the release which began the run in %s", diag.Quote(r.State)).
			WithHint("CHANGELOG.md says what has changed; for today's meaning, start afresh with another --state folder").Error())
	}
}

func (r *run) saveEdition(query *plan.Query, to checkpoint.Scope) {
	edition := int64(currentEdition)
	if r.reverted[query] {
		edition = firstEdition
	}
	to.Write("edition").Int(edition).End()
}
