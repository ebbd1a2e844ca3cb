package diag

import (
	"fmt"
	"runtime/debug"
)

// Contain turns a panic into *err. Every goroutine that handles users' input defers it, so that a
// fault of the engine's own does not take its host down.
func Contain(err *error) {
	if thrown := recover(); thrown != nil {
		*err = fmt.Errorf("internal error: %v\nThis is a bug in streamsql; please report it with the script.\n%s", thrown, debug.Stack())
	}
}
