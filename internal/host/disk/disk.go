// Package disk reaches the files that a script names, in the operating system or in a host's fs.FS. It keeps a client's script to its own.
package disk

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// Disk is where files are read from. Paths have the operating system's form in either case.
type Disk struct {
	FS fs.FS // nil for the operating system's files

	rights *diag.Rights // nil for the host's own text
}

var errOutside = errors.New("it lies outside the files that the host offers; use a relative path that stays among them")

// Open opens a file for reading.
func (d Disk) Open(path string) (fs.File, error) {
	if d.FS != nil {
		return inFS(d, path, fs.FS.Open)
	}
	return d.OpenFile(path, os.O_RDONLY)
}

// OpenFile opens one of the operating system's files, with the flags of os.OpenFile.
func (d Disk) OpenFile(path string, flags int) (*os.File, error) {
	const mode = 0o666
	if d.rights != nil {
		return confined(d, path, func(root *os.Root, name string) (*os.File, error) { return root.OpenFile(name, flags, mode) })
	}
	return os.OpenFile(path, flags, mode)
}

// Truncate sets the size of one of those.
func (d Disk) Truncate(path string, size int64) error {
	file, err := d.OpenFile(path, os.O_WRONLY)
	if err != nil {
		return err
	}
	return cmp.Or(file.Truncate(size), file.Close())
}

// Stat describes a file, following links.
func (d Disk) Stat(path string) (fs.FileInfo, error) {
	switch {
	case d.FS != nil:
		return inFS(d, path, fs.Stat)
	case d.rights != nil:
		return confined(d, path, (*os.Root).Stat)
	}
	return os.Stat(path)
}

// HoldsData reports false for folders, pipes and the like. What cannot be described counts, such as a broken link,
// so that it is reported when it is opened instead of being passed over.
func (d Disk) HoldsData(path string) bool {
	info, err := d.Stat(path)
	return err != nil || info.Mode().IsRegular()
}

// ReadDir lists a folder in name order.
func (d Disk) ReadDir(path string) ([]fs.DirEntry, error) {
	switch {
	case d.FS != nil:
		return inFS(d, path, fs.ReadDir)
	case d.rights != nil:
		return d.readDirConfined(path)
	}
	return os.ReadDir(path)
}

// Glob returns the paths that match a pattern.
func (d Disk) Glob(pattern string) ([]string, error) {
	switch {
	case d.FS != nil:
		return inFS(d, pattern, fs.Glob)
	case d.rights != nil:
		return d.globConfined(pattern)
	}
	return filepath.Glob(pattern)
}

// inFS works on a path in the host's FS. It does not count on that to refuse a path that leaves it.
func inFS[T any](d Disk, path string, work func(fs.FS, string) (T, error)) (none T, _ error) {
	switch name := filepath.ToSlash(filepath.Clean(path)); {
	case d.rights != nil:
		return none, ErrDenied
	case !fs.ValidPath(name) || !filepath.IsLocal(path):
		return none, errOutside
	default:
		return work(d.FS, name)
	}
}

// LiteralPattern returns a glob that matches only the given path.
func LiteralPattern(path string) string {
	if filepath.Separator != '\\' {
		path = strings.ReplaceAll(path, `\`, `\\`)
	}
	return strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(path)
}
