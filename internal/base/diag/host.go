package diag

import (
	"fmt"
	"runtime"
	"strings"
)

// Abort is the panic that ends a run at once, from however deep, whatever is done with bad rows.
type Abort struct{ Err error }

// Must aborts with err, unless that is nil.
func Must(err error) {
	if err != nil {
		panic(Abort{Err: err})
	}
}

// Panicked returns the error for a panic in a host's code, which is described by who. The deferred
// function that recovered it must make the call, so that the stack still shows where it began.
func Panicked(pos Pos, who string, thrown any) *Error {
	fault := Errorf(pos, "%s panicked: %v", who, thrown)
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for unwinding, more := false, true; more && fault.Hint == ""; {
		var frame runtime.Frame
		frame, more = frames.Next()
		inRuntime := strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/runtime/")
		if unwinding && !inRuntime {
			fault.Hint = fmt.Sprintf("the panic began in %s, at %s:%d", frame.Function, frame.File, frame.Line)
		}
		unwinding = unwinding || frame.Function == "runtime.gopanic"
	}
	return fault
}

// CatchAbort returns the error that aborted work, if one did.
func CatchAbort(work func()) (err error) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case Abort:
			err = thrown.Err
		default:
			panic(thrown)
		}
	}()
	work()
	return nil
}
