package file

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/host/disk"
)

// followSource follows a path, a folder or a glob. A goroutine of its own watches the files, whether or not
// anything reads them, and queues each in a partition. A partition's reader only works through its queue.
type followSource struct {
	ctx      context.Context
	cancel   context.CancelFunc
	plan     *bytestream.Source
	disk     disk.Disk
	decoders *bytestream.DecoderPool
	warn     func(string)
	naming   naming
	marks    bool // chunks have positions
	started  time.Time
	joined   chan struct{} // gets a signal when there is a fresh partition, or an error

	// The mutex guards what follows, and the files with their descriptors.
	mutex      sync.Mutex
	partitions map[string]*followReader   // by the path that they follow; by "" if there is one for all
	fresh      []connector.Partition      // not yet accepted
	byName     map[string][]*followedFile // oldest first
	byInode    map[uint64][]*followedFile
	past       map[string][]opening // for each name, its rotations that are not to be read
	watcher
	err error // that ended the watching
}

func follow(ctx context.Context, p *bytestream.Source, settings connector.Settings) (connector.Source, error) {
	if settings.Disk.FS != nil {
		return nil, diag.Errorf(p.Endpoint.Pos, "cannot follow %s: the host's files can only be read to their end", diag.Quote(p.Endpoint.URI)).
			WithHint("leave out the option follow")
	}
	if !settings.AllowFiles {
		return nil, filesNotAllowed(p.Endpoint)
	}
	s := &followSource{
		plan: p, disk: p.Endpoint.Disk(), warn: settings.Warner(), naming: namingOf(p.Endpoint.Disk(), p.Endpoint), marks: settings.Marks, started: time.Now(), joined: make(chan struct{}, 1),
		partitions: map[string]*followReader{}, byName: map[string][]*followedFile{}, byInode: map[uint64][]*followedFile{}, past: map[string][]opening{},
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	if err := s.start(settings.Resume); err != nil {
		s.Close()
		return nil, err
	}
	settings.Marks = true // A file that is set aside is taken up again from its mark.
	s.decoders = p.DecoderPool(len(s.partitions), settings)
	go s.watch()
	return s, nil
}

func (s *followSource) start(marks []connector.Mark) error {
	if !s.plan.Partitioned {
		s.partitionFor("")
	}
	x := s.newSearch()
	if err := x.resume(marks); err != nil {
		return err
	}
	if s.scan(x); s.err != nil {
		return s.err
	}
	if len(s.byInode) == 0 {
		s.warn("waiting for " + diag.Escape(pathOf(s.plan.Endpoint)) + ", where there is no file yet")
	}
	if len(marks) > 0 {
		return nil
	}
	for f := range s.files {
		if s.plan.StartsAtEnd {
			f.skipAll()
		}
	}
	if s.marks && len(s.fresh) == 0 {
		s.partitionFor("") // It ends at once, but its position tells a resumed run that every file is new.
	}
	return nil
}

// files yields the files that are followed, in no order but that of each name.
func (s *followSource) files(yield func(*followedFile) bool) {
	for _, files := range s.byName {
		for _, f := range files {
			if !yield(f) {
				return
			}
		}
	}
}

func (s *followSource) Accept(ctx context.Context) ([]connector.Partition, error) {
	for {
		s.mutex.Lock()
		fresh, err := s.fresh, s.err
		s.fresh = nil
		for i := 0; s.marks && i < len(fresh); i++ {
			fresh[i].Position = fresh[i].Reader.(*followReader).position()
		}
		s.mutex.Unlock()
		switch {
		case len(fresh) > 0:
			return fresh, nil
		case !s.plan.Partitioned:
			return nil, io.EOF
		case err != nil:
			return nil, err
		}
		if err := await(ctx, s.ctx, s.joined); err != nil {
			return nil, err
		}
	}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// await waits for a signal, unless the context of the call or of its receiver is done first.
func await(call, own context.Context, wake <-chan struct{}) error {
	select {
	case <-wake:
		return nil
	case <-call.Done():
	case <-own.Done():
	}
	return cmp.Or(call.Err(), own.Err())
}

func (s *followSource) Close() error {
	s.cancel()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for f := range s.files {
		f.close()
	}
	return nil
}

// fail ends the watching, and has the readers report why.
func (s *followSource) fail(path string, cause error) {
	if s.err != nil {
		return
	}
	s.err = cannotRead(s.disk, s.plan.Endpoint, path, cause)
	signal(s.joined)
	for _, r := range s.partitions {
		signal(r.wake)
	}
}

// add queues a file in the partition of its name.
func (s *followSource) add(name string) *followedFile {
	f := &followedFile{name: name, reader: s.partitionFor(name), active: time.Now()}
	f.mark.name = s.naming.name(name)
	s.byName[name], f.reader.files = append(s.byName[name], f), append(f.reader.files, f)
	return f
}

// forget stops watching a file. Its reader is still to take it out of the queue.
func (s *followSource) forget(f *followedFile) {
	f.close()
	f.identify(nil)
	f.forgotten, f.hot = true, false
	removeFrom(s.byName, f.name, f)
	signal(f.reader.wake)
}

func removeFrom[K comparable](index map[K][]*followedFile, key K, f *followedFile) {
	if index[key] = slices.DeleteFunc(index[key], func(other *followedFile) bool { return other == f }); len(index[key]) == 0 {
		delete(index, key)
	}
}

// partitionFor returns the partition of a name. A file that replaces another carries on its partition.
func (s *followSource) partitionFor(name string) *followReader {
	if !s.plan.Partitioned {
		name = ""
	}
	r := s.partitions[name]
	if r == nil {
		r = &followReader{source: s, name: name, wake: make(chan struct{}, 1)}
		r.ctx, r.cancel = context.WithCancel(s.ctx)
		s.partitions[name], s.fresh = r, append(s.fresh, connector.Partition{Name: s.naming.name(name), Behind: r.behind.Load, Reader: r})
		signal(s.joined)
	}
	return r
}
