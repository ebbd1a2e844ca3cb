package infer

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// inferable lists the types that a column may be given, besides a DECIMAL.
func inferable() []types.Type {
	return []types.Type{types.Text, types.Int, types.Double, types.Bool, types.Timestamp}
}

// Save adds to a row the columns of what is declared at a place. A resumed run must keep them, however its
// files have grown.
func (s *Schemas) Save(declared diag.Pos, w *checkpoint.Writer) {
	for _, column := range s.at(declared).columns {
		spelled := column.Type.String()
		if column.Type.Kind == types.KindDecimal {
			spelled = fmt.Sprint("DECIMAL ", column.Type.Scale)
		}
		w.Text(column.Name).Text(spelled).Int(column.Tick)
	}
}

// Restore undoes Save. Confirm then tells whether that has changed anything.
func (s *Schemas) Restore(declared diag.Pos, r *checkpoint.Reader) {
	var columns []Column
	for r.More() {
		name, spelled := r.Text(), r.Text()
		t := types.Decimal(0)
		if _, err := fmt.Sscanf(spelled, "DECIMAL %d", &t.Scale); err != nil {
			t = inferable()[slices.IndexFunc(inferable(), func(t types.Type) bool { return t.String() == spelled })]
		}
		columns = append(columns, Column{Column: types.Column{Name: name, Type: t}, Tick: r.Int()})
	}
	s.set(s.at(declared), columns)
}

// Recover is Restore for a checkpoint that has at most a hash of the columns, which matches tests. They came
// from the first 1,000 records of the first file, and from values in their standard spelling alone.
func (s *Schemas) Recover(declared diag.Pos, matches func([]types.Column) bool) error {
	found := s.at(declared)
	if found.fixed {
		return nil
	}
	question := found.question
	question.MostRecords, question.FirstFile = 1000, true
	columns, _, err := s.schemes.Infer(s.ctx, found.endpoints[:1], question, s.host)
	if err != nil {
		return err
	}
	for candidate := range candidates(columns) {
		if matches(candidate) {
			s.set(found, plan.Map(candidate, func(c types.Column) Column { return Column{Column: c} }))
			found.fixed = true
			break
		}
	}
	return nil
}

// candidates yields the lists that such columns could have been given, the most likely first. Fields without a
// name were left out, and names that differ only in case were one.
func candidates(columns []Column) iter.Seq[[]types.Column] {
	const most = 1 << 16
	seen := map[string]bool{}
	columns = slices.DeleteFunc(columns, func(c Column) bool {
		key := strings.ToLower(c.Name)
		defer func() { seen[key] = true }()
		return seen[key] || c.Unnamed
	})
	return func(yield func([]types.Column) bool) {
		for number := range most {
			candidate := plan.Map(columns, func(c Column) types.Column {
				if c.Respelled {
					c.Type, number = inferable()[number%len(inferable())], number/len(inferable())
				}
				return c.Column
			})
			if number > 0 || !yield(candidate) {
				return
			}
		}
	}
}
