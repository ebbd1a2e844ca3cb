package streamsql

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/streamsql/streamsql/internal/connector/schemes"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/format/formats"
	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/host/disk"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Options adjusts a run or an Engine. The zero value of each field is its default. Fields will be
// added, so set them by name.
type Options struct {
	// AllowFiles lets a script read and write files: in SOURCE, TARGET, LOAD and INCLUDE, and
	// through Sources, Sinks and Rejects.
	AllowFiles bool
	// FS, if set, is where scripts and all that they read come from, in place of the operating
	// system's files. Reading it needs no AllowFiles. Nothing is written to it.
	FS fs.FS
	// AllowNetwork lets it listen on and connect to sockets, as tcp:// and kafka:// do.
	AllowNetwork bool
	// Private has files and folders that no LimitedSession may touch, even among its Rights.Files. State is always one.
	Private []string
	// Connectors adds kinds of URI, such as the one from package kafka, or the program's own.
	Connectors []Connector
	// Functions adds functions and aggregates that are written in Go.
	Functions []Function
	// Stdin is what the source "-" reads. Stdout takes the sink "-", where a bare query's rows go;
	// by default they are dropped.
	Stdin  io.Reader
	Stdout io.Writer

	// Sources gives, by name, URIs to read a stream or a table from instead of its SOURCE.
	// Several are read in turn, as with THEN. A stream that is given none has no source, and so takes
	// inserted rows: a test can feed a script that is written for a socket.
	Sources map[string][]string
	// Sinks gives, by name, a URI to write a stream, or "stdout", to.
	Sinks map[string]string

	// Format is "csv", the default, "tsv", "jsonl" or "table".
	Format string
	// NoHeader leaves out the line of column names.
	NoHeader bool
	// Timestamps adds each row's instant as a first column, _time.
	Timestamps bool
	// Final gives a relation's rows once, at the end, instead of its changes.
	Final bool
	// StopAtEnd halts time at the last timestamp read, instead of closing all windows.
	StopAtEnd bool

	// OnError says what to do with a row that cannot be read, is late, or makes an expression fail.
	OnError ErrorPolicy
	// Rejects names a file that gets one JSON line for each such row. It implies Skip.
	Rejects string
	// RejectsFolder, if neither of those two is set, has the rows that are skipped appended to streamsql-rejects.jsonl in
	// that folder, or with State, in that one. The command gives ".". It needs no AllowFiles.
	RejectsFolder string
	// OnReject is given all the rows that are skipped, some at a time, and may keep them. An error from it fails
	// the query. With State, a row is given before the checkpoint that passes it, and perhaps again after a crash.
	// It is called as Warn is.
	OnReject func([]RejectedRow) error
	// Warn is given each warning, such as those for the first few rows that are skipped.
	// The calls come one at a time, but not all from one goroutine. It must not call the Engine.
	Warn func(message string)

	// State names a folder in which a run or an Engine keeps checkpoints, and from which it resumes. It takes one every
	// CheckpointEvery, by default 10 seconds, and when it stops. An Engine also logs each change there before it returns.
	// The folder needs no AllowFiles.
	State           string
	CheckpointEvery time.Duration

	// SkipBroken lets an Engine open its State even if some query cannot go on, as when its file is gone. That query fails.
	SkipBroken bool
	// LiveInserts has an Engine take inserted rows as those of a live source: a stream with no LATENESS learns it, and a
	// row is late only for a query that has given a result that it belongs in. A stream keeps the choice that it began with.
	LiveInserts bool

	// Now is the clock, for ORDER BY INTERNAL, live sources and CheckpointEvery; by default
	// time.Now. Several goroutines may call it at once.
	Now func() time.Time

	// Watch is given the run's status at its start and end, and about ten times a second between.
	// The run waits for it to return.
	Watch func(Status)

	// Workers is the number of goroutines that decode a source, share a keyed operator or encode a sink;
	// by default one for each core. BatchSize is the number of rows that operators pass at once. Unoptimized runs the plan
	// as the script spells it. None of the three changes a result, except that the plain plan may fail
	// on a row that the optimised one never has to compute.
	Workers     int
	BatchSize   int
	Unoptimized bool

	// Past one of these limits comes an error that names it.
	MaxMemory        int64 // bytes of state; by default 75% of what the process may use
	MaxDisk          int64 // bytes of the state that does not fit that; none if it is negative; by default 80% of what is free if State or AllowFiles is set, and else none
	MaxRecursion     int   // calls of aggregates inside each other, and rounds of WITH RECURSIVE; by default 10,000
	MaxScriptSize    int   // bytes, with all that is included; by default 16 MiB
	MaxNesting       int   // parentheses and the like inside each other; by default 200
	MaxWindowsPerRow int64 // RANGE divided by SLIDE; by default 100,000

	// These are for each continuous query of an Engine.
	MaxQueryMemory int64         // bytes of state; by default only MaxMemory limits it
	MaxRowTime     time.Duration // for one row in the body of an aggregate, or in a look-up; by default none
	MaxBacklog     int64         // bytes of a SUBSCRIBE's unread rows; by default 64 MiB
}

// Connector serves a kind of URI. It comes from NewConnector, or from a package of this module.
type Connector opaque.Box[connector.Scheme]

// ErrorPolicy says what to do with a bad row. The zero ErrorPolicy is Skip if some source never ends
// and Options.OnReject or Options.RejectsFolder is there to take the row, and otherwise Fail.
type ErrorPolicy uint8

// The policies.
const (
	Fail ErrorPolicy = iota + 1 // stop, after writing what the rows before it released
	Skip                        // drop it at the step that failed, and count it
)

func (o Options) maxScriptSize() int { return cmp.Or(o.MaxScriptSize, 16<<20) }

func (o Options) settings() (job.Settings, error) {
	const defaultBatchSize, largestBatch, mostWorkers = 1024, 1 << 20, 1024
	added := plan.Map(o.Connectors, opaque.Open[Connector])
	s := job.Settings{
		Sources: map[string][]string{}, Sinks: map[string]string{},
		Stdin: o.Stdin, Stdout: o.Stdout, AllowFiles: o.AllowFiles, AllowNetwork: o.AllowNetwork, Schemes: schemes.With(added...), Disk: disk.Disk{FS: o.FS},
		Format: cmp.Or(o.Format, "csv"), NoHeader: o.NoHeader, Timestamps: o.Timestamps, StopAtEnd: o.StopAtEnd,
		Skip: o.OnError == Skip || o.Rejects != "", Fail: o.OnError == Fail, Rejects: o.Rejects, OnReject: oneAtATime(o.OnReject),
		Workers:   min(cmp.Or(o.Workers, runtime.GOMAXPROCS(0)), mostWorkers),
		BatchSize: min(cmp.Or(o.BatchSize, defaultBatchSize), largestBatch),
		State:     o.State, CheckpointEvery: cmp.Or(o.CheckpointEvery, 10*time.Second), Final: o.Final,
		MaxRecursion: cmp.Or(o.MaxRecursion, 10_000), MaxMemory: o.MaxMemory, MaxDisk: o.MaxDisk,
		MaxQueryMemory: o.MaxQueryMemory, MaxRowTime: o.MaxRowTime, MaxBacklog: cmp.Or(o.MaxBacklog, 64<<20), LiveInserts: o.LiveInserts, SkipBroken: o.SkipBroken,
	}
	if s.Private = slices.Clone(o.Private); o.State != "" {
		s.Private = append(s.Private, o.State)
	}
	if s.Stdout == nil {
		s.Stdout = io.Discard
	}
	if s.Now = o.Now; s.Now == nil {
		s.Now = time.Now
	}
	var warning sync.Mutex
	s.Warn = func(message string) {
		if o.Warn != nil {
			warning.Lock()
			defer warning.Unlock()
			o.Warn(message)
		}
	}
	if o.RejectsFolder != "" && o.OnError == 0 && o.Rejects == "" {
		s.RejectsFile = rejects.NewFile(cmp.Or(o.State, o.RejectsFolder), s.Warn)
	}
	if o.Watch != nil {
		s.Watch = func(status job.Status) { o.Watch(statusOf(status)) }
	}
	for name, uris := range o.Sources {
		s.Sources[strings.ToLower(name)] = uris
	}
	for name, uri := range o.Sinks {
		s.Sinks[strings.ToLower(name)] = uri
	}
	switch {
	case len(s.Sources) < len(o.Sources) || len(s.Sinks) < len(o.Sinks):
		return s, errors.New("a source or a sink is given twice, under names that differ only in case")
	case !slices.Contains(formats.Written().Names(), s.Format):
		return s, fmt.Errorf("there is no format %s; use table, csv, tsv or jsonl", diag.Quote(s.Format))
	case o.OnError == Fail && o.Rejects != "":
		return s, errors.New("rejected rows can be kept only when they are skipped")
	case min(o.Workers, o.BatchSize, o.MaxRecursion, o.MaxScriptSize, o.MaxNesting) < 0 || min(o.MaxMemory, o.MaxWindowsPerRow, o.MaxQueryMemory, o.MaxBacklog, int64(min(o.CheckpointEvery, o.MaxRowTime))) < 0:
		return s, errors.New("a count or a limit in the options is negative")
	}
	functions, err := functionSet(o.Functions)
	s.Functions = functions
	return s, cmp.Or(err, schemes.Check(added))
}
