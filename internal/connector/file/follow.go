package file

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/host/disk"
)

// Pace holds the times of following, so that tests can do without a clock.
type Pace struct {
	Wait func(context.Context) error // comes between two looks at files that had nothing new
	// Linger is how long a file that was renamed away or deleted must stay unchanged before it is
	// let go. Until then its writer may still have it open.
	Linger time.Duration
}

// followSource finds the files of a followed path, folder or glob, and hands each to a partition.
// It keeps them open, and so knows a file under any name that it is given later.
type followSource struct {
	Pace
	ctx      context.Context
	cancel   context.CancelFunc
	plan     *bytestream.Source
	decoders *bytestream.DecoderPool
	warn     func(string)
	naming   naming
	marks    bool // chunks have positions

	mutex      sync.Mutex
	partitions map[string]*followReader // by the path that they follow; by "" if there is one for all
	fresh      []connector.Partition    // not yet accepted
	files      []*followedFile
	byPath     map[string]*followedFile // as of the last scan
}

func follow(ctx context.Context, p *bytestream.Source, settings connector.Settings, pace Pace) (connector.Source, error) {
	if settings.Disk.FS != nil {
		return nil, diag.Errorf(p.Endpoint.Pos, "cannot follow %s: the host's files can only be read to their end", diag.Quote(p.Endpoint.URI)).
			WithHint("leave out the option follow")
	}
	if !settings.AllowFiles {
		return nil, filesNotAllowed(p.Endpoint)
	}
	s := &followSource{Pace: pace, plan: p, decoders: p.DecoderPool(settings), warn: settings.Warner(), partitions: map[string]*followReader{}}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.naming, s.marks = namingOf(disk.Disk{}, p.Endpoint), settings.Marks
	if !p.Partitioned {
		s.partitionFor("")
	}
	var err error
	if len(settings.Resume) > 0 {
		err = s.resume(settings.Resume)
	}
	if err == nil {
		err = s.scan()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	if len(s.files) == 0 {
		s.warn("waiting for " + diag.Escape(pathOf(p.Endpoint)) + ", where there is no file yet")
	}
	if p.StartsAtEnd && len(settings.Resume) == 0 {
		s.startAtEnd()
	}
	return s, nil
}

func (s *followSource) startAtEnd() {
	for _, f := range s.files {
		f.skip, f.least = f.identity.Size(), f.identity.Size()
		if s.marks {
			f.mark.skips = f.skip > 0
			f.fingerprintStart(f.skip)
		}
	}
	if s.marks && len(s.fresh) == 0 {
		s.partitionFor("") // It ends at once, but its position tells a resumed run that every file is new.
	}
}

func (s *followSource) Accept(ctx context.Context) ([]connector.Partition, error) {
	for {
		s.mutex.Lock()
		fresh := s.fresh
		s.fresh = nil
		for i := 0; s.marks && i < len(fresh); i++ {
			fresh[i].Position = fresh[i].Reader.(*followReader).position()
		}
		s.mutex.Unlock()
		if len(fresh) > 0 {
			return fresh, nil
		}
		if !s.plan.Partitioned {
			return nil, io.EOF // Its one reader does the scanning.
		}
		if err := s.Wait(ctx); err != nil {
			return nil, err
		}
		if err := s.scan(); err != nil {
			return nil, err
		}
	}
}

func (s *followSource) Close() error {
	s.cancel()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, f := range s.files {
		f.file.Close()
	}
	s.files = nil
	return nil
}

// scan opens the files that are new, and marks those that the URI no longer names.
func (s *followSource) scan() error {
	e := s.plan.Endpoint
	paths, err := matchFiles(disk.Disk{}, e)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return cannotRead(disk.Disk{}, e, pathOf(e), err)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err := s.ctx.Err(); err != nil {
		return err
	}
	byPath := make(map[string]*followedFile, len(paths))
	for _, path := range paths {
		f, err := s.fileAt(path)
		if err == nil {
			byPath[path] = f
		} else if !errors.Is(err, fs.ErrNotExist) {
			return cannotRead(disk.Disk{}, e, path, err)
		}
	}
	s.byPath = byPath
	for _, f := range s.files {
		f.departed = true
	}
	for _, f := range byPath {
		f.departed = false
	}
	return nil
}

// fileAt returns the file that has a path now, and starts to follow it if it is new.
func (s *followSource) fileAt(path string) (*followedFile, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("the option follow is for regular files; a pipe is read as it comes without it")
	}
	if f := s.byPath[path]; f != nil && os.SameFile(f.identity, info) {
		return f, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	// The path may have passed to another file since the first look.
	if info, err = file.Stat(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if known := slices.IndexFunc(s.files, func(f *followedFile) bool { return os.SameFile(f.identity, info) }); known >= 0 {
		return s.files[known], file.Close()
	}
	f := &followedFile{name: path, file: file, identity: info}
	if s.marks {
		f.mark.name = s.naming.name(path)
		f.fingerprintStart(hashedTail)
	}
	s.add(f)
	return f, nil
}

func (s *followSource) add(f *followedFile) {
	partition := s.partitionFor(f.name)
	s.files, partition.files = append(s.files, f), append(partition.files, f)
}

// partitionFor returns the partition of a new file. A file that replaces another carries on its partition.
func (s *followSource) partitionFor(path string) *followReader {
	if !s.plan.Partitioned {
		path = ""
	}
	r := s.partitions[path]
	if r == nil {
		r = &followReader{source: s, name: path}
		r.ctx, r.cancel = context.WithCancel(s.ctx)
		s.partitions[path], s.fresh = r, append(s.fresh, connector.Partition{Name: s.naming.name(path), Behind: r.isBehind, Reader: r})
	}
	return r
}

// filesOf returns the files that a partition is still to read, oldest first, and lets go of the others.
// It returns io.EOF if a partition has none, which is a round after its position has said so.
func (s *followSource) filesOf(r *followReader) ([]*followedFile, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(r.files) == 0 && s.plan.Partitioned {
		delete(s.partitions, r.name)
		return nil, io.EOF
	}
	r.files = slices.DeleteFunc(r.files, func(f *followedFile) bool {
		// A scan may miss a file that is being renamed. Forgotten at once, it would be found as new.
		if f.gone = f.departed; !f.gone || !f.finished || time.Since(f.active) < s.Linger {
			return false
		}
		f.file.Close()
		s.files = slices.DeleteFunc(s.files, func(other *followedFile) bool { return other == f })
		return true
	})
	return slices.Clone(r.files), nil
}
