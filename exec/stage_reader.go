package exec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/uda"
)

func (d *distributed) Prepare(ctx context.Context, tables checkpoint.Scope, groups func(*plan.Stage) int) (pieces map[*plan.Stage][]job.Piece, err error) {
	r := newRun(ctx, d.whole, d.settings)
	defer func() { err = errors.Join(err, r.close()) }()
	pieces, r.inputs = map[*plan.Stage][]job.Piece{}, map[*plan.Stream]*input{}
	err = diag.CatchAbort(func() {
		r.machine = uda.New(r.tableHost(r.emitFromSetup))
		d.checkSinkFiles(newRun(ctx, d.whole, d.settings), groups)
		r.startSkipping()
		for _, stage := range d.stages.Stages {
			if stage.Source != nil {
				r.inputs[stage.Source] = r.newInput(stage.Source, r.streamReading(stage.Source))
			}
		}
		r.openTables()()
		r.setUp()
		r.reportSkipped()
		for i, table := range r.script.Tables {
			r.machine.SaveTable(table, tablesIn(tables, i))
		}
		for _, stage := range d.stages.Stages {
			if stage.Source != nil {
				pieces[stage] = r.piecesOf(r.inputs[stage.Source])
			}
		}
	})
	return pieces, err
}

func (r *run) piecesOf(in *input) (pieces []job.Piece) {
	stream := in.stream.Stream
	read := r.streamReading(stream)
	if len(read.endpoints) == 1 && stream.Timing == plan.ByField {
		pieces = r.splitSource(stream, read)
	} else if len(read.endpoints) > 0 {
		r.openSource(in, read) // It is opened only to report at once what is missing.
		pieces = []job.Piece{r.wholeSource(read)}
	}
	if len(pieces) == 0 || r.hasValues(stream) {
		if len(pieces) == 0 || stream.Timing == plan.ByField { // Otherwise the rows' numbers go on from the source's.
			pieces = append(pieces, job.Piece{Literals: true})
		}
		seed := checkpoint.Scope{Snapshot: new(checkpoint.Snapshot)}
		r.env.SaveOrigins(seed.Write("origins"))
		in.stream.SaveFields(seed)
		in.literals.Save(seed.In("values"))
		pieces[len(pieces)-1].Inserts, pieces[len(pieces)-1].Seed = true, seed.Snapshot.Bytes()
	}
	return pieces
}

// splitSource returns a piece for each file or partition. Files that follow each other are split too, unless a
// row's fate could depend on the file before: they give the same rows whenever no row is late.
func (r *run) splitSource(stream *plan.Stream, read reading) (pieces []job.Piece) {
	e := read.endpoints[0]
	if scheme := r.schemeOf(e); scheme != nil {
		settings := r.readSettings()
		settings.Marks = true
		live, err := scheme.OpenSource(r.env.Context, e, read.schema, settings)
		must(err)
		r.opened = append(r.opened, live)
		partitions, err := live.Accept(r.env.Context)
		must(err)
		return plan.Map(partitions, func(p connector.Partition) job.Piece {
			return job.Piece{Partition: p.Number, Partitions: len(partitions), Start: p.Position}
		})
	}
	readers, files := r.openReaders(e, read.schema, r.readSettings(), false), connector.Files(r.Disk, e)
	if len(files) < 2 || len(readers) == 1 && (r.Skip || stream.MaxJump > 0 || stream.Debezium) {
		return []job.Piece{r.wholeSource(read)}
	}
	return plan.Map(files, func(file string) job.Piece { return job.Piece{Files: [][]string{{file}}} })
}

func (r *run) wholeSource(read reading) job.Piece {
	return job.Piece{Files: plan.Map(read.endpoints, func(e connector.Endpoint) []string { return connector.Files(r.Disk, e) })}
}

// reader implements job.Reader. Its operators keep nothing from one Read to the next that a result
// depends on, so only its source is saved.
type reader struct {
	*stage
	in       *input
	progress int64
	view     vector.Batch
}

func (d *distributed) OpenReader(host job.Host, piece job.Piece, saved *checkpoint.Saved) (job.Reader, error) {
	r := &reader{stage: d.newStage(host), progress: plan.MinTime}
	r.piece, r.from.Saved, r.resumes = &piece, saved, saved != nil
	err := r.attempt(func() { must(checkpoint.Catch(func() { r.open(d.stages) })) })
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *reader) open(stages *plan.Distributed) {
	stream := r.host.Stage.Source
	read := r.streamReading(stream)
	in := r.newInput(stream, read)
	if r.in, in.inserted = in, r.piece.Inserts; r.resumes {
		r.env.RestoreOrigins(r.from.Read("origins"))
	} else if in.inserted {
		seed := checkpoint.Scope{Saved: new(checkpoint.Saved)}
		seed.Saved.AddBytes(r.piece.Seed)
		r.env.RestoreOrigins(seed.Read("origins"))
		in.stream.RestoreFields(seed)
		in.literals.Restore(seed.In("values"))
	}
	for i, files := range r.piece.Files {
		read.endpoints[i].Listed = files
	}
	if r.piece.Literals {
		in.source = in.stream.Timed(in.literals)
	} else {
		r.openSource(in, read)
	}
	r.restoring(func() { in.stream.Restore(r.streamScope(r.from, stream)) })
	r.build(stages, map[*plan.Node]*flow.Outlet{}, in.Input)
	r.from = checkpoint.Scope{}
}

func (r *reader) Read(rows int) (progress int64, ended bool, err error) {
	err = r.attempt(func() {
		// A live source is read until it falls silent, but not for so long that its rows are held up.
		const longestSilence, longestRound = 50 * time.Millisecond, 250 * time.Millisecond
		// No round ends while a bad row is on its way to stop the job, since the position is already past that row.
		for start, before, full := time.Now(), r.stats.Read, false; (!full || r.env.Doomed) && r.env.Failure == nil; {
			b, progress, err := r.in.source.Next()
			if ended = errors.Is(err, io.EOF); ended {
				break
			} else if !errors.Is(err, source.ErrWaiting) {
				must(err)
			}
			r.push(b, progress)
			full = r.stats.Read-before >= int64(rows) || r.host.Stage.Live && time.Since(start) > longestRound || err != nil && !r.waker.Await(longestSilence)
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
	r.env.SaveOrigins(to.Write("origins"))
	scope := r.streamScope(to, r.host.Stage.Source)
	r.in.stream.Save(scope)
	for i, marks := range r.in.marks {
		marks.Save(scope.Write(fmt.Sprint("source", i+1)))
	}
	return true
}
