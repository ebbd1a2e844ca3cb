package connector

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/host/disk"
)

// What a source is asked for and what it gives are defined by the package that decodes records.
type (
	Field     = decode.Field
	Schema    = decode.Schema
	Chunk     = decode.Chunk
	BadRecord = decode.BadRecord
)

// Settings are the host's choices for every source of a run.
type Settings struct {
	Workers    int       // the most goroutines that decode a source at once
	KeepRaw    bool      // fills Chunk.Raw
	Stdin      io.Reader // what the URI "-" reads
	AllowFiles bool      // without it, a URI that names a file is an error, unless Disk has an FS
	Disk       disk.Disk
	Now        func() time.Time // nil for the computer's clock

	AllowNetwork bool                 // without it, so is one that names a socket
	Warn         func(message string) // for trouble that does not stop the run; any goroutine may call it

	// Interrupt is closed when the run is to stop, and has a Pipe give what has been written to it by then. It may be nil.
	Interrupt <-chan struct{}

	Marks  bool   // the run takes checkpoints, so chunks have positions
	Resume []Mark // the last position of each of the endpoint's partitions that had one, ended ones too
	// WhenStored, unless it is nil, takes a function to call with the marks of each checkpoint, once that has been stored.
	WhenStored func(func([]Mark) error)
	// Grows says that the run pauses at the end of its input, and may go on from one that did, with more partitions.
	Grows bool

	// Unless Partitions is 0, a Divisible source must have that many, and only the one Partition is read.
	// Start is the position that it had when the job was submitted.
	Partition, Partitions int
	Start                 string
}

// Pipe is a Reader that may be of bytes which come only once. If so, it ends with ErrInterrupted soon after Settings.Interrupt.
type Pipe interface{ IsPipe() bool }

// ErrInterrupted follows the last whole record that was in a Pipe when the run was interrupted.
var ErrInterrupted = errors.New("interrupted")

// ErrUnended may come once, under Settings.Grows, before a last record that its writer may not have finished.
var ErrUnended = errors.New("the last record has no end")

// Apply completes the config of a source, which may be endless, with the host's choices.
func (s Settings) Apply(config *decode.Config, endless bool) {
	config.KeepRaw, config.KeepHistory, config.Warn = s.KeepRaw, s.Marks, decode.NewWarnings(config.Schema, endless, s.Warn)
	if s.Now != nil {
		config.Now = s.Now
	}
}

// Warner returns Warn, or a function that does nothing if that is nil.
func (s Settings) Warner() func(message string) {
	if s.Warn == nil {
		return func(string) {}
	}
	return s.Warn
}

// Reader reads one partition of a source, decoding ahead on other goroutines.
type Reader interface {
	// Next returns the next chunk, or io.EOF after the last. The chunk and its slices are the
	// caller's to read until it calls Next again; the bytes of its strings never change.
	// Next does not wait to fill a chunk when input is slow.
	Next(ctx context.Context) (*Chunk, error)
	// Close stops the reader's goroutines and releases its files.
	Close() error
}

// Source is an input that has been opened. If it is live, its partitions come and go while it runs.
type Source interface {
	// Accept waits until there are new partitions, and returns them. Those that exist at the start
	// all come from the first call. It returns io.EOF when no more will ever come.
	// One goroutine calls it, while others read the partitions.
	Accept(ctx context.Context) ([]Partition, error)
	// Close releases the source. It may be called while Accept or a Next is returning from a done ctx.
	Close() error
}

// Doorway is a Source whose partitions may have been sent rows before Accept has returned them.
type Doorway interface {
	// IsArriving is asked after Settings.Interrupt, and reports whether there may be such a partition that has not been read from.
	IsArriving() bool
}

// Partition is a part of a source that is in order by itself. Rows of one instant are ordered by the
// Number of their partition, and then by its Name. The engine closes the Reader after its io.EOF,
// or at the end of the run. A partition that is not being read must hold its producer back.
type Partition struct {
	Number int
	Name   string
	// Position is where it starts, like that of a Chunk. It is set if a resumed run could not tell that otherwise.
	Position string
	// Behind reports whether there may be records that Next has not returned: because some are waiting, or because
	// there is no telling, as while a broker cannot be reached. It is cheap, any goroutine may call it, and it
	// is false as soon as Next has returned the last record that had come. If it is nil, only Next can tell.
	Behind func() bool
	Reader
}

// Positioned is a Reader that knows how far it has come. Position is called between calls of Next.
type Positioned interface {
	// Position returns the work done and the work in all, in any one unit; total is 0 if unknown.
	Position() (done, total int64)
}
