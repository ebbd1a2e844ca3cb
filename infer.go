package streamsql

import (
	"context"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/job"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/parser"
)

// inferColumns fills in the column lists that are left out of streams and tables with a source.
// What it takes from standard input, it puts back in settings.Stdin.
func inferColumns(ctx context.Context, names *schema.Catalog, statements []parser.Statement, settings *job.Settings) (err error) {
	for i := 0; i < len(statements) && err == nil; i++ {
		if d, ok := statements[i].(ast.Declaration); ok && d.OnConflict() == ast.Keep && names.Rival(d) != nil {
			continue
		}
		switch d := statements[i].(type) {
		case *ast.CreateStream:
			if d.Columns == nil && d.As == nil {
				var first *ast.Endpoint
				if len(d.Sources) > 0 {
					first = &d.Sources[0]
				}
				d.Columns, err = columnsOf(ctx, d.Name, timeColumn(d.Order), first, settings)
				d.Inferred = true
			}
		case *ast.CreateTable:
			if d.Columns == nil && d.As == nil {
				d.Columns, err = columnsOf(ctx, d.Name, types.Column{}, d.Source, settings)
				d.Inferred = true
			}
		}
	}
	return err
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

// columnsOf reads the declared source, or the one given in its place. With neither there are no columns.
func columnsOf(ctx context.Context, name ast.Name, time types.Column, declared *ast.Endpoint, settings *job.Settings) ([]ast.ColumnDef, error) {
	var source connector.Endpoint
	if uris := settings.Sources[name.Key()]; len(uris) > 0 {
		source.URI = uris[0]
	} else if declared != nil {
		source = connector.Endpoint{Pos: declared.Pos, URI: declared.URI, Dir: declared.File.Dir}
	} else {
		return nil, nil
	}
	if declared != nil {
		for _, option := range declared.Options {
			if key := option.Name.Key(); key != plan.MaxJumpOption {
				source.Options = append(source.Options, connector.Option{Pos: option.Name.Pos, Name: key, Value: option.Value})
			}
		}
	}
	host := connector.Settings{Stdin: settings.Stdin, AllowFiles: settings.AllowFiles, Disk: settings.Disk, Schemes: settings.Schemes, Warn: settings.Warn}
	columns, err := connector.Infer(ctx, source, connector.Question{Name: name.Text, Pos: name.Pos, Time: time}, &host)
	settings.Stdin = host.Stdin
	return plan.Map(columns, func(c types.Column) ast.ColumnDef {
		return ast.ColumnDef{Name: ast.Name{Pos: name.Pos, Text: c.Name}, Type: c.Type}
	}), err
}
