package checkpoint

import (
	"io"
	"os"
)

// A checkpoint holds the user's data, so only the user may read it.
const (
	fileMode   = 0o600
	folderMode = 0o700
)

// fileSystem is the calls by which a Store changes its folder, so that tests can make each one fail.
type fileSystem interface {
	create(path string) (syncFile, error) // which must not exist
	rename(from, to string) error
	remove(path string) error
	syncFolder(path string) error
}

type syncFile interface {
	io.WriteCloser
	Sync() error
}

// system is the operating system's files.
type system struct{}

func (system) create(path string) (syncFile, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
}

// SyncFolder makes the names in a folder survive a crash.
func SyncFolder(path string) error { return system{}.syncFolder(path) }

func (system) remove(path string) error { return os.Remove(path) }
