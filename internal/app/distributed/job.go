// Package distributed is all that a job on Apache Beam does, apart from speaking to Beam: the parcels
// that pass between stages, the order that their rows are put back in, and the journal from which any
// worker can rebuild a key group. It asks of a runner only what Beam promises, so it can be tested without one.
package distributed

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/exec"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/kafka"
	"github.com/streamsql/streamsql/parser"
	"github.com/streamsql/streamsql/planner"
)

// Job is a planned Spec. Goroutines may share it, once it has been prepared.
type Job struct {
	Spec
	*plan.Distributed
	engine job.Distributed
	layout string // a digest of all that the state of key groups depends on
	memory int64  // that a key group may fill with input that waits
}

// Host is what the process that runs some of a job gives it.
type Host struct {
	Stdout io.Writer
	Warn   func(message string) // safe for any goroutine
}

// Plan checks scripts, and cuts them into stages. It reads no rows.
func Plan(ctx context.Context, options streamsql.Options, tuning Tuning, scripts ...streamsql.Script) (*Job, error) {
	options.AllowFiles, options.AllowNetwork, options.Connectors = true, true, []streamsql.Connector{kafka.Connector()}
	checked, err := streamsql.Plan(ctx, options, scripts...)
	if err != nil {
		return nil, err
	}
	spec := Spec{
		ID: rand.Text(), Sources: lowerKeys(options.Sources), Sinks: lowerKeys(options.Sinks),
		Format: cmp.Or(options.Format, "csv"), NoHeader: options.NoHeader, Timestamps: options.Timestamps, Final: options.Final,
		Skip: options.OnError == streamsql.Skip, Fail: options.OnError == streamsql.Fail,
		StopAtEnd: options.StopAtEnd, Rejects: options.Rejects, State: options.State,
		Unoptimized: options.Unoptimized, BatchSize: min(cmp.Or(options.BatchSize, 1024), 1<<20), MaxRecursion: cmp.Or(options.MaxRecursion, 10_000),
		MaxNesting: options.MaxNesting, MaxMemory: options.MaxMemory, MaxWindowsPerRow: options.MaxWindowsPerRow,
	}
	if spec.Tuning, err = tuning.complete(); err != nil {
		return nil, err
	}
	if spec.Dir, err = os.Getwd(); err != nil {
		return nil, err
	}
	script := opaque.Open(*checked)
	if err := refuseInferred(script); err != nil {
		return nil, err
	}
	spec.addStatements(script.Source)
	return spec.Build(Host{Stdout: options.Stdout, Warn: options.Warn})
}

func lowerKeys[T any](byName map[string]T) map[string]T {
	lower := map[string]T{}
	for name, value := range byName {
		lower[strings.ToLower(name)] = value
	}
	return lower
}

func refuseInferred(script *plan.Script) error {
	refusal := func(pos diag.Pos, name string) error {
		return public(diag.Errorf(pos, "Beam cannot run with inferred columns, as those of %s are: every worker must plan alike", diag.Excerpt(name)).
			WithHint("declare the columns, as streamsql explain prints them"))
	}
	for _, stream := range script.Streams {
		if stream.Inferred {
			return refusal(stream.Pos, stream.Name)
		}
	}
	for _, table := range script.Tables {
		if table.Inferred {
			return refusal(table.Pos, table.Name)
		}
	}
	return nil
}

// public gives a fault in the script the type that package streamsql gives it.
func public(err error) error {
	if fault, ok := err.(*diag.Error); ok { //nolint:errorlint // One that is wrapped is part of a longer message.
		return new(parser.Error(fault.Report()))
	}
	return err
}

// Build plans the script.
func (s Spec) Build(host Host) (_ *Job, err error) {
	defer diag.Contain(&err)
	parsed := map[Statement]parser.Statement{}
	for number, file := range s.Files {
		statements, err := parser.Parse(parser.Script{Name: file.Name, Dir: file.Dir, Text: file.Text}, parser.Limits{ScriptBytes: len(file.Text), Nesting: s.MaxNesting})
		if err != nil {
			return nil, err
		}
		for _, statement := range statements {
			parsed[Statement{number, statement.(ast.Statement).Position().Offset}] = statement
		}
	}
	sinks, _ := plan.Split(slices.Sorted(maps.Keys(s.Sinks)), func(name string) bool { return name != plan.Stdout })
	checked, err := planner.Build(new(opaque.Seal[catalog.Catalog](&schema.Catalog{Once: true})),
		plan.Map(s.Statements, func(place Statement) parser.Statement { return parsed[place] }),
		planner.Options{Final: s.Final, Sinks: sinks, MaxWindowsPerRow: s.MaxWindowsPerRow, Unoptimized: s.Unoptimized})
	if err != nil {
		return nil, err
	}
	engine, err := exec.Distribute(opaque.Open(*checked), s.settings(host))
	if err != nil {
		return nil, public(err)
	}
	j := &Job{Spec: s, Distributed: engine.Plan(), engine: engine, memory: cmp.Or(s.MostHeld, memory.Available()/2)}
	j.layout = j.digest()
	return j, nil
}

// digest covers all that a replay of a journal depends on: the program, the script, its tables and the settings.
func (j *Job) digest() string {
	spec, sum := j.Spec, sha256.New()
	spec.ID, spec.Dir, spec.MaxMemory = "", "", 0
	spec.Files = plan.Map(spec.Files, func(file File) File { return File{Text: file.Text} })
	fmt.Fprintf(sum, "%#v %s", spec, j.Explain())
	if program, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(program.Deps, &program.Main) {
			if strings.HasPrefix(module.Path, reflect.TypeFor[streamsql.Options]().PkgPath()) {
				fmt.Fprint(sum, module.Version)
			}
		}
	}
	return string(sum.Sum(nil)[:8])
}

// Start is what a job begins with.
type Start struct {
	Tables [][]byte               // for the stages that read them
	Pieces map[*plan.Stage][]Mark // for the stages with a source
}

// mostTableBytes is as much as may go into a job's description, and into the memory of each key group.
const mostTableBytes = 64 << 20

// Prepare loads the tables, and finds the pieces of the sources. It completes the Spec, which may then be sent to workers.
func (j *Job) Prepare(ctx context.Context) (start Start, err error) {
	defer diag.Contain(&err)
	tables, size := new(checkpoint.Snapshot), 0
	pieces, err := j.engine.Prepare(ctx, checkpoint.Scope{Snapshot: tables}, j.Groups)
	if err != nil {
		return start, public(err)
	}
	if slices.ContainsFunc(j.Stages, func(stage *plan.Stage) bool { return stage.Tables }) {
		err = tables.Records(func(record []byte) error {
			if size += len(record); size > mostTableBytes {
				return errors.New("Beam cannot run with tables of more than " + memory.Size(mostTableBytes).String() +
					", since each key group has a copy\nhint: read the large one as a RELATION, which a join splits by its key")
			}
			start.Tables = append(start.Tables, numbered(len(start.Tables), record))
			return nil
		})
	}
	digest := sha256.Sum256(slices.Concat(start.Tables...))
	j.Tables = digest[:]
	start.Pieces, j.Pieces = map[*plan.Stage][]Mark{}, map[int]int{}
	for stage, own := range pieces {
		if j.Pieces[stage.Number] = len(own); len(own) > mostSenders {
			return start, fmt.Errorf("%s has %d files, and a job can read %d\nhint: join some of them", stage.Source.Name, len(own), mostSenders)
		}
		for number, piece := range own {
			start.Pieces[stage] = append(start.Pieces[stage], position{piece: piece, number: number, watermark: j.slots(stage).first}.encode())
		}
	}
	j.layout = j.digest()
	return start, err
}

// Groups returns the number of a stage's key groups, or of its source's pieces.
func (j *Job) Groups(stage *plan.Stage) int {
	switch {
	case stage.Source != nil:
		return j.Pieces[stage.Number]
	case stage.Split:
		return j.KeyGroups
	}
	return 1
}
