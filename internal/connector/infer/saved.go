package infer

import (
	"iter"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// inferable lists the types that a column may be given, besides a DECIMAL and the nested ones.
func inferable() []types.Type {
	return []types.Type{types.Text, types.Int, types.Double, types.Bool, types.Timestamp}
}

// CheckKnown refuses to fix for later runs the type of a column that is used, and has had no value to tell it by.
func (s *Schemas) CheckKnown(declared diag.Pos, read connector.Schema) error {
	for _, field := range read.Fields {
		if found := s.at(declared); found != nil && field.Used && slices.ContainsFunc(found.columns, func(c Column) bool { return c.Empty && c.Name == field.Name }) {
			return diag.Errorf(declared, "the column %s of %s has no value yet, so its type for later runs is not known", field.Name, read.Name).
				WithHint("list the columns, with their types")
		}
	}
	return nil
}

// Save writes a row for each source, with its columns. A resumed run must keep them, however its files have grown.
func (s *Schemas) Save(w *checkpoint.Writer) {
	for _, found := range s.sources {
		s.saveColumns(w.Text(found.key), found)
		w.End()
	}
}

func (s *Schemas) saveColumns(w *checkpoint.Writer, found *source) {
	for _, column := range found.columns {
		w.Text(column.Name).Type(s.typeOf(found, column)).Int(column.Tick)
	}
}

func readColumns(r *checkpoint.Reader) (columns []Column) {
	for r.More() {
		columns = append(columns, Column{Column: types.Column{Name: r.Text(), Type: r.Type()}, Tick: r.Int()})
	}
	return columns
}

// Pin has the sources that a statement names keep their columns, whenever it is planned again.
func (s *Schemas) Pin(statement ast.Statement) {
	for _, found := range s.sources {
		if pos := found.question.Pos; ast.Holds(statement, pos) {
			pos.File.Inferred.Store(pos.Offset, checkpoint.Row(func(w *checkpoint.Writer) { s.saveColumns(w, found) }))
		}
	}
}

func pinned(pos diag.Pos) []Column {
	if row, found := pos.File.Inferred.Load(pos.Offset); found {
		return readColumns(checkpoint.ReadRow(row.(string)))
	}
	return nil
}

// Restore undoes Save, before anything is inferred. Sources that share a key get its rows in turn, and then the last.
func (s *Schemas) Restore(r *checkpoint.Reader) {
	saved := map[string][][]Column{}
	for r.Next() {
		key, columns := r.Text(), readColumns(r)
		saved[key] = append(saved[key], columns)
	}
	s.Recall = func(_ ast.Name, key string, _ iter.Seq[[]Column]) []Column {
		rows := saved[key]
		if len(rows) == 0 {
			return nil
		} else if len(rows) > 1 {
			saved[key] = rows[1:]
		}
		return rows[0]
	}
}

// firstGuesses yields the lists of columns that a checkpoint of format 1, which has at most a hash of them, could
// have for a source. They came from the first 1,000 records of the first file, and from values in their standard
// spelling alone. If the source cannot be read, it sets failure.
func (s *Schemas) firstGuesses(found *source, failure *error) iter.Seq[[]Column] {
	return func(yield func([]Column) bool) {
		question, columns := found.question, []Column(nil)
		question.MostRecords, question.FirstFile = 1000, true
		if columns, _, *failure = s.schemes.Infer(s.ctx, found.endpoints[:1], question, s.host); *failure == nil {
			candidates(columns)(yield)
		}
	}
}

// candidates yields the lists that such columns could have been given, the most likely first. Fields without a
// name were left out, and names that differ only in case were one.
func candidates(columns []Column) iter.Seq[[]Column] {
	const most = 1 << 16
	seen := map[string]bool{}
	columns = slices.DeleteFunc(columns, func(c Column) bool {
		key := strings.ToLower(c.Name)
		defer func() { seen[key] = true }()
		return seen[key] || c.Unnamed
	})
	return func(yield func([]Column) bool) {
		for number := range most {
			candidate := plan.Map(columns, func(c Column) Column {
				if c.Respelled {
					c.Type, number = inferable()[number%len(inferable())], number/len(inferable())
				} else if c.Type.IsNested() {
					c.Type = types.Text
				}
				return Column{Column: c.Column}
			})
			if number > 0 || !yield(candidate) {
				return
			}
		}
	}
}
