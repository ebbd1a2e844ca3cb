//go:build (!unix && !windows) || aix

package checkpoint

import (
	"errors"
	"os"
)

// These systems have no lock that dies with its process, so a Store cannot be opened on them.

func (system) rename(string, string) error { return errors.ErrUnsupported }

func (system) syncFolder(string) error { return errors.ErrUnsupported }

func tryLock(*os.File) (bool, error) { return false, errors.ErrUnsupported }

func unlock(*os.File) {}
