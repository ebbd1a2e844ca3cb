package connector

import (
	"context"
	"fmt"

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

// Survey is a Question on its way through a source's endpoints.
type Survey struct {
	*decode.Survey
	Question
	// Follows says that the endpoint is not the first. It is then passed over unless it can be read twice.
	Follows bool
	// Unended is set by an endpoint that has more records, which no second look would see either.
	Unended bool
}

// Infer returns the columns of endpoints that are read one after the other, and whether a limit has left some
// records unread. If the first is standard input, Infer replaces settings.Stdin with a reader that starts from
// the beginning again.
func (r Registry) Infer(ctx context.Context, endpoints []Endpoint, q Question, settings *Settings) (_ []decode.InferredColumn, partial bool, _ error) {
	survey := &Survey{Survey: decode.NewSurvey(q.Time), Question: q}
	survey.Survey.MostBytes, survey.Survey.MostRecords = q.MostBytes, q.MostRecords
	for _, e := range endpoints {
		if source := r.Source(e); source.Survey != nil {
			if err := source.Survey(ctx, survey, settings); err != nil {
				return nil, false, err
			}
		} else if !survey.Follows {
			return nil, false, q.Refuse(diag.Quote(e.URI)+" cannot be read ahead of the run", "")
		}
		survey.Follows = true
	}
	columns := survey.Columns()
	if survey.Unended {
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
		return r.Infer(ctx, endpoints, q, settings)
	}
	return nil, false, q.Refuse(diag.Quote(endpoints[0].URI)+" has no record with a named field", "")
}

// Refuse returns the error of a source whose columns cannot be inferred. The mend may be empty.
func (q Question) Refuse(reason, mend string) error {
	if mend != "" {
		mend += "; or "
	}
	return diag.Errorf(q.Pos, "cannot infer the columns of %s: %s", q.Name, reason).
		WithHint("%slist the columns: %s (name TYPE, …)", mend, q.Name)
}

// AddFile shows the survey one file, unless it has seen enough.
func (s *Survey) AddFile(ctx context.Context, name string, describe func(context.Context) decode.File, config decode.Config) error {
	if s.IsPartial() || s.FirstFile && s.Records > 0 {
		return nil
	}
	fault := s.Add(name, describe(ctx), config)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case fault != nil:
		return s.Refuse(fmt.Sprintf("%s:%d: %s", diag.Escape(name), fault.Line, fault.Cause), fault.Hint)
	}
	return nil
}
