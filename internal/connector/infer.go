package connector

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/types"
)

// Question asks for the columns of a source.
type Question struct {
	Name string       // of the stream or table
	Pos  diag.Pos     // of that name
	Time types.Column // as ORDER BY gives it, if it does
}

// Infer returns the columns of the first of a source's files that has a record. It replaces
// settings.Stdin, if it reads that, with a reader that starts from the beginning again.
func Infer(ctx context.Context, e Endpoint, q Question, settings *Settings) ([]types.Column, error) {
	if IsLive(e) || e.isNexmark() || SchemeOf(settings.Schemes, e) != nil || strings.Contains(e.URI, "://") {
		return nil, q.refuse(diag.Quote(e.URI)+" cannot be read ahead of the run", "")
	}
	plan, err := planSource(e, Schema{Name: q.Name, Time: -1, Op: -1})
	if err != nil {
		return nil, err
	}
	files, err := plan.files(*settings)
	if err != nil {
		return nil, err
	}
	var best decode.Inference
	for _, file := range files {
		if file.stdin == nil && file.isLive() {
			return nil, q.refuse(diag.Quote(file.name)+" is not a regular file, so it cannot be read twice", "")
		}
		found, err := plan.inferFile(ctx, file, q, settings)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if fault, ok := errors.AsType[*decode.Fault](err); ok {
			return nil, q.refuse(diag.Escape(file.name)+": "+fault.Cause, fault.Hint)
		}
		if best.Columns == nil || found.Records > 0 {
			best = found
		}
		if best.Records > 0 {
			break
		}
	}
	if best.Columns == nil {
		return nil, q.refuse(diag.Quote(e.URI)+" has no record with a named field", "")
	}
	if best.Unnamed {
		settings.Warn("a field of " + diag.Quote(e.URI) + " has no name, so it is not a column of " + q.Name)
	}
	return best.Columns, nil
}

func (p *sourcePlan) inferFile(ctx context.Context, file sourceFile, q Question, settings *Settings) (decode.Inference, error) {
	var source io.Reader
	var hurry func()
	if file.stdin != nil {
		ahead := &readAhead{ctx: ctx, source: file.stdin}
		defer func() { settings.Stdin = ahead.replay() }()
		source, hurry = ahead, ahead.hurry
	} else {
		opened := &lazyFile{disk: file.disk, path: file.name, keepOpen: true}
		defer opened.Close()
		source = opened
	}
	return decode.Infer(&unpacker{source: source}, file.format, p.config, q.Time, hurry)
}

func (q Question) refuse(reason, mend string) error {
	if mend != "" {
		mend += "; or "
	}
	return diag.Errorf(q.Pos, "cannot infer the columns of %s: %s", q.Name, reason).
		WithHint("%slist the columns: %s (name TYPE, …)", mend, q.Name)
}
