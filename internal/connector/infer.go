package connector

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// Question asks for the columns of a source.
type Question struct {
	Name string       // of the stream or table
	Pos  diag.Pos     // of that name
	Time types.Column // as ORDER BY gives it, if it does

	// If set, these limit what is read of files, as in a decode.Survey, or to the first file that has a record.
	MostBytes   int64
	MostRecords int
	FirstFile   bool
}

// Infer returns the columns of endpoints that are read one after the other, and whether a limit has left some
// records unread. Any after the first count only if they are files. If the first is standard input, Infer
// replaces settings.Stdin with a reader that starts from the beginning again.
func Infer(ctx context.Context, endpoints []Endpoint, q Question, settings *Settings) (_ []decode.InferredColumn, partial bool, _ error) {
	survey := decode.NewSurvey(q.Time)
	survey.MostBytes, survey.MostRecords = q.MostBytes, q.MostRecords
	for i, e := range endpoints {
		if IsLive(e) || e.isNexmark() || SchemeOf(settings.Schemes, e) != nil || strings.Contains(e.URI, "://") {
			if i > 0 {
				continue
			}
			return nil, false, q.refuse(diag.Quote(e.URI)+" cannot be read ahead of the run", "")
		}
		plan, err := planSource(e, Schema{Name: q.Name})
		if err != nil {
			return nil, false, err
		}
		files, err := plan.files(*settings)
		if err != nil {
			return nil, false, err
		}
		switch {
		case !slices.ContainsFunc(files, sourceFile.isLive):
		case i > 0:
			continue
		case files[0].stdin == nil:
			return nil, false, q.refuse(diag.Quote(files[0].name)+" is not a regular file, so it cannot be read twice", "")
		default:
			files[0].stdin = plan.readAhead(ctx, files[0])
			settings.Stdin, survey.MostBytes = files[0].stdin, 0 // It has no more than a sample, and no second look would.
		}
		if err := plan.addFiles(ctx, survey, files, q); err != nil {
			return nil, false, err
		}
	}
	columns := survey.Columns()
	if kept, ok := settings.Stdin.(*replay); ok && endpoints[0].URI == "-" && !kept.ended {
		for i, column := range columns {
			if column.Empty {
				columns[i].Doubt = diag.Errorf(diag.Pos{}, "the column %s is TEXT only because the first records have no value for it", diag.Excerpt(column.Name)).
					WithHint("list the columns of %s, or convert the column with TRY_CAST", q.Name)
			}
		}
	}
	switch {
	case len(columns) > 0:
		return columns, survey.IsPartial(), nil
	case survey.IsPartial():
		q.MostBytes, q.MostRecords = 0, 0
		return Infer(ctx, endpoints, q, settings)
	}
	return nil, false, q.refuse(diag.Quote(endpoints[0].URI)+" has no record with a named field", "")
}

func (p *sourcePlan) addFiles(ctx context.Context, survey *decode.Survey, files []sourceFile, q Question) error {
	for i := 0; i < len(files) && !survey.IsPartial() && (!q.FirstFile || survey.Records == 0); i++ {
		fault := survey.Add(files[i].name, files[i].describe(ctx), p.config)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if fault != nil {
			return q.refuse(fmt.Sprintf("%s:%d: %s", diag.Escape(files[i].name), fault.Line, fault.Cause), fault.Hint)
		}
	}
	return nil
}

func (q Question) refuse(reason, mend string) error {
	if mend != "" {
		mend += "; or "
	}
	return diag.Errorf(q.Pos, "cannot infer the columns of %s: %s", q.Name, reason).
		WithHint("%slist the columns: %s (name TYPE, …)", mend, q.Name)
}
