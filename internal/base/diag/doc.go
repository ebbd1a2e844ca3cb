// Package diag gives errors a place in a script, a caret and a hint, and keeps secrets out of them.
//
// An Error is a fault that a user can mend. Code that knows no place returns one without, and its caller adds that with At.
// Errorf, Quote and the echoed line pass through Redact, so a secret is gone before any message exists.
//
// Three kinds of panic are caught here. The parser and the planner throw an Error, for Catch. An Abort ends a run
// from any depth, for CatchAbort. Any other is a fault of the engine, which Contain turns into an error.
package diag
