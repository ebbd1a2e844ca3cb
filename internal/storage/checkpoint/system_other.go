//go:build (!unix && !windows) || aix

package checkpoint

import (
	"errors"
	"os"
)

// These systems have no lock that dies with its process, so a Store cannot be opened on them.

// Rename implements Disk.
func (System) Rename(string, string) error { return errors.ErrUnsupported }

// SyncFolder implements Disk.
func (System) SyncFolder(string) error { return errors.ErrUnsupported }

func tryLock(*os.File) (bool, error) { return false, errors.ErrUnsupported }

func unlock(*os.File) {}
