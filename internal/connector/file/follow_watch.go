package file

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
)

const (
	lookEvery = 50 * time.Millisecond
	mostHot   = 64
	// Scans take one part in scanShare of the time, and are reckoned to take at least leastCost for each file.
	scanShare = 60
	leastCost = 3 * time.Microsecond
	// linger is how long a file that was renamed away or deleted must stay unchanged before it is
	// let go. Until then its writer may still have it open.
	linger = 5 * time.Second

	usualDescriptorLimit = 1024
)

// watcher paces the watching. A scan lists the URI and looks at every file. Where that takes too long to do each
// time, only the hot files, which are those that changed last, are looked at in between.
type watcher struct {
	hot      []*followedFile
	nextScan time.Time
	lastCost time.Duration
}

func (s *followSource) watch() {
	for bytestream.Sleep(s.ctx, lookEvery) == nil && s.look() {
	}
}

// look reports whether the watching goes on.
func (s *followSource) look() (goesOn bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var fault error
	defer func() {
		if fault != nil {
			s.fail(pathOf(s.plan.Endpoint), fault)
		}
	}()
	defer diag.Contain(&fault)
	if s.ctx.Err() == nil && (!time.Now().Before(s.nextScan) || !s.lookAtHot()) {
		s.scan(s.newSearch())
	}
	return s.err == nil
}

// lookAtHot reports whether the hot files are where they were.
func (s *followSource) lookAtHot() bool {
	for _, f := range s.hot {
		if f.forgotten {
			continue
		}
		info := f.stat()
		if info == nil {
			return false
		}
		if f.look(info); f.astray {
			return false
		}
		s.review(f.name, false)
	}
	return true
}

// stat describes the file, unless it has left its path.
func (f *followedFile) stat() (info fs.FileInfo) {
	if f.path == "" {
		info, _ = f.file.Stat()
	} else if info, _ = f.reader.source.disk.Stat(f.path); info != nil && !os.SameFile(info, f.info) {
		return nil
	}
	return info
}

// listing is what the URI names at one time.
type listing struct {
	paths []string
	infos map[string]fs.FileInfo
}

func (s *followSource) list() listing {
	e, l := s.plan.Endpoint, listing{infos: make(map[string]fs.FileInfo, len(s.byName))}
	paths, err := matchPaths(s.disk, e)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.fail(pathOf(e), err)
	}
	for _, path := range paths {
		switch info, err := s.disk.Stat(path); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			s.fail(path, err)
		case info.Mode().IsRegular():
			l.paths, l.infos[path] = append(l.paths, path), info
		case path == pathOf(e):
			s.fail(path, errors.New("the option follow is for regular files; a pipe is read as it comes without it"))
		}
	}
	return l
}

// scan brings all files up to date, finds those that are astray, and queues those that are new.
func (s *followSource) scan(x *search) {
	start := time.Now()
	l := s.list()
	if s.err != nil {
		return
	}
	for f := range s.files {
		if !f.astray {
			s.track(f, l, x)
		}
		if f.astray {
			x.seek(f)
		}
	}
	var fresh []string
	for _, path := range l.paths {
		switch f := s.fileOf(l.infos[path]); {
		case f == nil:
			fresh, x.names[path] = append(fresh, path), true
		case !f.named:
			f.path, f.named, f.spent = path, true, false
		}
	}
	x.run()
	isRotation := func(path string) bool {
		return slices.ContainsFunc(rotatedFrom(path), func(name string) bool { return l.infos[name] != nil || s.byName[name] != nil })
	}
	if !x.first && (x.rotated || slices.ContainsFunc(fresh, isRotation)) { // Rotation gives the older files the later names.
		slices.SortStableFunc(fresh, func(a, b string) int { return l.infos[a].ModTime().Compare(l.infos[b].ModTime()) })
	}
	for _, path := range fresh {
		isBeingPacked := isPacked(path) && l.infos[unpackedName(path)] != nil
		if !x.unsettled[path] && s.fileOf(l.infos[path]) == nil && !isBeingPacked && s.begin(path, path, l.infos[path]) && isPacked(path) {
			s.skipIfRead(s.byName[path][len(s.byName[path])-1])
		}
	}
	for name := range s.byName {
		s.review(name, true)
	}
	s.chooseHot()
	cost := max(time.Since(start), time.Duration(len(l.paths))*leastCost)
	// One slow scan may be a pause of the whole process.
	s.nextScan, s.lastCost = start.Add(scanShare*min(cost, s.lastCost)), cost
}

// track looks at a file, which may have left its path.
func (s *followSource) track(f *followedFile, l listing, x *search) {
	info := l.infos[f.path]
	if info == nil || !os.SameFile(info, f.info) {
		info = f.stat()
	}
	if info != nil {
		f.look(info)
		return
	}
	f.path, f.named, f.active, f.astray = "", false, time.Now(), f.file == nil
	x.names[f.name], x.rotated = true, true
	f.measure()
}

// begin follows the file at a path under a name, and reports whether it was still there.
func (s *followSource) begin(name, path string, expected fs.FileInfo) bool {
	file, info, err := s.openSame(path, expected)
	if err != nil {
		if !errors.Is(err, errAstray) {
			s.fail(path, err)
		}
		return false
	}
	s.add(name).attach(path, file, info)
	return true
}

// review settles which files of a name have been written to their end. It measures the newest first, so whatever
// is read from a file comes after all that was written before it to the files that it replaces. Only a scan lets
// go of a file: one that it missed while that was being renamed would otherwise be found as new.
func (s *followSource) review(name string, scanned bool) {
	files, replaced := s.byName[name], false
	if len(files) == 1 && files[0].named {
		return
	}
	for i, f := range slices.Backward(files) {
		if replaced {
			if info := f.stat(); info != nil {
				f.look(info)
			}
			if f.replaced.IsZero() {
				f.replaced = time.Now()
			}
		}
		later, quiet := len(files)-1-i, time.Since(f.active) >= linger
		// A writer may stay with its file until it has begun the next. A glob cannot know that there will be one.
		abandoned := replaced || later > 1 || later == 0 && name != pathOf(s.plan.Endpoint)
		spent := f.spent || scanned && quiet && abandoned && !f.named && !f.astray
		final := spent || replaced && (isPacked(f.path) || quiet && f.edges.midLine)
		holds := replaced && !final && f.edges.midLine && time.Since(f.replaced) < linger
		if spent != f.spent || final != f.final || holds != f.holds {
			f.spent, f.final, f.holds = spent, final, holds
			signal(f.reader.wake)
		}
		replaced = replaced || f.edges.size > 0
	}
}

// chooseHot also closes the files that are hot no more.
func (s *followSource) chooseHot() {
	hot := slices.DeleteFunc(s.hot, func(f *followedFile) bool { return f.forgotten })
	newestFirst := func(a, b *followedFile) int { return b.active.Compare(a.active) }
	var least time.Time
	if len(hot) == mostHot {
		least = slices.MaxFunc(hot, newestFirst).active
	}
	for f := range s.files {
		if !f.hot && f.active.After(least) {
			hot = append(hot, f)
		}
	}
	slices.SortStableFunc(hot, newestFirst)
	for i, f := range hot {
		if f.hot && i >= mostHot {
			signal(f.reader.wake) // to drop its tail
		}
		if f.hot = i < mostHot; f.hot {
			_ = f.open() // The next look tells why it cannot be.
		}
		f.rest()
	}
	s.hot = slices.Delete(hot, min(len(hot), mostHot), len(hot))
}
