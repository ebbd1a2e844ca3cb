// Package cli is the command line: flags and wiring, built on the front door.
//
// Each command turns its flags into streamsql.Options, and calls the public API. Main takes the arguments and the standard
// streams and returns the exit status, so tests run it in their own process. An error that a command marks as a failure
// is the script's or the data's, and gives status 1; any other is the command line's, and gives 2.
package cli
