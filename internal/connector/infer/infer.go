// Package infer gives columns to the streams, tables and files of a script that do not list theirs.
//
// What is inferred must hold for the whole input, but to read a large file twice would double the cost of most
// queries. So a script is first planned with the columns of a sample. Its readers then refuse any record that
// would have changed those, and the run keeps its output back. If it ends well, nothing was read twice. If it
// fails, or is about to do what cannot be taken back, the sources are surveyed in full, and if that changes
// anything the script is planned and run again.
package infer

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

// sampleSize is the number of bytes at the start of a source that its columns are first taken from.
const sampleSize = 1 << 20

// ErrRevised ends a run whose script has to be planned again, because some columns have changed.
var ErrRevised = errors.New("the inferred columns have changed")

// Column is a column, with what else its source says about it.
type Column = decode.InferredColumn

// Schemas is what has been inferred for one script. A nil Schemas has nothing.
type Schemas struct {
	// Sampling allows columns to come from a sample. Those of a declaration that outlasts its script never do.
	Sampling bool
	// Recall, if it is set, returns the columns that a source must keep, or nil. It may look among the guesses
	// of an earlier release.
	Recall func(name ast.Name, key string, guesses iter.Seq[[]Column]) []Column

	ctx     context.Context
	schemes connector.Registry
	host    *connector.Settings
	given   map[string][]string // the URIs that replace declared sources, by name in lower case
	sources []*source
	revised bool

	nestedAs types.Type // if it is known, the type of all nested columns; see Plan
}

// source is the inputs of one stream or table.
type source struct {
	key       string // in a checkpoint: its name, or for a file that FROM names, its URI and options
	question  connector.Question
	endpoints []connector.Endpoint
	columns   []Column
	sampled   bool
	recalled  bool // its columns are those of a checkpoint
}

// New returns Schemas that read sources as the host says. They replace its Stdin if they read from that.
func New(ctx context.Context, schemes connector.Registry, host *connector.Settings, given map[string][]string) *Schemas {
	return &Schemas{ctx: ctx, schemes: schemes, host: host, given: given}
}

// Fill fills in the column lists that are left out of streams and tables with a source, or that it filled in before.
func (s *Schemas) Fill(names *schema.Catalog, statements []ast.Statement) (err error) {
	s.revised = false
	for i := 0; i < len(statements) && err == nil; i++ {
		if d, ok := statements[i].(ast.Declaration); ok && d.OnConflict() == ast.Keep && names.Rival(d) != nil {
			continue
		}
		switch d := statements[i].(type) {
		case *ast.CreateStream:
			if (d.Columns == nil || d.Inferred) && d.As == nil {
				d.Inferred = true
				if d.Columns, err = s.columns(d.Name, d.Name.Key(), timeColumn(d.Order), d.Sources, names.Once); err == nil {
					err = s.setUnit(d)
				}
			}
		case *ast.CreateTable:
			if (d.Columns == nil || d.Inferred) && d.As == nil {
				var declared []ast.Endpoint
				if d.Inferred = true; d.Source != nil {
					declared = append(declared, *d.Source)
				}
				d.Columns, err = s.columns(d.Name, d.Name.Key(), types.Column{}, declared, names.Once)
			}
		}
	}
	return err
}

// File returns the columns of a file that FROM names.
func (s *Schemas) File(name ast.Name, file *ast.Endpoint) ([]ast.ColumnDef, error) {
	return s.columns(name, plan.SpellEndpoints(*file), types.Column{}, []ast.Endpoint{*file}, true)
}

func timeColumn(order *ast.TimeClause) types.Column {
	switch {
	case order == nil || order.Internal:
		return types.Column{}
	case order.Unit != ast.NoUnit:
		return types.Column{Name: order.Name.Text, Type: types.Int}
	}
	return types.Column{Name: order.Name.Text, Type: order.Field}
}

// setUnit gives a stream's time the unit that its values show, unless the script names one.
func (s *Schemas) setUnit(d *ast.CreateStream) error {
	found := s.at(d.Name.Pos)
	if found == nil || d.Order == nil || d.Order.Unit != ast.NoUnit {
		return nil
	}
	d.Order.InferredUnit = ast.NoUnit
	for _, column := range found.columns {
		if column.Unusable != nil {
			return diag.At(d.Order.Name.Pos, column.Unusable)
		}
		for _, unit := range []ast.Unit{ast.Millisecond, ast.Microsecond} {
			if column.Tick == unit.Microseconds() {
				d.Order.InferredUnit = unit
			}
		}
	}
	return nil
}

func (s *Schemas) at(declared diag.Pos) *source {
	if s == nil {
		return nil
	}
	if i := slices.IndexFunc(s.sources, func(found *source) bool { return found.question.Pos == declared }); i >= 0 {
		return s.sources[i]
	}
	return nil
}

// columns reads the declared sources, or those given in their place. With neither there are no columns.
func (s *Schemas) columns(name ast.Name, key string, time types.Column, declared []ast.Endpoint, maySample bool) ([]ast.ColumnDef, error) {
	found := s.at(name.Pos)
	if found == nil {
		found = &source{
			key:       key,
			question:  connector.Question{Name: name.Text, Pos: name.Pos, Time: time},
			endpoints: connector.Rebound(declared, "", s.given[name.Key()]),
		}
		if len(found.endpoints) == 0 {
			return nil, nil
		}
		question := found.question
		if s.Sampling && maySample {
			question.MostBytes = sampleSize
		}
		var err error
		if found.columns = pinned(name.Pos); s.Recall != nil {
			found.columns = s.Recall(name, key, s.firstGuesses(found, &err))
		}
		found.recalled = found.columns != nil
		if found.columns == nil && err == nil {
			found.columns, found.sampled, err = s.schemes.Infer(s.ctx, found.endpoints, question, s.host)
		}
		if err != nil {
			return nil, err
		}
		s.sources = append(s.sources, found)
	}
	return plan.Map(found.columns, func(c Column) ast.ColumnDef {
		return ast.ColumnDef{Name: ast.Name{Pos: name.Pos, Text: c.Name, Quoted: true}, Type: s.typeOf(found, c), Doubt: c.Doubt}
	}), nil
}

// Describe tells the readers of what is declared at a place how far to trust its columns.
func (s *Schemas) Describe(declared diag.Pos, read *connector.Schema) {
	found := s.at(declared)
	if read.Inferred = true; found == nil || !found.sampled {
		return
	}
	read.Sampled = true
	untyped := map[string]bool{}
	for _, column := range found.columns {
		untyped[column.Name] = column.Untyped
	}
	for i, field := range read.Fields {
		read.Fields[i].Untyped = untyped[field.Name]
	}
}

// HasRead reports whether any source has been looked at.
func (s *Schemas) HasRead() bool { return len(s.sources) > 0 }

// AreSampled reports whether some columns rest on a sample, and have been neither checked nor accepted.
func (s *Schemas) AreSampled() bool {
	return s != nil && slices.ContainsFunc(s.sources, func(found *source) bool { return found.sampled })
}

// Accept takes the samples' word, for a run that has checked all the records that it needs.
func (s *Schemas) Accept() {
	for i := 0; s != nil && i < len(s.sources); i++ {
		s.sources[i].sampled = false
	}
}

// Confirm surveys in full each source that has been sampled. It returns ErrRevised unless the script's plan, and
// the readers that have been opened for it, still stand.
func (s *Schemas) Confirm() error {
	if s == nil {
		return nil
	}
	s.Sampling = false
	for _, found := range s.sources {
		if found.sampled {
			columns, _, err := s.schemes.Infer(s.ctx, found.endpoints, found.question, s.host)
			if err != nil {
				return err
			}
			s.set(found, columns)
		}
	}
	if s.revised {
		return ErrRevised
	}
	return nil
}

func (s *Schemas) set(found *source, columns []Column) {
	same := slices.EqualFunc(found.columns, columns, func(a, b Column) bool {
		return a.Column == b.Column && a.Tick == b.Tick && a.Untyped == b.Untyped &&
			(a.Unusable == nil) == (b.Unusable == nil) && (a.Doubt == nil) == (b.Doubt == nil)
	})
	found.columns, found.sampled, s.revised = columns, false, s.revised || !same
}

// ShouldRetry reports whether a script that has failed, in planning or in its run, deserves another try. It has
// then surveyed all sources in full. Otherwise it returns the error to report.
func (s *Schemas) ShouldRetry(failure error) (bool, error) {
	if s.ctx.Err() != nil || !s.revised && !s.AreSampled() {
		return false, failure
	}
	if err := s.Confirm(); err != nil && !errors.Is(err, ErrRevised) {
		return false, err
	}
	return true, nil
}

// Warnings returns those about the columns that a script uses.
func (s *Schemas) Warnings(script *plan.Script) (all []string) {
	add := func(declared diag.Pos, fields []types.Column, used []bool) {
		found := s.at(declared)
		for i := 0; found != nil && i < len(found.columns); i++ {
			column := found.columns[i]
			if column.Doubt == nil || column.Untyped {
				continue
			}
			if at := slices.Index(fields, column.Column); at >= 0 && at < len(used) && used[at] {
				all = append(all, column.Doubt.Error())
			}
		}
	}
	for _, stream := range script.Streams {
		add(stream.Pos, stream.Fields, stream.Used)
	}
	for _, table := range script.Tables {
		add(table.Pos, table.Columns, table.Used)
	}
	return all
}
