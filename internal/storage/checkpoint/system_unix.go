//go:build unix && !aix

package checkpoint

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Rename implements Disk.
func (System) Rename(from, to string) error { return os.Rename(from, to) }

// SyncFolder implements Disk.
func (System) SyncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	defer folder.Close()
	err = folder.Sync()
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // Some file systems have no such call.
	}
	return err
}

// tryLock returns false and no error if another has the lock, even in this process.
func tryLock(file *os.File) (bool, error) {
	err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

func unlock(file *os.File) { _ = unix.Flock(int(file.Fd()), unix.LOCK_UN) }
