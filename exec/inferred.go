package exec

import (
	"errors"
	"os"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector/infer"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// RestoreColumns is for statements that could not be planned with the columns that their sources show today.
// It gives them those of the checkpoint in settings.State, and reports whether these are others.
func RestoreColumns(statements []ast.Statement, settings job.Settings) (revised bool) {
	if _, err := os.Stat(settings.State); err != nil {
		return false
	}
	r := &run{Settings: settings, script: &plan.Script{Source: statements}}
	r.Warn = func(string) {} // The run will.
	err := diag.CatchAbort(r.loadCheckpoint)
	if r.store != nil {
		_ = r.store.Close() // Nothing has been written.
	}
	return errors.Is(err, infer.ErrRevised)
}

// eachInferred visits the streams and tables whose columns are inferred, with what a checkpoint calls them.
func (r *run) eachInferred(visit func(name string, declared diag.Pos)) {
	for name, declared := range r.Inferred.All() {
		visit(r.nameOf(name, declared), declared)
	}
}

func (r *run) saveInferred(w *checkpoint.Writer) {
	r.eachInferred(func(name string, declared diag.Pos) {
		r.Inferred.Save(declared, w.Text(name))
		w.End()
	})
}

// restoreInferred gives the script the columns that it had, and aborts if it has to be planned again for them.
func (r *run) restoreInferred() {
	statements := map[string]bool{}
	for saved := r.from.Read("statements"); saved.Next(); {
		statements[saved.Text()] = true
	}
	r.eachInferred(func(name string, declared diag.Pos) {
		for saved := r.from.Read("inferred"); saved.Next(); {
			if saved.Text() == name {
				r.Inferred.Restore(declared, saved)
			}
		}
		if r.from.Read("inferred").Next() {
			return
		}
		statement := r.statementAt(declared)
		declaration, declares := statement.(ast.Declaration)
		must(r.Inferred.Recover(declared, func(columns []types.Column) bool {
			if !declares || declaration.Declared().Pos != declared { // It is a file in FROM, whose columns were not even hashed.
				return statements[r.keyAt(declared)]
			}
			return statements[statementKey(statement, columns)]
		}))
	})
	must(r.Inferred.Confirm())
}
