package file

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
)

// search is the part of a scan that looks beyond the URI, in the folders where something has happened. It finds the
// files that are astray by their content, and the rotations that came and went. To it, a stop is a long pause.
type search struct {
	source    *followSource
	starts    bool
	first     bool // it starts a run that resumes none
	knowsPast bool // it starts one whose marks tell the past of every name

	sought    []*followedFile      // in the order of their names' files
	names     map[string]bool      // whose rotations may have changed
	since     map[string]time.Time // for the names whose past cannot tell: only later rotations are new
	rotated   bool
	unsettled map[string]bool // names whose rotations moved during the search, so their new files wait for the next

	isStale    bool // an entry has gone since its folder was listed, as when it is compressed
	folders    map[string][]*candidate
	byPath     map[string]*candidate
	rotations  map[string][]*candidate
	birthmarks map[string]*candidate
}

// candidate is an entry of a folder.
type candidate struct {
	path      string
	info      fs.FileInfo // nil until it is needed, and if it is no file
	described bool
	taken     bool // it is followed
	isPast    bool
	isNew     bool
}

// never is later than any file.
var never = time.Unix(1<<40, 0)

func (s *followSource) newSearch() *search {
	return &search{
		source: s, names: map[string]bool{}, since: map[string]time.Time{}, unsettled: map[string]bool{},
		folders: map[string][]*candidate{}, byPath: map[string]*candidate{}, rotations: map[string][]*candidate{},
	}
}

// resume prepares the first search, to which all files of the marks are astray.
func (x *search) resume(marks []connector.Mark) error {
	s, e := x.source, x.source.plan.Endpoint
	x.starts, x.first, x.knowsPast = true, len(marks) == 0, len(marks) > 0
	for _, mark := range marks {
		p, err := readFollowed(e, mark.Position)
		if err != nil {
			return err
		}
		for name, past := range p.past {
			s.past[s.naming.path(name)], x.names[s.naming.path(name)] = past, true
		}
		for _, file := range p.files {
			f := s.add(s.naming.path(file.name))
			if f.mark, f.astray = file, true; p.past == nil {
				x.since[f.name] = never
			}
		}
		x.knowsPast = x.knowsPast && p.past != nil
	}
	folders, _ := s.disk.Glob(filepath.Dir(patternOf(e)))
	for _, folder := range append(folders, filepath.Dir(pathOf(e))) {
		x.list(folder)
	}
	for name := range x.rotations {
		if s.names(name) {
			x.names[name] = true
		}
	}
	return nil
}

// seek adds a file that is astray.
func (x *search) seek(f *followedFile) {
	x.sought, x.names[f.name] = append(x.sought, f), true
	f.epoch++
}

func (x *search) run() {
	slices.SortStableFunc(x.sought, func(a, b *followedFile) int { return cmp.Compare(a.name, b.name) })
	names := slices.Sorted(maps.Keys(x.names))
	for _, name := range names {
		x.list(filepath.Dir(name))
	}
	// Of two files that had one path, the later chooses first.
	pass := func(placed bool, candidates func(*followedFile) []*candidate) {
		for _, f := range slices.Backward(x.sought) {
			if f.astray && f.mark.hasPlace() == placed {
				x.find(f, candidates(f))
			}
		}
	}
	const mostTries = 3
	for try := 1; ; try++ {
		pass(true, x.byBirthmark)
		pass(true, x.atOwnPath)
		pass(true, func(f *followedFile) []*candidate { return newestFirst(x.rotationsOf(f.name)) })
		if pass(true, x.anywhere); !x.isStale || try == mostTries {
			break
		}
		x.listAgain()
	}
	pass(false, x.byBirthmark)
	unknown := map[string][]rotation{}
	for _, name := range names {
		unknown[name] = x.unknownRotations(name)
		x.judge(name, unknown[name])
	}
	// A file that has given no record is the first to have come and gone since, if any has.
	for _, f := range x.sought {
		if f.astray && !f.mark.hasPlace() {
			x.find(f, slices.DeleteFunc(x.rotationsOf(f.name), func(c *candidate) bool {
				return !c.isNew && (!f.mark.skips || !x.source.names(c.path) || x.source.byName[c.path] != nil)
			}))
		}
	}
	pass(false, x.atOwnPath)
	pass(false, x.anywhere)
	for _, f := range x.sought {
		if f.astray {
			x.giveUp(f)
		}
	}
	for _, name := range names {
		x.settle(name, unknown[name])
	}
}

// judge marks the rotations that are new.
func (x *search) judge(name string, unknown []rotation) {
	for _, f := range x.source.byName[name] {
		if f.astray && f.mark.hasPlace() && x.wasTruncated(f) {
			x.since[name] = never // Its copy would be taken for new, if that lacks the last lines that were read.
		}
	}
	for _, r := range unknown {
		r.isNew = x.cameAndWent(name, r)
	}
}

func (x *search) wasTruncated(f *followedFile) bool {
	if f.info == nil || f.path == "" {
		return false
	}
	return f.stat() != nil && birthmarkOf(f.path) == f.mark.birthmark
}

func (x *search) list(folder string) {
	if _, listed := x.folders[folder]; listed {
		return
	}
	entries, _ := x.source.disk.ReadDir(folder)
	all := make([]*candidate, len(entries))
	for i, entry := range entries {
		c := &candidate{path: filepath.Join(folder, entry.Name())}
		all[i], x.byPath[c.path] = c, c
		for _, name := range rotatedFrom(c.path) {
			x.rotations[name] = append(x.rotations[name], c)
		}
	}
	x.folders[folder] = all
}

func (x *search) listAgain() {
	folders := x.folders
	x.folders, x.byPath, x.rotations, x.birthmarks, x.isStale = map[string][]*candidate{}, map[string]*candidate{}, map[string][]*candidate{}, nil, false
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		x.list(folder)
	}
}

// files returns those of some candidates that are files, oldest first. One that is being compressed counts once.
func (x *search) files(candidates ...*candidate) (files []*candidate) {
	for _, c := range candidates {
		if c != nil && x.describe(c) {
			files = append(files, c)
		}
	}
	slices.SortStableFunc(files, func(a, b *candidate) int { return a.info.ModTime().Compare(b.info.ModTime()) })
	return files
}

func (x *search) describe(c *candidate) (isFile bool) {
	if c.described {
		return c.info != nil
	}
	c.described = true
	if plain := x.byPath[unpackedName(c.path)]; plain != nil && plain != c && !x.source.names(c.path) && x.describe(plain) && !x.source.names(plain.path) {
		return false
	}
	if info, err := x.source.disk.Stat(c.path); err == nil && info.Mode().IsRegular() {
		c.info, c.taken = info, x.source.fileOf(info) != nil
	} else if errors.Is(err, fs.ErrNotExist) {
		x.isStale = true
	}
	return c.info != nil
}

func newestFirst(candidates []*candidate) []*candidate {
	slices.Reverse(candidates)
	return candidates
}

func (x *search) rotationsOf(name string) []*candidate { return x.files(x.rotations[name]...) }

// atOwnPath returns the file that has the name of f, unless that is known to be a successor.
func (x *search) atOwnPath(f *followedFile) []*candidate {
	if was := f.mark.birthmark; was.folder != "" && !f.mark.skips && !f.mark.hasPlace() {
		if now := birthmarkOf(f.name); now.folder == was.folder && now.file != was.file {
			return nil
		}
	}
	if f.mark.finished {
		return nil
	}
	return x.files(x.byPath[f.name])
}

// byBirthmark returns f if it has been renamed.
func (x *search) byBirthmark(f *followedFile) []*candidate {
	if f.mark.birthmark.file == "" || birthmarkOf(f.name) == f.mark.birthmark {
		return nil
	}
	if x.birthmarks == nil {
		x.birthmarks = map[string]*candidate{}
		for path, c := range x.byPath {
			x.birthmarks[birthmarkOf(path).file] = c
		}
	}
	return x.files(x.birthmarks[f.mark.birthmark.file])
}

// anywhere returns the files that f may have been renamed to, where no birthmark has ruled that out: those that
// the URI names, and then the others in its folder. With no record to know it by, the name must be like its own.
func (x *search) anywhere(f *followedFile) (candidates []*candidate) {
	if f.mark.birthmark.file != "" && !x.starts || f.mark.fingerprint.size == 0 {
		return nil
	}
	stem := strings.TrimSuffix(f.name, filepath.Ext(f.name))
	var named, others []*candidate
	for _, folder := range slices.Sorted(maps.Keys(x.folders)) {
		for _, c := range x.folders[folder] {
			rest, isAkin := strings.CutPrefix(c.path, stem)
			switch isAkin = isAkin && strings.IndexAny(rest, ".-_") == 0; {
			case c.taken || c.isPast || c.path == f.name || !isAkin && !f.mark.hasPlace():
			case x.source.names(c.path):
				named = append(named, c)
			case folder == filepath.Dir(f.name):
				others = append(others, c)
			}
		}
	}
	return append(newestFirst(x.files(named...)), newestFirst(x.files(others...))...)
}

// find attaches f to the first candidate that starts with its hashed bytes, or does so once it is unpacked.
func (x *search) find(f *followedFile, candidates []*candidate) {
	known := f.mark.fingerprint
	for _, c := range candidates {
		if c.taken || c.info.Size() < known.size && !isPacked(c.path) {
			continue
		}
		file, info, err := x.source.openSame(c.path, c.info)
		if err != nil {
			if errors.Is(err, errAstray) {
				x.isStale = true
			} else if !errors.Is(err, fs.ErrPermission) {
				x.source.fail(c.path, err)
			}
			continue
		}
		whole := func() io.Reader { return io.NewSectionReader(file, 0, info.Size()) }
		end := &hashingReader{hasher: hasher{headless: true}, source: whole()} // rules out most files at little cost
		if end.Skip(known.size) != nil || end.fingerprint().tail != known.tail || known.check(&hashingReader{source: whole()}) != nil {
			if !isPacked(c.path) || f.mark.skips || known.check(&hashingReader{source: &bytestream.Unpacker{Source: whole()}}) != nil {
				file.Close()
				continue
			}
			packed := &hashingReader{source: whole()}
			_ = packed.Skip(hashedTail) // It may be shorter.
			f.mark.fingerprint = packed.fingerprint()
		}
		if _, limited := x.since[f.name]; limited && c.path != f.name && !f.mark.finished {
			x.since[f.name] = info.ModTime()
		}
		c.taken, x.rotated, f.remains = true, x.rotated || c.path != f.name, true
		f.active, f.final, f.spent = time.Now(), false, false
		f.attach(c.path, file, info)
		signal(f.reader.wake)
		return
	}
}

// giveUp forgets a file that cannot be found, and says what that may have cost.
func (x *search) giveUp(f *followedFile) {
	var message string
	switch truncated := x.wasTruncated(f); {
	case f.mark.finished:
	case x.starts:
		message = " was truncated or removed while the run was stopped, so any lines that it had gained are not read"
	case truncated && f.isBehind():
		message = " was truncated before it had been read to its end, and no copy is beside it; it is read again from its start"
	case truncated:
		message = " was truncated, so it is read again from its start"
	case f.isBehind():
		message = " was removed before it had been read to its end, while too many files were waiting for all to be held open"
	}
	if x.source.forget(f); message != "" && x.source.err == nil {
		x.source.warn(diag.Escape(f.name) + message)
	}
}
