package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

func (e *engine) Evaluate(ctx context.Context, planning job.Planning) (writes []job.Write, isOnce bool, err error) {
	err = e.planned(ctx, false, planning, func(c *call) {
		statements, _ := plan.Split(c.Setup, func(s *plan.Statement) bool { return s.Source == c.Source[0] })
		if isOnce = len(statements) == 1 && !slices.ContainsFunc(statements[0].Written, func(t *plan.Table) bool { return t != statements[0].Table }); isOnce {
			c.confirm()
			writes = []job.Write{c.evaluate(statements[0])}
		}
	})
	return writes, isOnce, err
}

func (c *call) evaluate(statement *plan.Statement) job.Write {
	w := job.Write{Statement: statement}
	if statement.Stream != nil {
		w.Stream = c.streams([]*plan.Stream{statement.Stream}, statement.Source.Position())[0]
		c.warnIfUnread(w.Stream.(*stream).hub, statement)
	}
	rows := newBatch(w.Columns())
	if !appendConstants(rows, statement.Query) {
		printed := &plan.Statement{Source: statement.Source, Action: plan.Print, Query: statement.Query}
		printed.Output = plan.Map(statement.Query.Columns, func(c *plan.Column) types.Column { return types.Column{Name: c.Name, Type: c.Type} })
		s := c.newSetup([]*plan.Statement{printed}, c.Tables)
		s.script.Prints = append(slices.Clip(s.script.Prints), printed)
		rows = s.run()[0].results.rows
		rows.Columns = rows.Columns[:len(w.Columns())] // A computed time is computed again.
	}
	w.Rows = []*vector.Batch{rows}
	return w
}

func (e *engine) Hold(w *job.Write) error {
	const most = 2 << 30
	bytes := int64(0)
	for _, b := range w.Rows[w.Counted:] {
		bytes += flow.BatchBytes(b)
	}
	w.Bytes, w.Counted = w.Bytes+bytes, len(w.Rows)
	total := e.waiting.Add(bytes)
	if share, fits := e.graph.Fits(total); !fits || total > most {
		return diag.OutOfMemory.Errorf(diag.Pos{}, "the rows that wait for a commit have passed their limit of %s", memory.Size(min(cmp.Or(share, most), most))).
			WithHint("send them in smaller parts")
	}
	return nil
}

func (e *engine) Release(w *job.Write) {
	e.waiting.Add(-w.Bytes)
	w.Bytes = 0
}

func (e *engine) Commit(ctx context.Context, writes []job.Write, key string) (outcome job.Outcome, err error) {
	commit, extra := new(source.Commit), extras{key: key}
	var toTables []job.Write
	for _, w := range writes {
		if extra.rejected = append(extra.rejected, w.Rejected...); w.Stream == nil {
			toTables = append(toTables, w)
			continue
		}
		insertion := source.Insertion{Hub: w.Stream.(*stream).hub, Bound: w.Stream.Bound(), Records: w.Rows, Source: w.Source, Promised: plan.MinTime, OnBad: source.Fail}
		if w.Skips {
			insertion.OnBad = source.Skip
		}
		commit.Insertions = append(commit.Insertions, insertion)
	}
	if toTables == nil {
		outcome, err = e.apply(ctx, commit, extra)
	} else {
		outcome, err = e.commitWithTables(ctx, toTables, commit, extra)
	}
	if err == nil || errors.Is(err, errRepeated) {
		err = e.sync()
	}
	return outcome, err
}

func (e *engine) commitWithTables(ctx context.Context, writes []job.Write, commit *source.Commit, extra extras) (outcome job.Outcome, err error) {
	script, provided := &plan.Script{Code: &plan.Column{Name: "SQLCODE", Type: types.Int}}, map[*plan.Table][]*vector.Batch{}
	for _, w := range writes {
		statement := *w.Statement
		rows := &plan.Table{Name: statement.Table.Name, Columns: statement.Table.Columns, Of: statement.Table.Pos, Streamed: true}
		statement.Query, provided[rows] = plan.ScanAll(rows, statement.Source.Position()), w.Rows
		script.Setup = append(script.Setup, &statement)
	}
	script.Earlier, _ = plan.Split(tablesOf(script), func(table *plan.Table) bool { return table.Lasting })
	planning := func(names *schema.Catalog, use func(*job.Script) error) error {
		return use(&job.Script{Script: script, Names: names, Settings: &e.settings})
	}
	err = e.planned(ctx, false, planning, func(c *call) {
		c.needTurn()
		if earlier, isRepeat := e.keys.find(extra.key); isRepeat {
			outcome = earlier
			return
		}
		for _, insertion := range commit.Insertions {
			if room := insertion.Hub.Room(); room != nil {
				diag.Must(roomError{room})
			}
		}
		for _, table := range script.Earlier {
			if e.lasting[table.Pos] != table {
				diag.Must(diag.UnknownRelation.Errorf(diag.Pos{}, "the table %s has been dropped or replaced since the transaction wrote to it", table.Name))
			}
		}
		s := c.newSetup(script.Setup, nil)
		commit.HasTurn, s.provided, s.insertions, s.extras = true, provided, commit, extra
		s.run()
		outcome = s.outcome
	})
	return outcome, err
}

func (e *engine) Decode(ctx context.Context, w *job.Write, from job.Text) error {
	return e.call(ctx, func(ctx context.Context) {
		columns := w.Columns()
		schema := connector.Schema{Name: from.Name, Time: -1, Op: -1, Partial: w.Stream != nil} // Its writers may be older than a column.
		for at, field := range from.Fields {
			if schema.Fields = append(schema.Fields, connector.Field{Column: columns[field], Used: true}); w.Stream != nil && w.Stream.Bound().TimeField == field {
				schema.Time = at
			}
		}
		readable := e.settings.Schemes.Source(connector.Endpoint{URI: dataflow.Standard, Options: from.Options})
		diag.Must(readable.Check(schema))
		readers, err := readable.Readers(ctx, schema, connector.Settings{Workers: e.settings.Workers, Stdin: from.Reader, Warn: from.Warn, Now: e.settings.Now, KeepRaw: w.Skips})
		diag.Must(err)
		defer readers[0].Close()
		for chunk, err := readers[0].Next(ctx); !errors.Is(err, io.EOF); chunk, err = readers[0].Next(ctx) {
			diag.Must(named(err, w.Source))
			for _, bad := range chunk.Bad {
				e.reject(w, bad, chunk.Dialect)
			}
			w.Rows = append(w.Rows, recordsOf(chunk, columns, from))
			diag.Must(e.Hold(w))
		}
	})
}

// named puts a name in a reader's error, which may be nil, in place of that of standard input.
func named(err error, name string) error {
	if fault, ok := errors.AsType[*diag.Error](err); ok {
		return diag.BadData.Errorf(diag.Pos{}, "%s", strings.Replace(fault.Cause, "stdin", name, 1)).WithHint("%s", fault.Hint)
	}
	return err
}

func (e *engine) reject(w *job.Write, bad connector.BadRecord, dialect decode.Dialect) {
	const perRecord = 256
	if !w.Skips {
		diag.Must(&flow.BadRow{Source: w.Source, Line: bad.Line, Err: &diag.Error{Cause: bad.Cause, Hint: bad.Hint}})
	}
	w.Rejected = append(w.Rejected, rejects.Record{
		Source: w.Source, Line: bad.Line, Reason: bad.Cause, Raw: strings.Clone(bad.Raw),
		Stream: dialect.Name, Format: dialect.Format, Delimiter: dialect.Delimiter, Header: dialect.Header,
	})
	bytes := int64(perRecord + len(bad.Raw))
	w.Bytes += bytes
	e.waiting.Add(bytes)
}

// recordsOf returns a copy of a chunk's rows, with all columns.
func recordsOf(chunk *connector.Chunk, columns []types.Column, from job.Text) *vector.Batch {
	b, count := newBatch(columns), len(chunk.Lines)
	b.Times, b.Origins = make([]int64, count), plan.Map(chunk.Lines, func(line int64) vector.Origin { return vector.NewOrigin(0, line) })
	for field := range columns {
		if at := slices.Index(from.Fields, field); at >= 0 {
			b.Columns[field].AppendRange(&chunk.Columns[at], 0, count)
			continue
		}
		for range count {
			b.Columns[field].Append(from.Template[field])
		}
	}
	return b
}

// appendConstants adds the rows of a plan that only lists them, as most INSERTs do, and reports whether it is one.
func appendConstants(rows *vector.Batch, n *plan.Node) bool {
	items := plan.Keep(n.Columns)
	if project, ok := n.Op.(*plan.Project); ok {
		items, n = project.Items, n.Input()
	}
	values, ok := n.Op.(*plan.Values)
	row := make([]types.Value, len(rows.Columns))
	for i := 0; ok && i < len(values.Rows); i++ {
		for c := range row {
			e := items[c].Expr
			if e.Op == plan.Ref && n.Columns.Has(e.Column) {
				e = values.Rows[i][n.Columns.Index(e.Column)]
			}
			ok, row[c] = ok && e.Op == plan.Constant, e.Value
		}
		rows.Append(row, 0, 1, 0)
	}
	return ok && len(items) == len(row)
}
