package stage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

func (d *distributed) Prepare(ctx context.Context, tables checkpoint.Scope, groups func(*plan.Stage) int) (pieces map[*plan.Stage][]job.Piece, err error) {
	r := d.newSubmission(ctx)
	defer func() { err = errors.Join(err, r.Close()) }()
	pieces = map[*plan.Stage][]job.Piece{}
	err = diag.CatchAbort(func() {
		d.checkSinkFiles(d.newSubmission(ctx), groups)
		for _, stage := range d.stages.Stages {
			if stage.Source != nil {
				r.Inputs[stage.Source] = r.NewInput(stage.Source, r.StreamReading(stage.Source))
			}
		}
		r.LoadTables()
		for i, table := range r.Script.Tables {
			r.Machine.SaveTable(table, tablesIn(tables, i))
		}
		for _, stage := range d.stages.Stages {
			if stage.Source != nil {
				pieces[stage] = r.piecesOf(r.Inputs[stage.Source])
			}
		}
	})
	return pieces, err
}

func (r submission) piecesOf(in *dataflow.Input) (pieces []job.Piece) {
	stream := in.Stream.Stream
	read := r.StreamReading(stream)
	if len(read.Endpoints) == 1 && stream.Timing == plan.ByField {
		pieces = r.splitSource(stream, read)
	} else if len(read.Endpoints) > 0 {
		r.OpenSource(in, read, nil) // It is opened only to report at once what is missing.
		pieces = []job.Piece{r.wholeSource(read)}
	}
	if len(pieces) == 0 || r.HasValues(stream) {
		if len(pieces) == 0 || stream.Timing == plan.ByField { // Otherwise the rows' numbers go on from the source's.
			pieces = append(pieces, job.Piece{Literals: true})
		}
		seed := checkpoint.Scope{Snapshot: new(checkpoint.Snapshot)}
		r.Env.SaveOrigins(seed.Write("origins"))
		in.Stream.SaveFields(seed)
		in.Literals.Save(seed.In("values"))
		pieces[len(pieces)-1].Inserts, pieces[len(pieces)-1].Seed = true, seed.Snapshot.Bytes()
	}
	return pieces
}

// splitSource returns a piece for each file or partition. Files that follow each other are split too, unless a
// row's fate could depend on the file before: they give the same rows whenever no row is late.
func (r submission) splitSource(stream *plan.Stream, read dataflow.Reading) (pieces []job.Piece) {
	e := read.Endpoints[0]
	if source := r.Schemes.Source(e); source.Divisible {
		settings := r.ReadSettings()
		settings.Marks = true
		live, err := source.Open(r.Env.Context, read.Schema, settings)
		diag.Must(err)
		r.Own(live)
		partitions, err := live.Accept(r.Env.Context)
		diag.Must(err)
		return plan.Map(partitions, func(p connector.Partition) job.Piece {
			return job.Piece{Partition: p.Number, Partitions: len(partitions), Start: p.Position}
		})
	}
	readers, files := r.OpenReaders(e, read.Schema, r.ReadSettings(), false), r.Schemes.Source(e).Files(r.Disk)
	if len(files) < 2 || len(readers) == 1 && (r.Skip || stream.MaxJump > 0 || stream.Debezium) {
		return []job.Piece{r.wholeSource(read)}
	}
	return plan.Map(files, func(file string) job.Piece { return job.Piece{Files: [][]string{{file}}} })
}

func (r submission) wholeSource(read dataflow.Reading) job.Piece {
	return job.Piece{Files: plan.Map(read.Endpoints, func(e connector.Endpoint) []string { return r.Schemes.Source(e).Files(r.Disk) })}
}

// reader implements job.Reader. Its operators keep nothing from one Read to the next that a result
// depends on, so only its source is saved.
type reader struct {
	*stage
	in       *dataflow.Input
	progress int64
	view     vector.Batch
}

func (d *distributed) OpenReader(host job.Host, piece job.Piece, saved *checkpoint.Saved) (job.Reader, error) {
	r := &reader{stage: d.newStage(host), progress: plan.MinTime}
	r.Piece = &piece
	err := r.attempt(func() { diag.Must(checkpoint.Catch(func() { r.open(d.stages, checkpoint.Scope{Saved: saved}) })) })
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *reader) open(stages *plan.Distributed, from checkpoint.Scope) {
	stream, resumes := r.host.Stage.Source, from.Saved != nil
	read := r.StreamReading(stream)
	in := r.NewInput(stream, read)
	if r.in, in.Inserted = in, r.Piece.Inserts; resumes {
		r.Env.RestoreOrigins(from.Read("origins"))
	} else if in.Inserted {
		seed := checkpoint.Scope{Saved: new(checkpoint.Saved)}
		seed.Saved.AddBytes(r.Piece.Seed)
		r.Env.RestoreOrigins(seed.Read("origins"))
		in.Stream.RestoreFields(seed)
		in.Literals.Restore(seed.In("values"))
	}
	for i, files := range r.Piece.Files {
		read.Endpoints[i].Listed = files
	}
	if r.Piece.Literals {
		in.Source = in.Stream.Timed(in.Literals)
	} else {
		marks := plan.Map(read.Endpoints, func(connector.Endpoint) *source.Marks { return new(source.Marks) })
		for i := 0; resumes && i < len(marks); i++ {
			marks[i] = source.ReadMarks(from.In("stream").Read(fmt.Sprint("source", i+1)))
			marks[i].Resumable = true
		}
		r.OpenSource(in, read, marks)
	}
	if resumes {
		in.Stream.Restore(from.In("stream"))
	}
	r.build(stages, map[*plan.Node]*flow.Outlet{}, in.Input)
}

func (r *reader) Read(rows int) (progress int64, ended bool, err error) {
	err = r.attempt(func() {
		// A live source is read until it falls silent, but not for so long that its rows are held up.
		const longestSilence, longestRound = 50 * time.Millisecond, 250 * time.Millisecond
		// No round ends while a bad row is on its way to stop the job, since the position is already past that row.
		for start, before, full := time.Now(), r.Stats.Read, false; (!full || r.Env.Doomed) && r.Env.Failure == nil; {
			b, progress, err := r.in.Source.Next()
			if ended = errors.Is(err, io.EOF); ended {
				break
			} else if !errors.Is(err, source.ErrWaiting) {
				diag.Must(err)
			}
			r.push(b, progress)
			full = r.Stats.Read-before >= int64(rows) || r.host.Stage.Live && time.Since(start) > longestRound || err != nil && !r.Waker.Await(longestSilence)
		}
		// Partial results are sent early, since a later stage merges them anyway.
		for _, n := range r.host.Stage.Nodes {
			if out := r.part.Outlets[n]; out.Complete != nil {
				out.Complete(plan.Forever)
				out.Progress(plan.MinTime)
			}
		}
	})
	return r.progress, ended, err
}

func (r *reader) push(b *vector.Batch, progress int64) {
	for start := 0; start < b.Len(); start += r.BatchSize {
		r.in.Push(r.view.View(b, start, min(b.Len(), start+r.BatchSize)))
	}
	r.progress = max(r.progress, progress)
	r.in.Progress(r.progress)
}

func (r *reader) Save(to checkpoint.Scope) bool {
	r.Env.SaveOrigins(to.Write("origins"))
	scope := to.In("stream")
	r.in.Stream.Save(scope)
	for i, marks := range r.in.Marks {
		marks.Save(scope.Write(fmt.Sprint("source", i+1)))
	}
	return true
}
