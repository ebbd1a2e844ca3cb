package streamsql

import (
	"cmp"
	"context"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/host/govalue"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Load says where the rows of Session.Load or Session.LoadRows go, and how. Fields will be added, so set them by name.
type Load struct {
	// Into names a stream or a table. Columns names those that the rows have, or is nil for all; the others get their defaults.
	Into    string
	Columns []string
	// Options are those of a SOURCE's WITH, such as format, by name in lower case. They are for Session.Load alone.
	Options map[string]string
	// SkipBad has a row that cannot be read, or that a stream cannot take, rejected. Otherwise it fails the whole load.
	SkipBad bool
	// Key, unless it is empty, makes the load safe to repeat. For a day, or until 250,000 more have been used, another with
	// the same Key and Into adds nothing, and has the same Result. It counts for nothing inside a transaction.
	Key string
}

// Columns returns those that a load's rows must have.
func (s *Session) Columns(ctx context.Context, load Load) (_ []catalog.Column, err error) {
	defer s.conclude(&err)
	w, text, err := s.beginLoad(ctx, load)
	if err != nil {
		return nil, err
	}
	return types.Describe[catalog.Column](plan.Map(text.Fields, func(field int) types.Column { return w.Columns()[field] })), nil
}

// Load inserts the records of some text, all at once, as one INSERT would.
func (s *Session) Load(ctx context.Context, load Load, text io.Reader) (*Result, error) {
	return s.load(ctx, load, func(w *job.Write, from job.Text, result *Result) error {
		for _, name := range slices.Sorted(maps.Keys(load.Options)) {
			from.Options = append(from.Options, connector.Option{Name: name, Value: load.Options[name]})
		}
		var mutex sync.Mutex
		from.Reader, from.Warn = text, func(message string) {
			mutex.Lock()
			defer mutex.Unlock()
			result.Warnings = append(result.Warnings, message)
		}
		return s.engine.inner.Decode(ctx, w, from)
	})
}

// LoadRows is Load for rows of values, which convert as in Stream.Insert. It keeps no slice. Any error fails the whole load.
func (s *Session) LoadRows(ctx context.Context, load Load, rows iter.Seq2[[]any, error]) (*Result, error) {
	return s.load(ctx, load, func(w *job.Write, from job.Text, _ *Result) error {
		const batchSize = 1 << 12
		columns, record, line := w.Columns(), slices.Clone(from.Template), int64(0)
		for values, err := range rows {
			if line++; err == nil && len(values) != len(from.Fields) {
				err = diag.BadData.Errorf(diag.Pos{}, "row %d has %d values, but there are %d columns", line, len(values), len(from.Fields))
			}
			for i := 0; err == nil && i < len(values); i++ {
				column := columns[from.Fields[i]]
				if record[from.Fields[i]], err = govalue.From(values[i], column.Type); err != nil {
					fault := diag.At(diag.Pos{}, err)
					err = diag.BadData.Errorf(diag.Pos{}, "row %d, column %s: %s", line, diag.Excerpt(column.Name), fault.Cause).WithHint("%s", fault.Hint)
				}
			}
			if line%batchSize == 1 && err == nil {
				err = cmp.Or(context.Cause(ctx), s.engine.inner.Hold(w))
				w.Rows = append(w.Rows, vector.NewBatch(plan.Map(columns, func(c types.Column) types.Kind { return c.Type.Kind })))
			}
			if err != nil {
				return err
			}
			w.Rows[len(w.Rows)-1].Append(record, 0, 1, vector.NewOrigin(0, line))
		}
		return nil
	})
}

func (s *Session) load(ctx context.Context, load Load, fill func(*job.Write, job.Text, *Result) error) (_ *Result, err error) {
	defer s.conclude(&err)
	w, text, err := s.beginLoad(ctx, load)
	if err != nil {
		return nil, err
	}
	result := &Result{Kind: "COPY"}
	if err := fill(&w, text, result); err != nil {
		s.engine.inner.Release(&w)
		return nil, err
	}
	if load.Key != "" {
		load.Key = strings.ToLower(load.Into) + "\x00" + load.Key
	}
	if err := s.write(ctx, w, load.Key, result); err != nil {
		return nil, err
	}
	return result, nil
}

// beginLoad returns a write with no rows, and how its records are made.
func (s *Session) beginLoad(ctx context.Context, load Load) (w job.Write, text job.Text, err error) {
	if err := cmp.Or(s.engine.checkOpened(), s.checkAllowed(nil, false)); err != nil {
		return w, text, err
	}
	entry, _ := s.engine.Catalog().Lookup(load.Into)
	columns := entry.Columns
	if entry.Kind != catalog.Table {
		if w.Stream, err = s.engine.stream(ctx, load.Into); err != nil {
			return w, text, err
		}
		columns = types.Describe[catalog.Column](w.Columns())
	}
	text.Name, text.Template = entry.Name, slices.Repeat([]types.Value{types.Null()}, len(columns))
	if text.Fields, err = fieldsNamed(load.Columns, columns); err == nil && w.Stream == nil {
		w.Statement, text.Template, err = s.defaultsOf(ctx, entry)
	}
	w.Source, w.Skips = entry.Name, load.SkipBad
	return w, text, err
}

func fieldsNamed(names []string, columns []catalog.Column) (fields []int, _ error) {
	for i := 0; names == nil && i < len(columns); i++ {
		fields = append(fields, i)
	}
	for _, name := range names {
		at := slices.IndexFunc(columns, func(c catalog.Column) bool { return c.Name == name })
		if at < 0 {
			at = slices.IndexFunc(columns, func(c catalog.Column) bool { return strings.EqualFold(c.Name, name) })
		}
		if at < 0 {
			return nil, diag.UnknownColumn.Errorf(diag.Pos{}, "there is no column %s", diag.Excerpt(name)).
				WithChoices(name, plan.Map(columns, func(c catalog.Column) string { return c.Name }))
		} else if slices.Contains(fields, at) {
			return nil, diag.Duplicate.Errorf(diag.Pos{}, "the column %s is given twice", diag.Excerpt(name))
		}
		fields = append(fields, at)
	}
	return fields, nil
}

// defaultsOf returns an INSERT into a table, and a row of its defaults.
func (s *Session) defaultsOf(ctx context.Context, table catalog.Entry) (*plan.Statement, []types.Value, error) {
	r, err := s.engine.newRequest(parameters{}, Text("COPY", "INSERT INTO "+ast.Quoted(table.Name)+" VALUES (DEFAULT"+strings.Repeat(", DEFAULT", len(table.Columns)-1)+")"))
	if err != nil {
		return nil, nil, err
	}
	writes, _, err := r.inner.Evaluate(ctx, r.planning(ctx, r.statements, true))
	if err != nil {
		return nil, nil, err
	} else if writes == nil || writes[0].Stream != nil {
		return nil, nil, diag.UnknownRelation.Errorf(diag.Pos{}, "%s is no longer a table", table.Name)
	}
	row := make([]types.Value, len(table.Columns))
	writes[0].Rows[0].Load(0, row)
	return writes[0].Statement, row, nil
}
