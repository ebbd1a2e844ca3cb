package infer

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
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
		w.Text(found.key)
		for _, column := range found.columns {
			saveType(w.Text(column.Name), s.typeOf(found, column))
			w.Int(column.Tick)
		}
		w.End()
	}
}

func saveType(w *checkpoint.Writer, t types.Type) {
	switch t.Kind {
	case types.KindDecimal:
		w.Text(fmt.Sprint("DECIMAL ", t.Scale))
	case types.KindArray:
		saveType(w.Text("ARRAY"), t.Element())
	case types.KindRow:
		w.Text(fmt.Sprint("ROW ", len(t.Parts())))
		for _, field := range t.Parts() {
			saveType(w.Text(field.Name), field.Type)
		}
	default:
		w.Text(t.String())
	}
}

func restoreType(r *checkpoint.Reader) types.Type {
	name, after, _ := strings.Cut(r.Text(), " ")
	number, _ := strconv.Atoi(after)
	switch name {
	case "DECIMAL":
		return types.Decimal(number)
	case "ARRAY":
		return types.Array(restoreType(r))
	case "ROW":
		var fields []types.Column
		for range number {
			fields = append(fields, types.Column{Name: r.Text(), Type: restoreType(r)})
		}
		return types.Row(fields...)
	case "JSON":
		return types.JSON
	}
	return inferable()[slices.IndexFunc(inferable(), func(t types.Type) bool { return t.String() == name })]
}

// Restore undoes Save, before anything is inferred. Sources that share a key get its rows in turn, and then the last.
func (s *Schemas) Restore(r *checkpoint.Reader) {
	saved := map[string][][]Column{}
	for r.Next() {
		key, columns := r.Text(), []Column(nil)
		for r.More() {
			columns = append(columns, Column{Column: types.Column{Name: r.Text(), Type: restoreType(r)}, Tick: r.Int()})
		}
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
