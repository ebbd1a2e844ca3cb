package connector

import (
	"context"
	"io"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/host/disk"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// SinkSettings holds what a run sets for all of its sinks.
type SinkSettings struct {
	Workers    int
	Stdout     io.Writer // where "-" goes; it is never closed
	AllowFiles bool
	Format     string // for "-" and for files whose extension names none; "" is csv, and so is "table" for a file
	NoHeader   bool
	Clocks     []plan.Clock // of each output; zero for one on tables

	Supply Supply // of its rows

	AllowNetwork bool
	Warn         func(message string) // as in Settings

	Durable  bool     // the run takes checkpoints
	Resume   string   // the sink's position in the checkpoint; empty for a fresh run or a new sink
	Siblings []string // the positions of the run's other sinks
	RunID    string   // the same for a run and all that resume it
}

// Counter is an Output that may fail with rows on their way.
type Counter interface {
	// Delivered returns, after Close, how many of the rows given since it was opened have surely arrived.
	Delivered() int64
}

// Output takes the rows of one or more queries to one place. It is used by one goroutine at a time.
// After a write has failed, every call returns that error. Only that of standard output can be
// syscall.EPIPE, which a caller may take as the reader's wish to stop.
type Output interface {
	// Write adds rows of the given output. It reads only b.Columns and b.Len(), and b is the caller's
	// again when it returns. It waits if the destination is slow. A failure may show in a later call.
	Write(output int, b *vector.Batch) error
	// Flush returns when every row has reached the destination, where a reader can see it.
	Flush() error
	// Close writes what is left, and releases all files and goroutines, also after a failure.
	Close() error
}

// Writable is a sink as its scheme sees it, before it has been checked. Making one touches nothing.
type Writable struct {
	Endpoint

	Path      string // of the file that it writes, if it does
	Key       string // the column whose rows must arrive in order; those of different values need not
	ByOptions bool   // its options may be what tells it from another with the same URI
	Discards  bool   // it only counts its rows
	Exact     bool   // it repeats no row after a crash, unless its file is a pipe
	Local     bool   // only one process can write to it
	Reopens   bool   // its Output is Durable, and can be closed at a mark and opened again from there
	Confined  bool   // as for a Readable

	// Check validates the form of the URI and its options. It touches nothing outside the process.
	Check func() error
	// CheckResume reports why it cannot go on from a position. It changes nothing, so a run can check all of
	// its sinks before it cuts one back. It may be nil.
	CheckResume func(position string, supply Supply) error
	// HasHeader reports whether it would name the columns once, before all rows. It may be nil.
	HasHeader func(outputs [][]types.Column, settings SinkSettings) bool
	// Open starts to write for queries with the given columns. Once ctx is done, a write that its reader
	// does not take soon fails with ctx's error.
	Open func(ctx context.Context, outputs [][]types.Column, settings SinkSettings) (Output, error)
}

func (w *Writable) isPipe() bool { return w.Path != "" && !(disk.Disk{}).HoldsData(w.Path) }

// IsExact reports whether the sink repeats no row after a crash.
func (w *Writable) IsExact() bool { return w.Exact && !w.isPipe() }

// IsLocal reports whether only one process can write to the sink.
func (w *Writable) IsLocal() bool { return w.Local || w.isPipe() }
