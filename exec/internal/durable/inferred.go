package durable

import (
	"context"
	"errors"
	"os"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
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
	c := &Checkpointer{Job: dataflow.NewJob(context.Background(), &plan.Script{Source: statements}, settings)}
	c.Warn = func(string) {} // The run will.
	err := diag.CatchAbort(c.loadCheckpoint)
	if c.store != nil {
		_ = c.store.Close() // Nothing has been written.
	}
	return errors.Is(err, infer.ErrRevised)
}

// eachInferred visits the streams and tables whose columns are inferred, with what a checkpoint calls them.
func (c *Checkpointer) eachInferred(visit func(name string, declared diag.Pos)) {
	for name, declared := range c.Inferred.All() {
		visit(c.nameOf(name, declared), declared)
	}
}

func (c *Checkpointer) saveInferred(w *checkpoint.Writer) {
	c.eachInferred(func(name string, declared diag.Pos) {
		c.Inferred.Save(declared, w.Text(name))
		w.End()
	})
}

// restoreInferred gives the script the columns that it had, and aborts if it has to be planned again for them.
func (c *Checkpointer) restoreInferred() {
	statements := map[string]bool{}
	for saved := c.from.Read("statements"); saved.Next(); {
		statements[saved.Text()] = true
	}
	c.eachInferred(func(name string, declared diag.Pos) {
		for saved := c.from.Read("inferred"); saved.Next(); {
			if saved.Text() == name {
				c.Inferred.Restore(declared, saved)
			}
		}
		if c.from.Read("inferred").Next() {
			return
		}
		statement := c.statementAt(declared)
		declaration, declares := statement.(ast.Declaration)
		diag.Must(c.Inferred.Recover(declared, func(columns []types.Column) bool {
			if !declares || declaration.Declared().Pos != declared { // It is a file in FROM, whose columns were not even hashed.
				return statements[c.keyAt(declared)]
			}
			return statements[statementKey(statement, columns)]
		}))
	})
	diag.Must(c.Inferred.Confirm())
}
