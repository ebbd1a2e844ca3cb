package durable

import (
	"maps"
	"slices"
	"strconv"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

const startAfresh = "or start afresh with another --state folder"

// Planner plans some of a script's statements as if no checkpoint had them, with only the rules that are allowed.
type Planner func(statements []ast.Statement, allows func(rule string) bool) (*plan.Script, error)

// Open comes before a script is planned. It locks the folder of the settings, gives them its store and its newest
// checkpoint, and returns the register to plan against. The caller must close any store, even after an error.
func Open(settings *job.Settings, statements []ast.Statement, planner Planner) (stored *plan.Register, err error) {
	if settings.Store, err = checkpoint.Open(settings.State); err != nil {
		return nil, err
	}
	if settings.Saved, err = settings.Store.Load(settings.Warn); settings.Saved == nil {
		return new(plan.Register), err
	}
	err = diag.CatchAbort(func() {
		diag.Must(checkpoint.Catch(func() {
			if settings.Saved.Part("engine").Next() {
				diag.Must(diag.Errorf(diag.Pos{}, "%s is the state folder of an engine, not of a run", diag.Quote(settings.State)).
					WithHint("open it with the shell or with streamsql serve, " + startAfresh))
			}
			checkFlags(settings)
			if settings.Saved.Version == 1 {
				settings.Saved = migrateFormat1(settings, statements, planner)
			}
			settings.Inferred.Restore(settings.Saved.Part("inferred"))
			stored = readRegister(settings.Saved)
		}))
	})
	return stored, err
}

// flagsOf returns the settings that change what a script gives.
func flagsOf(s *job.Settings) map[string]string {
	flags := map[string]string{
		"--final": strconv.FormatBool(s.Final), "--timestamps": strconv.FormatBool(s.Timestamps), "--no-header": strconv.FormatBool(s.NoHeader),
		"--format": s.Format, "--at-end": "flush",
	}
	if s.StopAtEnd {
		flags["--at-end"] = "stop"
	}
	if s.Format == "table" { // It is the default on a terminal, and means csv for any file.
		flags["--format"] = "csv"
	}
	return flags
}

func saveFlags(s *job.Settings, w *checkpoint.Writer) {
	flags := flagsOf(s)
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		w.Text(name).Text(flags[name]).End()
	}
}

func checkFlags(s *job.Settings) {
	flags := flagsOf(s)
	for saved := s.Saved.Part("flags"); saved.Next(); {
		name, before := saved.Text(), saved.Text()
		if now, matters := flags[name]; matters && now != before {
			diag.Must(diag.Errorf(diag.Pos{}, "the checkpoint in %s was taken with %s = %s", diag.Quote(s.State), name, before).WithHint("run with the same flags, " + startAfresh))
		}
	}
}
