package stage

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/cut"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// distributed implements job.Distributed.
type distributed struct {
	script   *plan.Script // without the queries whose rows go to the host
	whole    *plan.Script
	settings job.Settings
	stages   *plan.Distributed
}

// submission is a job that only looks at the whole script, before any stage runs.
type submission struct{ *dataflow.Job }

func (d *distributed) newSubmission(ctx context.Context) submission {
	return submission{dataflow.NewJob(ctx, d.whole, d.settings)}
}

// Distribute cuts a script into stages, or says why it can run only on one machine. It touches no source
// or sink. Bare queries give their rows to the host, unless the settings name a sink for them.
func Distribute(script *plan.Script, settings job.Settings) (_ job.Distributed, err error) {
	settings.Workers = 1
	d := &distributed{script: new(*script), whole: script, settings: settings}
	var results []*plan.Query
	results, d.script.Queries = plan.Split(script.Queries, func(q *plan.Query) bool { return q.Sink == plan.Stdout && settings.Sinks[plan.Stdout] == "" })
	r := d.newSubmission(context.Background())
	r.Warn = func(string) {} // The script has been checked before.
	fault := diag.Catch(func() {
		err = diag.CatchAbort(func() {
			r.Check()
			r.refuseLocalOnly()
			d.settings.Skip = r.Skip
			outputs := d.sinkOutputs()
			for _, query := range results {
				outputs = append(outputs, cut.Output{Queries: []*plan.Query{query}, Sink: -1})
			}
			if len(outputs) == 0 {
				refuse(diag.Pos{}, "a script that gives no rows", "add a SELECT, or give a stream a TARGET")
			}
			d.stages = cut.Script(script, outputs, func(s *plan.Stream) bool { return slices.ContainsFunc(r.StreamReading(s).Endpoints, r.IsLive) })
		})
	})
	if fault != nil {
		return nil, fault
	}
	return d, err
}

func (d *distributed) Plan() *plan.Distributed { return d.stages }

// planSinks gives a run the sinks of the script, in the same order every time, and opens none.
func (d *distributed) planSinks(r submission) {
	r.Script = d.script
	r.Outputs.Plan()
	r.Script = d.whole
}

func (d *distributed) sinkOutputs() (outputs []cut.Output) {
	r := d.newSubmission(context.Background())
	d.planSinks(r)
	for number, s := range r.Outputs.Sinks {
		e := s.Endpoint
		r.refuseLocalSink(e)
		output := cut.Output{Sink: number, Name: diag.Redact(e.URI)}
		output.Queries, _ = plan.Split(d.script.Queries, func(q *plan.Query) bool { return q.Sink != "" && r.Outputs.SinkOf(q) == s })
		sink := r.Schemes.Sink(e)
		if output.Spread = r.isFileOfEachGroup(e) || sink.Discards; sink.Key != "" {
			output.Key = keyColumns(output.Queries, sink.Key)
		}
		outputs = append(outputs, output)
	}
	return outputs
}

// keyColumns returns each query's column of a name, or nil unless all have one, of one type.
func keyColumns(queries []*plan.Query, name string) (key plan.Columns) {
	for i, query := range queries {
		for c, column := range query.Output {
			if len(key) == i && strings.EqualFold(column.Name, name) {
				key = append(key, query.Root.Columns[c])
			}
		}
		if len(key) == i || key[i].Type != key[0].Type {
			return nil
		}
	}
	return key
}

func refuse(pos diag.Pos, what, mend string) {
	diag.Must(diag.Errorf(pos, "Beam cannot run %s", what).WithHint("%s", mend))
}

// refuseLocalOnly aborts if something in the script needs one process, or would not give the same rows again.
func (r submission) refuseLocalOnly() {
	switch {
	case r.StopAtEnd:
		refuse(diag.Pos{}, "with --at-end stop: no worker knows when the others' input has ended", "leave it out, so that all windows close")
	case r.Rejects != "":
		refuse(diag.Pos{}, "with --rejects: a bundle that is tried again would repeat its lines", "use --on-error skip, which counts and logs bad rows")
	case r.State != "":
		refuse(diag.Pos{}, "with --state: the runner keeps the state", "leave it out, and turn on the runner's checkpoints")
	}
	for _, statement := range r.Script.Prints {
		refuse(statement.Source.Position(), "a statement that prints rows of tables", "run it with streamsql")
	}
	for _, query := range r.Script.Queries {
		for _, statement := range query.Prints {
			refuse(statement.Source.Position(), "a body that prints: it may run twice, and on any worker", "use INSERT INTO RETURN")
		}
		if query.Serial {
			refuse(query.Source.Position(), "a query that writes a table: each worker has its own copy", "keep the rows in a stream, or in a table inside the aggregate")
		}
		for _, stream := range query.Inputs {
			r.refuseLocalStream(stream)
		}
	}
}

func (r submission) refuseLocalStream(stream *plan.Stream) {
	isFed := slices.ContainsFunc(r.Script.Queries, func(q *plan.Query) bool { return q.Stream == stream })
	switch {
	case stream.Timing == plan.ByWallClock:
		refuse(stream.Pos, "a stream that is timed by the clock: a bundle that is tried again would give other rows", "order it by a column")
	case stream.IdleTimeout > 0:
		refuse(stream.Pos, "a source with an idle_timeout, which reads the clock", "remove it, and have the producer send a row to each partition now and then")
	case stream.Lateness == plan.Forever:
		refuse(stream.Pos, "LATENESS UNBOUNDED: one worker would store all rows again with each round", "declare the LATENESS that the input needs, which streamsql run works out")
	case isFed && stream.Timing != plan.ByFeeders:
		refuse(stream.Pos, "a stream that gives a query's rows new instants: a watermark cannot be set back", "declare it without ORDER BY, so that they keep their own")
	case isFed && r.HasValues(stream):
		refuse(stream.Pos, "a stream that both a query and INSERT … VALUES feed", "insert the values into a stream of their own")
	}
	for _, e := range r.StreamReading(stream).Endpoints {
		switch source, pos := r.Schemes.Source(e), cmp.Or(e.Pos, stream.Pos); {
		case !source.IsResumable() || source.Live && !source.Divisible:
			refuse(pos, "the source "+diag.Quote(e.URI)+", which only one process can follow", "read whole files, or Kafka")
		case source.Live && stream.Timing != plan.ByField:
			refuse(pos, "a live source whose rows are only numbered: their order would be that of arrival", "give "+stream.Name+" an ORDER BY")
		}
	}
}

func (r submission) refuseLocalSink(e connector.Endpoint) {
	switch sink := r.Schemes.Sink(e); {
	case sink.IsLocal():
		refuse(e.Pos, "the sink "+diag.Quote(e.URI)+", which is no plain file that every worker could open again", "write to a file, to Kafka, or to discard:")
	case sink.Reopens && strings.EqualFold(cmp.Or(e.Option("format"), r.Format), "table"):
		refuse(e.Pos, "a sink in the format table, which needs all rows in one process", "write csv, tsv or jsonl")
	}
}
