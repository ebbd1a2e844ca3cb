package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// effects is what a plan touches, itself or through the routines that it calls.
type effects struct {
	used, written []*plan.Table // global tables
	prints        []*plan.Statement
	routines      []*plan.Routine
}

func appendNew[T comparable](list []T, element T) []T {
	if slices.Contains(list, element) {
		return list
	}
	return append(list, element)
}

func effectsOf(statement *plan.Statement) *effects {
	e := &effects{}
	e.statement(statement)
	return e
}

func (e *effects) statement(s *plan.Statement) {
	if s.Action == plan.Print {
		e.prints = append(e.prints, s)
	}
	e.write(s.Table)
	for _, assignment := range s.Assignments {
		e.write(assignment.Table)
	}
	if s.Query != nil {
		s.Query.Walk(e.node)
	}
	if s.Upsert != nil && s.Upsert.Update != nil {
		e.statement(s.Upsert.Update)
	}
}

func (e *effects) write(table *plan.Table) {
	if table != nil && table.Owner == nil {
		e.used, e.written = appendNew(e.used, table), appendNew(e.written, table)
	}
}

func (e *effects) node(n *plan.Node) {
	if scan, ok := n.Op.(*plan.TableScan); ok && scan.Table.Owner == nil {
		e.used = appendNew(e.used, scan.Table)
	}
	for _, r := range n.Routines() {
		e.routine(r)
	}
}

func (e *effects) routine(r *plan.Routine) {
	if !slices.Contains(e.routines, r) {
		e.routines = append(e.routines, r)
		for _, statement := range r.Statements() {
			e.statement(statement)
		}
	}
}

func markActingRoutines(script *plan.Script) {
	for _, r := range script.Routines {
		e := &effects{}
		e.routine(r)
		r.ActsOutside = len(e.written)+len(e.prints) > 0
	}
}

// checkTableSharing records each query's effects, and refuses a table that one writes and another
// uses: what the second saw would depend on how rows were batched.
func (b *binder) checkTableSharing() {
	script := b.script
	writers, users := map[*plan.Table]*plan.Query{}, map[*plan.Table]*plan.Query{}
	for _, query := range script.Queries {
		e := &effects{}
		e.write(query.Table)
		query.Root.Walk(e.node)
		query.Prints, query.Written, query.Serial = e.prints, e.written, len(e.written) > 0
		if b.names.Restored != nil || script.IsWhole && !b.fresh[query.Source] { // It has started at a row of its own.
			continue
		}
		for _, table := range e.used {
			other, writes := writers[table], slices.Contains(e.written, table)
			if writes {
				other, writers[table] = users[table], query
			}
			if other != nil {
				panic(diag.Errorf(query.Source.Position(),
					"the table %s is written by a continuous query, so no other may use it", table.Name).
					WithHint("the other query is at %s; pass rows between queries through a stream", other.Source.Position().Place()))
			}
			users[table] = query
		}
	}
	for _, statement := range script.Setup {
		for _, table := range effectsOf(statement).used {
			at := statement.Source.Position()
			if writer := writers[table]; writer != nil && statement.Action == plan.Print && writer.Source.Position().File == at.File && writer.Source.Position().Offset < at.Offset {
				script.Warned = append(script.Warned, diag.Errorf(at, "statements on tables run first, so this does not see what a continuous query puts in %s", table.Name).
					WithHint("insert into a STREAM instead, and select from that"))
			}
		}
	}
}
