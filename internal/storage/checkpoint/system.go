package checkpoint

import (
	"io"
	"os"
	"sync"
)

// A checkpoint holds the user's data, so only the user may read it.
const (
	fileMode   = 0o600
	folderMode = 0o700
)

// Disk is the calls by which a state folder is changed, so that tests can make each one fail, or forget it.
type Disk interface {
	Create(path string) (OpenFile, error) // which must not exist
	Open(path string) (OpenFile, error)
	Rename(from, to string) error
	Remove(path string) error
	SyncFolder(path string) error
}

var mounted sync.Map

// Mount gives a Disk to the stores that are opened in a folder, until unmount is called.
func Mount(dir string, disk Disk) (unmount func()) {
	mounted.Store(dir, disk)
	return func() { mounted.Delete(dir) }
}

func diskOf(dir string) Disk {
	if disk, ok := mounted.Load(dir); ok {
		return disk.(Disk)
	}
	return System{}
}

// OpenFile is a file that is being written.
type OpenFile interface {
	io.WriteCloser
	io.WriterAt
	Truncate(size int64) error
	Sync() error
}

// System is the operating system's files.
type System struct{}

// Create implements Disk.
func (System) Create(path string) (OpenFile, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
}

// Open implements Disk.
func (System) Open(path string) (OpenFile, error) { return os.OpenFile(path, os.O_WRONLY, 0) }

// Remove implements Disk.
func (System) Remove(path string) error { return os.Remove(path) }

// SyncFolder makes the names in a folder survive a crash.
func SyncFolder(path string) error { return System{}.SyncFolder(path) }
