package connector

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/host/disk"
)

// Endpoint is a URI with its options, from a script or a flag.
type Endpoint struct {
	Pos     diag.Pos // zero if it comes from a flag
	URI     string
	Dir     string // the folder that a relative path starts from; empty for the working folder
	Options []Option
	Listed  []string // if set, the files that it stands for, whatever matches by now
}

func (e Endpoint) isNexmark() bool { return strings.HasPrefix(e.URI, "nexmark:") }

// Option is one setting of an endpoint.
type Option struct {
	Pos         diag.Pos
	Name, Value string // Name is in lower case
}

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
	Schemes    []Scheme
	Now        func() time.Time // nil for the computer's clock

	AllowNetwork bool                 // without it, so is one that names a socket
	Warn         func(message string) // for trouble that does not stop the run; any goroutine may call it

	Marks  bool   // the run takes checkpoints, so chunks have positions
	Resume []Mark // the last position of each of the endpoint's partitions that had one, ended ones too

	// Unless Partitions is 0, a Scheme's source must have that many, and only the one Partition is read.
	// Start is the position that it had when the job was submitted.
	Partition, Partitions int
	Start                 string
}

// Apply completes the config of a source, which may be endless, with the host's choices.
func (s Settings) Apply(config *decode.Config, endless bool) {
	config.KeepRaw, config.KeepHistory, config.Warn = s.KeepRaw, s.Marks, decode.NewWarnings(config.Schema, endless, s.Warn)
	if s.Now != nil {
		config.Now = s.Now
	}
}

// Reader reads one partition of a source, decoding ahead on other goroutines.
type Reader interface {
	// Next returns the next chunk, or io.EOF after the last. The chunk and its slices are the
	// caller's to read and change until it calls Next again; the bytes of its strings never change.
	// Next does not wait to fill a chunk when input is slow.
	Next(ctx context.Context) (*Chunk, error)
	// Close stops the reader's goroutines and releases its files.
	Close() error
}

// Check validates the form of a source's URI and its options. It touches no file.
func Check(e Endpoint, s Schema) error {
	if e.isNexmark() {
		return checkNexmark(e, s)
	}
	_, err := planSource(e, s)
	return err
}

// Open returns a source's one Reader or, if it is partitioned, one for each file in name order.
// Nothing is read before the first call of Next, except to check that what is resumed is unchanged.
// The readers stop when ctx is done.
func Open(ctx context.Context, e Endpoint, s Schema, settings Settings) ([]Reader, error) {
	if scheme := SchemeOf(settings.Schemes, e); scheme != nil {
		return openFinite(ctx, scheme, e, s, settings)
	}
	if e.isNexmark() {
		reader, err := openNexmark(e, s, settings)
		if err != nil {
			return nil, err
		}
		return []Reader{reader}, nil
	}
	plan, err := planSource(e, s)
	if err != nil {
		return nil, err
	}
	if IsLive(e) {
		return nil, diag.Errorf(e.Pos, "%s never ends, so %s cannot be loaded from it", diag.Quote(e.URI), s.Name).
			WithHint("read a file to its end, without the option follow")
	}
	files, err := plan.files(settings)
	if err != nil {
		return nil, err
	}
	own := plan.readers(ctx, files, settings)
	readers := make([]Reader, len(own))
	for i, r := range own {
		readers[i] = r
	}
	if settings.Marks {
		if err := plan.mark(own, settings); err != nil {
			for _, r := range own {
				r.Close()
			}
			return nil, err
		}
	}
	return readers, nil
}

// IsClean reads a source to its end, and reports whether it has neither a bad record nor a fault.
func IsClean(ctx context.Context, e Endpoint, s Schema, settings Settings) bool {
	readers, err := Open(ctx, e, s, settings)
	clean := err == nil
	for _, reader := range readers {
		for clean {
			chunk, err := reader.Next(ctx)
			if errors.Is(err, io.EOF) {
				break
			}
			clean = err == nil && len(chunk.Bad) == 0
		}
		reader.Close()
	}
	return clean
}

// IsLive reports whether a source never ends, and so must be opened with OpenLive. The option follow
// means nothing to standard input, which waits for its writer anyway.
func IsLive(e Endpoint) bool {
	return e.isTCP() || e.URI != "-" && !e.isNexmark() && slices.ContainsFunc(e.Options, func(o Option) bool {
		follows, _ := o.truth()
		return o.Name == "follow" && follows
	})
}

// IsExclusive reports whether a source can be read by only one reader at a time, and only once.
func IsExclusive(e Endpoint) bool { return e.isTCP() || e.URI == "-" }

// OpenLive starts to listen, or to follow files, for an endpoint that IsLive. The source and its readers stop when ctx is done or
// the source is closed.
func OpenLive(ctx context.Context, e Endpoint, s Schema, settings Settings) (Source, error) {
	plan, err := planSource(e, s)
	if err != nil {
		return nil, err
	}
	if settings.Warn == nil {
		settings.Warn = func(string) {}
	}
	if e.isTCP() {
		return plan.listen(ctx, settings)
	}
	return plan.follow(ctx, settings, usualPace())
}

// MayWait reports whether reading a source that ends may have to wait for its writer.
func MayWait(e Endpoint, settings Settings) bool {
	return e.URI == "-" || SchemeOf(settings.Schemes, e) != nil ||
		slices.ContainsFunc(Files(settings.Disk, e), func(path string) bool { return !holdsData(settings.Disk, path) })
}

// Files returns the existing files that a source would read.
func Files(d disk.Disk, e Endpoint) []string {
	if e.URI == "-" || e.isNexmark() || e.isTCP() || checkSourceURI(e, "") != nil {
		return nil
	}
	paths, _ := listFiles(d, e)
	return paths
}
