package engine

import (
	"maps"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// This file decides what becomes of hubs and queries, when a script changes the declarations that they come from.

// succeed gives each declaration the hub of the one that it replaces, if that can go on. It returns the serial of that one,
// by its own.
func (s *startup) succeed() (predecessors map[int64]int64) {
	if !s.script.IsWhole {
		return nil
	}
	predecessors = map[int64]int64{}
	var heirs []*source.Hub
	for _, stream := range s.script.Streams {
		now, _ := declarationOf(s.call.Script.Names, stream.Name)
		if old, ok := declarationOf(s.call.before, stream.Name); ok && now != nil && now.Name.Pos == stream.Pos && old.Name.Pos != stream.Pos && now.Conflict == ast.Replace {
			if hub := s.hubAt(old.Name.Pos); s.inherits(stream, now, old, hub) {
				predecessors[stream.Pos.Serial()], s.settled[stream], heirs = old.Name.Serial(), hub, append(heirs, hub)
			}
		}
		if hub := s.settled[stream]; hub != nil {
			s.refit(stream, hub, now, predecessors)
		}
	}
	for _, pos := range s.script.Dropped {
		if hub := s.hubAt(pos); hub != nil && !slices.Contains(heirs, hub) {
			s.retired = append(s.retired, hub)
		}
	}
	return predecessors
}

func declarationOf(names *schema.Catalog, name string) (*ast.CreateStream, bool) {
	declared, _ := names.Lookup(schema.Relations, name)
	d, ok := declared.(*ast.CreateStream)
	return d, ok
}

// inherits reports whether a declaration is to go on from the one that it replaces. It refuses one that would lose stored rows.
func (s *startup) inherits(stream *plan.Stream, now, old *ast.CreateStream, hub *source.Hub) bool {
	if hub == nil || now.As != nil && old.As != nil {
		return hub != nil
	}
	bound := hub.Bound()
	isMissing := func(field types.Column) bool { return !slices.Contains(stream.Fields, field) }
	if now.As == nil && old.As == nil && now.Sources == nil && old.Sources == nil && bound.IsStored() && stream.IsStored() && !now.Discards &&
		hub.Suits(stream) && bound.HasLateness == stream.HasLateness && !slices.ContainsFunc(bound.Fields, isMissing) {
		return true
	}
	if hub.HasStored() && !now.Discards {
		diag.Must(losesState(now.Name.Pos, stream.Name, "the rows that it has stored, since its time, its columns or where its rows come from would change"))
	}
	return false
}

func losesState(pos diag.Pos, name, what string) error {
	return diag.LosesState.Errorf(pos, "%s would lose %s", name, what).
		WithHint("end the statement with DISCARD STATE to go on without that; a RETAIN on the streams that it reads lets it be rebuilt")
}

// refit has a hub go on for a stream as that is bound now, or else make way for a new one.
func (s *startup) refit(stream *plan.Stream, hub *source.Hub, now *ast.CreateStream, predecessors map[int64]int64) {
	bound := hub.Bound()
	hasEnded, _ := hub.Failure()
	_, isReplaced := predecessors[stream.Pos.Serial()]
	isDerived := now != nil && now.As != nil
	switch {
	case hasEnded && isDerived && (isReplaced || s.isOutdated(stream)), !hub.Suits(stream) && !hasEnded && (isDerived || !hub.InUse()):
		s.pushed[stream] = s.isPushed(stream)
		s.retire(stream)
	case !hub.Suits(stream) && !hasEnded:
		diag.Must(inUse(stream))
	case isReplaced || !slices.Equal(bound.Fields, stream.Fields):
		s.reshaped[hub] = stream
	}
}

// isOutdated reports whether the query that has fed a stream until its end would now give other rows.
func (s *startup) isOutdated(stream *plan.Stream) bool {
	return slices.ContainsFunc(s.feeders[stream], func(p *plan.Query) bool {
		old := s.storedAt(keyOf(p))
		return old != nil && (old.plan.Signature != p.Signature || s.losesInput(old))
	})
}

func (s *startup) losesInput(q *query) bool {
	return slices.ContainsFunc(s.retired, func(hub *source.Hub) bool { return slices.Contains(slices.Collect(maps.Values(q.hubs)), hub) })
}

// consider adds the task of a query, unless one that does the same has been started.
func (s *startup) consider(p *plan.Query, predecessors map[int64]int64) {
	k := keyOf(p)
	serial, isReplaced := predecessors[k.serial]
	if isReplaced {
		k.serial = serial
	}
	old := s.storedAt(k)
	if old != nil && old.target != nil && slices.Contains(s.retired, old.target) && !s.script.IsWhole {
		s.leaving, old = append(s.leaving, old), nil
	}
	if old != nil && !s.script.IsWhole {
		return
	}
	t := s.task(p)
	s.checkEnds(t)
	if old != nil {
		isRewired := old.target != t.target || s.losesInput(old)
		// Without a state folder, a query keeps the views and functions that it started with, unless it feeds what is stored.
		follows := s.folder != nil || isReplaced || p.Stream != nil && (p.Stream.IsStored() || s.reshaped[t.target] != nil)
		if !isRewired && (old.hasEnded() && !isReplaced || !old.hasEnded() && (old.signature == t.signature || !follows)) {
			if isReplaced {
				s.rekeyed[old] = p
			}
			return
		}
		if k.role == ingests && s.isExclusive(p.Stream) {
			diag.Must(diag.InUse.Errorf(p.Stream.Pos, "the source of %s is being read, and cannot be opened again", p.Stream.Name).
				WithHint("replace the stream with one that has the new columns"))
		}
		if !old.hasEnded() {
			s.checkReplaced(old)
		}
		s.olds[t], s.leaving = old, append(s.leaving, old)
	}
	s.tasks = append(s.tasks, t)
}

// findLeaving adds the queries that go with what the script takes away, and refuses to take what another needs.
func (s *startup) findLeaving() {
	if !s.script.IsWhole {
		return
	}
	gone := map[int64]bool{}
	for _, statement := range s.gone() {
		gone[ast.PlaceOf(statement).Serial()] = true
	}
	for _, q := range slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(s.storedQueries(), s.all())), byID)) {
		switch used := s.droppedInputOf(q); {
		case slices.Contains(s.leaving, q) || s.rekeyed[q] != nil:
		case q.isStored() && gone[q.key.serial]:
			s.leaving = append(s.leaving, q)
		case used == "" || q.hasEnded() || q.plan.ReadsOnce:
		case !q.isStored() && (q.plan.Subscribes || s.script.Cascades) && s.losesInput(q): // The hub's end will tell it.
		case s.script.Cascades:
			s.leaving = append(s.leaving, q)
		default:
			diag.Must(diag.InUse.Errorf(diag.Pos{}, "%s is in use by query %d", used, q.id).WithHint("stop that query first"))
		}
	}
}

// checkReplaced refuses to replace a table, or a stream that has no query, under a query that runs on it.
func (s *startup) checkReplaced(old *query) {
	for _, table := range old.tables {
		if slices.Contains(s.script.Dropped, table.Pos) {
			diag.Must(diag.InUse.Errorf(diag.Pos{}, "%s is in use by query %d", table.Name, old.id).WithHint("stop that query first; a table that is replaced loses its rows, and a view that is stopped its state"))
		}
	}
	for _, hub := range old.hubs {
		if bound := hub.Bound(); slices.Contains(s.retired, hub) && !bound.IsView && bound.Timing != plan.ByFeeders {
			diag.Must(diag.InUse.Errorf(diag.Pos{}, "%s is in use by query %d", bound.Name, old.id).WithHint("stop that query first, or add a column with ALTER STREAM"))
		}
	}
}

// lostColumn returns one that a query reads, and that its stream is no longer to have; or nil.
func (c *change) lostColumn(q *query) (err error) {
	q.plan.Root.Walk(func(n *plan.Node) {
		scan, ok := n.Op.(*plan.Scan)
		for i := 0; ok && i < len(scan.Fields); i++ {
			if now, column := c.reshaped[q.hubs[scan.Stream]], scan.Stream.Fields[scan.Fields[i]]; now != nil && !slices.Contains(now.Fields, column) {
				err = diag.Errorf(diag.Pos{}, "%s has been replaced, and no longer has the column %s", now.Name, column.Name).WithHint("start the query again")
			}
		}
	})
	return err
}

// gone returns the statements that the script takes out of the catalog.
func (s *startup) gone() []ast.Statement { return missingFrom(s.call.Script.Names, s.call.before) }

// missingFrom returns the statements of one catalog that another lacks.
func missingFrom(lacking, having *schema.Catalog) []ast.Statement {
	known := map[diag.Pos]bool{}
	for _, statement := range lacking.Statements() {
		known[statement.Position()] = true
	}
	return slices.DeleteFunc(having.Statements(), func(statement ast.Statement) bool { return known[statement.Position()] })
}

// droppedInputOf returns the name of a stream or a table that a query uses, and that is to go; or "".
func (s *startup) droppedInputOf(q *query) string {
	for _, hub := range q.hubs {
		if slices.Contains(s.retired, hub) {
			return hub.Bound().Name
		}
	}
	for _, table := range q.tables {
		if slices.Contains(s.script.Dropped, table.Pos) {
			return table.Name
		}
	}
	return ""
}
