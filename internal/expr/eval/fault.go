package eval

import (
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Fault is a failure on one row. Compiled code panics with a *Fault, so that the rows that succeed
// pay for no checks; Catch turns it back into a value.
type Fault struct {
	Err     *diag.Error // placed in the script
	Context []string    // phrases on the circumstances, innermost first
}

// Fail panics with a Fault at pos.
func Fail(pos diag.Pos, err error, context ...string) {
	panic(&Fault{Err: diag.At(pos, err), Context: context})
}

// Catch calls f, and returns the Fault that stopped it, if one did.
func Catch(f func()) (fault *Fault) {
	done := false
	defer func() {
		if done {
			return
		}
		thrown := recover()
		fault, _ = thrown.(*Fault)
		if fault == nil && thrown != nil {
			panic(thrown)
		}
	}()
	f()
	done = true
	return nil
}

// Describe spells a row as "a = 1, b = 'x'".
func Describe(columns plan.Columns, row []types.Value) string {
	const most = 12
	var parts []string
	for i, column := range columns[:min(len(columns), most)] {
		parts = append(parts, column.Name+" = "+plan.Literal(column.Type, row[i]))
	}
	if len(columns) > most {
		parts = append(parts, "…")
	}
	return strings.Join(parts, ", ")
}
