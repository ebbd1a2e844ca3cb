// Package disk reads the files that a script names, from the operating system or from a host's fs.FS.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Disk is where files are read from. Paths have the operating system's form in either case.
type Disk struct {
	FS fs.FS // nil for the operating system's files
}

var errOutside = errors.New("it lies outside the files that the host offers; use a relative path that stays among them")

// Open opens a file for reading.
func (d Disk) Open(path string) (fs.File, error) {
	return either(d, path, fs.FS.Open, func(path string) (fs.File, error) { return os.Open(path) })
}

// Stat describes a file, following links.
func (d Disk) Stat(path string) (fs.FileInfo, error) { return either(d, path, fs.Stat, os.Stat) }

// HoldsData reports false for folders, pipes and the like. What cannot be described counts, such as a broken link,
// so that it is reported when it is opened instead of being passed over.
func (d Disk) HoldsData(path string) bool {
	info, err := d.Stat(path)
	return err != nil || info.Mode().IsRegular()
}

// ReadDir lists a folder in name order.
func (d Disk) ReadDir(path string) ([]fs.DirEntry, error) {
	return either(d, path, fs.ReadDir, os.ReadDir)
}

// Glob returns the paths that match a pattern.
func (d Disk) Glob(pattern string) ([]string, error) {
	return either(d, pattern, fs.Glob, filepath.Glob)
}

// either calls the function that suits d. It does not count on an FS to refuse a path that leaves it.
func either[T any](d Disk, path string, inFS func(fs.FS, string) (T, error), inOS func(string) (T, error)) (none T, _ error) {
	switch name := filepath.ToSlash(filepath.Clean(path)); {
	case d.FS == nil:
		return inOS(path)
	case !fs.ValidPath(name) || !filepath.IsLocal(path):
		return none, errOutside
	default:
		return inFS(d.FS, name)
	}
}

// LiteralPattern returns a glob that matches only the given path.
func LiteralPattern(path string) string {
	if filepath.Separator != '\\' {
		path = strings.ReplaceAll(path, `\`, `\\`)
	}
	return strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(path)
}
