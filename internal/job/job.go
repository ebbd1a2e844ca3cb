// Package job is the contract between the front door and package exec. Keeping it here keeps it out
// of the public API.
package job

import "io"

// Settings is streamsql.Options with its defaults applied, where its fields are described.
type Settings struct {
	Sources    map[string][]string // by name in lower case
	Sinks      map[string]string   // likewise
	Stdin      io.Reader
	Stdout     io.Writer
	AllowFiles bool
	Scripts    []string // the files that the script was read from, which no sink may overwrite

	Format               string
	NoHeader, Timestamps bool
	StopAtEnd            bool

	Skip    bool
	Rejects string
	Warn    func(message string)

	Workers, BatchSize, MaxRecursion int
	MaxMemory                        int64
}

// Stats has the fields of streamsql.Stats.
type Stats struct {
	Read, Late, Bad, Overlap, Written int64
	StateBytes                        int64
}
