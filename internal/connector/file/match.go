package file

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/host/disk"
)

func filesNotAllowed(e connector.Endpoint) error {
	return diag.Errorf(e.Pos, "cannot read %s: the host has not allowed files", diag.Quote(e.URI))
}

// baseOf returns the folder that a source's URI starts from.
func baseOf(e connector.Endpoint) string {
	if filepath.IsAbs(e.URI) {
		return ""
	}
	return e.Dir
}

func pathOf(e connector.Endpoint) string { return filepath.Join(baseOf(e), e.URI) }

func patternOf(e connector.Endpoint) string {
	return filepath.Join(disk.LiteralPattern(baseOf(e)), e.URI)
}

// listFiles is matchFiles for a source that must have a file, with errors for the user.
func listFiles(d disk.Disk, e connector.Endpoint) ([]string, error) {
	if len(e.Listed) > 0 {
		return e.Listed, nil
	}
	paths, err := matchFiles(d, e)
	if err != nil {
		return nil, cannotRead(d, e, pathOf(e), err)
	}
	if len(paths) > 0 {
		return paths, nil
	}
	if _, err := d.Stat(pathOf(e)); err == nil {
		return nil, cannotRead(d, e, pathOf(e), errors.New("the folder holds no files"))
	}
	return nil, diag.Errorf(e.Pos, "no file matches %s", pathOf(e))
}

// matchFiles returns the paths that a file, folder or glob stands for, in name order.
func matchFiles(d disk.Disk, e connector.Endpoint) ([]string, error) {
	paths, err := matchPaths(d, e)
	return slices.DeleteFunc(paths, func(path string) bool { return path != pathOf(e) && !d.HoldsData(path) }), err
}

// matchPaths is matchFiles with the folders, pipes and the like that a folder or glob stands for.
func matchPaths(d disk.Disk, e connector.Endpoint) ([]string, error) {
	path := pathOf(e)
	info, err := d.Stat(path)
	switch {
	case err == nil && !info.IsDir():
		return []string{path}, nil
	case err == nil:
		return visiblePaths(d, path)
	case !strings.ContainsAny(e.URI, "*?[") || errors.Is(err, disk.ErrDenied):
		return nil, err
	}
	paths, err := d.Glob(patternOf(e))
	// As in a shell, only a pattern that starts with a dot matches hidden files.
	wantsHidden, wantsRejects := isHidden(e.URI), isRejects(e.URI)
	paths = slices.DeleteFunc(paths, func(path string) bool { return isHidden(path) && !wantsHidden || isRejects(path) && !wantsRejects })
	slices.Sort(paths)
	return paths, err
}

func visiblePaths(d disk.Disk, dir string) (paths []string, err error) {
	entries, err := d.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); !isHidden(path) && !isRejects(path) {
			paths = append(paths, path)
		}
	}
	return paths, err
}

func isHidden(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }

// isRejects reports whether a file is the one that a run may make beside its input, for the rows that it skips.
func isRejects(path string) bool { return filepath.Base(path) == rejects.FileName }

func cannotRead(d disk.Disk, e connector.Endpoint, path string, cause error) error {
	if denied := connector.Denied(e.Pos, e.URI, cause); denied != nil {
		return denied
	} else if !errors.Is(cause, fs.ErrNotExist) {
		return diag.Errorf(e.Pos, "cannot read %s: %v", path, bytestream.WithoutPath(cause))
	}
	err := diag.Errorf(e.Pos, "the file %s does not exist", path)
	entries, _ := d.ReadDir(filepath.Dir(path))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	err.Hint = diag.DidYouMean(filepath.Base(path), names)
	return err
}
