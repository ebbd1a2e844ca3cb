// Package querytest runs tests that are written as text: a script, its input and what it must print.
// It serves "streamsql test" and, through package scripttest, the project's own tests. The format is
// described in docs/testing.md.
//
// A case without steps is a run of the command. One with steps is played on an engine, a step at a time.
// Either gives outcomes, and each stretch of the file that expects something knows how to spell one. So
// checking and updating are the same work: spell the outcomes into the file, then compare it or save it.
package querytest
