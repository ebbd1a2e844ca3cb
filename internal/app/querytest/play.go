package querytest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/catalog"
)

// player takes an engine through the steps of a case.
type player struct {
	engine  *streamsql.Engine
	folder  *folder
	fed     []string // the streams that the steps name
	results []*result
	now     atomic.Int64 // the clock, in microseconds since 1970
	transcript
}

// result is a query that has been started.
type result struct {
	*streamsql.Query
	lines    []record // its rows since the last outcome
	hasEnded bool     // and its error, if any, has been taken down
}

// play returns an outcome for each expectation of a case that has steps.
func (r Runner) play(ctx context.Context, c *Case, flags []string, folder *folder) ([]Outcome, error) {
	options, err := r.Options(flags)
	if err != nil {
		return nil, err
	} else if options.Format != "" && options.Format != "csv" {
		return nil, errors.New("a case with steps gives only CSV")
	}
	p := &player{folder: folder, transcript: transcript{noHeader: options.NoHeader, timestamps: options.Timestamps}}
	p.now.Store(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro())
	options.Now = func() time.Time { return time.UnixMicro(p.now.Load()) }
	options.AllowFiles, options.Stdout, options.Warn = true, &p.transcript, p.warn
	options.RejectsFolder = ""
	options.OnReject = func([]streamsql.RejectedRow) error { return nil } // The case has its rows, and shows the warnings.
	for _, s := range c.steps {
		if name := strings.ToLower(s.stream); name != "" && !slices.Contains(p.fed, name) {
			p.fed, options.Sources[name] = append(p.fed, name), nil
		}
	}
	if p.engine, err = streamsql.Open(options); err != nil {
		return nil, err
	}

	startErr := p.start(ctx, folder.scripts...)
	p.settle(ctx, startErr)
	var outcomes []Outcome
	for i, s := range c.steps {
		if s.followsOutput {
			outcomes = append(outcomes, p.outcome())
		}
		if startErr == nil { // Otherwise every step would fail, and bury the one error that matters.
			p.settle(ctx, p.take(ctx, i, s))
		}
	}
	p.fail(p.engine.Close())
	return append(outcomes, p.outcome()), nil
}

// start runs some files as one script, so that they mean what they would to a run.
func (p *player) start(ctx context.Context, paths ...string) error {
	var text strings.Builder
	for _, path := range paths {
		fmt.Fprintf(&text, "INCLUDE '%s';", strings.ReplaceAll(path, "'", "''"))
	}
	queries, err := p.engine.Start(ctx, streamsql.Text("test", text.String()))
	for _, query := range queries {
		p.results = append(p.results, &result{Query: query})
	}
	return err
}

// take does the step with the given index.
func (p *player) take(ctx context.Context, index int, s step) error {
	switch s.marker {
	case "<<< sql":
		return p.start(ctx, p.folder.inside(scriptOfStep(index)))
	case "<<< wait":
		p.now.Add(s.wait.Microseconds())
		return nil
	}
	names := p.fed
	if s.stream != "" {
		names = []string{s.stream}
	}
	for _, name := range names {
		stream, err := p.engine.Stream(ctx, name)
		switch {
		case err != nil:
		case s.marker == "<<< insert":
			err = insert(ctx, stream, s.rows)
		case s.marker == "<<< advance":
			err = stream.Advance(ctx, s.to)
		default:
			err = stream.Close()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// insert gives a stream the rows in one call, which takes any number without waiting for a reader.
func insert(ctx context.Context, stream *streamsql.Stream, rows []record) error {
	columns := stream.Columns()
	places, hasHeader := placesOf(rows[0], columns)
	if hasHeader {
		rows = rows[1:]
	}
	values := make([]any, len(columns))
	for c := range values {
		values[c] = make([]*string, len(rows))
	}
	for i, row := range rows {
		if len(row) != len(places) {
			return fmt.Errorf("row %d has %d fields, not %d", i+1, len(row), len(places))
		}
		for f, field := range row {
			values[places[f]].([]*string)[i] = field
		}
	}
	return stream.InsertColumns(ctx, values...)
}

// placesOf returns the column that each field fills: by name, if the first row is a header.
func placesOf(first record, columns []catalog.Column) (places []int, isHeader bool) {
	for _, field := range first {
		at := slices.IndexFunc(columns, func(c catalog.Column) bool {
			return field != nil && strings.EqualFold(c.Name, strings.TrimSpace(*field))
		})
		if at >= 0 && !slices.Contains(places, at) {
			places = append(places, at)
		}
	}
	if len(places) == len(first) {
		return places, true
	}
	places = make([]int, len(columns))
	for c := range places {
		places[c] = c
	}
	return places, false
}

// settle waits for all that follows from a step, and takes it down after the step's own error.
func (p *player) settle(ctx context.Context, err error) {
	p.fail(err)
	for _, r := range p.results {
		if !r.Live() && !r.hasEnded {
			defer context.AfterFunc(ctx, r.Stop)()
			_ = r.Each(func(row streamsql.Row) error { // Wait gives the error again, below.
				r.lines = append(r.lines, p.line(row))
				return nil
			})
		}
	}
	p.fail(p.engine.Sync(ctx))
	for _, r := range p.results {
		if !r.hasEnded && r.Status().Ended {
			r.hasEnded = true
			p.fail(r.Wait())
		}
		for row := range r.Ready() {
			r.lines = append(r.lines, p.line(row))
		}
	}
}

// outcome returns what has come since it was last called.
func (p *player) outcome() Outcome {
	for _, r := range p.results {
		p.print(r.Columns(), r.lines)
		r.lines = nil
	}
	return p.transcript.outcome()
}
