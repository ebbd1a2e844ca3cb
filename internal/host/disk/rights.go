package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// ErrDenied is the error for a path that a client has no right to. It is the same whether or not anything is there.
var ErrDenied = errors.New("a client may not use it")

// For returns the disk as the text at a place may use it. A client's reaches only what is in its folder, and not private,
// once all links have been followed. That is checked anew at each call, since links come and go.
func (d Disk) For(pos diag.Pos) Disk {
	d.rights = pos.Rights()
	return d
}

// MayName reports whether a path, as it is spelled, is one that d could reach. It touches nothing.
func (d Disk) MayName(path string) bool {
	if d.rights == nil {
		return true
	}
	_, isInside := inside(d.rights.Files, path)
	return d.FS == nil && isInside
}

func inside(folder, path string) (name string, _ bool) {
	name, err := filepath.Rel(folder, path)
	return name, folder != "" && err == nil && filepath.IsLocal(name)
}

// Resolve returns where a path leads, even if nothing is there yet.
func (d Disk) Resolve(path string) (string, error) {
	if d.rights == nil {
		return follow(path)
	}
	folder, name, err := d.locate(path)
	return filepath.Join(folder, name), err
}

// follow is filepath.EvalSymlinks for a path whose end need not exist. It fails for a link that leads nowhere.
func follow(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if _, missing := os.Lstat(path); err == nil || missing == nil || filepath.Dir(path) == path {
		return resolved, err
	}
	parent, err := follow(filepath.Dir(path))
	return filepath.Join(parent, filepath.Base(path)), err
}

// locate returns a client's folder, and the name in it that a path leads to. Neither has a link in it.
func (d Disk) locate(path string) (folder, name string, _ error) {
	const longest = 4096 // No system takes more, and each part costs a call.
	if len(path) > longest || !d.MayName(path) {
		return "", "", ErrDenied
	}
	folder, err := filepath.EvalSymlinks(d.rights.Files)
	if err != nil {
		return "", "", err
	}
	path, err = follow(filepath.Clean(path))
	name, isInside := inside(folder, path)
	// A backup has the host's statements, with their secrets.
	if err != nil || !isInside || d.isPrivate(folder, name) || checkpoint.Owns(path) {
		return "", "", ErrDenied
	}
	return folder, name, nil
}

// isPrivate compares files and not their names, which a system may spell in several ways.
func (d Disk) isPrivate(folder, name string) bool {
	var private []fs.FileInfo
	for _, path := range d.rights.Private {
		if info, err := os.Stat(path); err == nil {
			private = append(private, info)
		}
	}
	for ; ; name = filepath.Dir(name) {
		info, err := os.Stat(filepath.Join(folder, name))
		if isSame := err == nil && slices.ContainsFunc(private, func(p fs.FileInfo) bool { return os.SameFile(p, info) }); isSame || name == "." {
			return isSame
		}
	}
}

// confined works on a client's path. The Root keeps it in the folder, even if a link appears after the check.
func confined[T any](d Disk, path string, work func(root *os.Root, name string) (T, error)) (none T, _ error) {
	folder, name, err := d.locate(path)
	if err != nil {
		return none, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return none, err
	}
	defer root.Close()
	return work(root, name)
}

// readDirConfined leaves out what is out of reach, so that not even its name is known.
func (d Disk) readDirConfined(path string) ([]fs.DirEntry, error) {
	entries, err := confined(d, path, func(root *os.Root, name string) ([]fs.DirEntry, error) {
		if info, err := root.Stat(name); err == nil && !info.IsDir() { // Opening a pipe would wait.
			return nil, errors.New("it is not a folder")
		}
		return fs.ReadDir(root.FS(), filepath.ToSlash(name))
	})
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		_, _, err := d.locate(filepath.Join(path, entry.Name()))
		return err != nil
	}), err
}

func (d Disk) globConfined(pattern string) ([]string, error) {
	rest, isInside := inside(LiteralPattern(d.rights.Files), pattern)
	if !isInside {
		rest, isInside = inside(d.rights.Files, pattern)
	}
	if !isInside {
		return nil, ErrDenied
	}
	paths, err := fs.Glob(clientFS{d}, filepath.ToSlash(rest))
	for i := range paths {
		paths[i] = clientFS{d}.path(paths[i])
	}
	return paths, err
}

// clientFS is a client's folder, for fs.Glob.
type clientFS struct{ disk Disk }

func (c clientFS) path(name string) string {
	return filepath.Join(c.disk.rights.Files, filepath.FromSlash(name))
}

func (c clientFS) Open(name string) (fs.File, error)          { return c.disk.Open(c.path(name)) }
func (c clientFS) Stat(name string) (fs.FileInfo, error)      { return c.disk.Stat(c.path(name)) }
func (c clientFS) ReadDir(name string) ([]fs.DirEntry, error) { return c.disk.ReadDir(c.path(name)) }
