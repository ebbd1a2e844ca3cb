// Package sqlbeam runs streamsql scripts inside Apache Beam pipelines, with the operators and the results
// of the local engine. It is a module of its own, so that a program which embeds streamsql never links Beam.
//
// Workers plan the script again from its text, so they need this package and nothing else of the program.
// docs/beam.md tells what can run, and what is promised of sources and sinks.
package sqlbeam

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/distributed"
	"github.com/streamsql/streamsql/internal/host/govalue"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Options adjusts a Transform. The zero value of each field is its default. Fields will be added, so set them by name.
type Options struct {
	// KeyGroups is the number of parts that a keyed stage is split into, and so the most threads that can
	// work on it. It is at most 4096, and by default 16.
	KeyGroups int
	// Step is how much event time passes between the moments at which a live job gives results. It is
	// from 100 milliseconds to a day, and by default a second. It changes no result.
	Step time.Duration

	// These are as in streamsql.Options. Scripts may always use files and Kafka.
	// If Sinks names "stdout", bare queries write there and are no Results.
	Sources    map[string][]string
	Sinks      map[string]string
	Format     string
	NoHeader   bool
	Timestamps bool
	Final      bool
	OnError    streamsql.ErrorPolicy
	Warn       func(message string) // is given only the warnings that come before submission

	MaxMemory                               int64 // for each key group
	MaxRecursion, MaxScriptSize, MaxNesting int
	MaxWindowsPerRow                        int64

	tuning distributed.Tuning // for tests
}

// Transform adds scripts to a pipeline. Streams with a TARGET are written there, and the rows of bare
// queries are its Results. It reads the script's tables, and lists the files and partitions of its streams.
// A fault in the script, or something in it that cannot run on Beam, is an error that leaves the pipeline as it was.
func Transform(ctx context.Context, s beam.Scope, options Options, scripts ...streamsql.Script) (*Results, error) {
	options.tuning.KeyGroups, options.tuning.Step = options.KeyGroups, options.Step
	job, err := distributed.Plan(ctx, streamsql.Options{
		Sources: options.Sources, Sinks: options.Sinks, Format: options.Format, NoHeader: options.NoHeader, Timestamps: options.Timestamps,
		Final: options.Final, OnError: options.OnError, Warn: options.Warn, MaxMemory: options.MaxMemory, MaxRecursion: options.MaxRecursion,
		MaxScriptSize: options.MaxScriptSize, MaxNesting: options.MaxNesting, MaxWindowsPerRow: options.MaxWindowsPerRow,
	}, options.tuning, scripts...)
	if err != nil {
		return nil, err
	}
	start, err := job.Prepare(ctx)
	if err != nil {
		return nil, err
	}
	spec, err := job.Encode()
	if err != nil {
		return nil, err
	}
	results := &Results{scope: s.Scope("streamsql"), spec: spec}
	results.addStages(job, start)
	return results, nil
}

// Results is the output of a script's bare queries, in the script's order.
type Results struct {
	scope   beam.Scope
	spec    []byte
	stages  []*plan.Stage
	parcels []beam.PCollection
}

// Each stage gives a PCollection<KV<string, []byte>> of parcels for all stages that it sends to, by address.
func (r *Results) addStages(job *distributed.Job, start distributed.Start) {
	tables := beam.CreateList(r.scope.Scope("tables"), start.Tables)
	noTables := tables
	if len(start.Tables) > 0 {
		noTables = beam.CreateList(r.scope.Scope("no tables"), [][]byte{})
	}
	sent := map[*plan.Stage]beam.PCollection{}
	for _, stage := range job.Stages {
		s, own, side := r.scope.Scope(fmt.Sprint("stage ", stage.Number+1)), hosted{Spec: r.spec, Stage: stage.Number}, beam.SideInput{Input: noTables}
		if stage.Tables {
			side.Input = tables
		}
		if stage.Source != nil {
			marks := plan.Map(start.Pieces[stage], func(mark distributed.Mark) []byte { return mark })
			pieces := make([]int, len(marks))
			for i := range pieces {
				pieces[i] = i
			}
			sent[stage] = beam.ParDo(s, &readFn{Hosted: own, Start: marks, Live: stage.Live}, beam.CreateList(s, pieces), side)
			continue
		}
		var senders []*plan.Stage
		var inputs []beam.PCollection
		for _, link := range stage.Receives {
			if !slices.Contains(senders, link.From) {
				senders, inputs = append(senders, link.From), append(inputs, beam.ParDo(s, &pickFn{Prefix: addressOf(stage)}, sent[link.From]))
			}
		}
		if parcels := beam.Flatten(s, inputs...); stage.Result != nil {
			r.stages, r.parcels = append(r.stages, stage), append(r.parcels, parcels)
		} else {
			sent[stage] = beam.ParDo(s, newGroupFn(own), parcels, side)
		}
	}
}

// Len returns the number of bare queries.
func (r *Results) Len() int { return len(r.stages) }

// Rows returns the rows of a bare query, counted from 0, as a PCollection<T> in the global window. T is a
// struct that Beam can encode, with a field for each column as for streamsql.Row.Scan; a relation's changes
// have the column _op. An element's timestamp is its instant, to the millisecond.
func Rows[T any](r *Results, query int) (beam.PCollection, error) {
	record := reflect.TypeFor[T]()
	switch {
	case query < 0 || query >= r.Len():
		return beam.PCollection{}, fmt.Errorf("there is no query %d among the %d results, which are counted from 0", query, r.Len())
	case !govalue.IsRecord(record):
		return beam.PCollection{}, fmt.Errorf("rows cannot go into %v; use a struct with a field for each column", record)
	}
	for field := range record.Fields() {
		if field.IsExported() && field.Type.Kind() == reflect.Interface {
			return beam.PCollection{}, fmt.Errorf("the field %s of %v is an interface, which Beam cannot encode; for a column that may be NULL, use a pointer", field.Name, record)
		}
	}
	stage := r.stages[query]
	if _, err := govalue.Bind(record, stage.Result.Output); err != nil {
		return beam.PCollection{}, err
	}
	fn := &rowsFn{Hosted: hosted{Spec: r.spec, Stage: stage.Number}, Type: beam.EncodedType{T: record}}
	rows, err := beam.TryParDo(r.scope.Scope(fmt.Sprint("query ", query+1)), fn, r.parcels[query], beam.TypeDefinition{Var: beam.TType, T: record})
	if err != nil {
		return beam.PCollection{}, err
	}
	return rows[0], nil
}
