package file

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/host/disk"
)

// candidate is a file that may be one which was followed before the run stopped.
type candidate struct {
	path  string
	info  fs.FileInfo
	named bool // by the URI
	taken bool
}

// soughtFile is a file of a checkpoint. It may have any name by now, so it is sought by its content.
type soughtFile struct {
	followedMark
	path  string // that it had
	found *candidate
	file  *os.File // of found
}

// resume takes up the files that were being followed, before the first scan.
func (s *followSource) resume(marks []connector.Mark) error {
	var sought []*soughtFile
	for _, mark := range marks {
		files, err := readFollowed(s.plan.Endpoint, mark.Position)
		if err != nil {
			return err
		}
		for _, file := range files {
			sought = append(sought, &soughtFile{followedMark: file, path: s.naming.path(file.name)})
		}
	}
	candidates := s.candidates(sought)
	findAll(sought, candidates)
	rotated := false
	for _, f := range sought {
		s.takeUp(f)
		if f.found != nil && f.found.path != f.path && !f.finished {
			rotated = true
			s.warnOfLaterRotations(f, candidates)
		}
	}
	// Rotation gives the older files the later names, so those that are new go by their age.
	for _, c := range slices.Backward(candidates) {
		if rotated && c.named && !c.taken {
			_, _ = s.fileAt(c.path) // The scan reports what fails.
		}
	}
	return nil
}

// candidates returns the files that the URI names, and the others in the folders of those sought, newest first.
func (s *followSource) candidates(sought []*soughtFile) (all []*candidate) {
	listed := map[string]bool{}
	add := func(paths []string, named bool) {
		for _, path := range slices.Backward(paths) {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !listed[path] {
				listed[path], all = true, append(all, &candidate{path: path, info: info, named: named})
			}
		}
	}
	paths, _ := matchFiles(disk.Disk{}, s.plan.Endpoint)
	add(paths, true)
	for _, f := range sought {
		if folder := filepath.Dir(f.path); !listed[folder] {
			listed[folder] = true
			paths, _ := visibleFiles(disk.Disk{}, folder)
			add(paths, false)
		}
	}
	slices.SortStableFunc(all, func(a, b *candidate) int { return b.info.ModTime().Compare(a.info.ModTime()) })
	return all
}

// findAll gives each file the best candidate that holds it. Of two files that had one path, the later
// chooses first. A finished file has left its path, and matters only if the URI still names it.
func findAll(sought []*soughtFile, candidates []*candidate) {
	for _, suits := range []func(*soughtFile, *candidate) bool{
		func(f *soughtFile, c *candidate) bool { return c.path == f.path && !f.finished },
		func(f *soughtFile, c *candidate) bool { return c.path != f.path && c.named && f.hasPlace() },
		func(f *soughtFile, c *candidate) bool { return !f.finished && f.fingerprint.size > 0 && f.isAkin(c) },
		func(f *soughtFile, _ *candidate) bool { return !f.finished && f.hasPlace() },
	} {
		for _, f := range slices.Backward(sought) {
			for i := 0; i < len(candidates) && f.found == nil; i++ {
				if c := candidates[i]; !c.taken && suits(f, c) {
					f.try(c)
				}
			}
		}
	}
}

// isAkin reports whether a candidate is named as a rotation of the file would be.
func (f *soughtFile) isAkin(c *candidate) bool {
	stem := strings.TrimSuffix(f.path, filepath.Ext(f.path))
	rest, ok := strings.CutPrefix(c.path, stem)
	return ok && strings.IndexAny(rest, ".-_") == 0
}

// try takes a candidate if it starts with the hashed bytes, or does so once it is unpacked.
func (f *soughtFile) try(c *candidate) {
	extension := filepath.Ext(c.path)
	packed := (extension == ".gz" || extension == ".zst") && !f.skips && f.isAkin(c)
	if !packed && c.info.Size() < f.fingerprint.size {
		return
	}
	file, err := os.Open(c.path)
	if err != nil {
		return
	}
	whole := func() io.Reader { return io.NewSectionReader(file, 0, c.info.Size()) }
	end := &hashingReader{hasher: hasher{headless: true}, source: whole()} // rules out most files at little cost
	holds := end.Skip(f.fingerprint.size) == nil && end.fingerprint().tail == f.fingerprint.tail && f.fingerprint.check(&hashingReader{source: whole()}) == nil
	if !holds && packed {
		holds = f.fingerprint.check(&hashingReader{source: &bytestream.Unpacker{Source: whole()}}) == nil
	}
	if info, err := file.Stat(); err != nil || !holds || !os.SameFile(info, c.info) {
		file.Close()
		return
	}
	f.found, f.file, c.taken = c, file, true
}

// takeUp follows a file from its mark, or says that it cannot.
func (s *followSource) takeUp(sought *soughtFile) {
	if sought.found == nil {
		if !sought.finished {
			s.partitionFor(sought.path) // Even if that ends at once, its position must say that the file is gone.
			s.warn(diag.Escape(sought.path) + " was truncated or removed while the run was stopped, so any lines that it had gained are not read")
		}
		return
	}
	info := sought.found.info
	f := &followedFile{name: sought.path, file: sought.file, identity: info, mark: sought.followedMark, finished: sought.finished, least: info.Size()}
	if f.mark.skips {
		f.skip = f.mark.fingerprint.size
	}
	if f.finished {
		f.size = min(f.mark.fingerprint.size, info.Size())
	}
	s.add(f)
}

// warnOfLaterRotations names the files that seem to have come and gone while the run was stopped.
func (s *followSource) warnOfLaterRotations(f *soughtFile, candidates []*candidate) {
	for _, c := range candidates {
		if !c.named && !c.taken && f.isAkin(c) && c.info.ModTime().After(f.found.info.ModTime()) {
			s.warn(diag.Escape(c.path) + " seems to have been written and rotated while the run was stopped, and is not read; a glob that names it would read it")
		}
	}
}
