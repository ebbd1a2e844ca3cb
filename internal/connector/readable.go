package connector

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/host/disk"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Readable is a source as its scheme sees it, before it has been checked. Making one touches nothing.
type Readable struct {
	Endpoint

	Live      bool // it may never end
	Exclusive bool // it can be read by only one reader at a time, and only once
	Divisible bool // each of its partitions can be read by another process, through Settings.Partition
	Positions bool // with Settings.Marks, its chunks have positions, unless they come from a pipe
	Consumes  bool // what one run has read may be gone for the next, unless that resumes
	Replays   bool // its rows are those that another run rejected
	Waits     bool // reading may have to wait for a writer, whatever its files are
	Confined  bool // it reaches outside the process only through Endpoint.Disk, so a client needs no right to the network for it

	// Check validates the form of the URI and its options. It touches nothing outside the process.
	Check func(Schema) error
	// Denial returns why a client may not read it, as things are now. It may be nil, and Open does not count on it.
	Denial func() error
	// Open starts to read. The source and its readers stop when ctx is done. Unless it is Live, all of its
	// partitions come from the first Accept, at once, and closing those closes it.
	Open func(context.Context, Schema, Settings) (Source, error)
	// List returns the existing files that it would read. It is nil if it reads none.
	List func(disk.Disk) []string
	// Survey shows its records to a survey, for Infer. It is nil if nothing can be read ahead of the run.
	Survey func(context.Context, *Survey, *Settings) error
}

// Files returns the existing files that the source would read.
func (r *Readable) Files(d disk.Disk) []string {
	if r.List == nil {
		return nil
	}
	return r.List(d)
}

func (r *Readable) hasPipe(d disk.Disk) bool {
	return slices.ContainsFunc(r.Files(d), func(path string) bool { return !d.HoldsData(path) })
}

// MayWait reports whether reading a source that ends may have to wait for its writer.
func (r *Readable) MayWait(d disk.Disk) bool { return r.Waits || r.hasPipe(d) }

// IsResumable reports whether the source loses and repeats nothing across a crash.
func (r *Readable) IsResumable() bool { return r.Positions && !r.hasPipe(disk.Disk{}) }

// Readers opens a source that ends, and returns the Reader of each partition.
func (r *Readable) Readers(ctx context.Context, s Schema, settings Settings) ([]Reader, error) {
	if r.Live {
		return nil, diag.Errorf(r.Pos, "%s never ends, so %s cannot be loaded from it", diag.Quote(r.URI), s.Name).
			WithHint("read a file to its end, without the option follow")
	}
	source, err := r.Open(ctx, s, settings)
	if err != nil {
		return nil, err
	}
	partitions, err := source.Accept(ctx)
	if err != nil {
		_ = source.Close()
		return nil, err
	}
	return plan.Map(partitions, func(p Partition) Reader { return p.Reader }), nil
}

// IsClean reads a source to its end, and reports whether it has neither a bad record nor a fault.
func (r *Readable) IsClean(ctx context.Context, s Schema, settings Settings) bool {
	readers, err := r.Readers(ctx, s, settings)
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

// Fixed returns the Source whose partitions are the given readers, numbered in their order. A reader may have
// the method Behind, for its Partition.
func Fixed[R Reader](readers ...R) Source {
	s := new(fixed)
	for i, reader := range readers {
		p := Partition{Number: i, Reader: reader}
		if r, ok := p.Reader.(interface{ Behind() bool }); ok {
			p.Behind = r.Behind
		}
		s.partitions = append(s.partitions, p)
	}
	return s
}

type fixed struct {
	partitions []Partition
	accepted   bool
}

func (s *fixed) Accept(context.Context) ([]Partition, error) {
	if s.accepted {
		return nil, io.EOF
	}
	s.accepted = true
	return s.partitions, nil
}

func (s *fixed) Close() (err error) {
	for _, p := range s.partitions {
		err = cmp.Or(err, p.Close())
	}
	return err
}
