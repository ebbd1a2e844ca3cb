// Package job is the contract between the front door and package exec. Keeping it here keeps it out
// of the public API.
package job

import (
	"io"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/infer"
	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/host/disk"
	"github.com/streamsql/streamsql/internal/host/gofunc"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Settings is streamsql.Options with its defaults applied, where its fields are described.
type Settings struct {
	Sources                  map[string][]string // by name in lower case
	Sinks                    map[string]string   // likewise
	Dir                      string              // what relative paths in those start from; empty for the working folder
	Stdin                    io.Reader
	Stdout                   io.Writer
	Disk                     disk.Disk
	Inferred                 *infer.Schemas // of the script that is being run; may be nil
	Functions                gofunc.Set
	Schemes                  connector.Registry
	AllowFiles, AllowNetwork bool
	Private                  []string // the files and folders that no client may touch
	Scripts                  []string // the files that the script was read from, which no sink may overwrite

	Format               string
	NoHeader, Timestamps bool
	StopAtEnd            bool

	Skip, Fail  bool // with neither, it depends on the sources, and on whether skipped rows would be kept
	Rejects     string
	RejectsFile *rejects.File                // may be nil; in State, if there is one
	OnReject    func([]rejects.Record) error // may be nil; safe for any goroutine
	Warn        func(message string)         // safe for any goroutine
	Recent      func([]rejects.Record)       // is shown the same, and keeps only the latest; may be nil
	Watch       func(Status)                 // may be nil

	State           string
	Store           *checkpoint.Store // of that folder, once it is open
	Saved           *checkpoint.Saved // what the run resumes from, or nil
	CheckpointEvery time.Duration
	Final           bool // how the script was planned

	Now func() time.Time

	Workers, BatchSize, MaxRecursion   int
	MaxMemory, MaxQueryMemory, MaxDisk int64
	MaxRowTime                         time.Duration

	// The rest is for an engine.
	LiveInserts, SkipBroken bool
	MaxBacklog              int64
}

// KeepRejects gives skipped rows to all that take them, but for the sink Rejects.
func (s *Settings) KeepRejects(records []rejects.Record) (err error) {
	if s.Recent != nil {
		s.Recent(records)
	}
	if s.RejectsFile != nil {
		err = s.RejectsFile.Append(records)
	}
	if s.OnReject != nil && err == nil {
		err = s.OnReject(records)
	}
	return err
}

// Stats has the fields of streamsql.Stats.
type Stats struct {
	Read, Used, Late, Bad, Overlap, Unused  int64
	Dropped, Written, StateBytes, DiskBytes int64
	Resumed, Checkpoints                    int64
	LongestPause                            time.Duration
}

// Status has the fields of streamsql.Status.
type Status struct {
	Stats
	Done         float64
	SpilledBytes int64
	Streams      []StreamStatus
	Queries      []QueryStatus
}

// StreamStatus has the fields of streamsql.StreamStatus.
type StreamStatus struct {
	Name     string
	Seconds  float64
	Lateness time.Duration
	HeldBy   string
}

// QueryStatus has the fields of streamsql.QueryStatus.
type QueryStatus struct {
	Place               string
	Written, StateBytes int64
	WaitsFor, HeldBy    string
	Lateness            time.Duration
}
