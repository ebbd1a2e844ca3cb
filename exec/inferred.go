package exec

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// eachInferred visits the streams and tables whose columns are inferred, with what a checkpoint calls them.
func (r *run) eachInferred(visit func(name string, declared diag.Pos)) {
	for _, stream := range r.script.Streams {
		if stream.Inferred {
			visit(r.nameOf(stream.Name, stream.Pos), stream.Pos)
		}
	}
	for _, table := range r.script.Tables {
		if table.Inferred {
			visit(r.nameOf(table.Name, table.Pos), table.Pos)
		}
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
