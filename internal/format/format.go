// Package format says what a format is. Each has a folder here, with its reader, its writer and their options, and
// a line in package formats. What all readers share is in decode, and what all writers share is in encode.
package format

import (
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/encode"
)

// Format is a way to spell records.
type Format struct {
	Name       string
	Aliases    []string // other names that a source may give it
	Extensions []string // of the files that are taken to have it

	// These return a reader or a writer whose options have their defaults. Either may be nil.
	Reader func() decode.Format
	Writer func() encode.Format

	HasHeader bool // it can name its columns above its rows
	ForPeople bool // it is no file's default, and heads each of several outputs
}
